"""Window lengths that scale with a table's time span."""

import math

import numpy as np

from harness.utils.typing import Array

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
# Windows come from a short list, so that they change only when the span changes by a large factor.
_COUNTER_WINDOWS = tuple(float(f"{digit}e{exponent}") for exponent in range(-9, 19) for digit in (1, 3))
_DURATION_WINDOWS = (
    *(window for window in _COUNTER_WINDOWS if window < _MINUTE),
    *(_MINUTE, 10 * _MINUTE, _HOUR, 6 * _HOUR),
    *(days * _DAY for days in (1, 3, 7, 14, 30, 90)),
)
# The longest window divided by each window, in the order of WindowSize.
_WINDOW_DIVISORS = (1_000, 45, 6, 1)
# The span excludes outliers, such as 1970-01-01 in place of a blank.
_SPAN_QUANTILES = (0.01, 0.99)


def select_windows(times: Array, *, has_time_unit: bool) -> tuple[float, ...]:
    """Return one window per `WindowSize`. The last is the longest round length within the span of `times`."""
    finite_times = times[np.isfinite(times)]
    span = float(np.ptp(np.quantile(finite_times, _SPAN_QUANTILES))) if len(finite_times) else 0.0
    candidates = _DURATION_WINDOWS if has_time_unit else _COUNTER_WINDOWS
    longest = max((window for window in candidates if window <= span), default=1.0)
    return tuple(_find_nearest(candidates, longest / divisor) for divisor in _WINDOW_DIVISORS)


def _find_nearest(candidates: tuple[float, ...], target: float) -> float:
    return float(min(candidates, key=lambda window: abs(math.log(window / target))))


def format_window(window: float, *, has_time_unit: bool) -> str:
    """Return `window` as it appears in a feature's name, such as ``7d``."""
    if not has_time_unit:
        return f"{window:g}"
    for suffix, seconds in (("d", _DAY), ("h", _HOUR), ("min", _MINUTE)):
        if window >= seconds:
            return f"{window / seconds:g}{suffix}"
    return f"{window:g}s"
