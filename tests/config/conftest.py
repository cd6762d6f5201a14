import argparse

import pytest

from harness.config.loader import add_pytest_options, load_command_options, read_command_line
from harness.config.settings import parse_settings


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FRAUDBENCH_CACHE", raising=False)
    return tmp_path


@pytest.fixture
def load_settings(tmp_path):
    """A function that returns the settings for pytest arguments and the body of `[tool.fraudbench]`."""

    def load(*arguments, toml=""):
        (tmp_path / "pyproject.toml").write_text(f"[tool.fraudbench]\n{toml}")
        parser = argparse.ArgumentParser()
        add_pytest_options(parser.add_argument)
        return parse_settings(load_command_options(read_command_line(parser.parse_args(arguments))))

    return load
