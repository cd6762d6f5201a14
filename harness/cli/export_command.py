"""`fraudbench export`: writes a method of a stored run as one file."""

import argparse
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.cli.arguments import CommandParser, load_settings
from harness.cli.terminal import print_lines

if TYPE_CHECKING:
    from harness.config.settings import Settings
    from harness.export.run_inputs import RunInputs

SUMMARY = "Write the recommended model as one file."

_SHOWN_METRICS = {"recall": "recall", "fpr": "FPR", "precision": "precision"}


def add_arguments(parser: CommandParser) -> None:
    """Declare the run, the output and the choice of model."""
    parser.add_argument("output_directory", type=Path, metavar="OUTPUT_DIRECTORY", help="such as reports/latest")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="such as model.fraudbench")
    parser.add_argument("--method", metavar="NAME", help="a measured method (default: the recommended one)")
    parser.add_argument("--dataset", metavar="NAME", help="the dataset, if the run has several")
    parser.add_argument("--table", type=Path, metavar="FILE", help="the run's table, if it has moved")
    parser.add_argument("--refit", action="store_true", help="train on all labelled rows; this model is not measured")
    parser.add_registered_options(("data-dir", "cache-dir", "checkpoint", "device", "threads", "memory", "timeout"))


def _adapt_inputs(inputs: RunInputs, settings: Settings) -> RunInputs:
    """Return the run's inputs with this machine's threads and memory, and with the options that were given now."""
    limits = settings.create_resource_limits(worker_count=1, worker_index=0, single_threaded=False)
    run_fields = {name: getattr(inputs.limits, name) for name in ("device", "timeout") if name not in settings.origins}
    checkpoint_paths = {**inputs.limits.checkpoint_paths, **limits.checkpoint_paths}
    cache = inputs.dataset_cache
    if "cache-dir" in settings.origins or not cache.cache_directory.is_dir():
        cache = replace(cache, cache_directory=settings.cache_directory)
    if "data-dir" in settings.origins:
        cache = replace(cache, data_directory=settings.dataset_cache.data_directory)
    return replace(inputs, dataset_cache=cache, limits=replace(limits, checkpoint_paths=checkpoint_paths, **run_fields))


def _iter_summary_lines(metadata: dict[str, Any], path: Path) -> Iterator[str]:
    from harness.results.models import format_flag_suffix

    training = metadata["training"]
    period = f" up to {training['last_time']}" if training["last_time"] else ""
    name = f"{metadata['method']} of {metadata['config']}{format_flag_suffix(metadata['flags'])}"
    yield (
        f"Wrote {path}: {name}, trained on {training['row_count']:,} rows{period}. "
        f"A row alerts at a score of {metadata['threshold']:.6g} or more."
    )
    if metadata["is_refit"]:
        yield (
            "This is no longer the measured model: it was refitted on all labelled rows, test rows included. Its "
            "threshold and calibration are the measured model's, and no rows are left to check them on. Its alert rate "
            "and probabilities can differ from the report's, so check both on new rows."
        )
    else:
        results, window_count = metadata["test_results"], metadata["window_count"]
        figures = [f"{label} {results[name]['value']:.1%}" for name, label in _SHOWN_METRICS.items() if name in results]
        scope = (
            f"all {window_count} test windows, of which this is the last one's model"
            if window_count > 1
            else "the test rows"
        )
        yield f"Verified: the file reproduces the measured test scores. On {scope}: {', '.join(figures)}."
    if metadata["non_commercial_teachers"]:
        yield f"The weights of its teacher, {' and '.join(metadata['non_commercial_teachers'])}, are non-commercial."
    yield "Protect the file as you do the table. It holds:"
    yield from (f"  {phrase}" for phrase in metadata["contents"])
    pickle_option = " --allow-pickle" if metadata["uses_pickle"] else ""
    yield f"Next: fraudbench predict {shlex.quote(str(path))} NEW_ROWS --output scored.csv{pickle_option}"


def execute_command(namespace: argparse.Namespace) -> int:
    """Write the model file, and print what it is and what it holds."""
    from harness.export.exporter import ExportOptions, export_model
    from harness.export.run_inputs import read_run_inputs
    from harness.results.output_directory import OutputDirectory

    output = OutputDirectory(namespace.output_directory)
    options = ExportOptions(
        output_path=namespace.output,
        method_name=namespace.method,
        dataset_name=namespace.dataset,
        table_path=namespace.table,
        refits=namespace.refit,
    )
    inputs = _adapt_inputs(read_run_inputs(output), load_settings(namespace))
    print_lines(_iter_summary_lines(export_model(output, inputs, options), namespace.output))
    return 0
