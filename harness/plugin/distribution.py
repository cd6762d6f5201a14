"""The controller's xdist hooks: they connect, schedule and remove workers."""

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import execnet
import pytest

from harness.config.options import RawOptions
from harness.exceptions import get_first_line
from harness.plugin import WORKER_INPUT_KEY, _xdist_compat, get_benchmarks_directory
from harness.plugin.rpc import serve_client
from harness.session.state import ControllerClient, RunState
from harness.session.worker import WorkerLayout
from harness.utils.environment import is_offline


class DistributionPlugin:
    """Connects xdist's workers to `state`, which they change only while holding `lock`.

    Attributes
    ----------
    lost_test_ids : set of str
        The tests whose worker was lost.
    """

    def __init__(
        self, config: pytest.Config, raw_options: RawOptions, state: RunState, lock: AbstractContextManager[object]
    ) -> None:
        self._config = config
        self._raw_options = raw_options
        self._state = state
        self._lock = lock
        self._specs: Sequence[Any] = ()
        self._ready_worker_ids: set[str] = set()
        self.lost_test_ids: set[str] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, object, object]:
        """Report a remote worker that cannot be started as a usage error. xdist would show an internal error."""
        try:
            return (yield)
        except (OSError, EOFError, execnet.HostNotFound, execnet.RemoteError) as error:
            if not self._state.has_remote_workers:
                raise
            raise _create_start_error(f"{type(error).__name__}: {get_first_line(error)}") from None

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        """Remember execnet's specification of every worker."""
        self._specs = specs
        self._state.has_remote_workers = _xdist_compat.has_remote_worker(specs)
        _xdist_compat.preserve_worker_paths(self._config, specs)

    def pytest_configure_node(self, node: Any) -> None:
        """Send a worker its channel to the controller, and what it cannot find out for itself."""
        gateway = _xdist_compat.get_gateway(node)
        channel = gateway.newchannel()
        serve_client(channel, ControllerClient(self._state, gateway.id), self._lock)
        node.workerinput[WORKER_INPUT_KEY] = {
            "channel": channel,
            "options": asdict(self._raw_options),
            "layout": asdict(describe_worker_layout(self._specs, gateway.spec)),
            "is_offline": is_offline(),
            "paths": [self._describe_argument(argument) for argument in self._config.args],
        }

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """Replace the default scheduler, and any other that would divide a configuration among unlike workers."""
        is_remote, mode = _xdist_compat.has_remote_worker(self._specs), config.getoption("dist")
        if mode != "load" and (mode == "each" or not is_remote):
            return None

        def plan_batches(node_ids: Sequence[str]) -> list[list[str]]:
            collection = self._state.collection
            if collection.is_empty:
                return []
            return collection.plan_batches(node_ids, by_configuration=self._state.has_unlike_workers)

        return _xdist_compat.BatchScheduler(config, log, plan_batches=plan_batches, is_remote=is_remote)

    def pytest_testnodeready(self, node: Any) -> None:
        """Note a worker that has started pytest."""
        self._ready_worker_ids.add(_xdist_compat.get_gateway(node).id)

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """Keep the other workers from waiting for one that has exited."""
        worker_id = _xdist_compat.get_gateway(node).id
        if error and self._state.has_remote_workers and worker_id not in self._ready_worker_ids:
            # xdist would restart it without end.
            raise _create_start_error(str(error).strip().rpartition("\n")[2])
        with self._lock:
            self._state.remove_worker(worker_id)
            if _xdist_compat.has_stopped_early(node):
                self._state.is_stopping = True

    def pytest_handlecrashitem(self, crashitem: str) -> None:
        """Note a test whose worker was lost. xdist then reports it as failed."""
        self.lost_test_ids.add(crashitem)

    def _describe_argument(self, argument: str) -> tuple[str, str | None]:
        """Return a path argument as a worker should use it, and its path within the built-in benchmarks, if any."""
        path, invocation_directory = Path(argument), self._config.invocation_params.dir
        built_in_path = None
        if path.absolute().is_relative_to(get_benchmarks_directory()):
            built_in_path = str(path.absolute().relative_to(get_benchmarks_directory()))
        if path.is_relative_to(invocation_directory):
            argument = str(path.relative_to(invocation_directory))
        return argument, built_in_path


def _create_start_error(cause: str) -> pytest.UsageError:
    return pytest.UsageError(
        f"Cannot start a worker of --tx ({cause}). Check its host, that ssh needs no password, "
        "and that its python= names an interpreter that has fraudbench."
    )


def describe_worker_layout(specs: Sequence[Any], own_spec: Any) -> WorkerLayout:
    """Return the layout for the worker with `own_spec`, counting only the workers that share its machine."""
    local_specs = [spec for spec in specs if _get_host(spec) == _get_host(own_spec)]
    return WorkerLayout(
        worker_count=len(local_specs),
        worker_index=next((index for index, spec in enumerate(local_specs) if spec is own_spec), 0),
        is_remote=_xdist_compat.has_remote_worker(specs),
    )


def _get_host(spec: Any) -> str | None:
    return spec.ssh or (spec.socket or "").rpartition(":")[0] or spec.via
