"""Keeps the slot table equal to the scheduler's workers, which can join and leave at any time."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.cluster import worker_session
from harness.cluster.connection import Connection, RemoteCall, WorkerResources, create_key
from harness.cluster.slots import RemoteWorker, SlotTable
from harness.cluster.versions import diff_versions, read_versions
from harness.events import Listener, Notice
from harness.exceptions import get_first_line
from harness.execution.resources import DEFAULT_MEMORY_FRACTION, ResourceLimits
from harness.utils.system import MachineInfo


@dataclass(kw_only=True)
class _Member:
    """A listed worker. With neither `worker` nor `refusal` set, it has yet to answer `lease`."""

    lease: RemoteCall
    resources: WorkerResources
    worker: RemoteWorker | None = None
    refusal: str | None = None


class Membership:
    """Admits each worker whose software equals this process's. It is thread-safe.

    Parameters
    ----------
    limits : ResourceLimits
        Those of one fit.
    memory_bytes : int or None
        The memory limit of one fit. None divides each worker's memory among its slots.
    distribution_names : sequence of str
        The distributions whose versions must be equal.

    Attributes
    ----------
    admitted_workers : list of RemoteWorker
        All that have been admitted, including those that were lost since.
    """

    def __init__(
        self,
        connection: Connection,
        *,
        limits: ResourceLimits,
        memory_bytes: int | None,
        distribution_names: Sequence[str],
    ) -> None:
        self.slots = SlotTable()
        self.admitted_workers: list[RemoteWorker] = []
        self._connection = connection
        self._limits = limits
        self._memory_bytes = memory_bytes
        self._distribution_names = list(distribution_names)
        self._versions = read_versions(distribution_names)
        self._members: dict[str, _Member] = {}
        self._last_seen_times = dict.fromkeys((False, True), time.monotonic())
        self._lock = threading.RLock()

    def list_refusals(self) -> list[str]:
        """Return a sentence for each listed worker that is not used."""
        with self._lock:
            return [member.refusal for member in self._members.values() if member.refusal]

    def count_pending_workers(self) -> int:
        """Return the number of listed workers that have yet to answer."""
        with self._lock:
            return sum(not (member.worker or member.refusal) for member in self._members.values())

    def get_absence_seconds(self, *, needs_gpu: bool) -> float:
        """Return for how long there has been no admitted worker, or none with a GPU."""
        if self.slots.list_workers(needs_gpu=needs_gpu):
            return 0.0
        return time.monotonic() - self._last_seen_times[needs_gpu]

    def update_workers(self, listener: Listener) -> None:
        """Drop the workers that have left, open a session on the new ones, and admit those that have answered."""
        try:
            resources_by_address = self._connection.list_workers()
        except ConnectionError:
            resources_by_address = {}
        with self._lock:
            for needs_gpu in self._last_seen_times:
                if self.slots.list_workers(needs_gpu=needs_gpu):
                    self._last_seen_times[needs_gpu] = time.monotonic()
            for address in self._members.keys() - resources_by_address.keys():
                self._remove_member(address)
            for address, resources in resources_by_address.items():
                if address not in self._members:
                    self._add_member(address, resources)
            for address, member in self._members.items():
                if not (member.worker or member.refusal) and member.lease.wait(0):
                    self._admit_member(address, member)
                    if member.refusal:
                        listener(Notice(member.refusal))

    def drop_worker(self, worker: RemoteWorker, refusal: str | None = None) -> None:
        """Close the session of `worker`. If it is still listed it gets a new one, unless there is a `refusal`."""
        with self._lock:
            if worker.is_lost:
                return
            member = self._members[worker.address]
            self._remove_member(worker.address)
            if refusal:
                self._members[worker.address] = replace(member, worker=None, refusal=refusal)

    def close_sessions(self) -> None:
        """Release every lease, after which the workers stop their subprocesses and delete their copies."""
        with self._lock:
            for address in list(self._members):
                self._remove_member(address)

    def _add_member(self, address: str, resources: WorkerResources) -> None:
        key = create_key(worker_session.open_session)
        try:
            lease = self._connection.submit_call(
                address, worker_session.open_session, key, self._distribution_names, key=key
            )
        except ConnectionError:
            return
        self._members[address] = _Member(lease=lease, resources=resources)

    def _remove_member(self, address: str) -> None:
        member = self._members.pop(address)
        member.lease.release()
        if member.worker:
            self.slots.remove_worker(member.worker)

    def _admit_member(self, address: str, member: _Member) -> None:
        try:
            description = member.lease.get_result()
        except Exception as error:  # anything that importing another version can raise
            differences = [f"it raised {type(error).__name__}: {get_first_line(error)}"]
        else:
            differences = diff_versions(self._versions, description["versions"])
        if differences:
            member.lease.release()
            member.refusal = (
                f"The Dask worker {address} cannot be used: {', '.join(differences)}. "
                "Install the same versions of fraudbench and its dependencies on every worker."
            )
            return
        machine, resources = MachineInfo(**description["machine"]), member.resources
        slot_count = max(1, resources.thread_count // self._limits.thread_count)
        total_bytes = resources.memory_bytes or machine.memory_bytes
        memory_bytes = self._memory_bytes or int(DEFAULT_MEMORY_FRACTION * total_bytes / slot_count)
        member.worker = RemoteWorker(
            address=address,
            directory=description["directory"],
            machine=machine,
            limits=replace(self._limits, memory_bytes=memory_bytes, worker_count=slot_count),
            gpu_count=resources.gpu_count,
        )
        self.admitted_workers.append(member.worker)
        self.slots.add_worker(member.worker)
