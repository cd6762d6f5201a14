"""fraudbench beside a plain script of the study's eight CPU methods. Each run starts with an empty cache."""

import argparse
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from harness.results.output_directory import OutputDirectory
from harness.utils.io import read_json
from speed.measure import Measurement, list_directory_options, measure_python, print_comparison, print_header

METHODS = "XGB_default,XGB_fast,CB_default,CB_fast,LGB_default,LGB_fast,LogisticMeta_GBM,XGBMeta_GBM"


def measure_ieee_run(dataset_directory: Path, run_directory: Path, *options: str) -> Measurement:
    """Measure the benchmarks on the ieee-cis files in `dataset_directory`, with output and cache in `run_directory`."""
    data_options = "--fraud-datasets=ieee-cis", f"--fraud-data-dir={dataset_directory.absolute().parent}"
    return measure_python("-m", "pytest", "benchmarks", *data_options, *list_directory_options(run_directory), *options)


def compute_max_auc_difference(reference_path: Path, output_directory: Path) -> float:
    """Return the largest difference in mean AUC between the script's results and a run's."""
    reference_aucs = defaultdict(list)
    for record in read_json(reference_path):
        reference_aucs[record["n_train"], record["method"]].append(record["roc_auc"])
    cases = OutputDirectory(output_directory).read_run(with_scores=False).cases
    mean_aucs = {(case.shape.train_row_count, case.method): case.mean("roc_auc") for case in cases if case.shape}
    return max(abs(mean_aucs[key] - statistics.fmean(aucs)) for key, aucs in reference_aucs.items())


def compare_single_case(script: Path, dataset_directory: Path, scratch_directory: Path) -> None:
    """Print the comparison of one case, with an empty cache and then with a filled one."""
    script_options = "--sizes", 20_000, "--methods", "XGB_fast", "--out", scratch_directory / "reference.json"
    reference = measure_python(script, dataset_directory, *script_options)
    options = "--fraud-sizes=20k", "--fraud-methods=XGB_fast"
    for ordinal in ("first", "second"):
        measurement = measure_ieee_run(dataset_directory, scratch_directory / "single", *options)
        print_comparison(f"XGB_fast at 20k from the full-size file, {ordinal} run", reference, measurement)


def compare_sweep(script: Path, dataset_directory: Path, scratch_directory: Path) -> None:
    """Print the comparison of all sizes and methods: parallel, serial and resumed."""
    reference_path = scratch_directory / "reference.json"
    reference = measure_python(script, dataset_directory, "--out", reference_path)
    parallel_directory, serial_directory = scratch_directory / "parallel", scratch_directory / "serial"
    for workload, run_directory, options in (
        ("The sweep, `-n 2`", parallel_directory, ["-n2"]),
        ("The sweep, without `-n`", serial_directory, []),
        ("The sweep, `--fraud-resume`", serial_directory, ["--fraud-resume"]),
    ):
        measurement = measure_ieee_run(dataset_directory, run_directory, f"--fraud-methods={METHODS}", *options)
        print_comparison(workload, reference, measurement)
    difference = max(
        compute_max_auc_difference(reference_path, run_directory / "out")
        for run_directory in (parallel_directory, serial_directory)
    )
    print(f"\nLargest difference from the plain script in mean AUC: {difference:.4f}")


def main() -> None:
    """Print one row per comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "script",
        type=Path,
        nargs="?",
        default=Path(__file__).with_name("plain_sweep.py"),
        help="replaces plain_sweep.py; called as: SCRIPT DIRECTORY [--sizes N] [--methods NAME] --out FILE",
    )
    parser.add_argument("--data", type=Path, help="a directory named ieee-cis, for the sweep")
    parser.add_argument("--full-size", type=Path, help="a directory named ieee-cis with all 590,540 rows")
    args = parser.parse_args()
    if not (args.data or args.full_size):
        parser.error("give --data, --full-size or both")
    print_header("Work", "Plain script", "fraudbench", "Speed", "Memory")
    with tempfile.TemporaryDirectory() as directory:
        if args.full_size:
            compare_single_case(args.script.absolute(), args.full_size.absolute(), Path(directory))
        if args.data:
            compare_sweep(args.script.absolute(), args.data.absolute(), Path(directory))


if __name__ == "__main__":
    main()
