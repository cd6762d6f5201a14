import pickle

import numpy as np
import pandas as pd
import pytest

from harness.methods import row_encoding
from harness.methods.encoding import Encoder


def create_frame(rng, row_count, value_count):
    """Return columns of every kind with missing values. A larger `value_count` adds unseen values."""
    codes = pd.Series(rng.integers(value_count, size=row_count))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=row_count), "s")
    frame = pd.DataFrame(
        {
            "card": codes,
            "amount": rng.choice([0.0, -0.0, 2.5, np.inf, 1e300], row_count),
            "shop": rng.choice(["Web", "WEB ", "n/a", "7"], row_count),
            "merchant": codes.sample(frac=1, random_state=rng).map("M{}".format).to_numpy(),
            "time": times.tz_localize("Asia/Tokyo"),
            "filed": times.strftime("%d/%m/%Y"),
            "fee": codes.map("${},000.50".format).where(codes > 0),
            "kind": pd.Categorical(codes % 3),
            "count": codes.astype("Int64"),
            "flag": codes > 9,
        }
    )
    return frame.where(rng.random(frame.shape) > 0.1).assign(empty=np.nan if value_count < 50 else 1.5)


@pytest.mark.parametrize(("parse_text", "dictionary_size"), [(False, 10_000), (True, 10_000), (False, 5)])
def test_single_row_has_features_of_batch(parse_text, dictionary_size, monkeypatch):
    monkeypatch.setattr(row_encoding, "_MAX_DICTIONARY_SIZE", dictionary_size)
    rng = np.random.default_rng(0)
    encoder = Encoder(create_frame(rng, 500, 40), rng.integers(2, size=500), rng.random(500), parse_text=parse_text)
    assert encoder.widths["plain"] < encoder.widths["counts"] < encoder.widths["rates"]
    frame = create_frame(rng, 150, 50)
    expected, pickled_size = encoder.transform(frame), len(pickle.dumps(encoder))
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "_build_matrix", None)
        rows = [encoder.transform(frame.iloc[[index]]) for index in range(len(frame))]
    np.testing.assert_array_equal(np.vstack(rows), expected, strict=True)
    assert len(pickle.dumps(encoder)) == pickled_size
