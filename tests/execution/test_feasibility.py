from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DATASETS, Configuration
from harness.estimators.devices import CPU, Device
from harness.exceptions import UnavailableError
from harness.execution import feasibility
from harness.execution.context import WorkerContext
from harness.execution.feasibility import ModelDescription, check_feasibility
from harness.execution.resources import ResourceLimits
from harness.execution.tasks import Case
from harness.methods.registry import METHODS
from harness.results.models import SampleShape
from harness.splitting.protocol import EvaluationProtocol
from tests.estimators.test_resource_model import TABICL

IEEE_CIS = SampleShape(train_row_count=20_000, test_row_count=20_000, test_fraud_count=700, feature_count=432)
SMALL = SampleShape(train_row_count=100, test_row_count=100, test_fraud_count=30, feature_count=4)
GPU = Device(name="cuda:0", label="Card")
FAST, SLOW = 1e-14, 1e-10


class SimulatedContext(WorkerContext):
    """A worker whose subprocess reports a given device and speed."""

    def __init__(self, directory, *, device=GPU, speed=FAST, timeout=600, gibibytes=8):
        limits = ResourceLimits(thread_count=1, memory_bytes=gibibytes * 2**30, timeout=timeout)
        super().__init__(dataset_cache=DatasetCache(None, directory), limits=limits, client=None, executor=None)
        self.device, self.speed, self.probe_count = device, speed, 0

    def get_device(self, method):
        return self.device

    def get_checkpoint(self, name):
        return SimpleNamespace(path=Path(name))

    def call_function(self, runtime, function, *args):
        if function is feasibility.describe_model:
            return ModelDescription(architecture=TABICL, extra_pass_count=0)
        self.probe_count += 1
        return self.speed


def check_case(context, method_name="TabICL", shape=IEEE_CIS):
    case = Case(Configuration(DATASETS["ieee-cis"], "20k"), METHODS[method_name])
    check_feasibility(case, shape, EvaluationProtocol(), context)
    return context.probe_count


@pytest.mark.parametrize(("method_name", "shape"), [("XGB_fast", IEEE_CIS), ("TabICL", SMALL)])
def test_probe_is_skipped_when_result_cannot_matter(tmp_path, method_name, shape):
    assert check_case(SimulatedContext(tmp_path), method_name, shape) == 0


def test_stored_probe_admits_later_runs(tmp_path):
    assert [check_case(SimulatedContext(tmp_path)) for _ in range(2)] == [1, 0]


def test_stored_probe_never_skips_case(tmp_path):
    with pytest.raises(UnavailableError, match="Estimated to take"):
        check_case(SimulatedContext(tmp_path, speed=SLOW))
    assert check_case(SimulatedContext(tmp_path)) == 1


def test_corrupt_stored_probe_is_repeated(tmp_path):
    check_case(SimulatedContext(tmp_path))
    next(tmp_path.glob("probes/*")).write_text("{")
    assert check_case(SimulatedContext(tmp_path)) == 1


def test_suggested_timeout_admits_case(tmp_path):
    with pytest.raises(UnavailableError, match="on Card, and 600 s is allowed") as raised:
        check_case(SimulatedContext(tmp_path, speed=SLOW))
    timeout = int(str(raised.value).split("--fraud-timeout=")[1].split()[0])
    assert check_case(SimulatedContext(tmp_path, speed=SLOW, timeout=timeout)) == 0


def test_student_is_charged_for_teacher_folds(tmp_path):
    context = SimulatedContext(tmp_path, timeout=10)
    check_case(context, "TabICL")
    with pytest.raises(UnavailableError, match="Estimated to take"):
        check_case(context, "XGB_soft_distill_icl")


def test_suggested_memory_admits_case_on_cpu(tmp_path):
    with pytest.raises(UnavailableError, match="8 GB is allowed") as raised:
        check_case(SimulatedContext(tmp_path, device=CPU))
    gibibytes = int(str(raised.value).split("--fraud-memory=")[1].split("G")[0])
    assert check_case(SimulatedContext(tmp_path, device=CPU, gibibytes=gibibytes)) == 1
