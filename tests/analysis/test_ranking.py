from harness.analysis.ranking import find_pareto_front, rank_methods
from harness.metrics.registry import METRICS
from tests.factories import create_case
from tests.metrics.reference import SQUARED_ERROR


def test_rank_methods_uses_shared_real_configurations():
    cases = [create_case("t-1k", "a", [0.7]), create_case("t-1k", "b", [0.8]), create_case("t-2k", "a", [0.99])]
    cases += [create_case("s-1k", name, [auc], flags=["synthetic data"]) for name, auc in (("a", 0.99), ("b", 0.5))]
    ranking = rank_methods(cases)
    assert (ranking.configuration_ids, list(ranking.cases), ranking.flags) == (["t-1k"], ["b", "a"], [])
    assert ranking.count_wins() == {"b": 1, "a": 0}


def test_rank_methods_excludes_method_without_shared_configuration():
    cases = [create_case(name, method, [0.8]) for name in ("t-1k", "t-2k") for method in "ab"]
    ranking = rank_methods([*cases, create_case("u-1k", "c", [0.9])])
    assert (ranking.excluded_methods, ranking.count_wins()) == (["c"], {"a": 1, "b": 1})
    assert ranking.compute_mean_rank("a", "roc_auc") == 1.5


def test_mean_rank_follows_metric_direction(monkeypatch):
    monkeypatch.setitem(METRICS, "squared_error", SQUARED_ERROR)
    cases = [create_case("t-1k", method, [0.8], squared_error=error) for method, error in (("a", 0.1), ("b", 0.2))]
    assert rank_methods(cases).compute_mean_rank("a", "squared_error") == 1


def test_pareto_front_drops_dominated_points():
    points = {"fast": (1, 0.7), "dominated": (2, 0.7), "accurate": (3, 0.9), "slow": (9, 0.8)}
    assert find_pareto_front(points) == ["fast", "accurate"]
