"""Finds the methods that are clearly behind on validation rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from harness.analysis.decision_rules import NoSelectionError, create_checked_partition
from harness.analysis.estimates import BootstrapCache
from harness.analysis.operating_point import OperatingPoint
from harness.metrics.decision import DecisionPolicy
from harness.metrics.registry import get_metric
from harness.results.models import Predictions

# The runner-up always stays, so that the recommended method is compared with another on the test rows.
_MIN_REMAINING_METHODS = 2


@dataclass(frozen=True, kw_only=True)
class ScreeningResult:
    """A comparison of methods that were each fitted once, at the training size `size`.

    Attributes
    ----------
    values : mapping of str to float
        Each method's value of the selection metric on the validation rows, best first.
    """

    size: str
    metric_label: str
    values: Mapping[str, float]
    dropped_methods: frozenset[str]

    def format_summary(self) -> str:
        """Return the values, and the methods that remain."""
        values = ", ".join(f"{method} {value:,.3f}" for method, value in self.values.items())
        remaining_methods = ", ".join(method for method in self.values if method not in self.dropped_methods)
        return (
            f"{self.metric_label} on the validation rows, at size {self.size}: {values}. "
            f"Continuing with {remaining_methods if self.dropped_methods else 'all of them'}"
        )

    def describe_drop(self, method: str) -> str | None:
        """Return why `method` is dropped, or None if it is not."""
        if method not in self.dropped_methods:
            return None
        return (
            f"Dropped early: at size {self.size} it was clearly behind {next(iter(self.values))} on the validation "
            "rows. Name it in --fraud-methods to run it."
        )


def screen_methods(
    predictions: Mapping[str, Predictions], decision: DecisionPolicy, size: str
) -> ScreeningResult | None:
    """Compare the validation scores of methods, or return None if the rows are too few to compare them.

    A method is dropped if it is not among the best two by the selection metric, and its paired 95% interval against
    the best excludes zero in that metric or in average precision, which tells methods apart with fewer frauds. Only
    the rows on which methods are later compared are read, so the threshold's legitimate rows stay independent.
    """
    if len(predictions) <= _MIN_REMAINING_METHODS:
        return None
    operating_point, cache = OperatingPoint.from_policy(decision), BootstrapCache(decision)
    rows = next(iter(predictions.values())).rows
    try:
        partition = create_checked_partition(rows, operating_point, method_count=len(predictions))
    except NoSelectionError:
        return None
    selected = {method: partition.get_selection_predictions(scores) for method, scores in predictions.items()}
    metric = operating_point.bind_metric(get_metric(decision.metric or "recall"))
    values = {method: metric.compute(cache.create_input(scores)) for method, scores in selected.items()}
    if any(map(math.isnan, values.values())):
        return None
    ranked_methods = sorted(values, key=lambda method: (-metric.sign * values[method], method))

    def is_behind(method: str) -> bool:
        for compared_metric in (metric, get_metric("average_precision")):
            best, other = (
                cache.estimate_metric(selected[name], compared_metric) for name in (ranked_methods[0], method)
            )
            claim = best > other if compared_metric.greater_is_better else best < other
            if claim.verdict == "reproduced":
                return True
        return False

    return ScreeningResult(
        size=size,
        metric_label=metric.label,
        values={method: values[method] for method in ranked_methods},
        dropped_methods=frozenset(filter(is_behind, ranked_methods[_MIN_REMAINING_METHODS:])),
    )
