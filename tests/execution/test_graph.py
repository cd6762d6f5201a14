from dataclasses import replace

import pytest

from harness.datasets.registry import DATASETS, Configuration
from harness.execution import graph
from harness.execution.tasks import Case
from harness.methods.registry import METHODS, create_user_method

CONFIGURATION = Configuration(DATASETS["ieee-cis"], "1k")


def list_tasks(method):
    return graph.list_case_tasks(Case(CONFIGURATION, method))


@pytest.mark.parametrize(
    ("name", "task_count", "inference_count"),
    [
        ("XGB_fast", 1, 1),
        ("LogisticMeta_GBM", 5 * 6 + 1, 6),
        ("XGB_soft_distill_pfn", 5 + 1, 1),
        ("XGB_soft_distill_gbm", 5 * 4 + 1, 1),
        ("XGB_teacher_as_feature_insample", 2 * 2 + 1, 3),
        ("PFN_ICL_blend", 3, 3),
    ],
)
def test_graph_size_and_order(name, task_count, inference_count):
    tasks = list_tasks(METHODS[name])
    assert len(tasks) == len({task.key for task in tasks}) == task_count
    assert len(list(graph.iter_inference_tasks(tasks[-1]))) == inference_count
    for index, task in enumerate(tasks):
        assert {each.key for each in graph.get_dependencies(task)} <= {each.key for each in tasks[:index]}


def test_key_covers_parameters_and_ignores_names():
    method = METHODS["XGB_fast"]
    key = list_tasks(method)[0].key
    assert list_tasks(replace(method, name="renamed"))[0].key == key
    assert list_tasks(replace(method, params={**method.params, "max_depth": 4}))[0].key != key
    assert list_tasks(create_user_method("models:make", name="XGB_fast"))[0].key != key


def test_key_covers_base_methods():
    stack = METHODS["LogisticMeta_GBM"]
    assert list_tasks(stack)[-1].key != list_tasks(replace(stack, base_methods=stack.base_methods[:2]))[-1].key
