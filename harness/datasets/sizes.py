"""Training sizes: their spelling, and the defaults for a user's table."""

import re
from decimal import Decimal

from harness.exceptions import ConfigError
from harness.readers.limits import MAX_ROWS

_REDUCTION_PATTERN = re.compile(r"(pca|selectk)([1-9]\d*)")
_COUNT_PATTERN = re.compile(r"(\d+(?:\.\d+)?)([km]?)")
_MULTIPLIERS = {"": 1, "k": 1000, "m": 1_000_000}
_MIN_TRAIN_ROWS = 10
_DEFAULT_ROW_COUNTS = (1000, 5000, 20_000, 100_000)
_MAX_DEFAULT_SIZES = 3
_MIN_EXPECTED_FRAUDS = 20


def get_train_row_count(size: str) -> int | None:
    """Return the number of training rows that `size` names, or None if it trains on the whole pool."""
    if not size[0].isdigit():
        return None
    return int(size[:-1]) * 1000 if size.endswith("k") else int(size)


def parse_reduction(size: str) -> tuple[str, int] | None:
    """Return the kind of reduction and the column count of a size such as `pca50`, or None for any other size."""
    match = _REDUCTION_PATTERN.fullmatch(size)
    return (match[1], int(match[2])) if match else None


def parse_size(text: str) -> str:
    """Return the canonical spelling of a size: `1000` and `1K` are both `1k`."""
    size = text.strip().lower().replace("_", "")
    if size == "full" or parse_reduction(size):
        return size
    match = _COUNT_PATTERN.fullmatch(size)
    row_count = Decimal(match[1]) * _MULTIPLIERS[match[2]] if match else Decimal(0)
    if not _MIN_TRAIN_ROWS <= row_count <= MAX_ROWS or row_count % 1:
        raise ConfigError(f"{text!r} is not a size. Give a count from {_MIN_TRAIN_ROWS} up (750, 100k) or 'full'.")
    return str(int(row_count)) if row_count % 1000 else f"{int(row_count) // 1000}k"


def select_default_sizes(pool_row_count: int, minority_fraction: float) -> tuple[str, ...]:
    """Return up to three sizes for a user's table, each large enough to hold some rows of the rarer class."""
    row_counts = [
        row_count
        for row_count in _DEFAULT_ROW_COUNTS
        if row_count <= pool_row_count / 2 and row_count * minority_fraction >= _MIN_EXPECTED_FRAUDS
    ]
    sizes = [parse_size(str(row_count)) for row_count in row_counts]
    if _DEFAULT_ROW_COUNTS[-1] not in row_counts:
        sizes.append("full")
    return tuple(sizes[-_MAX_DEFAULT_SIZES:])
