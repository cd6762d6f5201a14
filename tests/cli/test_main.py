import importlib.metadata
import io
import sys

import pytest

from harness.cli import main
from harness.config.options import OPTIONS, OptionGroup
from tests.project import Project, wait_for_exit


def test_version_prints_distribution_version(call_main):
    assert call_main("--version").assert_success().output == f"fraudbench {importlib.metadata.version('fraudbench')}\n"


@pytest.mark.end_to_end
def test_help_groups_options_without_importing_pytest(tmp_path):
    process = Project(tmp_path).start_process("-X", "importtime", "-m", "harness", "run", "--help", module=None)
    lines = wait_for_exit(process).assert_success().output.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time:")}
    assert "harness.cli" in imported
    assert not imported & {"pytest", "numpy", "pandas"}
    assert all(f"{group}:" in lines for group in OptionGroup)
    assert all(any(line.startswith(f"  --{name}") for line in lines) for name in OPTIONS)
    assert not any(f"--fraud-{name}" in line for name in OPTIONS for line in lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a command: run, list, report, compare"),
        (["compair"], "maybe you meant 'compare'"),
        (["--verison"], "The nearest is '--version'"),
        (["list", "--datadir=x"], "There is no option --datadir. The nearest is '--data-dir'"),
        (["list", "claims.csv"], "Unexpected argument 'claims.csv'"),
        (["list", "--checkpoint=x"], "ERROR: --checkpoint takes NAME=FILE"),
        (["run", "claims.csv", "--target"], "expected one argument"),
        (["report", "."], "holds no run. Name a directory that --out wrote"),
        (["compare", "a", "b"], "no baseline 'a'"),
        (["compare", "a", "b", "--markdwn"], "The nearest is '--markdown'"),
    ],
)
def test_main_reports_error_in_one_line(arguments, message, call_main):
    result = call_main(*arguments).assert_failure(message)
    assert len(result.output.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["compare", "\u2192.json", "output"], b"\\u2192"),
        (["compare", "\u2192.json", "output", "--markdown"], b"&#8594;"),
        (["list", "--cache-dir=\u7f13\u5b58"], b"\\u7f13\\u5b58"),
    ],
)
def test_main_writes_to_cp1252_terminal(arguments, expected, stored_run, monkeypatch):
    (stored_run / "baseline.json").rename("\u2192.json")
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(arguments) == 0
    assert expected in terminal.buffer.getvalue()
