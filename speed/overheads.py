"""The harness's own costs: collection, one small case, the intervals and a report."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from harness.metrics.base import MetricInput
from harness.metrics.bootstrap import RESAMPLE_COUNT, Bootstrap
from harness.metrics.registry import METRICS
from harness.results.output_directory import OutputDirectory
from speed.measure import list_directory_options, measure_python, print_header, print_row

_ROW_COUNT = 20_000
_FRAUD_COUNT = 700
_SCORE_VECTOR_COUNT = 10
_LOOP_RESAMPLE_COUNT = 100
_LARGE_TABLE_ROW_COUNT = 3_000_000
_ROWS_PER_MINUTE = 20
_LARGE_TABLE_OPTIONS = (
    *("--target=fraud", "--score-columns=old_score,new_score", "--methods=old_score,new_score", "--sizes=full"),
    *("--test-period=35d", "--seeds=42", "--segments=country", "--review-cost=5"),
)
# A program of its own, so that this module's imports do not count.
_INTERVALS_PROGRAM = """
import numpy as np
from harness.analysis.thresholds import estimate_intervals
from harness.metrics.base import MetricInput
from harness.metrics.bootstrap import Bootstrap
from harness.metrics.registry import METRICS, THRESHOLD_METRICS

rng = np.random.default_rng(0)
labels = (rng.random(1_000_000) < 0.035).astype(np.int8)
scores, amounts = rng.normal(1.5 * labels), rng.lognormal(4, 1, len(labels))
inputs = MetricInput(labels=labels, scores=scores, amounts=amounts, threshold=2.3, day_count=35.0, review_cost=5.0)
estimate_intervals((METRICS | THRESHOLD_METRICS).values(), inputs, Bootstrap(labels))
"""


def measure_small_case() -> None:
    """Print the time of a run of one case, less its model's fit and predict times."""
    selection = "--fraud-datasets=ieee-synthetic", "--fraud-sizes=1k", "--fraud-methods=XGB_fast"
    with tempfile.TemporaryDirectory() as directory:
        measurement = measure_python("-m", "pytest", "benchmarks", *selection, *list_directory_options(Path(directory)))
        (case,) = OutputDirectory(Path(directory, "out")).read_run(with_scores=False).cases
    model_seconds = sum(case.get_values("fit_time") + case.get_values("predict_time"))
    print_row("One small case, outside its model", f"{measurement.seconds - model_seconds:.1f} s")


def measure_bootstrap() -> None:
    """Print the time to resample one score vector, beside that of a loop over scikit-learn's metrics."""
    rng = np.random.RandomState(0)
    labels = (np.arange(_ROW_COUNT) < _FRAUD_COUNT).astype(np.int8)
    score_vectors = rng.randn(_SCORE_VECTOR_COUNT, _ROW_COUNT) + 1.5 * labels
    bootstrap = Bootstrap(labels)

    start = time.perf_counter()
    for scores in score_vectors:
        for metric in METRICS.values():
            metric.resample(bootstrap, MetricInput(labels=labels, scores=scores))
    seconds = (time.perf_counter() - start) / _SCORE_VECTOR_COUNT
    print_row(f"{RESAMPLE_COUNT:,} resamples of {_ROW_COUNT:,} scores, all {len(METRICS)} metrics", f"{seconds:.3f} s")

    start = time.perf_counter()
    for row_indices in rng.randint(0, _ROW_COUNT, (_LOOP_RESAMPLE_COUNT, _ROW_COUNT)):
        for compute_metric in (roc_auc_score, average_precision_score, roc_curve):
            compute_metric(labels[row_indices], score_vectors[0, row_indices])
    seconds = (time.perf_counter() - start) * RESAMPLE_COUNT / _LOOP_RESAMPLE_COUNT
    print_row(f"The same in a scikit-learn loop, scaled up from {_LOOP_RESAMPLE_COUNT}", f"{seconds:.1f} s")


def _write_scored_table(path: Path) -> None:
    """Write transactions with a time, an amount, a segment and two existing scores."""
    rng = np.random.default_rng(0)
    row_count = _LARGE_TABLE_ROW_COUNT
    labels = rng.random(row_count) < _FRAUD_COUNT / _ROW_COUNT
    columns = {
        "created": np.datetime64("2026-01-01T00:00") + (np.arange(row_count) // _ROWS_PER_MINUTE).astype("m8[m]"),
        "amount": rng.lognormal(4, 1, row_count).round(2),
        "country": rng.choice(["DE", "FR", "GB", "US"], row_count),
        "old_score": expit(rng.normal(2.0 * labels - 3)),
        "new_score": expit(rng.normal(2.5 * labels - 3)),
        "fraud": labels,
    }
    pd.DataFrame(columns).to_parquet(path)


def measure_large_test_set() -> None:
    """Print the time and memory of the intervals on a million test rows, and of a whole report on as many."""
    print_row("Every metric's interval on 1,000,000 test rows", measure_python("-c", _INTERVALS_PROGRAM))
    with tempfile.TemporaryDirectory() as directory:
        table_path, output_directory = Path(directory, "table.parquet"), Path(directory, "out")
        _write_scored_table(table_path)
        options = *_LARGE_TABLE_OPTIONS, *list_directory_options(Path(directory))
        measure_python("-m", "harness", "run", table_path, *options, cwd=Path(directory))
        measurement = measure_python("-m", "harness", "report", output_directory)
        case, *_ = OutputDirectory(output_directory).read_run(with_scores=False).cases
    assert case.shape is not None
    print_row(f"The report of two scores on {case.shape.test_row_count:,} test rows", measurement)


def measure_report(output_directory: Path) -> None:
    """Print the time to rebuild the report in `output_directory`."""
    measurement = measure_python("-m", "harness", "report", output_directory.absolute())
    cases = OutputDirectory(output_directory).read_run(with_scores=False).cases
    print_row(f"The report of {sum(case.is_measured for case in cases)} cases", f"{measurement.seconds:.1f} s")


def main() -> None:
    """Print one row per cost."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path, nargs="?", help="a run whose report is to be rebuilt")
    output_directory = parser.parse_args().output_directory
    print_header("Work", "Time and memory")
    collection = measure_python("-m", "pytest", "benchmarks", "--collect-only")
    print_row("Collecting `benchmarks/`", f"{collection.seconds:.2f} s")
    measure_small_case()
    measure_bootstrap()
    measure_large_test_set()
    if output_directory:
        measure_report(output_directory)


if __name__ == "__main__":
    main()
