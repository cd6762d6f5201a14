import json
import re
import shutil
import subprocess
import sys

import pytest

from harness.exceptions import FraudbenchError
from harness.results.baseline import (
    create_extra_info,
    find_baseline,
    load_baseline,
    sanitize_benchmark_json,
    validate_baseline,
)
from harness.results.models import Run
from tests.results.stored_runs import FORMAT_4_DIRECTORY, create_run, store_run, write_tree

BASELINE_TEXT = (FORMAT_4_DIRECTORY / "baseline.json").read_text(encoding="utf-8")
SAVED_RUNS = ["here/0001_main.json", "here/0002_other.json", "here/10000_main.json", "there/10001_main.json"]


@pytest.mark.parametrize(
    ("name", "machine_id", "expected"),
    [
        (None, "here", "here/10000_main.json"),
        (None, "elsewhere", "there/10001_main.json"),
        ("main", "here", "here/10000_main.json"),
        ("0001", "there", "here/0001_main.json"),
        ("0002_other", "here", "here/0002_other.json"),
        ("0002_other.json", "here", "here/0002_other.json"),
        ("0002_o", "here", "here/0002_other.json"),
        ("there/*", "here", "there/10001_main.json"),
    ],
)
def test_find_baseline_selects_latest_match(name, machine_id, expected, tmp_path):
    write_tree(tmp_path, dict.fromkeys([*SAVED_RUNS, "here/notes.json"], b""))
    assert find_baseline(name, tmp_path, machine_id) == tmp_path / expected


def test_find_baseline_accepts_file(tmp_path):
    path = FORMAT_4_DIRECTORY / "baseline.json"
    assert find_baseline(str(path), tmp_path, "here") == path


@pytest.mark.parametrize(
    ("name", "message"),
    [(None, "There is no baseline in"), ("main", "There is no baseline 'main'"), ("suite::test", "Put the path first")],
)
def test_find_baseline_without_match(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite").mkdir()
    with pytest.raises(FraudbenchError, match=message):
        find_baseline(name, tmp_path, "here")


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda text: "", id="empty"),
        pytest.param(lambda text: text[:500], id="truncated"),
        pytest.param(lambda text: "{}", id="no_entries"),
        pytest.param(lambda text: re.sub(r'"roc_auc": [\d.]+', '"roc_auc": NaN', text), id="nan"),
        pytest.param(lambda text: text.replace('"fraudbench": {', '"other": {', 1), id="no_document"),
        pytest.param(lambda text: text.replace('"status": "ok"', '"status": "skipped"', 1), id="unmeasured"),
    ],
)
def test_damaged_latest_baseline_is_an_error(damage, tmp_path):
    write_tree(tmp_path, {"0001_main.json": BASELINE_TEXT.encode(), "0002_main.json": damage(BASELINE_TEXT).encode()})
    with pytest.raises(FraudbenchError, match=r"0002_main\.json is damaged.*--benchmark-save=baseline"):
        load_baseline(find_baseline(None, tmp_path, "here"))


def test_validate_baseline_rejects_marked_file(tmp_path):
    document = json.loads(BASELINE_TEXT)
    case = next(iter(load_baseline(FORMAT_4_DIRECTORY / "baseline.json").cases.values()))
    document["benchmarks"][0]["extra_info"] = create_extra_info(case, "the gate failed")
    write_tree(tmp_path, {"run.json": json.dumps(document).encode()})
    baseline = load_baseline(tmp_path / "run.json")
    with pytest.raises(FraudbenchError, match="cannot be a baseline, because the gate failed"):
        validate_baseline(baseline)


def test_validate_baseline_rejects_marked_directory(tmp_path):
    store_run(tmp_path, create_run())
    validate_baseline(load_baseline(tmp_path))
    store_run(tmp_path, Run(cases=create_run().cases, invalid_baseline_reason="a test failed"))
    with pytest.raises(FraudbenchError, match="cannot be a baseline, because a test failed"):
        validate_baseline(load_baseline(tmp_path))


@pytest.mark.parametrize(
    ("relative_path", "old", "new", "expected"),
    [
        ("run.json", '"complete": true', '"complete": false', "it stopped early"),
        ("run.json", '"problems": []', '"problems": ["ROC AUC fell"]', "the gate failed"),
        ("run.json", '"unselected": 0', '"unselected": 2', "it holds only some of the gated cases"),
        ("v4/claims-500.json", '"status": "ok"', '"status": "failed"', "a case failed"),
        ("v4/claims-500.json", '"status": "ok"', '"status": "skipped"', None),
    ],
)
def test_load_baseline_derives_reason_for_format_4_directory(relative_path, old, new, expected, tmp_path):
    directory = shutil.copytree(FORMAT_4_DIRECTORY / "output", tmp_path / "output")
    path = directory / relative_path
    path.write_text(path.read_text().replace(old, new))
    assert load_baseline(directory).invalid_reason == expected


def create_sanitized_document():
    document = json.loads(BASELINE_TEXT)
    document["machine_info"]["node"] = "secret-host"
    document["commit_info"] |= {"branch": "secret-branch", "error": "dubious ownership in /home/secret"}
    sanitize_benchmark_json(document)
    return document


def test_sanitize_benchmark_json_removes_only_private_values():
    expected = json.loads(BASELINE_TEXT)
    expected["commit_info"]["branch"] = ""
    assert create_sanitized_document() == expected


@pytest.mark.end_to_end
def test_sanitized_baseline_works_with_pytest_benchmark_compare(tmp_path):
    content = json.dumps(create_sanitized_document()).encode()
    write_tree(tmp_path, {".benchmarks/here/0001_a.json": content, ".benchmarks/here/0002_b.json": content})
    command = [sys.executable, "-m", "pytest_benchmark", "compare"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True, timeout=120)
    assert "fit[claims-full-ours] (0001_a)" in result.stdout
    assert "fit[claims-full-ours] (0002_b)" in result.stdout
    assert result.stderr == ""
