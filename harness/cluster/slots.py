"""Assigns jobs to the slots of the admitted workers. A slot runs one job at a time, in subprocesses of its own."""

import threading
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from harness.execution.resources import ResourceLimits
from harness.utils.system import MachineInfo


@dataclass(kw_only=True, eq=False)
class RemoteWorker:
    """A Dask worker with an open session.

    Attributes
    ----------
    directory : str
        The session's directory on the worker.
    limits : ResourceLimits
        Those of each slot. `worker_count` is the number of slots.
    asset_keys : set of str
        The assets that the worker has received.
    """

    address: str
    directory: str
    machine: MachineInfo
    limits: ResourceLimits
    gpu_count: int = 0
    is_lost: bool = False
    asset_keys: set[str] = field(default_factory=set)
    upload_locks: dict[str, threading.Lock] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False)
class Slot:
    """A slot, with the GPU of its current job and the sample that its subprocess has preprocessed last."""

    worker: RemoteWorker
    index: int
    is_busy: bool = False
    gpu_index: int | None = None
    sample_key: Hashable = None


@dataclass(frozen=True, kw_only=True)
class SlotRequest:
    """What a job needs, and what it would find cached in a suitable slot."""

    needs_gpu: bool = False
    sample_key: Hashable = None
    asset_keys: frozenset[str] = frozenset()


class SlotTable:
    """The slots of all workers. It is thread-safe."""

    def __init__(self) -> None:
        self._slots: dict[RemoteWorker, list[Slot]] = {}
        self._condition = threading.Condition()
        self._waiting_counts: Counter[bool] = Counter()

    def add_worker(self, worker: RemoteWorker) -> None:
        """Offer the slots of `worker`."""
        with self._condition:
            self._slots[worker] = [Slot(worker=worker, index=index) for index in range(worker.limits.worker_count)]
            self._condition.notify_all()

    def remove_worker(self, worker: RemoteWorker) -> None:
        """Withdraw the slots of `worker`, and mark it as lost for the jobs that hold one."""
        with self._condition:
            worker.is_lost = True
            self._slots.pop(worker, None)

    def list_workers(self, *, needs_gpu: bool = False) -> list[RemoteWorker]:
        """Return the workers that can run a job, whether or not they are busy."""
        with self._condition:
            return [worker for worker in self._slots if worker.gpu_count or not needs_gpu]

    def count_useful_threads(self) -> int:
        """Return the number of threads that keep every slot busy, given that some are waiting for a GPU."""
        with self._condition:
            return sum(map(len, self._slots.values())) + self._waiting_counts[True]

    def acquire_slot(self, request: SlotRequest, timeout: float) -> Slot | None:
        """Return the most suitable free slot, or None if there is none within `timeout` seconds."""
        with self._condition:
            self._waiting_counts[request.needs_gpu] += 1
            try:
                slot = self._condition.wait_for(lambda: self._select_slot(request), timeout)
            finally:
                self._waiting_counts[request.needs_gpu] -= 1
            if slot is not None:
                slot.gpu_index = min(self._list_free_gpus(slot.worker)) if request.needs_gpu else None
                slot.is_busy, slot.sample_key = True, request.sample_key
            return slot

    def release_slot(self, slot: Slot) -> None:
        """Free `slot` and its GPU."""
        with self._condition:
            slot.is_busy, slot.gpu_index = False, None
            self._condition.notify_all()

    def _list_free_gpus(self, worker: RemoteWorker) -> set[int]:
        return set(range(worker.gpu_count)).difference(slot.gpu_index for slot in self._slots[worker])

    def _select_slot(self, request: SlotRequest) -> Slot | None:
        candidates: list[Slot] = []
        for worker, slots in self._slots.items():
            free_slots = [slot for slot in slots if not slot.is_busy]
            free_gpu_count = len(self._list_free_gpus(worker)) if free_slots and worker.gpu_count else 0
            if request.needs_gpu and not free_gpu_count:
                continue
            # While jobs wait for a GPU, a CPU job leaves one slot for each free GPU.
            if not request.needs_gpu and self._waiting_counts[True] and len(free_slots) <= free_gpu_count:
                continue
            candidates += free_slots

        def rank_slot(slot: Slot) -> tuple[bool, ...]:
            has_assets = request.asset_keys <= slot.worker.asset_keys
            has_process = slot.sample_key is not None
            return slot.sample_key == request.sample_key, not slot.worker.gpu_count, has_assets, has_process

        return max(candidates, key=rank_slot, default=None)
