"""The files that the first release wrote open whole."""

import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from harness.report.writer import write_report
from harness.results.baseline import create_extra_info, load_baseline, validate_baseline
from harness.results.output_directory import OutputDirectory
from tests.results.stored_runs import FORMAT_4_DIRECTORY, read_tree, store_run

OUTPUT_DIRECTORY = FORMAT_4_DIRECTORY / "output"


def assert_contains(actual, expected):
    """Assert that `actual` equals `expected`, except that its objects may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert (actual, type(actual)) == (expected, type(expected))


def test_output_directory_values_reach_their_fields():
    expected_tree = read_tree(OUTPUT_DIRECTORY)
    run = OutputDirectory(OUTPUT_DIRECTORY).read_run()
    assert read_tree(OUTPUT_DIRECTORY) == expected_tree
    assert (len(run.cases), run.is_complete, run.invalid_baseline_reason) == (8, True, None)
    assert (run.gate.gates_quality, run.gate.gates_time, run.gate.compared_count) == (True, False, 8)
    assert run.verdicts[0].observed.startswith("ours 0.8359 against LGB_fast 0.8329")
    case = next(case for case in run.cases if case.id == "claims-full-LGB_fast")
    assert (case.size, case.shape.train_row_count, case.shape.test_row_count) == ("full", 960, 240)
    assert (case.shape.test_fraud_count, case.shape.feature_count) == (48, 6)
    assert (case.data.row_count, case.data.feature_count, case.data.fraud_count) == (1200, 4, 240)
    assert case.data.excluded_columns == {"claim_id": "dropped on request"}
    assert (case.protocol.seeds, case.protocol.max_test_rows, case.protocol.window_count) == ((42, 43), 20_000, 1)
    assert (case.machine.core_count, case.machine.memory_bytes) == (2, 25_273_532_416)
    for case in run.cases:
        aucs = [roc_auc_score(case.test.rows.labels, scores) for scores in case.test.scores]
        assert case.get_values("roc_auc") == pytest.approx(aucs)


def test_output_directory_is_rewritten_with_every_stored_value(tmp_path):
    store_run(tmp_path, OutputDirectory(OUTPUT_DIRECTORY).read_run())
    for name in ("run.json", "findings.json", "v4/claims-500.json", "v4/claims-full.json"):
        assert_contains(json.loads((tmp_path / name).read_bytes()), json.loads((OUTPUT_DIRECTORY / name).read_bytes()))
    for name in ("scores/claims-500.npz", "scores/claims-full.npz"):
        with np.load(tmp_path / name) as actual, np.load(OUTPUT_DIRECTORY / name) as expected:
            np.testing.assert_equal(dict(actual), dict(expected))


def test_baseline_is_rewritten_with_every_stored_value():
    baseline = load_baseline(FORMAT_4_DIRECTORY / "baseline.json")
    validate_baseline(baseline)
    assert (len(baseline.cases), len(baseline.entries)) == (8, 16)
    for entry in baseline.entries:
        is_fit = entry["params"]["phase"] == "fit"
        extra_info = create_extra_info(baseline.cases[entry["param"]], None, with_document=is_fit)
        assert extra_info.keys() == entry["extra_info"].keys()
        assert_contains(json.loads(json.dumps(extra_info)), entry["extra_info"])


def test_write_report_keeps_stored_tables_and_figures(tmp_path):
    output = OutputDirectory(shutil.copytree(OUTPUT_DIRECTORY, tmp_path / "output"))
    write_report(output, output.read_run())
    actual, expected = read_tree(output.path), read_tree(OUTPUT_DIRECTORY)
    added_paths = {"recommendation.json", "fraudbench-manifest.txt", "report.html", "report-tables.md"}
    assert actual.keys() - expected.keys() == added_paths
    assert actual["comparison.md"] == expected["comparison.md"]
    expected_lines = {line for line in expected["report.md"].splitlines() if line.startswith((b"|", b"!["))}
    markdown = b"".join(actual[name] for name in ("report.md", "report-tables.md", "comparison.md"))
    assert expected_lines - set(markdown.splitlines()) == {b"| Claim | Verdict | Ours |"}
    [recommendation] = json.loads(actual["recommendation.json"])
    assert (recommendation["config"], recommendation["method"]) == ("claims-full", None)
