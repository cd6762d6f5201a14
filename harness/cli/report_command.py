"""`fraudbench report`: rebuilds the report of a stored run."""

import argparse
from pathlib import Path

from harness.cli.arguments import CommandParser
from harness.cli.terminal import print_lines

SUMMARY = "Rebuild a run's report without fitting anything."


def add_arguments(parser: CommandParser) -> None:
    """Declare the output directory."""
    parser.add_argument("output_directory", type=Path, metavar="OUTPUT_DIRECTORY", help="such as reports/latest")


def execute_command(namespace: argparse.Namespace) -> int:
    """Write the report files and print the summary."""
    from harness.report.writer import write_report
    from harness.results.layout import HTML_REPORT_FILE
    from harness.results.output_directory import OutputDirectory

    output = OutputDirectory(namespace.output_directory)
    summary_lines = write_report(output, output.read_run())
    print_lines([*summary_lines, f"Report: {namespace.output_directory / HTML_REPORT_FILE}"])
    return 0
