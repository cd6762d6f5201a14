"""The study's claims across all of its configurations."""

from collections.abc import Iterator

import numpy as np

from harness import Claim, Estimate, Evidence, all_of, any_of, finding
from harness.analysis.statistics import average_estimates, estimate_correlation
from harness.methods.registry import list_study_methods

BOOSTERS = list_study_methods("booster")
FOUNDATION_MODELS = ("TabPFN", "TabICL")
TREE_METHODS = list_study_methods("booster", "ensemble", "soft student", "teacher as feature")


def list_shared_results(evidence: Evidence) -> tuple[list[Evidence], list[str]]:
    """Return the configurations, and the methods measured on all of them. The study ranks without WeightedAvg."""
    configurations = evidence.list_study_configurations(*FOUNDATION_MODELS, *BOOSTERS)
    methods = [method for method in list_study_methods() if method != "WeightedAvg"]
    for configuration in configurations:
        measured_methods = configuration.list_measured_methods(list_study_methods())
        methods = [method for method in methods if method in measured_methods]
    return configurations, methods


def estimate_mean_aucs(evidence: Evidence) -> list[Estimate]:
    """Return each method's mean AUC over the configurations, highest first."""
    configurations, methods = list_shared_results(evidence)
    aucs = [
        average_estimates(method, [configuration.auc(method) for configuration in configurations]) for method in methods
    ]
    return sorted(aucs, key=lambda auc: -auc.mean)


@finding("overall", article="none is on it")
def test_no_foundation_model_on_pareto_front(evidence: Evidence) -> Iterator[Claim]:
    """For each foundation model, some booster or ensemble both fits faster and has a higher AUC."""
    configurations, _ = list_shared_results(evidence)
    auc = {estimate.label: estimate for estimate in estimate_mean_aucs(evidence)}
    time = {
        method: average_estimates(method, [configuration.fit_time(method) for configuration in configurations]).log()
        for method in auc
    }
    for model in (model for model in list_study_methods("foundation") if model in auc):
        yield any_of(all_of([auc[tree] > auc[model], time[tree] < time[model]]) for tree in TREE_METHODS if tree in auc)


@finding("overall", article="all six are")
def test_top_six_are_trees(evidence: Evidence) -> Iterator[Claim]:
    """The six methods with the highest mean AUC are boosters or their ensembles."""
    aucs = estimate_mean_aucs(evidence)
    sixth = [auc for auc in aucs if auc.label in TREE_METHODS][5]
    return (sixth > auc for auc in aucs if auc.label not in TREE_METHODS)


@finding("overall", article="both are in the bottom half")
def test_foundation_models_in_bottom_half(evidence: Evidence) -> Iterator[Claim]:
    """TabPFN and TabICL rank in the bottom half by mean AUC."""
    aucs = estimate_mean_aucs(evidence)
    middle = [auc for auc in aucs if auc.label not in FOUNDATION_MODELS][len(aucs) // 2 - 1]
    return (auc < middle for auc in aucs if auc.label in FOUNDATION_MODELS)


@finding("overall", article="r ≈ 0.82")
def test_recall_follows_auc(evidence: Evidence) -> Claim:
    """Recall at 1% FPR follows AUC, with r from 0.72 to 0.92."""
    aucs, recalls = [], []
    for configuration in evidence.list_study_configurations(*BOOSTERS):
        for method in configuration.list_measured_methods(list_study_methods()):
            aucs.append(configuration.auc(method))
            recalls.append(configuration.recall(method))
    return estimate_correlation(aucs, recalls).between(0.72, 0.92)


@finding("overall", article="other weights in every run")
def test_tuned_weights_change_between_seeds(evidence: Evidence) -> Claim:
    """In most configurations, one of WeightedAvg's weights moves by 0.05 or more between seeds."""
    has_changed = []
    for configuration in evidence.list_study_configurations("WeightedAvg"):
        weights = [list((record.weights or {}).values()) for record in configuration.get_case("WeightedAvg").records]
        has_changed.append(float(np.ptp(weights, axis=0).max() >= 0.05))
    return Estimate.from_values("share of configurations", has_changed) > 0.5
