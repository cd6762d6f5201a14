import numpy as np
import pyarrow as pa
import pytest

from harness.exceptions import DataError
from harness.schema.labels import parse_labels

LOAN_STATUSES = {"Fully Paid": 1500, "Charged Off": 300, "Default": 5, "Late, 31 days": 20}


def parse_counts(row_counts, positive=(), target="status"):
    is_fraud, note = parse_labels(target, pa.array(row_counts), np.array(list(row_counts.values())), positive, 0)
    return is_fraud.tolist(), note


def test_several_labels_error_lists_counts():
    with pytest.raises(DataError, match=r"'Fully Paid' \(1,500 rows\), 'Charged Off' \(300 rows\).*--fraud-positive"):
        parse_counts(LOAN_STATUSES)


def test_positive_list_selects_several_labels():
    is_fraud, note = parse_counts(LOAN_STATUSES, ("charged off", "Default"))
    assert is_fraud == [0, 1, 1, 0]
    assert note.startswith("'Charged Off', 'Default' in column 'status' are taken as fraud")


def test_positive_label_may_contain_comma():
    assert parse_counts(LOAN_STATUSES, ("Late", "31 days"))[0] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("positive", "cause"),
    [
        (("Charged Off", "Defualt"), "'Defualt', but column"),
        (("Default",), "Too few frauds"),
        (tuple(LOAN_STATUSES), "every label"),
    ],
)
def test_invalid_positive_list_is_rejected(positive, cause):
    with pytest.raises(DataError, match=cause):
        parse_counts(LOAN_STATUSES, positive)


def test_boolean_spellings_are_one_label():
    assert parse_counts({"0": 50, "No": 50, "1.0": 6, "y": 6}, ("true",))[0] == [0, 0, 1, 1]


@pytest.mark.parametrize(("target", "expected"), [("is_legit", [0, 1]), ("not_fraud", [0, 1]), ("isFraud", [1, 0])])
def test_frequent_true_label_follows_column_name(target, expected):
    assert parse_counts({"1": 950, "0": 50}, target=target)[0] == expected


def test_frequent_true_label_under_neutral_name_is_rejected():
    with pytest.raises(DataError, match="--fraud-positive"):
        parse_counts({"1": 950, "0": 50})
