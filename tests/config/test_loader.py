import dataclasses
import json
from pathlib import Path

import pytest

from harness.config.loader import apply_local_environment, load_options
from harness.config.options import RawOptions
from harness.config.settings import parse_settings
from harness.exceptions import ConfigError


@pytest.mark.parametrize("content", [None, "[tool.other]", "not TOML [", '[project]\ndependencies = ["fraudbench"]'])
def test_load_options_is_inactive_without_section_or_option(content, tmp_path, monkeypatch):
    monkeypatch.setenv("FRAUDBENCH_DATA", "data")
    if content:
        (tmp_path / "pyproject.toml").write_text(content)
    assert load_options({}, tmp_path) is None
    assert load_options({"strict": True}, tmp_path).command_line == {"strict": True}


def test_load_options_reads_nearest_pyproject_only(tmp_path):
    inner = tmp_path / "inner"
    inner.mkdir()
    (tmp_path / "pyproject.toml").write_text("[tool.fraudbench]\ntest_rows = 50", encoding="utf-8-sig")
    assert load_options({}, inner).pyproject == {"test-rows": 50}
    (inner / "pyproject.toml").touch()
    assert load_options({}, inner) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[tool.fraudbench", "pyproject.toml is not valid TOML"),
        ("tool = 'fraudbench'", r"\[tool\] must be a table"),
        ("[tool]\nfraudbench = 1", r"\[tool.fraudbench\] must be a table"),
        ("[tool.fraudbench]\nmethod = 'x'", "has no setting 'method'. The nearest is 'methods'"),
        ("[tool.fraudbench]\nno_gate = true\nno-gate = false", "sets 'no-gate' twice"),
    ],
)
def test_load_options_rejects_invalid_pyproject(content, message, tmp_path):
    (tmp_path / "pyproject.toml").write_text(content)
    with pytest.raises(ConfigError, match=message):
        load_options({}, tmp_path)


def test_raw_options_resolve_in_remote_workers_directory(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("[tool.fraudbench]\nout = 'results'")
    monkeypatch.setenv("FRAUDBENCH_DATA", "controller-data")
    sent = json.dumps(dataclasses.asdict(load_options({"cache-dir": "given"}, tmp_path)))
    remote = tmp_path / "remote"
    remote.mkdir()
    monkeypatch.chdir(remote)
    monkeypatch.setenv("FRAUDBENCH_DATA", "/remote-data")
    monkeypatch.setenv("FRAUDBENCH_CACHE", "remote-cache")
    settings = parse_settings(apply_local_environment(RawOptions(**json.loads(sent))))
    assert settings.output_directory == remote / "results"
    assert settings.values["data-dir"] == Path("/remote-data").absolute()
    assert settings.cache_directory == remote / "given"
