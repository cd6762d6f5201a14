import pytest

from harness.datasets.sizes import parse_size, select_default_sizes
from harness.exceptions import ConfigError


@pytest.mark.parametrize(
    ("text", "expected"), [("1000", "1k"), ("1.5K", "1500"), ("2m", "2000k"), ("Full", "full"), ("pca50", "pca50")]
)
def test_parse_size_returns_canonical_spelling(text, expected):
    assert parse_size(text) == expected


@pytest.mark.parametrize("text", ["9", "10.5", "many", "", "51m"])
def test_parse_size_rejects_invalid_text(text):
    with pytest.raises(ConfigError, match="is not a size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("pool_row_count", "fraud_rate", "expected"),
    [(800, 0.2, ("full",)), (12_000, 0.01, ("5k", "full")), (200_000, 0.1, ("5k", "20k", "100k"))],
)
def test_default_sizes_follow_pool_and_fraud_rate(pool_row_count, fraud_rate, expected):
    assert select_default_sizes(pool_row_count, fraud_rate) == expected
