"""What `fraudbench run` prints."""

import re
import runpy

import pandas as pd

from tests.project import ROOT_DIRECTORY

EXAMPLE_PATH = ROOT_DIRECTORY / "examples" / "synthetic-transactions.csv.gz"
QUICK_OPTIONS = ("--target=fraud", "--seeds=42", "--sizes=full", "-p", "no:hypothesispytest")
PYTEST_OUTPUT = re.compile(r"test session starts|%\]|Name \(time in|=====|passed in|test_cases\.py")


def test_example_table_matches_its_generator():
    generator = runpy.run_path(ROOT_DIRECTORY / "examples" / "generate_transactions.py")
    pd.testing.assert_frame_equal(pd.read_csv(EXAMPLE_PATH), generator["generate_transactions"]())


def test_run_ends_with_short_summary(project):
    options = "--methods=XGB_fast,TabICL,TabPFN,PFN_ICL_blend", "--score-columns=vendor_score", "--review-cost=5"
    output = project.run_fraudbench("run", EXAMPLE_PATH, *options, *QUICK_OPTIONS).assert_success().output
    assert not PYTEST_OUTPUT.search(output)
    assert "\x1b" not in output
    assert len(output.splitlines()) < 45
    for expected in ("Leaderboard", "use XGB_fast", "reports/latest/report.html", "Next: fraudbench export"):
        assert expected in output


def test_run_shows_cause_of_failure_without_pytest_output(project):
    result = project.run_fraudbench("run", "--methods=models:make_raising_model", *QUICK_OPTIONS)
    output = result.assert_failure("claims-full-make_raising_model failed:", "The run failed").output
    assert output.count("ValueError: injected fit error") == 1
    assert not PYTEST_OUTPUT.search(output)


def test_run_shows_benchmark_tables_on_request(project):
    result = project.run_fraudbench("run", "--benchmark-columns=mean", *QUICK_OPTIONS).assert_success()
    assert "Name (time in" in result.output
