"""`fraudbench predict`: scores a table file with an exported model."""

import argparse
from pathlib import Path

from harness.cli.arguments import CommandParser
from harness.cli.terminal import print_lines

SUMMARY = "Score new rows with an exported model."


def add_arguments(parser: CommandParser) -> None:
    """Declare the model, the rows and the output."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file that `fraudbench export` wrote")
    parser.add_argument("rows", type=Path, metavar="TABLE", help="the rows to score; they need no label")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="a .csv or .parquet file")
    parser.add_argument(
        "--history",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="labelled events that are newer than the model's; may be repeated",
    )
    parser.add_argument(
        "--as-column", metavar="NAME", help="write a CSV copy of the table with the score as column NAME"
    )
    parser.add_argument(
        "--dates", choices=("dmy", "mdy"), help="the order of day and month, if not the training table's"
    )
    parser.add_argument("--allow-pickle", action="store_true", help="load your own model, which runs code from MODEL")


def execute_command(namespace: argparse.Namespace) -> int:
    """Write the scores, and print their counts and any warning."""
    from harness.export import prediction
    from harness.export.model_file import load_model
    from harness.utils.system import get_core_count

    model = load_model(namespace.model, allow_pickle=namespace.allow_pickle, thread_count=get_core_count())
    if namespace.dates:
        model.row_parser = model.row_parser.with_date_order(namespace.dates)
    notes = []
    if namespace.history and model.history is None:
        notes.append("The model uses no history, so --history has no effect.")
    for path in namespace.history:
        model = prediction.add_history_file(model, path)
    arguments = model, namespace.rows, namespace.output, [namespace.model, namespace.rows, *namespace.history]
    if namespace.as_column is None:
        summary = prediction.write_scores(*arguments)
    else:
        summary = prediction.write_scored_table(*arguments, column_name=namespace.as_column)
        last_time = model.metadata["training"]["last_time"]
        trained_rows = f"rows up to {last_time}" if last_time else "its training rows"
        notes.append(f"The model has seen {trained_rows}. A fair comparison validates and tests on other rows only.")
    counts = f"{summary.row_count:,} rows, of which {summary.alert_count:,} alert"
    print_lines([f"Wrote {namespace.output}: {counts} at a score of {model.threshold:.6g} or more.", *notes])
    print_lines(f"WARNING: {warning}" for warning in summary.warnings)
    return 0
