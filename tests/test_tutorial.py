"""Runs the code blocks of docs/tutorial.md, and then those of docs/export.md."""

import io
import json
import re
import runpy
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import harness
from harness.results.output_directory import OutputDirectory
from tests.project import ROOT_DIRECTORY, Project, wait_for_exit

pytestmark = pytest.mark.end_to_end

TABLE_PATH = "examples/synthetic-transactions.csv.gz"
IMPORT_CHECK = """
import sys
assert not [name for name in sys.modules if name.startswith(("pytest", "_pytest", "harness.execution"))]
import pytest
"""


def list_code_blocks(page_name):
    text = (ROOT_DIRECTORY / "docs" / page_name).read_text(encoding="utf-8")
    return [match for match in re.findall(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE) if match[0]]


def run_code_block(project, language, code):
    if language == "python":
        return wait_for_exit(project.start_process("-c", code + IMPORT_CHECK, module=None)).assert_success().output
    commands = [shlex.split(line) for line in code.replace("\\\n", "").splitlines()]
    assert {command[0] for command in commands} == {"fraudbench"}
    return "".join(project.run_fraudbench(*command[1:]).assert_success().output for command in commands)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The project after the tutorial, and the output of its blocks."""
    project = Project(tmp_path_factory.mktemp("tutorial"))
    (project.directory / "examples").mkdir()
    shutil.copy(ROOT_DIRECTORY / TABLE_PATH, project.directory / TABLE_PATH)
    return project, "".join(run_code_block(project, *block) for block in list_code_blocks("tutorial.md"))


def test_tutorial_scores_new_rows(tutorial):
    project, output = tutorial
    (recommendation,) = json.loads((project.output_directory / "recommendation.json").read_bytes())
    new_rows, scored = (pd.read_csv(project.directory / name) for name in ("new.csv", "scored.csv"))
    model = harness.load_model(project.directory / "model.fraudbench")
    assert scored["row_index"].tolist() == new_rows.index.tolist() != []
    np.testing.assert_allclose(scored["score"], model.predict_proba(new_rows)[:, 1], rtol=0, atol=1e-6)
    assert scored["alert"].tolist() == (scored["score"] >= recommendation["threshold"]).tolist()
    assert f"Wrote model.fraudbench: {recommendation['method']}" in output
    assert "Verified" in output
    assert "stale" not in output


def test_service_scores_record(tutorial, monkeypatch):
    project, _ = tutorial
    project.write_file("service.py", dict(list_code_blocks("export.md"))["python"])
    monkeypatch.chdir(project.directory)
    body = pd.read_csv("new.csv").iloc[0].to_json().encode()
    environ = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    (response,) = runpy.run_path("service.py")["application"](environ, lambda status, headers: None)
    expected = pd.read_csv("scored.csv").iloc[0]
    assert json.loads(response) == {"score": pytest.approx(expected["score"]), "alert": bool(expected["alert"])}


def test_monthly_job_compares_on_rows_that_champion_has_not_seen(tutorial):
    project, _ = tutorial
    refreshed = pd.read_csv(ROOT_DIRECTORY / TABLE_PATH)
    refreshed.to_csv(project.directory / "refreshed.csv", index=False)
    output = run_code_block(project, "sh", dict(list_code_blocks("export.md"))["sh"])
    assert "stale" not in output

    champion = harness.load_model(project.directory / "model.fraudbench")
    cases = {case.method: case for case in OutputDirectory(project.directory / "reports/challenge").read_run().cases}
    test_indices = cases["XGB_fast"].test.rows.row_indices
    expected = champion.with_history(refreshed).predict_proba(refreshed.loc[test_indices])[:, 1]
    np.testing.assert_allclose(cases["champion"].test.scores[0], expected, rtol=0, atol=1e-6)
    assert "champion" in cases["XGB_fast"].data.excluded_columns
    compared_times = refreshed["time"][[*test_indices, *cases["champion"].validation.rows.row_indices]]
    assert pd.Timestamp(compared_times.min()) > pd.Timestamp(champion.metadata["training"]["last_time"])
