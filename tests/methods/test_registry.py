"""Every built-in method, on a table with every awkward kind of column."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

from harness.config.declarations import set_trial_count
from harness.execution import scheduler
from harness.execution.samples import load_sample
from harness.methods.registry import METHODS
from harness.splitting.protocol import EvaluationProtocol
from tests.project import BENCHMARKS_DIRECTORY
from tests.tables import create_claims, create_plan
from tests.workers import Workspace

FOUNDATION_METHODS = [name for name, method in METHODS.items() if method.checkpoint_names]
TORCH_METHODS = [*FOUNDATION_METHODS, "TabM"]
WEIGHT_FREE_METHODS = [name for name in METHODS if name not in TORCH_METHODS]
MAX_TREE_COUNT = 30


def limit_tree_count(method):
    params = dict(method.params)
    if "n_estimators" in params:
        params["n_estimators"] = min(params["n_estimators"], MAX_TREE_COUNT)
    return replace(method, params=params, base_methods=tuple(map(limit_tree_count, method.base_methods)))


def write_awkward_table(directory):
    columns = {"blank": np.nan, "constant": 1.0, "infinite": np.inf, "rare": np.nan}
    frame = create_claims(300).assign(**columns, **{'{"a": [1, 2]}': np.tile([1.5, np.inf, -np.inf, 1e300], 75)})
    test_indices = create_plan(frame, directory).splits[0].test.evaluation_indices
    frame.loc[test_indices[:9], ["region", "rare"]] = "never seen in training", 3.0
    frame.to_csv(directory / "claims.csv", index=False)


@pytest.fixture(scope="module")
def weight_free_runs(tmp_path_factory):
    """The results on one thread and on two, and each method's request and task result on the test rows."""
    deployable_tasks = {}
    run_request = scheduler.TaskScheduler._run_request  # noqa: SLF001

    def record_request(self, request, remaining_seconds):
        result = run_request(self, request, remaining_seconds)
        if request.task.is_deployable:
            deployable_tasks[request.task.method.name] = request, result
        return result

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(scheduler.TaskScheduler, "_run_request", record_request)
        workspace = Workspace(tmp_path_factory.mktemp("awkward"), monkeypatch)
        write_awkward_table(workspace.directory)
        options = {"protocol": EvaluationProtocol(seeds=(42,)), "keep": ("blank",)}
        methods = [limit_tree_count(set_trial_count(METHODS[name], 2)) for name in WEIGHT_FREE_METHODS]
        runs = [workspace.run_methods(*methods, thread_count=count, **options) for count in (1, 2)]
    return dict(zip(WEIGHT_FREE_METHODS, zip(*runs, strict=True), strict=True)), deployable_tasks


@pytest.mark.parametrize("name", WEIGHT_FREE_METHODS)
def test_scores_do_not_depend_on_thread_count(name, weight_free_runs):
    first, second = weight_free_runs[0][name]
    assert (first.status, first.shape.feature_count, first.checkpoints) == ("ok", 9, ())
    assert "unpublished checkpoint" not in first.flags
    assert first.mean("roc_auc") > 0.6
    np.testing.assert_array_equal(first.test.scores, second.test.scores)


@pytest.mark.parametrize("name", WEIGHT_FREE_METHODS)
def test_assembled_pipeline_reproduces_scores_from_raw_rows(name, weight_free_runs):
    request, result = weight_free_runs[1][name]
    pipeline = pickle.loads(result.pickled_pipeline)
    sample = load_sample(request.table_directory, request.task.sample, 1)
    raw_rows = sample.read_raw_rows(pipeline.list_columns(), slice(None))
    np.testing.assert_allclose(pipeline.predict_proba(raw_rows)[:, 1], result.scores, atol=1e-6, rtol=0)
    np.testing.assert_allclose(pipeline.predict_scores(raw_rows[3:4]), result.scores[3:4], atol=1e-6, rtol=0)


@pytest.fixture(scope="module")
def torch_scores(module_project, checkpoints):
    write_awkward_table(module_project.directory)
    module_project.write_file("pyproject.toml", "")
    options = ["--fraud-table=claims.csv", "--fraud-target=fraud", "--fraud-keep=blank", "--fraud-seeds=42"]
    options += [f"--fraud-checkpoint={name}={path}" for name, path in checkpoints.items()]
    options += ["--fraud-strict", f"--fraud-methods={','.join(TORCH_METHODS)}", "--rootdir=."]
    runs = []
    for thread_count in (1, 2):
        module_project.run_pytest(
            BENCHMARKS_DIRECTORY / "test_cases.py",
            *options,
            f"--fraud-threads={thread_count}",
        ).assert_success()
        with np.load(module_project.output_directory / "scores" / "claims-full.npz") as arrays:
            runs.append(dict(arrays))
    return runs


@pytest.mark.parametrize("name", FOUNDATION_METHODS)
def test_foundation_scores_do_not_depend_on_thread_count(name, torch_scores, module_project):
    first, second = (arrays[f"scores {name}"] for arrays in torch_scores)
    record = module_project.read_records_by_method()[name]
    assert (record["status"], record["n_features"]) == ("ok", 9)
    assert np.ptp(first) > 0
    np.testing.assert_allclose(first, second, atol=1e-4, rtol=0)
    assert "unpublished checkpoint" in record["flags"]
    assert record["checkpoints"]
    assert re.search(rf"\| {name} \([^|]*unpublished checkpoint", module_project.read_report())


def test_tabm_scores_do_not_depend_on_thread_count(torch_scores, module_project):
    record = module_project.read_records_by_method()["TabM"]
    assert (record["status"], record["n_features"], record["checkpoints"]) == ("ok", 9, [])
    assert record["roc_auc"] > 0.6
    assert record["tuned_params"]["epoch_count"] >= 1
    np.testing.assert_array_equal(*(arrays["scores TabM"] for arrays in torch_scores))
