"""All use of pytest-xdist's internals: worker paths, scheduling, and the handling of a lost worker."""

from collections.abc import Callable, Sequence
from typing import Any

import pytest
import xdist.workermanage
from xdist.scheduler import LoadScheduling

_XDIST_DEFAULT_DIRECTORY = "pyexecnetcache"
# A worker starts a test only once it knows the next one, or that there is none.
_MIN_PENDING_TESTS = 2

type BatchPlanner = Callable[[Sequence[str]], list[list[str]]]
"""Maps the collected node ids to batches, in dispatch order. No batches means that xdist schedules as usual."""


def has_remote_worker(specs: Sequence[Any]) -> bool:
    """Return whether any of execnet's `specs` starts a worker outside the controller's working directory."""
    return any(not spec.popen or spec.chdir for spec in specs)


def preserve_worker_paths(config: pytest.Config, specs: Sequence[Any]) -> None:
    """Keep each remote worker in its own directory, where a relative path means its own copy.

    Without `--rsyncdir`, xdist would refuse every path argument and start the worker in an empty directory.
    """
    if not has_remote_worker(specs) or config.getoption("rsyncdir", None) or config.getini("rsyncdirs"):
        return
    patch = pytest.MonkeyPatch()
    patch.setattr(xdist.workermanage, "make_reltoroot", lambda roots, args: args)
    config.add_cleanup(patch.undo)
    for spec in specs:
        if spec.chdir == _XDIST_DEFAULT_DIRECTORY:
            spec.chdir = "."


def get_gateway(node: Any) -> Any:
    """Return the execnet gateway of one of xdist's worker nodes."""
    return node.gateway


def has_stopped_early(node: Any) -> bool:
    """Return whether a finished worker left tests unrun on purpose, as under `-x` or after Ctrl-C."""
    output = getattr(node, "workeroutput", {})
    is_interrupted = output.get("exitstatus") == pytest.ExitCode.INTERRUPTED
    return bool(is_interrupted or output.get("shouldfail") or output.get("shouldstop"))


class BatchScheduler(LoadScheduling):
    """Sends whole batches of tests to workers, one at a time and in the planned order.

    A lost local worker is replaced as usual. A lost remote worker is not, and its pending tests fail.
    """

    collection: Any

    def __init__(self, config: pytest.Config, log: Any, *, plan_batches: BatchPlanner, is_remote: bool) -> None:
        super().__init__(config, log)
        self._distributed_session: Any = config.pluginmanager.get_plugin("dsession")
        self._plan_batches = plan_batches
        self._is_remote = is_remote
        self._batch_index_by_test: dict[int, int] = {}

    def schedule(self) -> None:
        """Start the distribution, once all workers have collected."""
        node_ids = next(iter(self.node2collection.values()))
        batches = self._plan_batches(node_ids) if self.collection is None else []
        if not batches:
            super().schedule()
            return
        if not self._check_nodes_have_same_collection():
            return
        self.collection = node_ids
        test_indices = {node_id: index for index, node_id in enumerate(node_ids)}
        self._batch_index_by_test = {
            test_indices[node_id]: batch_index for batch_index, batch in enumerate(batches) for node_id in batch
        }
        self.pending[:] = self._batch_index_by_test
        if self._is_remote:
            # xdist would reconnect to the lost machine, and end the run when that fails.
            self._distributed_session._clone_node = lambda node: None
        for node in self.nodes:
            self._send_batch(node)
        # In reverse, so that the worker with the longest first batch gets the shortest second one.
        for node in reversed(self.nodes):
            self.check_schedule(node)

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        """Send `node` more batches if it is about to run out, and shut it down if none is left."""
        if not self._batch_index_by_test:
            super().check_schedule(node, duration)
            return
        if node.shutting_down:
            return
        while self.pending and len(self.node2pending[node]) < _MIN_PENDING_TESTS:
            self._send_batch(node)
        if not self.pending:
            node.shutdown()

    def remove_node(self, node: Any) -> str | None:
        """Remove a finished or lost worker, and return a node id for xdist to report as crashed."""
        if not (self._is_remote and self._batch_index_by_test):
            return super().remove_node(node)
        lost_tests = self.node2pending.pop(node)
        if not self.nodes:
            lost_tests += self.pending
            self.pending.clear()
        for test_index in lost_tests:
            self._distributed_session.handle_crashitem(self.collection[test_index], node)
        return None

    def _send_batch(self, node: Any) -> None:
        if self.pending:
            batch_indices = [self._batch_index_by_test[test_index] for test_index in self.pending]
            self._send_tests(node, batch_indices.count(batch_indices[0]))
