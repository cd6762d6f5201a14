"""The files of a real run."""

import json
import platform
from importlib.resources import files

import jsonschema
import pandas as pd
import pytest

from tests.results.stored_runs import read_tree


@pytest.fixture(scope="module")
def finished_project(module_project):
    module_project.run_pytest("--fraud-seeds=42,43", "--benchmark-json=baseline.json").assert_success()
    return module_project


def test_results_follow_schema(finished_project):
    schema = json.loads((files("harness.results") / "v4.schema.json").read_bytes())
    content = (finished_project.output_directory / "v4" / "claims-full.json").read_bytes()
    jsonschema.validate(json.loads(content, parse_constant=pytest.fail), schema)


def test_score_table_joins_to_source_rows(finished_project):
    scores = pd.read_parquet(finished_project.output_directory / "scores" / "claims-full.parquet")
    joined = scores.join(pd.read_csv(finished_project.directory / "claims.csv").fraud, on="row_index")
    assert len(joined) == sum(record["n_test"] for record in finished_project.read_records())
    assert joined.label.tolist() == joined.fraud.astype(int).tolist()


def test_shared_files_hold_no_absolute_path_or_host_name(finished_project):
    tree = read_tree(finished_project.output_directory)
    baseline = (finished_project.directory / "baseline.json").read_bytes()
    for content in [baseline, *(content for path, content in tree.items() if not path.startswith("scores/"))]:
        assert str(finished_project.directory).encode() not in content
        assert json.dumps(platform.node()).encode() not in content


def test_report_command_rebuilds_identical_files(finished_project, copy_project):
    project = copy_project(finished_project)
    for name in ("report.md", "report.html", "report-tables.md", "recommendation.json"):
        (project.output_directory / name).unlink()
    project.run_fraudbench("report", project.output_directory).assert_success()
    assert read_tree(project.output_directory) == read_tree(finished_project.output_directory)


def test_run_refuses_foreign_directory_before_fitting(project):
    project.write_file("report.md", "mine")
    project.run_pytest("--fraud-out=.").assert_failure("fraudbench did not write")
    assert (project.directory / "report.md").read_text() == "mine"
    assert project.read_fit_log() == []
