"""One worker's access to data, weights, devices and its executor."""

import contextlib
import copy
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DatasetSpec
from harness.datasets.table import Table
from harness.estimators.booster_devices import resolve_booster_device
from harness.estimators.devices import CPU, Device, resolve_device
from harness.events import Notice
from harness.exceptions import FraudbenchError, TaskError, UnavailableError
from harness.execution import jobs
from harness.execution.executor import Executor, Job
from harness.execution.resources import ResourceLimits
from harness.execution.store import CoordinatorClient
from harness.execution.tasks import FitContext
from harness.methods import checkpoints
from harness.methods.spec import MethodSpec
from harness.utils.system import MachineInfo, describe_machine

_DOWNLOAD_TIMEOUT = 3600
_WAIT_SECONDS = 0.01


class WorkerContext:
    """What a worker's cases share. Each lookup runs once per worker, and its failure is cached too.

    Attributes
    ----------
    on_poll : callable
        Called about twice a second while a job runs.
    on_wait : callable
        Called while every task that a case could run belongs to another worker or thread.
    """

    def __init__(
        self, *, dataset_cache: DatasetCache, limits: ResourceLimits, client: CoordinatorClient, executor: Executor
    ) -> None:
        self.dataset_cache = dataset_cache
        self.limits = limits
        self.client = client
        self.executor = executor
        self.on_poll: Callable[[], None] = lambda: None
        self.on_wait: Callable[[], None] = lambda: time.sleep(_WAIT_SECONDS)
        self._values: dict[Hashable, Any] = {}
        self._errors: dict[Hashable, FraudbenchError] = {}
        self._locks: dict[Hashable, threading.RLock] = {}

    def copy_with_executor(self, executor: Executor) -> WorkerContext:
        """Return a context for another thread. It shares the lookups of this one."""
        context = copy.copy(self)
        context.executor = executor
        return context

    @property
    def wait_timeout(self) -> float:
        """Seconds to wait for another worker, which may itself be queued behind all others for a device."""
        return self.limits.worker_count * (self.limits.startup_timeout + self.limits.timeout)

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the cached value for `key`, calling `compute` the first time."""
        with self._locks.setdefault(key, threading.RLock()):
            if key not in self._values and key not in self._errors:
                try:
                    self._values[key] = compute()
                except FraudbenchError as error:
                    self._errors[key] = error
        if key in self._errors:
            raise self._errors[key]
        return self._values[key]

    def call_function[T](self, runtime: str, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        """Return `function(*args)` from the process of `runtime`. `timeout` defaults to the startup timeout."""
        job = Job(function=function, args=args, runtime=runtime, startup_timeout=timeout or self.limits.startup_timeout)
        return self.executor.run_job(job, self.client.emit_event, self.on_poll).value

    def describe_machine(self) -> MachineInfo:
        """Return the machine on which the fits run."""
        thread_count, worker_count = self.limits.thread_count, self.limits.worker_count
        return self.get_or_compute(
            ("machine", thread_count, worker_count),
            lambda: describe_machine(thread_count=thread_count, worker_count=worker_count),
        )

    def preload_method(self, method: MethodSpec) -> None:
        """Start importing a method's library, so that the import overlaps with reading the data."""
        runtime, timeout = method.requirements.runtime, self.limits.startup_timeout
        job = Job(function=jobs.preload_method, args=(method,), runtime=runtime, startup_timeout=timeout)
        self.executor.start_job(job)

    def find_files(self, dataset: DatasetSpec) -> list[Path] | None:
        """Return a dataset's files, or None if it has to be downloaded."""
        return self.get_or_compute(("files", dataset), lambda: self.dataset_cache.find_files(dataset))

    def open_table(self, dataset: DatasetSpec) -> Table:
        """Return a dataset's converted table."""
        listener = self.client.emit_event
        return self.get_or_compute(("table", dataset), lambda: self.dataset_cache.open_table(dataset, listener))

    def needs_download(self, checkpoint_name: str) -> bool:
        """Return whether a checkpoint would be downloaded, or raise an error if it cannot be used at all."""
        named_path = self.limits.checkpoint_paths.get(checkpoint_name)
        return checkpoints.needs_download(checkpoint_name, named_path, self.dataset_cache.cache_directory)

    def get_checkpoint(self, name: str) -> checkpoints.Checkpoint:
        """Return a checkpoint, downloading it if necessary."""

        def obtain_checkpoint() -> checkpoints.Checkpoint:
            self.needs_download(name)
            args = name, self.limits.checkpoint_paths.get(name), self.dataset_cache.cache_directory
            return self.call_function("torch", checkpoints.obtain_checkpoint, *args, timeout=_DOWNLOAD_TIMEOUT)

        return self.get_or_compute(("checkpoint", name), obtain_checkpoint)

    def get_device(self, method: MethodSpec) -> Device:
        """Return the device on which a method's own estimator runs."""
        args = self.limits.device, self.limits.worker_index
        library = method.requirements.cuda_library
        # "auto" leaves boosters on the CPU, because their scores differ on a GPU.
        if library and self.limits.device.startswith("cuda"):
            return self.get_or_compute(("device", library), lambda: self._resolve_booster_device(library))
        if not method.requirements.uses_accelerator:
            return CPU
        return self.get_or_compute("device", lambda: self.call_function("torch", resolve_device, *args))

    def _resolve_booster_device(self, library: str) -> Device:
        """Return the requested GPU, or the CPU if `library` cannot train on it."""
        try:
            args = library, self.limits.device, self.limits.worker_index
            return self.call_function("boosting", resolve_booster_device, *args)
        except UnavailableError as error:
            self.client.emit_event(Notice(f"{error.message} It trains on the CPU."))
            return CPU

    def create_fit_context(self, method: MethodSpec) -> FitContext:
        """Return the machine-dependent constructor arguments of a method's estimator."""
        checkpoint_name = method.requirements.checkpoint
        return FitContext(
            n_jobs=self.limits.thread_count,
            memory_limit=self.limits.memory_bytes,
            device=self.get_device(method).name,
            checkpoint_path=self.get_checkpoint(checkpoint_name).path if checkpoint_name else None,
        )

    @contextlib.contextmanager
    def lock_device(self, device_name: str) -> Iterator[None]:
        """Hold an accelerator exclusively, so that workers compete for neither its memory nor its time."""
        if device_name == CPU.name:
            yield
            return
        path = self.dataset_cache.cache_directory / f"{device_name.replace(':', '')}.lock"
        try:
            with FileLock(path, timeout=self.wait_timeout):
                yield
        except Timeout:
            raise TaskError(f"Another process held {device_name} for over {self.wait_timeout:g} s.") from None
