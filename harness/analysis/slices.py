"""Results on subsets of the test rows: windows, periods and segments."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.analysis.claims import ALPHA
from harness.analysis.diagnostic_types import Backtest, SegmentBreakdown, SliceResult, Timeline, WindowTrend
from harness.analysis.estimates import BootstrapCache
from harness.analysis.thresholds import MetricInterval, estimate_intervals
from harness.analysis.validation import select_predictions
from harness.metrics.bootstrap import Bootstrap
from harness.metrics.registry import METRICS, RANKING_METRIC_NAMES, THRESHOLD_METRICS, get_metric
from harness.results.models import Predictions
from harness.splitting.protocol import Segmentation
from harness.utils.typing import Array

MIN_SEGMENT_FRAUDS = 10
MIN_SEGMENT_LEGITIMATE_ROWS = 30
MAX_SEGMENT_COUNT = 30
MAX_PERIOD_COUNT = 30

_MIN_SLOPE_WINDOW_COUNT = 3
# With fewer frauds in the mean period, a chart of recall shows mostly noise.
_MIN_FRAUDS_PER_PERIOD = 10
_DAY_SECONDS = 86_400
_PERIOD_SECONDS = (3600, 6 * 3600, *(days * _DAY_SECONDS for days in (1, 2, 7, 14, 28, 91, 364)))


class SliceEvaluator:
    """Evaluates subsets of one method's test rows at one raw threshold, which may be None."""

    def __init__(self, predictions: Predictions, threshold: float | None, cache: BootstrapCache) -> None:
        self._predictions = predictions
        self._rows = predictions.rows
        self._threshold = threshold
        self._cache = cache

    def evaluate_windows(self) -> Backtest | None:
        """Return the result in each window, or None if there is only one."""
        windows = self._rows.windows
        if windows is None or windows.max() == 0:
            return None
        results = tuple(self._evaluate_rows(windows == index) for index in np.unique(windows))
        names = dict.fromkeys(name for result in results for name in result.metrics)
        trends = {name: _compute_trend(name, results) for name in names}
        return Backtest(windows=results, trends={name: trend for name, trend in trends.items() if trend})

    def evaluate_periods(self) -> Timeline | None:
        """Return the results in at most `MAX_PERIOD_COUNT` periods, or None if there would be fewer than two."""
        times = self._rows.times
        if times is None or not np.isfinite(times).any():
            return None
        span = np.ptp(times[np.isfinite(times)])
        max_count = np.clip(self._rows.labels.sum() // _MIN_FRAUDS_PER_PERIOD, 2, MAX_PERIOD_COUNT - 1)
        longest = _PERIOD_SECONDS[-1]
        period_seconds = next(
            (seconds for seconds in _PERIOD_SECONDS if span <= max_count * seconds),
            longest * math.ceil(span / max_count / longest),
        )
        # Periods start at whole hours or days, so that no row's own time is disclosed.
        alignment = min(period_seconds, _DAY_SECONDS)
        origin = times[np.isfinite(times)].min() // alignment * alignment
        indices = np.floor((times - origin) / period_seconds)
        periods = {
            int(origin + index * period_seconds): self._evaluate_rows(indices == index)
            for index in np.unique(indices[np.isfinite(indices)])
        }
        return Timeline(period_seconds=period_seconds, periods=periods) if len(periods) > 1 else None

    def evaluate_segments(self, column: str, segmentation: Segmentation) -> SegmentBreakdown:
        """Return the results in the largest segments that have enough rows of each class."""
        codes, labels = segmentation.codes, self._rows.labels
        present_codes, indices, row_counts = np.unique(codes, return_inverse=True, return_counts=True)
        fraud_counts = np.bincount(indices, labels)
        is_large = (fraud_counts >= MIN_SEGMENT_FRAUDS) & (row_counts - fraud_counts >= MIN_SEGMENT_LEGITIMATE_ROWS)
        order = np.argsort(-row_counts, kind="stable")
        shown_codes = present_codes[order[is_large[order]][:MAX_SEGMENT_COUNT]]
        hidden_mask = ~np.isin(codes, shown_codes)
        return SegmentBreakdown(
            column=column,
            segments={segmentation.names[code]: self._evaluate_rows(codes == code) for code in shown_codes},
            hidden_segment_count=len(present_codes) - len(shown_codes),
            hidden_row_count=int(hidden_mask.sum()),
            hidden_fraud_count=int(labels[hidden_mask].sum()),
        )

    def _evaluate_rows(self, mask: Array) -> SliceResult:
        predictions = select_predictions(self._predictions, np.flatnonzero(mask))
        # The days that a subset covers do not follow from its share of the rows.
        inputs = replace(self._cache.create_input(predictions, self._threshold), day_count=None)
        fraud_count, row_count = int(inputs.labels.sum()), len(inputs.labels)
        metrics = list(THRESHOLD_METRICS.values())
        if 0 < fraud_count < row_count:
            metrics.extend(METRICS[name] for name in RANKING_METRIC_NAMES)
        return SliceResult(
            row_count=row_count,
            fraud_count=fraud_count,
            alert_count=None if self._threshold is None else int(inputs.alert_mask.sum()),
            metrics=estimate_intervals(metrics, inputs, Bootstrap(inputs.labels, predictions.rows.groups)),
        )


def _create_interval(
    value: float, standard_error: float, degrees_of_freedom: int, min_half_width: float
) -> MetricInterval:
    from scipy.special import stdtrit

    half_width = max(float(stdtrit(degrees_of_freedom, 1 - ALPHA / 2)) * standard_error, min_half_width)
    return MetricInterval(value=value, low=value - half_width, high=value + half_width)


def _compute_trend(name: str, results: Sequence[SliceResult]) -> WindowTrend | None:
    """Return the spread and the slope of a metric, or None if it is defined in fewer than two windows.

    The windows' spread already holds the rows' sampling error, so the two are not added. A few windows can agree by
    chance, so no interval is narrower than that error alone makes it.
    """
    intervals = {index: result.metrics[name] for index, result in enumerate(results) if name in result.metrics}
    if len(intervals) < 2:
        return None
    values = np.array([interval.value for interval in intervals.values()])
    half_widths = np.array([(interval.high - interval.low) / 2 for interval in intervals.values()])
    count, deviation = len(values), float(values.std(ddof=1))
    mean = _create_interval(
        float(values.mean()), deviation / math.sqrt(count), count - 1, float(np.linalg.norm(half_widths)) / count
    )
    low, high = np.clip([mean.low, mean.high], *get_metric(name).value_range).tolist()

    slope = None
    if count >= _MIN_SLOPE_WINDOW_COUNT:
        offsets = np.array(list(intervals)) - np.mean(list(intervals))
        weights = offsets / (offsets @ offsets)
        change = float(weights @ values)
        residuals = values - values.mean() - change * offsets
        standard_error = float(np.linalg.norm(residuals) * np.linalg.norm(weights)) / math.sqrt(count - 2)
        slope = _create_interval(change, standard_error, count - 2, float(np.linalg.norm(weights * half_widths)))
    return WindowTrend(
        mean=replace(mean, low=low, high=high),
        minimum=float(values.min()),
        maximum=float(values.max()),
        standard_deviation=deviation,
        first_to_last_change=float(values[-1] - values[0]),
        slope=slope,
    )
