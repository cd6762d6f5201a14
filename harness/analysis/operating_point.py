"""The budget for alerts, and the threshold that meets it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.metrics.base import Metric, MetricInput
from harness.metrics.bootstrap import CHUNK_ROW_COUNT, RESAMPLE_COUNT, Bootstrap
from harness.metrics.decision import DEFAULT_FPR, DecisionPolicy
from harness.metrics.ranking import accumulate_in_place
from harness.metrics.registry import create_recall_metric, get_metric
from harness.splitting.protocol import EvaluationRows
from harness.utils.typing import Array

_ROUNDING_TOLERANCE = 1e-9


def compute_cumulative_gains(metric: Metric, inputs: MetricInput) -> Array:
    """Return the sum of the gains of `metric` over the alerts at each threshold of `inputs.curve`."""
    gains = metric.compute_gains(inputs)
    if inputs.weights is not None:
        gains = gains * inputs.weights
    thresholds = inputs.curve.thresholds
    indices = np.searchsorted(-thresholds, -inputs.scores.astype(float))
    return np.bincount(indices, gains, len(thresholds))[: len(thresholds)].cumsum()


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """The budget for alerts.

    Attributes
    ----------
    max_fpr, alerts_per_day : float or None
        Exactly one of them is set.
    maximizes_savings : bool
        Whether the threshold is the one with the highest net savings within the budget, rather than the lowest one.
    """

    max_fpr: float | None = DEFAULT_FPR
    alerts_per_day: float | None = None
    maximizes_savings: bool = False

    @classmethod
    def from_policy(cls, decision: DecisionPolicy) -> Self:
        """Return the operating point that the user's options state."""
        maximizes_savings = decision.metric == "net_savings"
        if decision.alerts_per_day is not None:
            return cls(max_fpr=None, alerts_per_day=decision.alerts_per_day, maximizes_savings=maximizes_savings)
        return cls(max_fpr=decision.fpr or DEFAULT_FPR, maximizes_savings=maximizes_savings)

    def describe(self) -> str:
        """Return the budget as a phrase, such as `an FPR of 1%` or `50 alerts per day`."""
        limit = "at most " if self.maximizes_savings else ""
        if self.max_fpr is None:
            return f"{limit}{self.alerts_per_day:,g} alert{'' if self.alerts_per_day == 1 else 's'} per day"
        return f"an FPR of {limit}{100 * self.max_fpr:g}%"

    def compute_max_rate(self, row_count: int, day_count: float | None) -> float:
        """Return the budget as a fraction of rows that amount to `day_count` days of traffic."""
        return self.max_fpr or min(1.0, self._compute_max_alert_count(day_count) / max(row_count, 1))

    def count_min_legitimate_rows(self, rows: EvaluationRows) -> int:
        """Return the number of legitimate rows among which one alert is within the budget."""
        return math.ceil(1 / self.compute_max_rate(len(rows.labels), rows.day_count))

    def find_index(self, inputs: MetricInput) -> int:
        """Return the index in `inputs.curve` of the threshold that meets the operating point."""
        curve = inputs.curve
        if self.max_fpr is None:
            max_alert_count = self._compute_max_alert_count(inputs.day_count) + _ROUNDING_TOLERANCE
            index = int(np.searchsorted(curve.true_positives + curve.false_positives, max_alert_count, "right")) - 1
        else:
            index = curve.find_lowest_threshold_index(self.max_fpr)
        if self.maximizes_savings:
            return int(compute_cumulative_gains(get_metric("net_savings"), inputs)[: index + 1].argmax())
        return index

    def choose_threshold(self, inputs: MetricInput) -> float:
        """Return a threshold midway between the lowest score that may alert and the highest that must not.

        A threshold at the lowest detected fraud has the same recall on these rows, but on new rows it leaves part of
        the budget unused. One at an observed score also changes its alerts when a refit moves tied scores slightly.
        """
        thresholds, index = inputs.curve.thresholds, self.find_index(inputs)
        if index == len(thresholds) - 1:
            return float(thresholds[index])
        # The scores' own precision, so that `score >= threshold` gives the same alerts in float32 and in float64.
        dtype = np.result_type(inputs.scores.dtype, np.float32)
        lowest_alert, highest_non_alert = thresholds[index : index + 2].astype(dtype)
        lower_bound = np.nextafter(highest_non_alert, dtype.type(np.inf))
        if index == 0:
            return float(lower_bound)
        return float(max(lower_bound, lowest_alert / 2 + highest_non_alert / 2))

    def bind_metric(self, metric: Metric) -> Metric:
        """Return `metric` with its threshold chosen again in every resample, so that intervals include that noise."""
        if "threshold" not in metric.requires:
            return metric
        if metric.name == "recall" and self.max_fpr and not self.maximizes_savings:
            return create_recall_metric(self.max_fpr)

        def compute_value(inputs: MetricInput) -> float:
            return metric.compute(replace(inputs, threshold=self.choose_threshold(inputs)))

        def resample_values(bootstrap: Bootstrap, inputs: MetricInput) -> Array:
            sums = self._resample_sums(bootstrap, inputs, metric.compute_gains(inputs))
            return metric.normalize_resampled(bootstrap, inputs, sums)

        has_fast_resampling = metric.name == "net_savings" if self.maximizes_savings else metric.get_alert_gains
        return replace(
            metric,
            label=f"{metric.label} at {self.describe()}",
            requires=tuple(name for name in metric.requires if name != "threshold"),
            compute=compute_value,
            compute_resampled=resample_values if has_fast_resampling else None,
            count_trials=None,
        )

    def _compute_max_alert_count(self, day_count: float | None) -> float:
        if self.alerts_per_day is None or day_count is None:
            raise ValueError("An operating point without max_fpr needs alerts_per_day and the rows' day_count.")
        return self.alerts_per_day * day_count

    def _resample_sums(self, bootstrap: Bootstrap, inputs: MetricInput, gains: Array) -> Array:
        """Return each resample's sum of `gains` over its alerts, reading thresholds until all exceed the budget."""
        budget: Array | float
        if self.max_fpr is None:
            budget_usage, budget = np.ones(len(gains)), self._compute_max_alert_count(inputs.day_count)
        else:
            budget_usage, budget = ~inputs.fraud_mask, self.max_fpr * bootstrap.legitimate_weights
        order = np.argsort(inputs.scores)[::-1]
        sorted_scores = inputs.scores[order]
        ranks = np.append(0, np.cumsum(sorted_scores[1:] != sorted_scores[:-1]))

        sums, used, gained = np.zeros((3, RESAMPLE_COUNT))
        for first_rank in range(0, ranks[-1] + 1, CHUNK_ROW_COUNT):
            chunk = slice(*np.searchsorted(ranks, [first_rank, first_rank + CHUNK_ROW_COUNT]))
            rows, bins = order[chunk], ranks[chunk] - first_rank
            usage = accumulate_in_place(bootstrap.sum_weights(rows, bins, bins[-1] + 1, budget_usage[rows]), used)
            totals = accumulate_in_place(bootstrap.sum_weights(rows, bins, bins[-1] + 1, gains[rows]), gained)
            used, gained = usage[-1], totals[-1]
            within_budget = usage <= budget + _ROUNDING_TOLERANCE
            if self.maximizes_savings:
                sums = np.maximum(sums, totals.max(axis=0, where=within_budget, initial=0))
            else:
                last_totals = totals[within_budget.sum(axis=0) - 1, np.arange(RESAMPLE_COUNT)]
                sums = np.where(within_budget[0], last_totals, sums)
            if not within_budget[-1].any():
                break
        return sums
