"""Scores on real rows against an independent script."""

import json

import pytest

from tests.project import wait_for_exit


def test_real_scores_equal_reference_script(real_data, project):
    methods = "XGB_fast", "CB_fast", "LGB_fast", "XGB_default", "CB_default", "LGB_default"
    script = real_data.parent / "reference" / "plain_study.py"
    script_args = script, real_data / "ieee-cis", "--sizes", 1000, "--methods", *methods, "--out", "plain.json"
    wait_for_exit(project.start_process(*script_args, module=None, OMP_NUM_THREADS=1)).assert_success()
    options = f"--fraud-data-dir={real_data}", "--fraud-datasets=ieee-cis", "--fraud-sizes=1k", "--fraud-threads=1"
    project.run_pytest(*options, f"--fraud-methods={','.join(methods)}").assert_success()
    records = json.loads((project.directory / "plain.json").read_bytes())
    expected = {("ieee-cis-1k", record["method"], record["seed"]): record["roc_auc"] for record in records}
    assert project.read_aucs() == pytest.approx(expected, abs=1e-6)
