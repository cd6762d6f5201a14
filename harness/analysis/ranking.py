"""How methods rank across configurations."""

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.metrics.registry import get_metric
from harness.results.models import DATA_FLAGS, CaseResult, Flag


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Methods compared over the configurations that they share.

    Attributes
    ----------
    cases : mapping of str to list of CaseResult
        Each method's cases in the order of `configuration_ids`. The method with the highest mean AUC is first.
    excluded_methods : list of str
        The methods that were dropped so that the others share a configuration.
    """

    configuration_ids: list[str]
    cases: Mapping[str, list[CaseResult]]
    excluded_methods: list[str]

    @property
    def flags(self) -> list[str]:
        """The data flags of any ranked case."""
        present_flags = {flag for cases in self.cases.values() for case in cases for flag in case.flags}
        return [flag for flag in DATA_FLAGS if flag in present_flags]

    def compute_mean(self, method: str, measure: str) -> float:
        """Return the mean of a metric or a measurement over configurations."""
        return statistics.fmean(case.mean(measure) for case in self.cases[method])

    def compute_mean_rank(self, method: str, metric_name: str) -> float:
        """Return the mean rank over configurations. 1 is best, and equal values share the mean of their ranks."""
        sign = get_metric(metric_name).sign
        ranks = []
        for index, case in enumerate(self.cases[method]):
            values = [sign * cases[index].mean(metric_name) for cases in self.cases.values()]
            method_value = sign * case.mean(metric_name)
            ranks.append(sum(value > method_value for value in values) + (values.count(method_value) + 1) / 2)
        return statistics.fmean(ranks)

    def count_wins(self) -> dict[str, float]:
        """Return the number of configurations in which each method has the highest AUC. Equal AUCs share a win."""
        wins = dict.fromkeys(self.cases, 0.0)
        for index in range(len(self.configuration_ids)):
            aucs = {method: cases[index].mean("roc_auc") for method, cases in self.cases.items()}
            winners = [method for method, auc in aucs.items() if auc == max(aucs.values())]
            for method in winners:
                wins[method] += 1 / len(winners)
        return wins


def filter_rankable_cases(cases: Iterable[CaseResult]) -> list[CaseResult]:
    """Return the measured cases with enough test frauds. Synthetic data counts only if there is no real data."""
    usable_cases = [case for case in cases if case.is_measured and case.has_enough_frauds]
    return [case for case in usable_cases if Flag.SYNTHETIC not in case.flags] or usable_cases


def rank_methods(cases: Iterable[CaseResult]) -> Ranking | None:
    """Rank methods over their shared configurations, or return None if no two methods share one.

    While the methods share no configuration, the one with the fewest is excluded.
    """
    cases_by_method: dict[str, dict[str, CaseResult]] = {}
    for case in filter_rankable_cases(cases):
        cases_by_method.setdefault(case.method, {})[case.configuration_id] = case

    excluded_methods: list[str] = []
    while len(cases_by_method) > 1:
        first, *others = cases_by_method.values()
        shared_ids = [name for name in first if all(name in other for other in others)]
        if shared_ids:
            shared_cases = {method: [by_id[name] for name in shared_ids] for method, by_id in cases_by_method.items()}
            ranked = sorted(shared_cases.items(), key=lambda item: -sum(case.mean("roc_auc") for case in item[1]))
            return Ranking(configuration_ids=shared_ids, cases=dict(ranked), excluded_methods=excluded_methods)
        excluded_methods.append(min(cases_by_method, key=lambda method: len(cases_by_method[method])))
        del cases_by_method[excluded_methods[-1]]
    return None


def find_pareto_front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Return the names of the (cost, quality) points that no other point dominates, cheapest first."""
    front: list[str] = []
    for name in sorted(points, key=lambda name: (points[name][0], -points[name][1])):
        if not front or points[name][1] > points[front[-1]][1]:
            front.append(name)
    return front
