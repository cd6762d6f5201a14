"""Time and memory on IEEE-CIS files of full size or longer. Each run starts with an empty cache."""

import argparse
import tempfile
from pathlib import Path

from harness.methods.registry import list_study_methods
from harness.methods.spec import Family
from speed.measure import print_header, print_row
from speed.sweep import measure_ieee_run

_BOOSTERS = ",".join([*list_study_methods(Family.BOOSTER), "FraudGBM"])
_ALL_ROWS_OPTIONS = f"--fraud-methods={_BOOSTERS}", "--fraud-sizes=full", "--fraud-seeds=42"
_SAMPLE_OPTIONS = "--fraud-methods=XGB_fast", "--fraud-sizes=20k"


def _format_size(directory: Path) -> str:
    byte_count = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    return f"{byte_count / 2**30:.2f} GB"


def main() -> None:
    """Print one row per workload."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("full_size", type=Path, help="a directory named ieee-cis with 590,540 rows")
    parser.add_argument("long", type=Path, help="one with ten times as many")
    args = parser.parse_args()
    print_header("Work", "Time and memory", "Source files", "Cache")
    for workload, dataset_directory, options in (
        ("The seven single boosters on all rows, one seed", args.full_size, _ALL_ROWS_OPTIONS),
        ("XGB_fast at 20k from the full-size file", args.full_size, _SAMPLE_OPTIONS),
        ("XGB_fast at 20k from the long file", args.long, _SAMPLE_OPTIONS),
    ):
        with tempfile.TemporaryDirectory() as directory:
            measurement = measure_ieee_run(dataset_directory, Path(directory), *options, "-k", "test_case")
            print_row(workload, measurement, _format_size(dataset_directory), _format_size(Path(directory, "cache")))


if __name__ == "__main__":
    main()
