"""Every finding in benchmarks/ reaches every verdict on constructed results."""

import runpy
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest

from harness.analysis.estimates import BootstrapCache
from harness.analysis.findings import MissingResultError, evaluate_finding
from harness.datasets.registry import DATASETS
from harness.methods.registry import METHODS
from harness.results.models import Record
from tests.factories import create_case
from tests.project import BENCHMARKS_DIRECTORY

FINDINGS = {
    name.removeprefix("test_"): test.pytestmark[0].args[0]
    for path in sorted(BENCHMARKS_DIRECTORY.glob("test_*.py"))
    for name, test in runpy.run_path(str(path)).items()
    if hasattr(test, "pytestmark")
}
SIZE_INDICES = {"500": 0, "1k": 0, "2k": 1, "5k": 2, "10k": 3, "20k": 4}
LOW_NOISE, HIGH_NOISE = 1e-5, 0.4
ALL_VERDICTS = ["reproduced", "contradicted", "inconclusive", "not_run"]
TEMPLATE_CASE = create_case("t-1k", "", [0.8], 99, 99, test=None)


def is_neural(method):
    return METHODS[method].family in ("foundation", "neural")


def shift_methods(name_part, shift):
    return lambda method, size: 0.8 + shift * (name_part in method)


def grow_with_size(step):
    return lambda method, size: 0.8 + step * SIZE_INDICES.get(size, 0) - 0.2 * is_neural(method)


def lower_neural_models(loss):
    return lambda method, size: 0.8 - loss * is_neural(method)


def set_all_aucs(auc):
    return lambda method, size: auc


# For each finding, the AUC by method and size in a scenario where it is true, and in one where it is false.
SCENARIOS = {
    "shallow_xgboost_beats_tabpfn": (lower_neural_models(0.1), lower_neural_models(-0.1)),
    "boosters_beat_foundation_models": (lower_neural_models(0.1), shift_methods("CB_fast", -0.1)),
    "boosters_rise_with_size": (grow_with_size(0.02), grow_with_size(-0.02)),
    "tuning_raises_auc": (shift_methods("tuned", 0.01), shift_methods("CB_default", 0.01)),
    "tuning_widens_the_lead": (shift_methods("tuned", 0.01), shift_methods("LGB_default", 0.01)),
    "tabpfn_stops_gaining": (grow_with_size(0), grow_with_size(0.02)),
    "tabicl_rises_but_stays_behind": (grow_with_size(0.02), grow_with_size(-0.02)),
    "shallow_xgboost_keeps_up": (shift_methods("fast", 0.02), shift_methods("fast", -0.006)),
    "soft_labels_win": (shift_methods("soft", 0.01), shift_methods("LGB_fast", 0.01)),
    "soft_labels_stop_winning": (shift_methods("soft", 0.005), shift_methods("soft", 0.015)),
    "shallow_xgboost_fits_faster_than_tabpfn": (lower_neural_models(0.1), lower_neural_models(-0.1)),
    "out_of_fold_teachers_collapse": (shift_methods("feature", -0.11), shift_methods("insample", -0.3)),
    "in_sample_teachers_collapse": (shift_methods("insample", -0.11), shift_methods("insample", -0.09)),
    "out_of_fold_teachers_do_no_harm": (shift_methods("insample", -0.3), shift_methods("feature", -0.11)),
    "in_sample_teachers_do_no_harm": (shift_methods("insample", -0.09), shift_methods("insample", -0.11)),
    "stack_catches_far_more_than_tabpfn": (shift_methods("Meta", 0.11), shift_methods("Meta", 0.09)),
    "catboost_student_ties_xgboost_student": (shift_methods("CB", 0.009), shift_methods("CB", 0.011)),
    "lightgbm_students_trail": (shift_methods("LGB", -0.01), shift_methods("icl", 0.01)),
    "stack_beats_every_student": (shift_methods("Meta", 0.01), shift_methods("LGB_teacher", 0.01)),
    "methods_cluster": (lower_neural_models(0.039), lower_neural_models(0.041)),
    "tabicl_wins_on_little_data": (shift_methods("TabICL", 0.01), shift_methods("TabPFN", 0.01)),
    "tabicl_loses_its_lead": (shift_methods("TabICL", 0.009), shift_methods("TabICL", 0.011)),
    "soft_labels_edge_ahead": (shift_methods("soft", 0.005), shift_methods("soft", 0.02)),
    "components_are_easy": (set_all_aucs(0.951), set_all_aucs(0.949)),
    "no_foundation_model_on_pareto_front": (lower_neural_models(0.1), shift_methods("TabICL", 0.1)),
    "top_six_are_trees": (lower_neural_models(0.1), shift_methods("MLP", 0.1)),
    "foundation_models_in_bottom_half": (lower_neural_models(0.1), shift_methods("TabICL", 0.1)),
    "recall_follows_auc": (lower_neural_models(0.1), lower_neural_models(0.3)),
    "no_method_is_below_chance": (shift_methods("insample", -0.5), shift_methods("MLP_raw", -0.31)),
    "shallow_boosters_fit_faster": (shift_methods("fast", 0.1), shift_methods("CB_default", 0.1)),
    "stack_matches_its_median_base": (shift_methods("Meta", -0.009), shift_methods("Meta", -0.011)),
    "out_of_fold_students_hold": (shift_methods("gbm", -0.09), shift_methods("feature_gbm", -0.11)),
    "one_booster_catches_more_than_the_stack": (shift_methods("Fraud", 0.01), shift_methods("Meta", 0.01)),
}
WEIGHTS_FINDING = "tuned_weights_change_between_seeds"


@dataclass
class SimulatedResults:
    """A method with a higher AUC is also faster. Recall is the AUC plus an offset of deviation `recall_noise`."""

    get_auc: Callable
    seed_noise: float = LOW_NOISE
    flags: tuple = ()
    recall_noise: float = 0.0
    has_varying_weights: Callable = lambda size: True

    def list_methods(self):
        return list(METHODS)

    def get_case(self, dataset, size, method):
        rng = np.random.RandomState(zlib.crc32(f"{dataset}-{size}{method}".encode()))
        deviations = self.seed_noise * (1 + rng.rand()) * rng.permutation([-1, 0, 1])
        recall_offset = self.recall_noise * rng.randn()
        records = tuple(
            Record(
                seed=seed,
                flags=(*self.flags, "in-sample leak") if "insample" in method else self.flags,
                metrics={"roc_auc": auc, "recall_at_1pct_fpr": auc + recall_offset},
                fit_time=np.exp(-auc),
                weights={"a": 0.1 * seed if self.has_varying_weights(size) else 0.0},
            )
            for seed, auc in enumerate(self.get_auc(method, size) + deviations)
        )
        return replace(TEMPLATE_CASE, dataset=dataset, size=size, method=method, records=records)


class EmptyResults:
    def list_methods(self):
        return list(METHODS)

    def get_case(self, dataset, size, method):
        raise MissingResultError("filtered out")


class PublishedResults:
    def get_case(self, dataset, size, method):
        mean_auc = {"TabPFN": 0.6924, "XGB_fast": 0.6924 + 0.18}[method]
        return create_case(f"{dataset}-{size}", method, mean_auc + np.array([-0.01, 0, 0.01]), 700, 19_300)


def get_verdict(name, results):
    target = next(iter(FINDINGS[name].targets), "ieee-cis-5k")
    dataset, size = (target, "20k") if target in (*DATASETS, "overall") else target.rsplit("-", 1)
    return evaluate_finding(
        FINDINGS[name], name, dataset=dataset, size=size, results=results, bootstrap_cache=BootstrapCache()
    )


def test_every_finding_has_scenarios():
    assert FINDINGS.keys() == {*SCENARIOS, WEIGHTS_FINDING}


@pytest.mark.parametrize("name", SCENARIOS)
def test_finding_reaches_every_verdict(name):
    true_aucs, false_aucs = SCENARIOS[name]
    if name == "recall_follows_auc":
        recall_noise = 0.028
        noisy_results = SimulatedResults(true_aucs, 0.03, recall_noise=0.024)
    else:
        recall_noise = 0.0
        noisy_results = SimulatedResults(true_aucs, HIGH_NOISE * (10 if "overall" in FINDINGS[name].targets else 1))
    sources = [SimulatedResults(aucs, recall_noise=recall_noise) for aucs in (true_aucs, false_aucs)]
    assert [get_verdict(name, results).verdict for results in (*sources, noisy_results, EmptyResults())] == ALL_VERDICTS


def test_tuning_finding_is_contradicted_if_foundation_model_stays_ahead():
    results = SimulatedResults(lambda method, size: 0.8 + 0.01 * ("tuned" in method) + 0.02 * (method == "TabICL"))
    assert get_verdict("tuning_widens_the_lead", results).verdict == "contradicted"


def test_weights_finding_reaches_every_verdict():
    predicates = (lambda size: True), (lambda size: False), (lambda size: size.endswith("k"))
    sources = [SimulatedResults(set_all_aucs(0.8), has_varying_weights=predicate) for predicate in predicates]
    assert [get_verdict(WEIGHTS_FINDING, results).verdict for results in (*sources, EmptyResults())] == ALL_VERDICTS


def test_only_headline_and_invariant_contradictions_fail_run():
    def list_failing_findings(*flags):
        return [
            name
            for name, (_, false_aucs) in SCENARIOS.items()
            if get_verdict(name, SimulatedResults(false_aucs, flags=flags)).fails_run
        ]

    invariants = [name for name in SCENARIOS if FINDINGS[name].kind == "invariant"]
    assert list_failing_findings() == [*list(SCENARIOS)[:3], *invariants]
    assert list_failing_findings("partial data") == invariants


@pytest.mark.parametrize("flag", ["synthetic data", "unpublished checkpoint"])
def test_study_finding_is_not_run_with_flag(flag):
    names = [name for name in SCENARIOS if FINDINGS[name].is_from_study]
    verdicts = {get_verdict(name, SimulatedResults(SCENARIOS[name][0], flags=(flag,))).verdict for name in names}
    assert verdicts == {"not_run"}


def test_published_figures_reproduce_headline():
    verdict = get_verdict("shallow_xgboost_beats_tabpfn", PublishedResults())
    assert verdict.verdict == "reproduced"
    assert "XGB_fast 0.8724 against TabPFN 0.6924" in verdict.observed
