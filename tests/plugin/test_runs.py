"""Whole runs of the built-in benchmarks."""

import pytest

from tests.project import BENCHMARKS_DIRECTORY

BASE_METHODS = "XGB_default", "CB_default", "LGB_default", "XGB_fast", "LGB_fast"
METHODS = *BASE_METHODS, "CB_fast", "LogisticMeta_GBM", "FraudGBM", "MLP_raw"
TABLE_RUN = "test_cases.py", "--fraud-sizes=full", "--fraud-seeds=42,43", f"--fraud-methods={','.join(METHODS)}"


@pytest.fixture(scope="module")
def serial_project(module_project):
    module_project.run_pytest(*TABLE_RUN, "--fraud-threads=2").assert_success()
    return module_project


def test_scores_do_not_depend_on_workers_or_threads(serial_project, project):
    project.run_pytest(*TABLE_RUN, "-n2", "--fraud-threads=1").assert_success()
    assert len(serial_project.read_aucs()) == 18
    assert project.read_aucs() == serial_project.read_aucs()
    assert [{record["threads"] for record in run.read_records()} for run in (serial_project, project)] == [{2}, {1}]


def test_stack_includes_base_costs_and_only_first_seed_has_latency(serial_project):
    records = {record["method"]: record for record in serial_project.read_records() if record["seed"] == 42}
    stack, bases = records["LogisticMeta_GBM"], [records[name] for name in BASE_METHODS]
    for measure in ("fit_time", "predict_time"):
        assert stack[measure] > sum(base[measure] for base in bases)
    assert stack["latency_p50"] > max(base["latency_p50"] for base in bases)
    assert stack["peak_memory"] >= max(base["peak_memory"] for base in bases) > 0
    assert {record["latency_p99"] for record in serial_project.read_records() if record["seed"] == 43} == {None}


def test_synthetic_data_is_labelled_and_never_judges_study(project):
    project.write_file("pyproject.toml", "[tool.fraudbench]")
    options = "--fraud-datasets=ieee-synthetic", "--fraud-sizes=1k", "--fraud-methods=XGB_fast", "--fraud-seeds=42"
    project.run_pytest(BENCHMARKS_DIRECTORY, *options, "--rootdir=.").assert_success()
    assert "### ieee-synthetic-1k (synthetic data)" in project.read_report()
    verdicts = project.read_verdicts()
    assert {each["verdict"] for each in verdicts.values() if each["kind"] in ("headline", "study")} == {"not_run"}
    assert verdicts["no_method_is_below_chance[ieee-synthetic-1k]"]["verdict"] == "reproduced"
