"""The gate's rate of false alarms, and of detecting an injected fault, on ieee-synthetic's boosters.

For comparison, each trial also makes one run without a gate, and applies `mean:25%` to its single measurement as
plain pytest-benchmark would.
"""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness.analysis.gate_policy import GATED_TIME_MEASURES
from harness.methods.registry import list_study_methods
from harness.methods.spec import Family
from harness.metrics.registry import METRICS, MONEY_METRIC_NAMES, get_metric
from harness.results.models import TIME_MEASURES, Run
from harness.results.output_directory import OutputDirectory
from speed import fault_injection as faults
from speed.measure import list_directory_options, measure_python, print_header, print_row

_BOOSTERS = ",".join(list_study_methods(Family.BOOSTER))
_FAULTY_MODEL = "speed.fault_injection:FaultInjectingModel"
_PLAIN_TIME_FACTOR = 1.25
_MONEY_OPTIONS = "--fraud-amount=TransactionAmt", "--fraud-review-cost=5"
# Each problem of a gate starts with the name of its check.
_CHECK_NAMES = (
    *GATED_TIME_MEASURES.values(),
    *(get_metric(name).label for name in (*METRICS, *MONEY_METRIC_NAMES)),
    "the score's scale",
)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The conditions of the runs that are compared with a baseline measured under normal conditions."""

    label: str
    methods: str
    environment: dict[str, str] = field(default_factory=dict)
    has_busy_core: bool = False


SCENARIOS = (
    Scenario(label="Unchanged code", methods=_BOOSTERS),
    Scenario(label="Unchanged code, one core busy", methods=_BOOSTERS, has_busy_core=True),
    *(
        Scenario(label=label, methods=_FAULTY_MODEL, environment={variable: value})
        for label, variable, value in (
            ("A fit 1.5 times as long", faults.SLOWDOWN_VARIABLE, "1.5"),
            ("0.01 AUC lost", faults.NOISE_VARIABLE, "1"),
            ("5 ms more per prediction call", faults.LATENCY_VARIABLE, "0.005"),
            ("Scores 2% higher, in the same order", faults.SCALE_VARIABLE, "1.02"),
            ("No alert on the largest 1% of amounts", faults.MISSED_AMOUNT_VARIABLE, "0.01"),
        )
    ),
)


def run_cases(methods: str, directory: Path, *options: str, environment: dict[str, str] | None = None) -> Run:
    """Run `methods` on ieee-synthetic at 1k, and return the stored results."""
    # Otherwise a run that wrote nothing would be judged by the results of the previous one.
    shutil.rmtree(directory / "out", ignore_errors=True)
    selection = "--fraud-datasets=ieee-synthetic", "--fraud-sizes=1k", f"--fraud-methods={methods}", *_MONEY_OPTIONS
    arguments = "-m", "pytest", "benchmarks/test_cases.py", *selection, *list_directory_options(directory), *options
    measure_python(*arguments, allow_test_failure=True, environment=environment)
    return OutputDirectory(directory / "out").read_run(with_scores=False)


def exceeds_plain_threshold(baseline: Run, candidate: Run) -> bool:
    """Return whether any mean time rose by more than 25%."""
    baseline_cases = {case.id: case for case in baseline.cases}
    return any(
        case.mean(measure) > _PLAIN_TIME_FACTOR * baseline_cases[case.id].mean(measure)
        for case in candidate.cases
        for measure in TIME_MEASURES
    )


def list_failed_checks(run: Run) -> list[str]:
    """Return the name of each check that failed in any case. Any other problem is returned whole."""
    problems = [problem for case in run.gate.cases for problem in case.problems] if run.gate else []
    return sorted({next(filter(problem.startswith, _CHECK_NAMES), problem) for problem in problems})


def compute_mean(run: Run, measure: str) -> float:
    """Return the mean of a measure over the cases of `run`."""
    return statistics.fmean(case.mean(measure) for case in run.cases)


def measure_scenario(scenario: Scenario, trial_count: int, directory: Path) -> None:
    """Save a baseline, run the trials and print the scenario's row."""
    baseline_path = directory / "baseline.json"
    baseline = run_cases(scenario.methods, directory, f"--benchmark-json={baseline_path}")
    gate_options = "--fraud-gate", f"--benchmark-compare={baseline_path}"
    gate_failure_count = plain_failure_count = 0
    check_counts = Counter[str]()
    with contextlib.ExitStack() as stack:
        if scenario.has_busy_core:
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        for _ in range(trial_count):
            gated = run_cases(scenario.methods, directory, *gate_options, environment=scenario.environment)
            gate_failure_count += bool(gated.gate and gated.gate.failed)
            check_counts.update(list_failed_checks(gated))
            ungated = run_cases(scenario.methods, directory, "--fraud-threads=1", environment=scenario.environment)
            plain_failure_count += exceeds_plain_threshold(baseline, ungated)
    print_row(
        scenario.label,
        f"{gate_failure_count} of {trial_count}",
        ", ".join(f"{name} ({count})" for name, count in check_counts.most_common()) or "None",
        f"{plain_failure_count} of {trial_count}",
        f"{compute_mean(baseline, 'fit_time'):.2f} s",
        f"{compute_mean(gated, 'roc_auc') - compute_mean(baseline, 'roc_auc'):+.4f}",
    )


def main() -> None:
    """Print one row per scenario."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="trials per scenario (default: %(default)s)")
    trial_count = parser.parse_args().runs
    if trial_count < 1:
        parser.error("--runs must be at least 1")
    print_header(
        "Situation",
        "`--fraud-gate` fails",
        "Checks that fail",
        "Plain `mean:25%` fails",
        "Mean fit time",
        "Mean change in AUC",
    )
    with tempfile.TemporaryDirectory() as directory:
        for scenario in SCENARIOS:
            measure_scenario(scenario, trial_count, Path(directory))


if __name__ == "__main__":
    main()
