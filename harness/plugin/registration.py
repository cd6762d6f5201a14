"""Gives a process its roles: controller, worker or, in a serial run, both."""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from harness.config.loader import read_command_line
from harness.config.options import RawOptions
from harness.config.settings import Settings, parse_settings
from harness.exceptions import ConfigError
from harness.execution.subprocess_executor import SubprocessExecutor
from harness.plugin import WORKER_INPUT_KEY, WORKER_PLUGIN_NAME, get_benchmarks_directory
from harness.plugin._benchmark_compat import BenchmarkSessionAdapter
from harness.plugin._pytest_compat import parse_own_arguments
from harness.plugin.controller import ControllerPlugin
from harness.plugin.early_start import DRY_RUN_OPTIONS, get_early_start_plugin
from harness.plugin.output import Output, PytestOutput, requests_pytest_output
from harness.plugin.rpc import create_client_proxy
from harness.plugin.worker import WorkerPlugin
from harness.session.request import RunRequest
from harness.session.state import ControllerClient
from harness.session.worker import SessionWorker, WorkerLayout


def register_plugins(config: pytest.Config, raw_options: RawOptions) -> None:
    """Create the session's objects for this process, and register their hooks."""
    settings = parse_settings(raw_options)
    if not config.pluginmanager.hasplugin("benchmark"):
        if raw_options.command_line.keys() - {"no-gate"} or settings.gate_options:
            raise ConfigError("fraudbench needs the pytest-benchmark plugin, which is switched off.")
        return
    adapter = BenchmarkSessionAdapter(config)
    config.pluginmanager.register(adapter, "fraudbench-benchmark-adapter")
    own_arguments = parse_own_arguments(config)
    request = _create_request(config, own_arguments, settings, adapter, is_command=raw_options.is_command)

    state = spare_process = None
    if hasattr(config, "workerinput"):
        worker_input = config.workerinput[WORKER_INPUT_KEY]
        _apply_worker_input(config, worker_input)
        client = create_client_proxy(worker_input["channel"])
        layout = WorkerLayout(**worker_input["layout"])
    else:
        output = _create_output(config, raw_options, request)
        controller = ControllerPlugin(config, raw_options, request, adapter, output)
        config.pluginmanager.register(controller, "fraudbench-controller")
        state = controller.state
        client = ControllerClient(state, worker_id="main")
        layout = WorkerLayout()
        spare_process = get_early_start_plugin(config).spare_process
    create_executor = partial(SubprocessExecutor, spare_process=spare_process)
    worker = SessionWorker(
        request, client, create_executor=create_executor, layout=layout, allows_pool=state is not None
    )
    plugin = WorkerPlugin(
        worker, adapter, state, own_arguments=own_arguments, format_message=raw_options.format_message
    )
    config.pluginmanager.register(plugin, WORKER_PLUGIN_NAME)


def _create_output(config: pytest.Config, raw_options: RawOptions, request: RunRequest) -> Output:
    if not raw_options.is_command or requests_pytest_output(config):
        return PytestOutput(config, raw_options.format_message)
    from harness.plugin.command_output import CommandOutput

    output = CommandOutput(config, needs_stable_times=request.needs_stable_times)
    config.pluginmanager.register(output, "fraudbench-command-output")
    return output


def _create_request(
    config: pytest.Config,
    own_arguments: argparse.Namespace,
    settings: Settings,
    adapter: BenchmarkSessionAdapter,
    *,
    is_command: bool,
) -> RunRequest:
    dry_run_options = [name for name in DRY_RUN_OPTIONS if config.getoption(name, None)]
    # A dry run that the user asked for is not a gate's failure. One from addopts would disable every gate.
    disabling_options = [DRY_RUN_OPTIONS[name] for name in dry_run_options if not getattr(own_arguments, name)]
    if adapter.is_disabled:
        disabling_options.append("--benchmark-disable")
    if adapter.is_skipped:
        disabling_options.append("--benchmark-skip")
    has_path = config.args_source == config.ArgsSource.ARGS and not is_command
    has_expression = bool(config.option.keyword or config.option.markexpr)
    return RunRequest(
        settings=settings,
        explicit_options=frozenset(read_command_line(own_arguments)),
        selects_tests=has_path or has_expression,
        filters_cases=has_expression or any("::" in argument for argument in config.args),
        time_limits=adapter.thresholds,
        compares=bool(adapter.compare),
        saves_baseline=adapter.saves_baseline,
        saves_json=adapter.json_path is not None,
        disabling_option=next(iter(disabling_options), None),
        runs_cases=not (dry_run_options or adapter.is_skipped),
    )


def _apply_worker_input(config: pytest.Config, worker_input: dict[str, Any]) -> None:
    """Adopt the controller's offline mode and paths. A remote worker inherits neither."""
    if worker_input["is_offline"]:
        os.environ["FRAUDBENCH_OFFLINE"] = "1"
    config.args = []
    for argument, built_in_path in worker_input["paths"]:
        # A remote worker's directory need not be a checkout, because the package carries the benchmarks.
        is_absent = built_in_path is not None and not Path(argument.partition("::")[0]).exists()
        config.args.append(str(get_benchmarks_directory() / built_in_path) if is_absent else argument)
