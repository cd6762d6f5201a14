"""`fraudbench compare`: applies the gate to two stored runs."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli.arguments import CommandParser, load_settings
from harness.cli.terminal import print_lines, set_encoding_errors

if TYPE_CHECKING:
    from harness.results.baseline import Baseline

SUMMARY = "Gate one saved run against another."


def add_arguments(parser: CommandParser) -> None:
    """Declare the two runs and the gate's options."""
    for name in ("baseline", "candidate"):
        parser.add_argument(name, help="a saved run's file, number or name, or an output directory")
    parser.add_argument(
        "--benchmark-compare-fail",
        nargs="+",
        action="extend",
        default=[],
        metavar="EXPR",
        help="a time threshold, such as median:25%%",
    )
    parser.add_argument(
        "--benchmark-storage",
        type=lambda text: Path(text.removeprefix("file://")),
        default=".benchmarks",
        metavar="DIR",
        help="the directory of saved runs (default: %(default)s)",
    )
    parser.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")
    parser.add_registered_options(("gate", "gate-quality"))


def _load_run(name: str, storage_directory: Path) -> Baseline:
    from harness.plugin._benchmark_compat import get_machine_id
    from harness.results.baseline import find_baseline, load_baseline

    path = Path(name)
    return load_baseline(path if path.is_dir() else find_baseline(name, storage_directory, get_machine_id()))


def execute_command(namespace: argparse.Namespace) -> int:
    """Print the comparison, and return 1 if the gate fails."""
    from harness.analysis.gate import compare_runs
    from harness.plugin._benchmark_compat import Threshold
    from harness.report.comparison import render_gate_lines, render_gate_markdown
    from harness.results.baseline import validate_baseline

    baseline = _load_run(namespace.baseline, namespace.benchmark_storage)
    candidate = _load_run(namespace.candidate, namespace.benchmark_storage)
    validate_baseline(baseline)
    settings = load_settings(namespace)
    settings.check_tolerance_methods(case.method for run in (baseline, candidate) for case in run.cases.values())
    time_limits = [Threshold.parse(expression) for expression in namespace.benchmark_compare_fail]
    policy = settings.create_gate_policy(time_limits, required=True)
    gate = compare_runs(baseline.path.name, baseline.cases, candidate.cases, policy)
    if namespace.markdown:
        # Markdown renders a character reference as the character itself.
        set_encoding_errors("xmlcharrefreplace")
        print_lines([render_gate_markdown(gate)])
    else:
        print_lines(render_gate_lines(gate))
    return int(gate.failed)
