from concurrent.futures import ThreadPoolExecutor

from harness.cluster.slots import RemoteWorker, SlotRequest, SlotTable
from harness.execution.resources import ResourceLimits
from tests.project import wait_until

GPU_REQUEST = SlotRequest(needs_gpu=True)


def add_worker(table, address, *, slot_count=1, gpu_count=0):
    limits = ResourceLimits(thread_count=1, memory_bytes=1, timeout=1, worker_count=slot_count)
    worker = RemoteWorker(address=address, directory="", machine=None, limits=limits, gpu_count=gpu_count)
    table.add_worker(worker)
    return worker


def test_each_gpu_runs_one_job():
    table = SlotTable()
    add_worker(table, "cpu")
    add_worker(table, "gpu", slot_count=3, gpu_count=2)
    slots = [table.acquire_slot(GPU_REQUEST, 0) for _ in range(2)]
    assert [(slot.worker.address, slot.gpu_index) for slot in slots] == [("gpu", 0), ("gpu", 1)]
    assert table.acquire_slot(GPU_REQUEST, 0) is None
    table.release_slot(slots[0])
    assert table.acquire_slot(GPU_REQUEST, 0).gpu_index == 0


def test_cpu_job_prefers_cached_sample_then_cpu_worker_with_its_assets():
    table = SlotTable()
    add_worker(table, "gpu", gpu_count=1)
    add_worker(table, "empty")
    add_worker(table, "filled").asset_keys.add("table")
    slots = [table.acquire_slot(SlotRequest(sample_key=key, asset_keys=frozenset({"table"})), 0) for key in "abc"]
    assert [slot.worker.address for slot in slots] == ["filled", "empty", "gpu"]
    for slot in slots:
        table.release_slot(slot)
    assert table.acquire_slot(SlotRequest(sample_key="b"), 0) is slots[1]


def test_job_that_waits_for_gpu_adds_thread():
    table = SlotTable()
    add_worker(table, "cpu", slot_count=2)
    with ThreadPoolExecutor() as thread_pool:
        waiting = thread_pool.submit(table.acquire_slot, GPU_REQUEST, 60)
        wait_until(lambda: table.count_useful_threads() == 3)
        worker = add_worker(table, "gpu", gpu_count=1)
        assert waiting.result().worker is worker


def test_removed_worker_gets_no_job():
    table = SlotTable()
    worker = add_worker(table, "cpu")
    slot = table.acquire_slot(SlotRequest(), 0)
    table.remove_worker(worker)
    table.release_slot(slot)
    assert table.acquire_slot(SlotRequest(), 0) is None
