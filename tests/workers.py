"""A worker that runs cases without pytest's plugin or a controller process."""

import importlib
import shutil
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import Configuration, DatasetSpec
from harness.events import ignore_event
from harness.execution.context import WorkerContext
from harness.execution.executor import InProcessExecutor
from harness.execution.resources import ResourceLimits
from harness.execution.runner import CaseRunner
from harness.execution.store import TaskCoordinator, TaskStore
from harness.execution.tasks import Case
from harness.methods.registry import METHODS, create_user_method
from harness.results.output_directory import OutputDirectory
from harness.splitting.protocol import EvaluationProtocol
from tests.tables import create_claims


class Workspace:
    """A working directory with claims.csv and the test models, which are importable as `workspace_models`."""

    def __init__(self, directory, monkeypatch):
        self.directory = directory
        monkeypatch.chdir(directory)
        monkeypatch.syspath_prepend(directory)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setattr("harness.execution.latency.MAX_LATENCY_CALLS", 5)
        create_claims().to_csv(directory / "claims.csv", index=False)
        shutil.copy(Path(__file__).with_name("models.py"), directory / "workspace_models.py")

    def unload_modules(self):
        """Make the next run import the workspace's modules again, as a new process would."""
        for path in self.directory.glob("*.py"):
            sys.modules.pop(path.stem, None)
        importlib.invalidate_caches()

    def read_fit_log(self):
        path = self.directory / "fits.log"
        return path.read_text().splitlines() if path.exists() else []

    def run_methods(
        self,
        *methods,
        size="full",
        resume=False,
        thread_count=1,
        timeout=60,
        protocol=None,
        executor=None,
        **spec_fields,
    ):
        """Run one case per method as one run, and return the results."""
        self.unload_modules()
        dataset = DatasetSpec(name="claims", target="fraud", path=self.directory / "claims.csv", **spec_fields)
        configuration = Configuration(dataset, size)
        output_directory = OutputDirectory(self.directory / "output")
        output_directory.acquire(keep_tasks=resume)
        coordinator = TaskCoordinator(TaskStore(output_directory, resume=resume))
        limits = ResourceLimits(thread_count=thread_count, memory_bytes=700 * 2**20, timeout=timeout)
        client = SimpleNamespace(
            acquire_task=partial(coordinator.acquire_task, "worker"),
            complete_task=coordinator.complete_task,
            emit_event=ignore_event,
        )
        context = WorkerContext(
            dataset_cache=DatasetCache(None, self.directory / "cache"),
            limits=limits,
            client=client,
            executor=executor(limits) if executor else InProcessExecutor(),
        )
        runner = CaseRunner(context, protocol or EvaluationProtocol(), [configuration])
        try:
            return [runner.run_case(Case(configuration, resolve_method(method))) for method in methods]
        finally:
            context.executor.shutdown()
            output_directory.release()
            self.unload_modules()


def resolve_method(method):
    """Return the spec of a built-in name, of `module:factory`, or of a test model such as `linear`."""
    if not isinstance(method, str):
        return method
    if method in METHODS:
        return METHODS[method]
    return create_user_method(method if ":" in method else f"workspace_models:make_{method}_model")
