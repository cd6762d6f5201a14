"""The worker context of a run with `--fraud-cluster`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from harness.cluster.connection import GPU_RESOURCE
from harness.cluster.executor import MAX_THREAD_COUNT, ClusterExecutor
from harness.config.settings import Settings
from harness.estimators.devices import CPU, Device
from harness.events import Notice
from harness.execution.context import WorkerContext
from harness.execution.executor import Executor
from harness.execution.resources import ResourceLimits
from harness.methods.spec import MethodSpec
from harness.utils.system import CLUSTER_SYSTEM, MIXED_CLUSTER_SYSTEM, MachineInfo


class ClusterContext(WorkerContext):
    """A context whose fits run on the cluster that `settings` names. Creating it connects to the scheduler.

    Parameters
    ----------
    local_context : WorkerContext
        Provides the cache, the client and this machine's limits.
    methods : iterable of MethodSpec
        The methods that will be fitted.
    create_executor : callable
        Returns an executor for the jobs that stay on this machine.
    """

    executor: ClusterExecutor

    def __init__(
        self,
        local_context: WorkerContext,
        settings: Settings,
        methods: Iterable[MethodSpec],
        create_executor: Callable[[ResourceLimits], Executor],
    ) -> None:
        thread_count = settings.values["threads"] or 1
        executor = ClusterExecutor(
            settings.values["cluster"],
            local_context.limits,
            listener=local_context.client.emit_event,
            create_executor=create_executor,
            thread_count=thread_count,
            memory_bytes=settings.values["memory"],
            methods=methods,
        )
        workers = executor.membership.admitted_workers
        # Decided once, because scores depend on the device.
        self._has_gpu = any(worker.gpu_count for worker in workers)
        limits = replace(
            local_context.limits,
            thread_count=thread_count,
            memory_bytes=min(worker.limits.memory_bytes for worker in workers),
            worker_count=sum(worker.limits.worker_count for worker in workers),
        )
        super().__init__(
            dataset_cache=local_context.dataset_cache, limits=limits, client=local_context.client, executor=executor
        )

    def describe_cluster(self) -> str:
        """Return the line that announces the cluster."""
        workers = self.executor.membership.slots.list_workers()
        gpu_count = sum(worker.gpu_count for worker in workers)
        return (
            f"fitting on a Dask cluster (workers: {len(workers)}, concurrent fits: {self.limits.worker_count}, "
            f"GPUs: {gpu_count}); each worker receives a copy of the tables that it fits on"
        )

    @property
    def wait_timeout(self) -> float:
        """Seconds to wait for another thread, which may be queued behind all others for one slot."""
        return MAX_THREAD_COUNT * (self.limits.startup_timeout + self.limits.timeout)

    def describe_machine(self) -> MachineInfo:
        """Return the smallest of the workers so far. `worker_count` is the number of slots at the start."""
        machines = [worker.machine for worker in self.executor.membership.admitted_workers]
        processors = sorted({machine.processor for machine in machines})
        return replace(
            min(machines, key=lambda machine: (machine.core_count, machine.memory_bytes)),
            system=CLUSTER_SYSTEM if len(processors) == 1 else MIXED_CLUSTER_SYSTEM,
            processor=" and ".join(processors),
            thread_count=self.limits.thread_count,
            worker_count=self.limits.worker_count,
        )

    def get_device(self, method: MethodSpec) -> Device:
        """Return the device of a method's own estimator. Each job's GPU index is replaced by that of its slot."""
        if self._has_gpu:
            return super().get_device(method)
        if method.requirements.uses_accelerator and self.limits.device != CPU.name:
            message = f"no Dask worker declares a {GPU_RESOURCE} resource, so the neural models run on CPUs"
            self.get_or_compute("GPU notice", lambda: self.client.emit_event(Notice(message)))
        return CPU

    @contextlib.contextmanager
    def lock_device(self, device_name: str) -> Iterator[None]:
        """Lock nothing, since a slot holds its GPU exclusively."""
        yield
