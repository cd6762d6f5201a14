import json
from pathlib import Path

import pytest


def update_json(path, modify):
    document = json.loads(Path(path).read_bytes())
    modify(document)
    Path(path).write_text(json.dumps(document))


def shift_measure(name, change):
    """Change a measure of the method `ours` in the stored output directory."""

    def modify(document):
        for record in document["runs"]:
            if record["method"] == "ours":
                record[name] += change

    update_json("output/v4/claims-full.json", modify)


def test_compare_finds_saved_run_by_number(stored_run, call_main):
    Path("saved/machine").mkdir(parents=True)
    Path("baseline.json").rename("saved/machine/0001_first.json")
    result = call_main("compare", "0001", "first", "--benchmark-storage=saved").assert_success()
    assert "claims-full-ours" in result.output


def test_compare_applies_tolerances_of_pyproject(stored_run, call_main):
    shift_measure("roc_auc", -0.008)
    call_main("compare", "baseline.json", "output", "--gate-quality").assert_success()
    Path("pyproject.toml").unlink()
    assert (
        call_main("compare", "baseline.json", "output", "--gate-quality").assert_failure("ROC AUC fell").exit_code == 1
    )


@pytest.mark.parametrize(
    ("options", "expected_exit_code"),
    [
        ([], 1),
        (["--gate"], 1),
        (["--gate-quality"], 0),
        (["--benchmark-compare-fail=mean:20"], 0),
        (["--benchmark-compare-fail=mean:20", "--benchmark-compare-fail=min:5"], 1),
    ],
)
def test_compare_gates_time_as_requested(options, expected_exit_code, stored_run, call_main):
    shift_measure("fit_time", 10)
    result = call_main("compare", "baseline.json", "output", *options)
    assert result.exit_code == expected_exit_code, result.output


def test_compare_rejects_interrupted_output_directory_as_baseline(stored_run, call_main):
    call_main("compare", "output", "baseline.json").assert_success()
    update_json("output/run.json", lambda summary: summary.update(complete=False))
    call_main("compare", "output", "baseline.json").assert_failure("cannot be a baseline, because it stopped early")


def test_compare_rejects_tolerances_of_unknown_method(stored_run, call_main):
    Path("pyproject.toml").write_text("[tool.fraudbench.tolerances.our]\nroc_auc = 0")
    call_main("compare", "baseline.json", "output").assert_failure("There is no method 'our'. The nearest is 'ours'")
