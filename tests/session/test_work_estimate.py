import pytest

from harness.datasets.registry import DATASETS, Configuration
from harness.execution.tasks import Case
from harness.methods.registry import METHODS
from harness.session.work_estimate import WorkEstimate, compute_task_costs


def compute_costs(method_name, size="1k", table_row_count=None):
    case = Case(configuration=Configuration(DATASETS["fake-job"], size), method=METHODS[method_name])
    return compute_task_costs(case, table_row_count)


def test_stack_shares_task_with_base_method_of_its_configuration():
    stack_keys = compute_costs("WeightedAvg_GBM").keys()
    assert compute_costs("XGB_default").keys() < stack_keys
    assert stack_keys.isdisjoint(compute_costs("XGB_default", "2k"))


def test_full_size_costs_follow_table_row_count():
    assert list(compute_costs("XGB_fast", "full", 1000).values()) == list(compute_costs("XGB_fast").values())


def test_estimate_counts_shared_task_once_and_drops_skipped_case():
    estimate = WorkEstimate({"base": {"a": 2}, "stack": {"a": 2, "b": 6}, "skipped": {"c": 12}})
    estimate.finish_case("base", is_measured=True)
    assert estimate.compute_fraction() == pytest.approx(2 / 20)
    estimate.finish_case("skipped", is_measured=False)
    assert estimate.compute_fraction() == pytest.approx(2 / 8)
    for fraction in (0.5, 0.4):
        estimate.update_case("stack", fraction)
        assert estimate.compute_fraction() == pytest.approx(5 / 8)
