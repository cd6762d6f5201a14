import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from harness.preprocessing import text
from harness.preprocessing.text import TextEncoder
from harness.schema.free_text import MAX_TEXT_LENGTH, is_free_text


def create_messages(row_count, seed=0):
    """Return messages whose classes differ only in one word of five letters, and their labels."""
    generator = np.random.default_rng(seed)
    vocabulary = ["".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefgh"), (200, 5))]
    keywords = (["lunch", "train", "movie"], ["prize", "claim", "bonus"])
    labels = generator.integers(2, size=row_count)
    messages = [" ".join([*generator.choice(vocabulary, 8), generator.choice(keywords[label])]) for label in labels]
    return messages, labels


@pytest.fixture(scope="module")
def encoder():
    return TextEncoder().fit(create_messages(600)[0])


def test_encoder_features_separate_held_out_classes(encoder):
    (train_messages, train_labels), (messages, labels) = create_messages(600), create_messages(300, seed=1)
    model = LogisticRegression().fit(encoder.transform(train_messages), train_labels)
    assert roc_auc_score(labels, model.decision_function(encoder.transform(messages))) > 0.98


def test_encoder_summary_has_expected_counts(encoder):
    row = encoder.transform(["WIN £50! Call 0123456 www.a.example"])[0]
    summary = dict(zip(encoder.get_feature_names_out(["sms"])[:7], row[:7], strict=True))
    assert summary == {
        "sms (length)": 35,
        "sms (upper-case share)": np.float32(4 / 35),
        "sms (word count)": 5,
        "sms (digit count)": 9,
        "sms (long number count)": 1,
        "sms (symbol count)": 4,
        "sms (link count)": 1,
    }


def test_encoder_row_ignores_other_rows(encoder, monkeypatch):
    messages, _ = create_messages(7, seed=1)
    expected = np.vstack([encoder.transform([message]) for message in messages])
    monkeypatch.setattr(text, "_BATCH_ROW_COUNT", 3)
    assert_array_equal(encoder.transform(pd.DataFrame({"sms": messages})), expected)


@pytest.mark.parametrize("thread_count", [1, 2])
def test_encoder_ignores_thread_count_and_labels(encoder, thread_count):
    messages, labels = create_messages(600)
    with threadpool_limits(thread_count):
        assert_array_equal(TextEncoder().fit_transform(messages, labels), encoder.transform(messages))


def test_encoder_state_has_no_words(encoder):
    assert b"prize" not in pickle.dumps(encoder)
    assert {value.dtype.kind for name, value in vars(encoder).items() if name.endswith("_")} == {"i", "f"}


def test_encoder_ignores_digit_values():
    messages = ["call 5551234 now", "call 9990000 now"] * 3 + ["see you"] * 2
    features = TextEncoder().fit_transform(messages)
    assert_array_equal(features[0], features[1])


def test_encoder_truncates_long_text(encoder):
    message = "prize lunch " * MAX_TEXT_LENGTH
    assert_array_equal(encoder.transform([message + "bonus"]), encoder.transform([message[:MAX_TEXT_LENGTH]]))


@pytest.mark.parametrize("messages", [[None, np.nan, ""], ["one"], ["same text"] * 5, ["a b", "a c", "\ud800"]])
def test_encoder_degenerate_training_rows_keep_width(messages):
    encoder = TextEncoder().fit(messages)
    features = encoder.transform([*messages, "unseen words", None])
    assert features.shape == (len(messages) + 2, len(encoder.get_feature_names_out()))
    assert features.dtype == np.float32
    assert np.isfinite(features).all()
    assert not features[-1].any()


@pytest.mark.parametrize(("X", "message"), [([], "at least one row"), ([["a", "b"]], "one column")])
def test_encoder_rejects_invalid_shape(X, message):
    with pytest.raises(ValueError, match=message):
        TextEncoder().fit(X)


@pytest.mark.parametrize(
    "values",
    [
        ["Are you home yet?", "ok", "You won a voucher, call 08001234 to claim it", None],
        ["parcel never arrived and seller stopped replying", "refund for order"],
        ["CUSTOMER SAYS THE CARD WAS STOLEN"],
        ["Der Kunde meldet eine unbekannte Abbuchung vom letzten Freitag."],
        ["请尽快回复这条消息。"],
    ],
)
def test_is_free_text_accepts_prose(values):
    assert is_free_text(values)


@pytest.mark.parametrize("change_case", [str, str.lower, str.upper])
@pytest.mark.parametrize(
    "value",
    [
        "3f2a9c1e-77b0-4c1d-9a55-0e6f1b2c3d4e",
        "GB00 TEST 1234 5678 9012 34",
        "jo.bloggs@example.com",
        "https://example.com/this/is/your/account?id=4",
        "Ana Maria de la Cruz",
        "Bank of the North and Sons, Ltd.",
        "12 Old Mill Road, Apt. 4, South Bend, IN 46601",
        "8 rue de la Gare, 75010 Paris",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36",
        " ",
    ],
)
def test_is_free_text_rejects_other_strings(value, change_case):
    assert not is_free_text([change_case(value), None])


@pytest.mark.parametrize("training_row_count", [1, 200])
def test_single_text_has_features_of_batch(training_row_count):
    rng = np.random.default_rng(0)
    words = ["Pay", "now", "12345678", "www.example.org", "straße", "送金", "!", "\ud800", *map(str, "abcdefgh")]
    texts = [" ".join(rng.choice(words, rng.integers(12))) for _ in range(250)]
    encoder = TextEncoder().fit(texts[:training_row_count])
    new_texts = [*texts[200:], None, "", "unseen words", "now " * 1000]
    rows = [encoder.transform_text(text) for text in new_texts]
    np.testing.assert_allclose(rows, encoder.transform(new_texts), rtol=1e-6, atol=1e-12)
