import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness.cli.run_command import translate_arguments
from harness.exceptions import ConfigError
from tests.project import ROOT_DIRECTORY, wait_for_exit
from tests.tables import create_claims

QUICK_OPTIONS = ("--target", "fraud", "--seeds=42", "-p", "no:hypothesispytest")
LINEAR_MODEL = ("--methods=models:make_linear_model", *QUICK_OPTIONS)


@pytest.fixture
def bare_project(project):
    """A directory with a table and models.py only."""
    for name in ("pyproject.toml", "test_cases.py"):
        (project.directory / name).unlink()
    return project


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--log-file run.txt claims.csv --target y", "--log-file run.txt --fraud-table=claims.csv --fraud-target y"),
        ("-n2 claims.ods --target=y", "-n2 --fraud-table=claims.ods --fraud-target=y"),
        ("-qx openml:7 --strict", "-qx --fraud-table=openml:7 --fraud-strict"),
        ("--debug --target y claims.csv", "--debug --fraud-target y --fraud-table=claims.csv"),
        ("-k y y --fraud-target y", "-k y --fraud-table=y --fraud-target y"),
        ("--target y -- --time", "--fraud-target y --fraud-table=--time"),
        ("--junitxml results.csv", "--junitxml results.csv"),
    ],
)
def test_translate_arguments_finds_table_with_pytest_parser(arguments, expected):
    assert translate_arguments(arguments.split()) == expected.split()
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("claims.csv --traget fraud", r"^There is no option --traget\. The nearest is '--target'\.$"),
        ("--fraud-seed=1", "The nearest is '--seeds'"),
        ("--benchmark-autosav", "The nearest is '--benchmark-autosave'"),
        ("claims.csv -n", "^argument -n/--numprocesses: expected one argument$"),
        ("claims.csv --drop a b", "takes one table, but got 'claims.csv' and 'b'"),
        ("claims.csv --table=other.csv", "takes one table"),
        ("@arguments.txt", "Give the table 'claims.csv' on the command line itself"),
    ],
)
def test_translate_arguments_rejects_invalid_command_line(arguments, message):
    Path("arguments.txt").write_text("claims.csv")
    with pytest.raises(ConfigError, match=message):
        translate_arguments(arguments.split())


@pytest.mark.end_to_end
@pytest.mark.parametrize("front_end", ["command", "pytest"])
@pytest.mark.parametrize(
    "options",
    [
        "--log-file=tables/claims.txt",
        "-o log_file=link",
        "--debug link",
        "--junitxml=tables/claims.txt",
        "--basetemp=tables -n2",
        "--benchmark-json=link",
        "--benchmark-histogram=plot",
    ],
)
def test_run_refuses_output_that_names_table(front_end, options, call_main, capsys):
    table_path = Path("tables/claims.txt")
    table_path.parent.mkdir()
    table_path.write_text("amount,fraud\n1,0\n")
    for name in ("link", "plot-fit.svg"):
        Path(name).symlink_to(table_path)
    if front_end == "command":
        output = call_main("run", *options.split(), table_path, "--target", "fraud").assert_failure().output
    else:
        exit_code = pytest.main([*options.split(), f"--fraud-table={table_path}", "--fraud-target=fraud"])
        assert exit_code == pytest.ExitCode.USAGE_ERROR
        output = capsys.readouterr().err
    assert f"the input {table_path}" in output
    assert table_path.read_text() == "amount,fraud\n1,0\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["claim.csv", "--target=fraud"], "nearest is 'claims.csv'"),
        (["claims.csv", "--target=fruad"], "nearest is 'fraud'"),
        (["claims.csv", "--target=fruad", "-n2"], "nearest is 'fraud'"),
        (["claims.csv"], "with --target=COLUMN"),
    ],
)
def test_run_reports_error_once(arguments, message, bare_project):
    output = bare_project.run_fraudbench("run", *arguments, "-p", "no:hypothesispytest").assert_failure(message).output
    assert output.count(message) == 1
    assert "Traceback" not in output
    assert "--fraud-" not in output


def test_run_saves_and_gates_in_any_directory(bare_project):
    bare_project.write_file("conftest.py", "raise SystemExit('This file belongs to the tests of the user.')")
    table = (bare_project.directory / "claims.csv").read_bytes()
    arguments = "--log-file", "run.txt", "claims.csv", *LINEAR_MODEL, "--benchmark-autosave", "-n", "2"
    bare_project.run_fraudbench("run", *arguments).assert_success()
    assert (bare_project.directory / "claims.csv").read_bytes() == table
    assert bare_project.read_verdicts()["no_method_is_below_chance[claims-full]"]["verdict"] == "reproduced"
    assert "The study" not in bare_project.read_report()
    result = bare_project.run_fraudbench("run", "-n", "2", "claims.csv", *QUICK_OPTIONS, "--gate", SCORE_NOISE=1)
    result.assert_failure("ROC AUC fell")


def test_run_chooses_sizes_by_row_count_and_applies_split_options(bare_project):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(15_000) % 300, "D")
    create_claims(15_000).assign(filed=dates).to_parquet(bare_project.directory / "long.parquet")
    arguments = "run", "long.parquet", *LINEAR_MODEL
    bare_project.run_fraudbench(*arguments, "--split=random").assert_success()
    assert {record["config"] for record in bare_project.read_records()} == {"long-1k", "long-5k", "long-full"}
    assert "random" in bare_project.read_report().splitlines()[2]
    bare_project.run_fraudbench(*arguments, "--time=filed", "--gap=30d", "--sizes=full").assert_success()
    assert "was random" not in bare_project.read_report()
    assert bare_project.read_records()[0]["n_train"] == 15_000 * (240 - 30) // 300


def test_run_escapes_names_and_stores_no_row(bare_project):
    table = create_claims().assign(**{"<b>|id": [f"secret-{index}" for index in range(1000)]})
    table.assign(region="private " + table.region).to_csv(bare_project.directory / "..[x] $(y).csv", index=False)
    bare_project.run_fraudbench("run", "..[x] $(y).csv", *LINEAR_MODEL).assert_success()
    assert "&lt;b&gt;\\|id" in bare_project.read_report()
    output_directory = bare_project.output_directory
    assert [path.name for path in (output_directory / "v4").iterdir()] == ["x_y-full.json"]
    content = b"".join(path.read_bytes() for path in output_directory.rglob("*") if path.is_file())
    assert not any(text.encode() in content for text in ("secret", "private ", str(bare_project.directory)))


def test_run_uses_benchmarks_in_wheel(bare_project, tmp_path):
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build_command, cwd=ROOT_DIRECTORY, check=True, timeout=120)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    python_path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    arguments = "-S", "-m", "harness", "run", "claims.csv", *LINEAR_MODEL, "-v"
    result = wait_for_exit(bare_project.start_process(*arguments, module=None, PYTHONPATH=python_path))
    assert "site/harness/benchmarks/test_cases.py" in result.assert_success().output
    assert len(bare_project.read_aucs()) == 1
