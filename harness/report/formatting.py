"""Plain-text forms of numbers, lists and names."""

import statistics
from collections.abc import Iterable, Sequence

from harness.results.models import DATA_FLAGS, CaseResult, format_flag_suffix

MISSING_VALUE = "–"
RECALL_METRIC = "recall_at_1pct_fpr"

_WHOLE_SECONDS_FROM = 100
_SECONDS_FROM = 0.9995  # anything from here up would round to 1e+03 ms


def format_list(items: Iterable[str], max_count: int = 40) -> str:
    """Return the first `max_count` items, and the number of the others."""
    names = list(items)
    text = ", ".join(names[:max_count])
    return f"{text} and {len(names) - max_count} more" if len(names) > max_count else text


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or the plural of `noun`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_mean(values: Sequence[float]) -> str:
    """Return the mean, with the standard deviation if there are several values."""
    mean = f"{statistics.fmean(values):.4f}"
    return f"{mean} ± {statistics.stdev(values):.4f}" if len(values) > 1 else mean


def format_seconds(seconds: float | None) -> str:
    """Return a duration in seconds or milliseconds."""
    if seconds is None:
        return MISSING_VALUE
    if seconds >= _WHOLE_SECONDS_FROM:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= _SECONDS_FROM else f"{1000 * seconds:.3g} ms"


def format_header(label: str) -> str:
    """Return `label` with a capital first letter, and its other letters unchanged."""
    return label[0].upper() + label[1:]


def format_configuration_title(case: CaseResult) -> str:
    """Return the configuration id, with the flags of its data."""
    return case.configuration_id + format_flag_suffix(case.flags, DATA_FLAGS)


def format_method_suffix(case: CaseResult) -> str:
    """Return the flags that are not about the data, to follow the method's name in a table."""
    return format_flag_suffix(case.flags, [flag for flag in case.flags if flag not in DATA_FLAGS])
