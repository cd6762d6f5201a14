"""Refuses a run in which an output option would overwrite or delete an input file.

pytest opens some outputs before `pytest_configure`, so the plugin calls this from `pytest_load_initial_conftests`.
"""

import argparse
import glob
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.config.options import OPTIONS, PathRole
from harness.config.settings import Settings
from harness.exceptions import ConfigError
from harness.utils.io import format_relative_path

# No log or report has one of these suffixes, so such a file is a table even if the run does not name it as one.
_TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".arff", ".data", ".parquet", ".pq", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods"}
    | {".gz", ".bz2", ".xz", ".zst", ".zip"}
)
# By attribute of pytest's namespace: the options that name one file, and those that name a prefix of several.
_FILE_OPTIONS = {"log_file": "--log-file", "xmlpath": "--junitxml", "debug": "--debug"}
_PREFIX_OPTIONS = {"benchmark_histogram": ".svg", "benchmark_cprofile_dump": ".prof"}
# Options whose values are never written to, although they may equal the name of a table.
_READ_ONLY_OPTIONS = frozenset(
    {"file_or_dir", "keyword", "markexpr", "ignore", "ignore_glob", "deselect", "plugins", "rsyncdir", "rsyncignore"}
    | {"benchmark_compare", "benchmark_save", "benchmark_autosave", "rootdir", "confcutdir"}
)


@dataclass(frozen=True)
class _Output:
    """A path that `option` writes to. If `is_cleared`, it is a directory whose content is deleted."""

    option: str
    path: Path
    is_cleared: bool = False


def _expand_path(value: object) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(str(value))))  # noqa: PTH111 (Path.expanduser can raise)


def _iter_pytest_outputs(
    namespace: argparse.Namespace, get_ini: Callable[[str], object], root_directory: Path
) -> Iterator[_Output]:
    values = vars(namespace)
    for attribute, option in _FILE_OPTIONS.items():
        if values.get(attribute):
            yield _Output(option, Path(values[attribute]))
    if values.get("xmlpath"):
        yield _Output("--junitxml", Path(os.path.abspath(_expand_path(values["xmlpath"]))))  # noqa: PTH100 (as pytest)
    # A disabled plugin declares neither its options nor its settings.
    if "log_file" in values and not values["log_file"] and get_ini("log_file"):
        yield _Output("log_file", Path(str(get_ini("log_file"))))
    if values.get("basetemp"):
        yield _Output("--basetemp", Path(os.path.abspath(values["basetemp"])), is_cleared=True)  # noqa: PTH100
    if "cacheclear" in values:
        cache_directory = root_directory / _expand_path(get_ini("cache_dir"))
        yield _Output("cache_dir", cache_directory)
        for name in ("d", "v"):
            yield _Output("cache_dir", cache_directory / name, is_cleared=True)
    if values.get("benchmark_json"):
        yield _Output("--benchmark-json", Path(values["benchmark_json"]))
    if values.get("benchmark_save") or values.get("benchmark_autosave"):
        yield _Output("--benchmark-storage", Path(values["benchmark_storage"].removeprefix("file://")))
    for attribute, suffix in _PREFIX_OPTIONS.items():
        option = f"--{attribute.replace('_', '-')}"
        for prefix in values.get(attribute) or ():
            for pattern in ("", suffix, f"-*{suffix}"):
                for path in glob.glob(glob.escape(prefix) + pattern):  # noqa: PTH207 (the prefix may be absolute)
                    if os.path.isfile(path):  # noqa: PTH113
                        yield _Output(option, Path(path))


def _iter_other_outputs(namespace: argparse.Namespace) -> Iterator[_Output]:
    """Yield the values of the remaining options. Those of other plugins, such as `--html`, may be outputs."""
    for attribute, value in vars(namespace).items():
        if attribute.startswith("fraud_") or attribute in _READ_ONLY_OPTIONS:
            continue
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | Path) and os.path.isfile(item):  # noqa: PTH113 (false for any invalid name)
                yield _Output(f"--{attribute.replace('_', '-')}", Path(item))


def _is_same_path(first: Path, second: Path) -> bool:
    """Return whether both paths exist and are one file, through links and on a case-insensitive file system too."""
    try:
        return first.samefile(second)
    except OSError, ValueError:
        return False


def _is_within(path: Path, directory: Path) -> bool:
    """Return whether `path` is `directory` or lies under it, either as written or with its links resolved."""
    ancestors = (path, *Path(os.path.abspath(path)).parents, *path.resolve().parents)  # noqa: PTH100
    return any(_is_same_path(ancestor, directory) for ancestor in ancestors)


def _check_output(output: _Output, input_paths: list[Path]) -> None:
    # `missing/../claims.csv` names the table as soon as pytest has created the missing directory.
    path = output.path.resolve()
    for input_path in input_paths:
        if _is_within(path, input_path):
            consequence = "write to"
        elif output.is_cleared and _is_within(input_path, path):
            consequence = "delete"
        else:
            continue
        raise ConfigError(
            f"{output.option} would {consequence} the input {format_relative_path(input_path)}. "
            "Give that option another path."
        )


def _list_existing_inputs(settings: Settings) -> list[Path]:
    """Return the inputs that exist, with the files of each input directory, which may be links to other places."""
    paths = [path for path in settings.input_paths if os.path.exists(path)]  # noqa: PTH110
    return [*(file for path in paths for file in path.glob("*")), *paths]


def check_output_paths(
    settings: Settings, namespace: argparse.Namespace, get_ini: Callable[[str], object], root_directory: Path
) -> None:
    """Raise a ConfigError if an option of fraudbench, pytest or a plugin would write to an input or delete one.

    Parameters
    ----------
    settings : Settings
        Names the inputs, and fraudbench's own outputs.
    namespace : argparse.Namespace
        pytest's parsed command line, including `addopts`.
    get_ini : callable
        pytest's `Config.getini`.
    root_directory : Path
        pytest's root directory.
    """
    input_paths = _list_existing_inputs(settings)
    for name, option in OPTIONS.items():
        if option.path_role is PathRole.OUTPUT and settings.values[name]:
            _check_output(_Output(settings.origins.get(name, f"--fraud-{name}"), settings.values[name]), input_paths)

    baseline = getattr(namespace, "benchmark_compare", None)
    baseline_paths = [Path(baseline)] if isinstance(baseline, str) and Path(baseline).is_file() else []
    for output in _iter_pytest_outputs(namespace, get_ini, root_directory):
        # --benchmark-json may renew the baseline. The gate prevents that after a failure.
        _check_output(output, input_paths if output.option == "--benchmark-json" else input_paths + baseline_paths)
        if output.path.suffix.lower() in _TABLE_SUFFIXES and output.path.resolve().is_file():
            raise ConfigError(
                f"{output.option} would overwrite the table {format_relative_path(output.path)}. "
                "Give that option another path."
            )

    # Other plugins read pyproject.toml and modules through their options, so only data files are checked.
    data_paths = [path for path in input_paths if path.suffix not in (".toml", ".py")]
    for output in _iter_other_outputs(namespace):
        _check_output(output, data_paths)
