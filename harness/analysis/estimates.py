"""Measured values with their two sources of uncertainty: the seed, and the sample of evaluation rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from harness.analysis.claims import ALPHA, Claim
from harness.exceptions import FraudbenchError
from harness.metrics.base import Metric, MetricInput
from harness.metrics.bootstrap import Bootstrap
from harness.metrics.decision import DecisionPolicy
from harness.metrics.registry import get_metric
from harness.results.models import TIME_MEASURES, CaseResult, Predictions
from harness.splitting.protocol import EvaluationRows
from harness.utils.typing import Array

_UNBOUNDED = (-math.inf, math.inf)
_MIN_VARIANCE = 1e-24
_LOG_LABEL = "log"


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    """A mean over seeds with a 95% interval.

    Subtracting two estimates gives their paired difference. Comparing one with another, or with a number, gives a
    `Claim`.

    Attributes
    ----------
    label : str
        The name in a claim's text.
    seed_values : array of shape (seed count,)
        The value of each seed.
    resampled_values : array of shape (seed count, resample count)
        The value in each bootstrap resample. One column if the value does not depend on the rows, as for a time.
    value_range : (float, float)
        The possible values, to which the interval is clipped.
    operands_text : str
        The values that a derived estimate was computed from.
    """

    label: str
    seed_values: Array
    resampled_values: Array
    value_range: tuple[float, float] = _UNBOUNDED
    operands_text: str = ""

    @classmethod
    def from_values(
        cls,
        label: str,
        values: Sequence[float] | Array,
        resampled_values: Array | None = None,
        value_range: tuple[float, float] = _UNBOUNDED,
    ) -> Self:
        """Create an estimate from independent measurements.

        Parameters
        ----------
        label : str
            The name in a claim's text.
        values : sequence of float
            One value per seed or other repetition.
        resampled_values : array of shape (len(values), resample count), optional
            Their bootstrap resamples. Without them the interval is Student's.
        value_range : (float, float), optional
            The possible values.
        """
        seed_values = np.asarray(values, dtype=float)
        if resampled_values is None:
            resampled_values = seed_values[:, None]
        return cls(label=label, seed_values=seed_values, resampled_values=resampled_values, value_range=value_range)

    @property
    def mean(self) -> float:
        """The point estimate."""
        return float(self.seed_values.mean())

    @cached_property
    def _uncertainty(self) -> tuple[float, float]:
        """The standard error, and Satterthwaite's degrees of freedom."""
        seed_count, resample_count = self.resampled_values.shape
        components = []
        if seed_count > 1:
            components.append((float(self.seed_values.var(ddof=1)) / seed_count, seed_count - 1))
        if resample_count > 1:
            components.append((float(np.nanvar(self.resampled_values.mean(axis=0), ddof=1)), resample_count - 1))
        if not components:
            return math.inf, 1.0
        total_variance = sum(variance for variance, _ in components)
        if total_variance < _MIN_VARIANCE:
            return 0.0, 1.0
        degrees_of_freedom = total_variance**2 / sum(variance**2 / degrees for variance, degrees in components)
        return math.sqrt(total_variance), degrees_of_freedom

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, within `value_range`."""
        from scipy.special import stdtrit

        standard_error, degrees_of_freedom = self._uncertainty
        half_width = float(stdtrit(degrees_of_freedom, 1 - ALPHA / 2)) * standard_error
        low, high = np.clip([self.mean - half_width, self.mean + half_width], *self.value_range)
        return float(low), float(high)

    def log(self) -> Estimate:
        """Return the natural logarithm. Use it for times, whose noise is proportional to their size."""
        return Estimate(
            label=_LOG_LABEL,
            seed_values=np.log(self.seed_values),
            resampled_values=np.log(self.resampled_values),
            operands_text=self._format_operand(),
        )

    def __sub__(self, other: Estimate | float) -> Estimate:
        low, high = self.value_range
        if not isinstance(other, Estimate):
            return Estimate(
                label="that is",
                seed_values=self.seed_values - other,
                resampled_values=self.resampled_values - other,
                value_range=(low - other, high - other),
                operands_text=f"{self._format_operand()} {'−' if other >= 0 else '+'} {abs(other):g}",
            )
        return Estimate(
            label="log ratio" if self.label == _LOG_LABEL else "difference",
            seed_values=self.seed_values - other.seed_values,
            resampled_values=self.resampled_values - other.resampled_values,
            value_range=(low - other.value_range[1], high - other.value_range[0]),
            operands_text=f"{self._format_operand()} against {Estimate._format_operand(other)}",
        )

    def __add__(self, other: float) -> Estimate:
        return self - (-other)

    def __gt__(self, other: Estimate | float) -> Claim:
        return self._create_claim(">", other)

    def __ge__(self, other: Estimate | float) -> Claim:
        return self._create_claim("≥", other)

    def __lt__(self, other: Estimate | float) -> Claim:
        return self._create_claim("<", other)

    def __le__(self, other: Estimate | float) -> Claim:
        return self._create_claim("≤", other)

    def between(self, low: float, high: float) -> Claim:
        """Return the claim that the value lies in a closed range.

        Parameters
        ----------
        low, high : float
            The bounds.
        """
        above, below = self >= low, self <= high
        return Claim(
            text=self._format_claim(f"{low:g} to {high:g}"),
            is_satisfied=above.is_satisfied and below.is_satisfied,
            p_for=max(above.p_for, below.p_for),
            p_against=min(above.p_against, below.p_against),
        )

    def within(self, margin: float) -> Claim:
        """Return the claim that the value, usually a difference, is equivalent to zero.

        Parameters
        ----------
        margin : float
            The largest absolute value that counts as equivalent.
        """
        return self.between(-margin, margin)

    def _create_claim(self, operator: Literal[">", "≥", "<", "≤"], other: Estimate | float) -> Claim:
        from scipy.special import stdtr

        if isinstance(other, Estimate):
            return Estimate._create_claim(self - other, operator, 0.0)
        excess = self.mean - other if operator in ">≥" else other - self.mean
        is_satisfied = bool(excess >= 0 if operator in "≥≤" else excess > 0)
        standard_error, degrees_of_freedom = self._uncertainty
        p_value = 2 * float(stdtr(degrees_of_freedom, -abs(excess) / standard_error)) if standard_error else 0.0
        return Claim(
            text=self._format_claim(f"{operator} {other:g}"),
            is_satisfied=is_satisfied,
            p_for=p_value if is_satisfied else 1.0,
            p_against=1.0 if is_satisfied else p_value,
        )

    def _format_operand(self) -> str:
        return self.operands_text or f"{self.label} {self.mean:.4f}"

    def _format_claim(self, condition: str) -> str:
        low, high = self.interval
        prefix = f"{self.operands_text}; " if self.operands_text else ""
        return f"{prefix}{self.label} {self.mean:.4f} (95%: {low:.4f} to {high:.4f}), claimed {condition}"


class BootstrapCache:
    """Creates estimates. It builds one bootstrap per set of rows, and resamples a case at most once per metric.

    Parameters
    ----------
    decision : DecisionPolicy, optional
        The costs from which net savings are computed.
    """

    def __init__(self, decision: DecisionPolicy | None = None) -> None:
        self._decision = decision or DecisionPolicy()
        self._bootstraps: dict[tuple[bytes | None, ...], Bootstrap] = {}
        self._resampled_values: dict[tuple[Predictions, Metric], Array] = {}

    def create_input(
        self, predictions: Predictions, threshold: float | None = None, seed_index: int = 0
    ) -> MetricInput:
        """Return one seed's scores with everything that is known about their rows and the costs."""
        rows, decision = predictions.rows, self._decision
        is_fraud_valued = rows.amounts is not None or bool(decision.fraud_cost)
        return MetricInput(
            labels=rows.labels,
            scores=predictions.scores[seed_index],
            amounts=rows.amounts,
            threshold=threshold,
            day_count=rows.day_count or None,
            review_cost=decision.review_cost if is_fraud_valued else None,
            fraud_cost=decision.fraud_cost,
        )

    def list_inputs(self, predictions: Predictions) -> list[MetricInput]:
        """Return the input of each seed."""
        return [self.create_input(predictions, seed_index=index) for index in range(len(predictions.scores))]

    def get_bootstrap(self, rows: EvaluationRows) -> Bootstrap:
        """Return the bootstrap of `rows`."""
        arrays = rows.labels, rows.groups, rows.windows
        key = tuple(None if array is None else array.tobytes() for array in arrays)
        if key not in self._bootstraps:
            self._bootstraps[key] = Bootstrap(*arrays)
        return self._bootstraps[key]

    def estimate_measure(self, case: CaseResult, name: str, label: str) -> Estimate:
        """Return the estimate of the recorded metric or time called `name`."""
        if name in TIME_MEASURES:
            return Estimate.from_values(label, case.get_values(name), value_range=(0.0, math.inf))
        metric = get_metric(name)
        if name not in case.records[0].metrics:
            raise FraudbenchError(f"The metric {name!r} is not recorded for {case.id}.")
        resampled_values = None if case.test is None else self._resample_metric(case.test, metric)
        return Estimate.from_values(label, case.get_values(name), resampled_values, metric.value_range)

    def estimate_metric(self, predictions: Predictions, metric: Metric) -> Estimate:
        """Return the estimate of any metric that needs no threshold."""
        values = [metric.compute(inputs) for inputs in self.list_inputs(predictions)]
        resampled_values = self._resample_metric(predictions, metric)
        return Estimate.from_values(metric.label, values, resampled_values, metric.value_range)

    def _resample_metric(self, predictions: Predictions, metric: Metric) -> Array:
        key = predictions, metric
        if key not in self._resampled_values:
            bootstrap = self.get_bootstrap(predictions.rows)
            seed_inputs = self.list_inputs(predictions)
            self._resampled_values[key] = np.array([metric.resample(bootstrap, inputs) for inputs in seed_inputs])
        return self._resampled_values[key]
