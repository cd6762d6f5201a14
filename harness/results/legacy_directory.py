"""Identifies our files in an output directory that was written before manifests existed."""

import re
import zipfile
from pathlib import Path

from harness.results import layout
from harness.results.manifest import is_contained
from harness.results.serialization import DESERIALIZATION_ERRORS
from harness.utils.io import read_json

_TASK_FILE_NAME = re.compile(r"[0-9a-f]{24}\.npz")


def _read_file(directory: Path, relative_path: str) -> bytes:
    path = directory / relative_path
    return path.read_bytes() if path.is_file() else b""


def _has_array(path: Path, name: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{name}.npy" in archive.namelist()
    except DESERIALIZATION_ERRORS:
        return False


def _list_report_files(directory: Path) -> list[str]:
    figure_paths = [layout.get_figure_path(name) for name in layout.FigureName]
    report = _read_file(directory, layout.REPORT_FILE)
    if not report.startswith(b"# fraudbench report"):
        return figure_paths
    return [layout.REPORT_FILE, *(path for path in figure_paths if f"]({path})".encode() in report)]


def _list_score_files(directory: Path, configuration_ids: list[str]) -> list[str]:
    if _read_file(directory, layout.GITIGNORE_FILE) != layout.GITIGNORE_CONTENT:
        return []
    paths = [layout.GITIGNORE_FILE]
    for relative_path in map(layout.get_predictions_path, configuration_ids):
        if _has_array(directory / relative_path, "labels"):
            paths.append(relative_path)
    for path in (directory / layout.TASKS_DIRECTORY).glob("*.npz"):
        if _TASK_FILE_NAME.fullmatch(path.name) and _has_array(path, "measurements"):
            paths.append(f"{layout.TASKS_DIRECTORY}/{path.name}")
    return paths


def list_legacy_files(directory: Path) -> list[str]:
    """Return the files that belong to the run in `directory`'s run.json. There are none if that file is not ours."""
    try:
        summary = read_json(directory / layout.RUN_FILE)
        if "fraudbench" not in summary:
            return []
        configuration_ids = list(summary["configs"])
        has_comparison = bool(summary["comparison"])
    except DESERIALIZATION_ERRORS:
        return []
    paths = [layout.RUN_FILE, layout.FINDINGS_FILE, *map(layout.get_results_path, configuration_ids)]
    if has_comparison:
        paths.append(layout.COMPARISON_FILE)
    paths += _list_report_files(directory) + _list_score_files(directory, configuration_ids)
    return [path for path in paths if is_contained(directory, path) and (directory / path).is_file()]
