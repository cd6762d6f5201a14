"""Aggregate results of one method, for tables and charts. Their size is bounded whatever the row count.

A `threshold` is on the scale of `Selection.threshold`. All results are the first seed's, on the test rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.analysis.thresholds import MetricInterval, ThresholdEvaluation
from harness.results.models import CaseResult


@dataclass(frozen=True, kw_only=True)
class OperatingPointResult:
    """A threshold that was chosen on validation rows, its FPR and net savings there, and its result on test rows.

    Attributes
    ----------
    test : ThresholdEvaluation
        With only the metrics that depend on the threshold.
    is_recommended : bool
        Whether it is `Selection.threshold`.
    maximizes_savings : bool
        Whether it has the highest net savings on the validation rows, whatever the alert budget.
    """

    threshold: float
    validation_fpr: float
    validation_net_savings: float | None
    test: ThresholdEvaluation
    is_recommended: bool
    maximizes_savings: bool


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """One point of the precision-recall curve and of the savings curve."""

    threshold: float
    alert_count: int
    recall: float
    precision: float
    net_savings: float | None


@dataclass(frozen=True, kw_only=True)
class ReliabilityBin:
    """The rows in one range of probabilities: their mean probability, and how many of them are fraud."""

    mean_probability: float
    fraud_rate: MetricInterval
    row_count: int


@dataclass(frozen=True, kw_only=True)
class Reliability:
    """How well the calibrated scores hold as probabilities.

    Attributes
    ----------
    raw_brier_score : float or None
        That of the uncalibrated scores. None if they are not all between 0 and 1.
    constant_brier_score : float
        That of giving every row the test rows' fraud rate.
    """

    brier_score: MetricInterval
    raw_brier_score: float | None
    constant_brier_score: float
    mean_probability: float
    fraud_rate: float
    bins: tuple[ReliabilityBin, ...]


@dataclass(frozen=True, kw_only=True)
class PairedDifference:
    """A metric for the method and for a reference, and the paired interval of `value - reference_value`."""

    value: float
    reference_value: float
    difference: MetricInterval


@dataclass(frozen=True, kw_only=True)
class ScoreComparison:
    """The method against reference scores that raise the same number of alerts.

    Attributes
    ----------
    alert_count : int or None
        None without a threshold. Reference scores that tie at the last alert share it equally.
    metrics : mapping of str to PairedDifference
        `recall`, `value_recall` and `net_savings` at `alert_count`, where known; `average_precision` and `roc_auc`.
    """

    alert_count: int | None
    metrics: Mapping[str, PairedDifference]


@dataclass(frozen=True, kw_only=True)
class SliceResult:
    """The result on a subset of the test rows. An undefined metric is absent from `metrics`.

    Attributes
    ----------
    alert_count : int or None
        None without a threshold. `metrics` then holds only those that need none.
    """

    row_count: int
    fraud_count: int
    alert_count: int | None
    metrics: Mapping[str, MetricInterval]


@dataclass(frozen=True, kw_only=True)
class WindowTrend:
    """One metric over the windows in which it is defined. Each window is one observation.

    Attributes
    ----------
    mean : MetricInterval
        With Student's interval, widened to the sampling error of the rows where that is larger.
    slope : MetricInterval or None
        The least-squares change per window: the decay, if it is negative. None with fewer than three windows.
    """

    mean: MetricInterval
    minimum: float
    maximum: float
    standard_deviation: float
    first_to_last_change: float
    slope: MetricInterval | None


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """The result in each test window, in order, and each metric's trend by name."""

    windows: tuple[SliceResult, ...]
    trends: Mapping[str, WindowTrend]


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """The results in periods of `period_seconds`, by each period's start in seconds. Empty periods are absent."""

    period_seconds: int
    periods: Mapping[int, SliceResult]


@dataclass(frozen=True, kw_only=True)
class SegmentBreakdown:
    """The results by the values of one column, largest segment first. Hidden segments are only counted."""

    column: str
    segments: Mapping[str, SliceResult]
    hidden_segment_count: int
    hidden_row_count: int
    hidden_fraud_count: int


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """The detailed results of the recommended method or, if there is none, of the leader without a threshold.

    Attributes
    ----------
    operating_points : tuple of OperatingPointResult
        From the highest threshold down. Empty without a selection.
    curve : tuple of CurvePoint
        From the highest threshold down.
    reliability : Reliability or None
        None if the scores are not calibrated.
    existing_scores : mapping of str to ScoreComparison
        By score column.
    history : ScoreComparison or None
        Against the same method without history features.
    backtest : Backtest or None
        None with one window.
    timeline : Timeline or None
        None without event times, or if they fall in one period.
    """

    case: CaseResult
    operating_points: tuple[OperatingPointResult, ...]
    curve: tuple[CurvePoint, ...]
    reliability: Reliability | None
    existing_scores: Mapping[str, ScoreComparison]
    history: ScoreComparison | None
    backtest: Backtest | None
    timeline: Timeline | None
    segments: tuple[SegmentBreakdown, ...]
