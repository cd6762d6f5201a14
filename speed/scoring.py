"""Times an exported model beside plain pandas and LightGBM: single records, frames, `export` and `predict`.

Without a table it uses four synthetic ones. Further options go to `fraudbench run`.

    python -m speed.scoring [TABLE --target COLUMN [--sizes 10k]]
"""

import argparse
import json
import logging
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from harness import load_model
from speed import scoring_baseline
from speed.measure import ROOT_DIRECTORY, Measurement, measure_python, print_comparison, print_header, print_row

_RECORD_COUNT = 500
_SMALL_ROW_COUNT = 100
_BATCH_ROW_COUNT = 20_000
_LARGE_ROW_COUNT = 1_000_000
_MAX_LARGE_CELL_COUNT = 25_000_000
_REPEAT_COUNT = 3
_BOOSTER = "LGB_fast"  # scoring_baseline has its trees.
_SENTENCE = "please send the parcel to my other address before friday because we are away this week"


@dataclass(frozen=True)
class Workload:
    """A labelled table, and the options of its run."""

    name: str
    path: Path
    target: str
    options: Sequence[str]


def create_synthetic_frame(row_count: int, number_count: int) -> pd.DataFrame:
    """Return `number_count` numeric columns with blanks, five categorical ones, a time and the label `fraud`."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(row_count, number_count)).round(2)
    risk = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + rng.logistic(size=row_count)
    frame = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.1, np.nan, numbers)).add_prefix("x")
    categories = {
        f"type{size}": [f"c{code}" for code in rng.integers(size, size=row_count)] for size in (2, 5, 9, 40, 99)
    }
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(10**7, size=row_count), "s")
    return frame.assign(**categories, time=times.strftime("%Y-%m-%dT%H:%M:%S"), fraud=(risk > 2.5).astype(int))


def iter_synthetic_workloads(directory: Path) -> Iterator[Workload]:
    """Yield a plain table, a wide one, one with a text column and one with entity history."""
    rng = np.random.default_rng(0)
    notes = [" ".join(rng.choice(_SENTENCE.split(), 15)) for _ in range(2000)]
    frames = {
        "plain": create_synthetic_frame(3000, 15),
        "wide": create_synthetic_frame(1200, 400),
        "text": create_synthetic_frame(len(notes), 15).assign(note=notes),
    }
    for name, frame in frames.items():
        frame.to_csv(directory / f"{name}.csv", index=False)
        options = ["--split=random", "--group=none", "--sizes=full"]
        yield Workload(f"synthetic, {name}", directory / f"{name}.csv", "fraud", options)
    path = ROOT_DIRECTORY / "examples" / "synthetic-transactions.csv.gz"
    yield Workload("synthetic, history", path, "fraud", ["--sizes=full"])


def export_models(workload: Workload, methods: Sequence[str], directory: Path) -> dict[str, Measurement]:
    """Run `methods`, export each to `directory` under its name, and return the measurements of the exports."""
    arguments = [workload.path, "--target", workload.target, "--methods", ",".join(methods), *workload.options]
    measure_python("-m", "harness", "run", *arguments, "--seeds=42", "--out=out", "--cache-dir=cache", cwd=directory)
    return {
        method: measure_python("-m", "harness", "export", "out", "--method", method, "--output", method, cwd=directory)
        for method in methods
    }


def measure_milliseconds(function: Callable[[Any], object], arguments: Iterable[Any]) -> float:
    """Return the median CPU time of `function` over `arguments`."""
    durations = []
    for argument in arguments:
        start = time.process_time()
        function(argument)
        durations.append(time.process_time() - start)
    return 1000 * statistics.median(durations)


def print_times(workload: str, baseline_milliseconds: float, milliseconds: float) -> None:
    """Print both times and the speed-up."""
    times = (
        f"{value:.3g} ms" if value < 100 else f"{value:,.0f} ms" for value in (baseline_milliseconds, milliseconds)
    )
    print_row(workload, *times, f"{baseline_milliseconds / milliseconds:.2f}×", "")


def compare_records(workload: Workload, frame: pd.DataFrame, method: str, directory: Path) -> None:
    """Compare `score_record` on JSON records with a default `LGBMClassifier` on rows that are already encoded."""
    model = load_model(directory / method)
    rows = frame.tail(_RECORD_COUNT)
    records = json.loads(rows.to_json(orient="records", date_format="iso"))
    training_rows = frame.dropna(subset=workload.target).head(_BATCH_ROW_COUNT)
    _, categories = scoring_baseline.train_model(training_rows, workload.target, thread_count=1)
    classifier = lightgbm.LGBMClassifier(n_jobs=1, verbosity=-1)
    classifier.fit(scoring_baseline.encode_frame(training_rows, categories), training_rows[workload.target])
    encoded_rows = np.split(np.ascontiguousarray(scoring_baseline.encode_frame(rows, categories)), len(rows))
    print_times(
        f"`score_record`, {method}: {workload.name}, {len(model.column_names)} columns",
        measure_milliseconds(classifier.predict_proba, encoded_rows),
        measure_milliseconds(model.score_record, records),
    )


def compare_frames(frame: pd.DataFrame, directory: Path) -> None:
    """Compare `load_model` and `predict_proba` with the baseline's functions, on one thread."""
    content = (directory / "baseline").read_bytes()
    print_times(
        f"`load_model`, {_BOOSTER}",
        measure_milliseconds(pickle.loads, [content] * _REPEAT_COUNT),
        measure_milliseconds(load_model, [directory / _BOOSTER] * _REPEAT_COUNT),
    )
    baseline, model = pickle.loads(content), load_model(directory / _BOOSTER)
    baseline[0].set_params(n_jobs=1)
    for row_count in (1, _SMALL_ROW_COUNT, _BATCH_ROW_COUNT):
        batches = [frame.sample(row_count, replace=True, random_state=seed) for seed in range(_REPEAT_COUNT)]
        print_times(
            f"`predict_proba`, {_BOOSTER}: {row_count:,} row(s)",
            measure_milliseconds(partial(scoring_baseline.predict_scores, baseline), batches),
            measure_milliseconds(model.predict_proba, batches),
        )


def compare_commands(workload: Workload, frame: pd.DataFrame, export: Measurement, directory: Path) -> None:
    """Compare the wall time and the memory of `export` and `predict` with the baseline script's."""
    run_baseline = partial(measure_python, scoring_baseline.__file__, cwd=directory)
    training = run_baseline("train", workload.path, workload.target, "baseline")
    print_comparison(f"`fraudbench export`, {_BOOSTER}: {workload.name}", training, export)
    for row_count in (_SMALL_ROW_COUNT, min(_LARGE_ROW_COUNT, _MAX_LARGE_CELL_COUNT // frame.shape[1])):
        row_indices = np.arange(row_count) % len(frame)
        pyarrow.csv.write_csv(
            pa.Table.from_pandas(frame, preserve_index=False).take(row_indices), directory / "new.csv"
        )
        print_comparison(
            f"`fraudbench predict`, {_BOOSTER}: {row_count:,} rows",
            run_baseline("predict", "baseline", "new.csv", "baseline.csv"),
            measure_python("-m", "harness", "predict", _BOOSTER, "new.csv", "--output=scored.csv", cwd=directory),
        )


def main() -> None:
    """Print the table. Times in milliseconds are medians of CPU time, and those in seconds are wall time."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, nargs="?", help="a CSV or Parquet file")
    parser.add_argument("--target", help="the table's label column")
    namespace, run_options = parser.parse_known_args()
    if (namespace.table is None) != (namespace.target is None) or (run_options and namespace.table is None):
        parser.error("TABLE needs --target, and every option needs TABLE")
    logging.getLogger("harness").setLevel(logging.ERROR)  # Stale history does not matter here.
    print_header("Work", "pandas and LightGBM", "fraudbench", "Speed-up", "Memory")
    with tempfile.TemporaryDirectory() as name:
        workloads: Iterable[Workload] = iter_synthetic_workloads(Path(name))
        if namespace.table is not None:
            workloads = [Workload(namespace.table.name, namespace.table.resolve(), namespace.target, run_options)]
        for index, workload in enumerate(workloads):
            directory = Path(name) / str(index)
            directory.mkdir()
            frame = scoring_baseline.read_table(workload.path)
            exports = export_models(workload, ["FraudGBM"] if index else ["FraudGBM", _BOOSTER], directory)
            for method in exports:
                compare_records(workload, frame, method, directory)
            if _BOOSTER in exports:
                compare_commands(workload, frame, exports[_BOOSTER], directory)
                compare_frames(frame, directory)


if __name__ == "__main__":
    main()
