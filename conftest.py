"""Bare `pytest` runs tests/. With an option that only benchmarks use, and no path, it runs benchmarks/."""

from pathlib import Path
from typing import Any

import pytest

from harness.config.loader import read_command_line

pytest_plugins = ["harness.plugin"]

_BENCHMARK_OPTIONS = ("compare", "compare_fail", "save", "autosave", "json", "only", "histogram")


def pytest_cmdline_main(config: pytest.Config) -> None:
    """Replace `testpaths` by benchmarks/ if an option asks for benchmarks."""
    if config.args_source == config.ArgsSource.ARGS:
        return
    has_benchmark_option = any(config.getoption(f"benchmark_{name}", None) for name in _BENCHMARK_OPTIONS)
    if has_benchmark_option or read_command_line(config.option):
        config.args = [str(config.rootpath / "benchmarks")]


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_json(config: pytest.Config, output_json: dict[str, Any]) -> None:
    """Keep the machine and the commit out of the committed baseline."""
    if config.option.benchmark_json == Path(".ci/baseline.json"):
        output_json.update(machine_info={}, commit_info={})
