"""Runs and directories that the tests of results and reports share."""

from pathlib import Path

from harness.report.decision_files import write_score_tables
from harness.results.models import Run
from harness.results.output_directory import OutputDirectory
from tests.factories import create_case

FORMAT_4_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_4"


def create_run(*configuration_ids):
    return Run(cases=[create_case(name, "model", [0.8], 5, 20) for name in configuration_ids or ["t-1k"]])


def store_run(directory, run, **options):
    """Write `run` as a session does, with one task file and a report."""
    output = OutputDirectory(directory)
    output.acquire(configuration_ids=run.group_by_configuration(), **options)
    try:
        output.write_task_file(f"{run.cases[0].id}.npz", b"task")
        output.write_run(run)
        write_score_tables(output, run)
        output.write_file("report.md", f"# fraudbench report on {run.cases[0].id}".encode())
    finally:
        output.release()
    return output


def read_tree(directory):
    """Return the content of every file below `directory`, by relative path."""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def write_tree(directory, contents):
    for relative_path, content in contents.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (directory / relative_path).write_bytes(content)
