"""The study's claims about fraud-detection and internet-ads."""

from collections.abc import Iterator
from itertools import combinations

from harness import Claim, Estimate, Evidence, finding
from harness.analysis.study import TIE_AUC_MARGIN
from harness.methods.registry import list_study_methods

BOOSTERS = list_study_methods("booster")


def get_best_booster_auc(evidence: Evidence) -> Estimate:
    """Return the AUC of the booster with the highest mean."""
    return max(map(evidence.auc, BOOSTERS), key=lambda auc: auc.mean)


@finding(*(f"fraud-detection-{size}" for size in ("500", "1k", "2k", "full")), article="all within 0.04")
def test_methods_cluster(evidence: Evidence) -> Iterator[Claim]:
    """All methods lie within 0.04 AUC of each other."""
    methods = dict.fromkeys(["TabPFN", "TabICL", *BOOSTERS, *evidence.list_measured_methods(list_study_methods())])
    return ((first - second).within(0.04) for first, second in combinations(map(evidence.auc, methods), 2))


@finding("fraud-detection-500", article="TabICL is first")
def test_tabicl_wins_on_little_data(evidence: Evidence) -> Iterator[Claim]:
    """TabICL beats TabPFN and every booster."""
    return (evidence.auc("TabICL") > evidence.auc(method) for method in ("TabPFN", *BOOSTERS))


@finding("fraud-detection-2k", article="no lead is left")
def test_tabicl_loses_its_lead(evidence: Evidence) -> Claim:
    """TabICL is no longer ahead of the best booster."""
    return evidence.auc("TabICL") - get_best_booster_auc(evidence) <= TIE_AUC_MARGIN


@finding("fraud-detection-full", article="ahead by under 0.01")
def test_soft_labels_edge_ahead(evidence: Evidence) -> Claim:
    """XGBoost taught by TabPFN is ahead of the best booster, by less than 0.01 AUC."""
    return (evidence.auc("XGB_soft_distill_pfn") - get_best_booster_auc(evidence)).between(0, TIE_AUC_MARGIN)


@finding(*(f"internet-ads-pca{count}" for count in (50, 100, 200)), article="0.95 or more for all")
def test_components_are_easy(evidence: Evidence) -> Iterator[Claim]:
    """Every method reaches 0.95 AUC on principal components."""
    return (
        evidence.auc(method) >= 0.95
        for method in dict.fromkeys([*BOOSTERS, *evidence.list_measured_methods(list_study_methods())])
    )
