"""`fraudbench run` beside direct library calls, on generated tables of very different shapes."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from speed.measure import measure_python, print_comparison, print_header

_BOOSTERS = "XGB_default,CB_default,LGB_default,LogisticMeta_GBM"
_STUDENT_SUFFIXES = {"TabICL": "icl", "TabPFN": "pfn"}


@dataclass(frozen=True, kw_only=True)
class Workload:
    """A generated table and its training size. With a `teacher`, it and its students replace the boosters."""

    row_count: int
    number_column_count: int
    text_column_count: int
    train_row_count: int
    teacher: str | None = None


WORKLOADS = {
    "tiny": Workload(row_count=300, number_column_count=5, text_column_count=1, train_row_count=240),
    "wide": Workload(row_count=1000, number_column_count=150, text_column_count=0, train_row_count=300),
    "long": Workload(row_count=3_000_000, number_column_count=8, text_column_count=2, train_row_count=5000),
    "strings": Workload(row_count=50_000, number_column_count=0, text_column_count=30, train_row_count=2000),
    "tabicl": Workload(
        row_count=1000, number_column_count=8, text_column_count=2, train_row_count=300, teacher="TabICL"
    ),
    "tabicl-wide": Workload(
        row_count=500, number_column_count=55, text_column_count=5, train_row_count=150, teacher="TabICL"
    ),
    "tabpfn": Workload(
        row_count=1000, number_column_count=8, text_column_count=2, train_row_count=300, teacher="TabPFN"
    ),
}


def write_table(path: Path, workload: Workload) -> None:
    """Write a CSV file in which 15% of the rows are frauds, depending on the first four columns."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((workload.row_count, workload.number_column_count + workload.text_column_count))
    table = pd.DataFrame(values[:, : workload.number_column_count].round(2)).add_prefix("x")
    for index in range(workload.text_column_count):
        codes = np.abs(values[:, workload.number_column_count + index] * 20).astype(int)
        table[f"text{index}"] = np.char.add("kind ", codes.astype(str))
    risk = np.abs(values[:, :4]).sum(axis=1) + rng.logistic(size=workload.row_count)
    table.assign(fraud=(risk > np.quantile(risk, 0.85)).astype(int)).to_csv(path, index=False)


def compare_workload(name: str, workload: Workload, directory: Path) -> None:
    """Print the comparison of one workload, serial and with two workers."""
    table_path = directory / "table.csv"
    # Tables and checkpoints are built in other processes, because a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_table, table_path, workload).result()
    reference_arguments: list[object] = [table_path, workload.train_row_count]
    # The reference implementation splits the rows at random, without groups.
    options = ["--target=fraud", "--split=random", "--group=none", f"--sizes={workload.train_row_count}"]
    if workload.teacher:
        measure_python("-m", "speed.checkpoints", workload.teacher, directory)
        checkpoint_path = next(directory.glob("*.ckpt"))
        reference_arguments.append(checkpoint_path)
        students = (f"{library}_soft_distill_{_STUDENT_SUFFIXES[workload.teacher]}" for library in ("XGB", "CB", "LGB"))
        options += [f"--methods={workload.teacher},{','.join(students)}", "--strict"]
        options.append(f"--checkpoint={workload.teacher}={checkpoint_path}")
    else:
        options.append(f"--methods={_BOOSTERS}")

    reference = measure_python("-m", "speed.reference_implementation", *reference_arguments)
    column_count = workload.number_column_count + workload.text_column_count
    label = f"{name}: {workload.train_row_count:,} of {workload.row_count:,} rows × {column_count}"
    for worker_option, label_suffix in (("-n0", ""), ("-n2", ", `-n 2`")):
        arguments = table_path, *options, "-k", "test_case", f"--cache-dir=cache{worker_option}", worker_option
        measurement = measure_python("-m", "harness", "run", *arguments, cwd=directory)
        print_comparison(label + label_suffix, reference, measurement)


def main() -> None:
    """Print two rows per workload."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=list(WORKLOADS), help="default: all")
    names = parser.parse_args().workloads or WORKLOADS
    print_header("Work", "Direct calls", "fraudbench", "Speed", "Memory")
    for name in names:
        with tempfile.TemporaryDirectory() as directory:
            compare_workload(name, WORKLOADS[name], Path(directory))


if __name__ == "__main__":
    main()
