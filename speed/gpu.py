"""Foundation models on a CUDA device with capped memory, beside direct calls with their libraries' defaults.

`python -m speed.gpu` prints Markdown. The architectures are full-size, the weights random and the table synthetic, so
the figures show cost and score equality, not accuracy.
"""

import argparse
import contextlib
import importlib
import itertools
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch

from harness.estimators import devices
from harness.estimators.foundation import FineTunedTabICLAdapter, TabICLAdapter, TabPFNAdapter
from harness.estimators.foundation_base import FoundationAdapter
from harness.utils.io import read_json
from harness.utils.system import get_core_count
from harness.utils.typing import Array
from speed.checkpoints import build_checkpoint

DEVICE = "cuda:0"
GIGABYTE = 10**9
_FRAUD_RATE = 0.035
_WARM_UP_ROWS = 60
_LATENCY_CALLS = 5
_STUDENT_SUFFIXES = {"TabPFN": "pfn", "TabICL": "icl"}
_CHECK_NAMES = ("retries", "fine-tuning")
_RECORD_KEYWORDS = ("method", "status", "device", "time", "memory", "latency_p50", "flags", "reason")


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Training and test rows."""

    train: Array
    labels: Array
    test: Array


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One fit and one prediction of all test rows."""

    scores: Array
    fit_seconds: float
    predict_seconds: float
    peak_bytes: int


def create_sample(train_row_count: int, test_row_count: int, feature_count: int) -> Sample:
    """Return standardized amounts, counts and flags, the kinds of column that ieee-cis has.

    The columns share a factor. Independent ones would average out in a random network, and leave its scores constant.
    """
    generator = np.random.default_rng(0)
    row_count = train_row_count + test_row_count
    features = generator.lognormal(generator.normal(size=(row_count, 1)), size=(row_count, feature_count))
    risk = np.log(features[:train_row_count, :3]).sum(axis=1) + generator.normal(size=train_row_count)
    features[:, 1::3] = np.floor(features[:, 1::3])
    features[:, 2::3] = features[:, 2::3] > 2
    features = ((features - features.mean(axis=0)) / features.std(axis=0)).astype(np.float32)
    labels = (risk > np.quantile(risk, 1 - _FRAUD_RATE)).astype(np.int64)
    return Sample(train=features[:train_row_count], labels=labels, test=features[train_row_count:])


def compute_memory_fraction(gigabytes: float) -> float:
    """Return the fraction of the GPU's memory that `gigabytes` is, at most 1."""
    return min(1.0, gigabytes * GIGABYTE / torch.cuda.get_device_properties(DEVICE).total_memory)


@contextlib.contextmanager
def cap_memory(gigabytes: float) -> Iterator[None]:
    """Limit this process's allocations on the GPU."""
    devices.release_memory(DEVICE)
    torch.cuda.set_per_process_memory_fraction(compute_memory_fraction(gigabytes), DEVICE)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, DEVICE)


def measure_model(model: Any, sample: Sample) -> Measurement:
    """Fit `model` and predict the test rows."""
    torch.cuda.reset_peak_memory_stats(DEVICE)
    start_time = time.perf_counter()
    model.fit(sample.train, sample.labels)
    fit_end_time = time.perf_counter()
    scores = model.predict_proba(sample.test)[:, 1]
    return Measurement(
        scores=scores,
        fit_seconds=fit_end_time - start_time,
        predict_seconds=time.perf_counter() - fit_end_time,
        peak_bytes=torch.cuda.max_memory_allocated(DEVICE),
    )


def create_adapter(checkpoint_path: Path, **params: Any) -> FoundationAdapter:
    """Return the prepared adapter for a checkpoint."""
    adapter_class = TabICLAdapter if "tabicl" in checkpoint_path.name else TabPFNAdapter
    adapter = adapter_class(checkpoint_path=checkpoint_path, device=DEVICE, n_jobs=get_core_count(), **params)
    adapter.prepare()
    return adapter


def measure_direct_call(checkpoint_path: Path, sample: Sample, gigabytes: float) -> Measurement:
    """Measure the library's own classifier. It is told the capped size, as on a card that has no more memory."""
    options = {"model_path": checkpoint_path, "device": DEVICE, "random_state": 0}
    if "tabicl" in checkpoint_path.name:
        model = importlib.import_module("tabicl").TabICLClassifier(**options)
    else:
        model = importlib.import_module("tabpfn").TabPFNClassifier(**options)
    total_bytes = int(gigabytes * GIGABYTE)

    def get_memory_info(device: object = None) -> tuple[int, int]:
        return total_bytes - torch.cuda.memory_reserved(DEVICE), total_bytes

    with mock.patch.object(torch.cuda, "mem_get_info", get_memory_info):
        return measure_model(model, sample)


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_measurement(label: str, call: str, measurement: Measurement, direct: Measurement, latency: str = "") -> None:
    """Print `measurement`, with its speedup over `direct` and its largest score difference."""
    seconds = measurement.fit_seconds + measurement.predict_seconds
    print_row(
        label,
        call,
        f"{measurement.fit_seconds:.1f} + {measurement.predict_seconds:.1f} s",
        f"{(direct.fit_seconds + direct.predict_seconds) / seconds:.2f}×",
        f"{measurement.peak_bytes / GIGABYTE:.1f} GB",
        f"{np.abs(measurement.scores - direct.scores).max():.1e} (sd {direct.scores.std():.1e})",
        latency,
    )


def compare_calls(name: str, checkpoint_path: Path, sample: Sample, gigabytes: float) -> None:
    """Print the direct call, and the adapter for one prediction and for repeated ones."""
    label = f"{name}, {gigabytes:g} GB"
    create_adapter(checkpoint_path).warm_up(sample.train[:_WARM_UP_ROWS], np.arange(_WARM_UP_ROWS) % 2)
    with cap_memory(gigabytes):
        direct = measure_direct_call(checkpoint_path, sample, gigabytes)
    print_measurement(label, "direct", direct, direct)
    for repeated_prediction in (False, True):
        with cap_memory(gigabytes):
            adapter = create_adapter(checkpoint_path, repeated_prediction=repeated_prediction)
            measurement = measure_model(adapter, sample)
            call = "repeated" if repeated_prediction else "once"
            latency = ""
            if adapter.uses_cache_:
                call += ", cached"
                start_time = time.perf_counter()
                for index in range(_LATENCY_CALLS):
                    adapter.predict_scores(sample.test[index : index + 1])
                latency = f"{(time.perf_counter() - start_time) / _LATENCY_CALLS:.2f} s"
            adapter.release_resources()
        print_measurement(label, call, measurement, direct, latency)


def check_retries(checkpoint_path: Path) -> None:
    """Overstate the free memory, so that the cache and then the first chunk exhaust it."""
    sample = create_sample(10_000, 200_000, 10)
    adapter = create_adapter(checkpoint_path)
    expected = measure_model(adapter, sample).scores
    adapter.release_resources()
    adapter = create_adapter(checkpoint_path, repeated_prediction=True)
    with cap_memory(1.5), mock.patch.object(devices, "get_free_memory", return_value=1000 * GIGABYTE):
        scores = measure_model(adapter, sample).scores
    print(f"Retries within 1.5 GB: cache {adapter.uses_cache_}, score difference {np.abs(scores - expected).max():.1e}")
    adapter.release_resources()
    print(f"Reserved after release: {torch.cuda.memory_reserved(DEVICE) / GIGABYTE:.2f} GB")


def check_fine_tuning(checkpoint_path: Path) -> None:
    """Fine-tune with less memory than tabicl's default training step needs."""
    adapter = FineTunedTabICLAdapter(checkpoint_path=checkpoint_path, device=DEVICE, n_jobs=get_core_count())
    adapter.prepare()
    with cap_memory(16):
        measurement = measure_model(adapter, create_sample(10_000, 10_000, 60))
    print(
        f"TabICL_FT on 10,000 × 60 within 16 GB: {measurement.fit_seconds:.1f} + {measurement.predict_seconds:.1f} s, "
        f"{measurement.peak_bytes / GIGABYTE:.1f} GB, {adapter.batch_rows_:,} rows per step"
    )
    adapter.release_resources()
    print(f"Reserved after release: {torch.cuda.memory_reserved(DEVICE) / GIGABYTE:.2f} GB")


def write_table(row_count: int, feature_count: int, directory: Path) -> None:
    """Write a table in ieee-cis's layout, of which a run takes `row_count` test rows."""
    sample = create_sample(5 * row_count, 0, feature_count)  # a fifth of the rows are test rows
    frame = pd.DataFrame(sample.train).add_prefix("V").assign(isFraud=sample.labels)
    (directory / "ieee-cis").mkdir()
    frame.to_parquet(directory / "ieee-cis" / "train_transaction.parquet")


def run_teacher(name: str, gigabytes: float, options: list[str], directory: Path) -> None:
    """Time `fraudbench run` with a teacher and two of its soft students on the table in `directory`."""
    students = [f"{library}_soft_distill_{_STUDENT_SUFFIXES[name]}" for library in ("XGB", "LGB")]
    output_directory = directory / f"{name}-{gigabytes:g}"
    command = [
        *(sys.executable, "-m", "harness", "run", "-k", "test_case", "--seeds=42", "--strict", *options),
        *("--datasets=ieee-cis", f"--data-dir={directory}", f"--out={output_directory}"),
        f"--cache-dir={directory / 'cache'}",
        f"--methods={','.join([name, *students])}",
        f"--checkpoint={name}={build_checkpoint(name, directory, tiny=False)}",
    ]
    allocator_options = f"per_process_memory_fraction:{compute_memory_fraction(gigabytes):.4f}"
    environment = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": allocator_options}
    start_time = time.perf_counter()
    exit_code = subprocess.run(command, cwd=directory, env=environment, check=False).returncode
    seconds = time.perf_counter() - start_time
    print(f"{name} and its students within {gigabytes:g} GB: {seconds:.0f} s, exit code {exit_code}")
    for path in (output_directory / "v4").glob("*.json"):
        for record in read_json(path)["runs"]:
            print({key: value for key, value in record.items() if any(word in key for word in _RECORD_KEYWORDS)})
    if exit_code != 0:
        sys.exit(exit_code)


def main() -> None:
    """Run the comparisons, and then the checks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=["TabPFN", "TabICL", "TabPFN_v3_5"])
    parser.add_argument("--gigabytes", nargs="+", type=float, default=[32, 16])
    parser.add_argument("--rows", type=int, default=20_000, help="training rows, and as many test rows")
    parser.add_argument("--features", type=int, default=432)
    parser.add_argument("--checks", nargs="*", choices=_CHECK_NAMES, default=_CHECK_NAMES)
    parser.add_argument("--teachers", nargs="+", choices=_STUDENT_SUFFIXES, help="time `fraudbench run` instead")
    parser.add_argument("--workers", type=int, default=2, help="its pytest-xdist workers, or 0 for none")
    arguments = parser.parse_args()
    if arguments.teachers:
        with tempfile.TemporaryDirectory() as directory:
            write_table(arguments.rows, arguments.features, Path(directory))
            options = [f"--sizes={arguments.rows}", f"-n{arguments.workers}"]
            for name, gigabytes in itertools.product(arguments.teachers, arguments.gigabytes):
                run_teacher(name, gigabytes, options, Path(directory))
        return
    logging.basicConfig(format="%(message)s")

    print(f"CUDA available: {torch.cuda.is_available()}. Active GPU at the start: {devices.detect_active_gpu()}")
    card = devices.resolve_device(DEVICE, 0).label
    print(f"Active GPU after a computation: {devices.detect_active_gpu()}")
    print(f"{card}, {get_core_count()} cores, torch {torch.__version__}\n")
    sample = create_sample(arguments.rows, arguments.rows, arguments.features)
    columns = ("Model and cap", "Call", "Fit + predict", "Speedup", "Peak", "Largest score difference", "One row")
    print_row(*columns)
    print_row(*["---"] * len(columns))
    with tempfile.TemporaryDirectory() as directory:
        for name in arguments.models:
            checkpoint_path = build_checkpoint(name, Path(directory), tiny=False)
            for gigabytes in arguments.gigabytes:
                compare_calls(name, checkpoint_path, sample, gigabytes)
        if "retries" in arguments.checks:
            check_retries(build_checkpoint("TabPFN", Path(directory), tiny=False))
        if "fine-tuning" in arguments.checks:
            check_fine_tuning(build_checkpoint("TabICL", Path(directory), tiny=False))


if __name__ == "__main__":
    main()
