import shutil

import pytest

from harness.cli import main
from tests.project import ROOT_DIRECTORY, ProcessResult


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FRAUDBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def call_main(capsys):
    """A function that runs the command in this process."""

    def call(*arguments):
        exit_code = main(list(map(str, arguments)))
        return ProcessResult(exit_code, "".join(capsys.readouterr()))

    return call


@pytest.fixture
def stored_run(tmp_path):
    """A copy of the stored project, with its output directory and baseline, in the working directory."""
    shutil.copytree(ROOT_DIRECTORY / "tests" / "fixtures" / "format_4", tmp_path, dirs_exist_ok=True)
    return tmp_path
