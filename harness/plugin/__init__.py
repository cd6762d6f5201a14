"""The pytest plugin: options, fixtures and activation.

It loads in every pytest run of its environment, so it imports only the standard library until a run uses fraudbench.
"""

import argparse
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from harness.config.loader import add_pytest_options, apply_local_environment, load_pytest_options
from harness.config.options import RawOptions, respell_options
from harness.exceptions import FraudbenchError

if TYPE_CHECKING:
    from harness.plugin.worker import FraudCase, WorkerPlugin

WORKER_PLUGIN_NAME = "fraudbench-worker"
WORKER_INPUT_KEY = "fraudbench"
_OUTPUTS_CHECKED_KEY = pytest.StashKey[bool]()


def get_benchmarks_directory() -> Path:
    """Return the directory of the built-in benchmarks: inside the package in a wheel, beside it in a checkout."""
    package_directory = Path(__file__).parents[1]
    packaged_directory = package_directory / "benchmarks"
    return packaged_directory if packaged_directory.is_dir() else package_directory.parent / "benchmarks"


@contextlib.contextmanager
def _convert_to_usage_error(*, is_command: bool) -> Iterator[None]:
    try:
        yield
    except FraudbenchError as error:
        raise pytest.UsageError(respell_options(str(error)) if is_command else str(error)) from None


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare the `--fraud-*` options."""
    add_pytest_options(parser.getgroup("fraudbench").addoption)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Refuse an output option that names an input file. pytest opens `--debug` before `pytest_configure`."""
    namespace = early_config.known_args_namespace
    # xdist sets `workerinput` only later. Its variable is also inherited by a pytest that a test starts, but such a
    # run's PYTEST_CURRENT_TEST is set.
    if "PYTEST_XDIST_WORKER" in os.environ and "PYTEST_CURRENT_TEST" not in os.environ:
        return
    with _convert_to_usage_error(is_command=namespace.fraud_from_command):
        raw_options = load_pytest_options(namespace, early_config.rootpath)
        if raw_options is not None and (raw_options.is_command or raw_options.command_line):
            from harness.plugin.early_start import get_early_start_plugin

            get_early_start_plugin(early_config).start_process(namespace)
        # `--help` must work with invalid settings, but pytest opens the `--debug` file even then.
        if raw_options is not None and (namespace.debug or not namespace.help):
            _check_outputs(early_config, namespace, raw_options)


def _check_outputs(config: pytest.Config, namespace: argparse.Namespace, raw_options: RawOptions) -> None:
    from harness.config.output_paths import check_output_paths
    from harness.config.settings import parse_settings

    check_output_paths(parse_settings(raw_options), namespace, config.getini, config.rootpath)
    config.stash[_OUTPUTS_CHECKED_KEY] = True


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Register the controller and the worker, if the project or the command line uses fraudbench."""
    config.addinivalue_line("markers", "fraud_finding: set by fraudbench's @finding.")
    with _convert_to_usage_error(is_command=config.option.fraud_from_command):
        raw_options = _load_raw_options(config)
        if raw_options is None:
            return
        # The earlier hook is not called if a conftest.py loads this plugin, in place of its entry point.
        if _OUTPUTS_CHECKED_KEY not in config.stash and not hasattr(config, "workerinput"):
            _check_outputs(config, config.option, raw_options)
        from harness.plugin.registration import register_plugins

        register_plugins(config, raw_options)


def _load_raw_options(config: pytest.Config) -> RawOptions | None:
    if not hasattr(config, "workerinput"):
        return load_pytest_options(config.option, config.rootpath)
    if WORKER_INPUT_KEY not in config.workerinput:
        return None
    return apply_local_environment(RawOptions(**config.workerinput[WORKER_INPUT_KEY]["options"]))


def _get_worker_plugin(request: pytest.FixtureRequest) -> WorkerPlugin:
    worker: WorkerPlugin | None = request.config.pluginmanager.get_plugin(WORKER_PLUGIN_NAME)
    if worker is None:
        pytest.fail("fraudbench is off here. Add a [tool.fraudbench] table to pyproject.toml.", pytrace=False)
    return worker


@pytest.fixture
def fraud_case(request: pytest.FixtureRequest, benchmark: object) -> FraudCase:
    """Provide one (dataset, size, method). A test that takes it runs once for each selected case."""
    return _get_worker_plugin(request).create_fraud_case(request.param, benchmark)


@pytest.fixture
def fraud_finding(request: pytest.FixtureRequest) -> Callable[[], None]:
    """Provide the function that evaluates the test's finding. Tests get it through `@finding`."""
    worker = _get_worker_plugin(request)
    return lambda: worker.run_finding(request.node.nodeid, request.param)
