"""Builds the datasets of a run from the table options and `[tool.fraudbench.tables]`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.config import parsers
from harness.config.loader import ROOT_SECTION, normalize_keys, validate_section
from harness.config.options import OPTIONS, TABLE_OPTIONS, RawOptions
from harness.config.resolution import GivenValues, parse_option
from harness.datasets.registry import DATASETS, DatasetSpec, sanitize_table_name
from harness.exceptions import ConfigError

# A download must not happen during collection, so the row count of an OpenML table cannot choose its sizes.
_OPENML_SIZES = ("1k", "5k", "full")
_CUMULATIVE_OPTIONS = ("drop", "keep")
_OPERATING_POINT_OPTIONS = frozenset({"fpr", "alerts-per-day"})
_DECLARATION_OPTIONS = {"path": OPTIONS["table"], "sizes": OPTIONS["sizes"], **TABLE_OPTIONS}
_FILE_SUFFIX = re.compile(r"(\.\w{2,7})?(\.(gz|bz2|xz|zip|zst))?$", re.IGNORECASE)


def _get_spec_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `DatasetSpec` fields that the table options among `values` set."""
    return {str(option.table_field): values[name] for name, option in TABLE_OPTIONS.items() if name in values}


def _check_operating_point(names: Collection[str], origin: str) -> None:
    if _OPERATING_POINT_OPTIONS.issubset(names):
        raise ConfigError(f"{origin} sets both fpr and alerts-per-day. Each is an operating point, so keep one.")


def _merge_values(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of `layers`, of which a later one takes precedence. Either operating point replaces both."""
    values: dict[str, Any] = {}
    for layer in layers:
        if not _OPERATING_POINT_OPTIONS.isdisjoint(layer):
            values = {name: value for name, value in values.items() if name not in _OPERATING_POINT_OPTIONS}
        values |= layer
    return values


def _create_dataset(name: str, source: Path | int, values: Mapping[str, Any], sizes: tuple[str, ...]) -> DatasetSpec:
    dataset = DatasetSpec(name=sanitize_table_name(name), sizes=sizes, **_get_spec_fields(values))
    if isinstance(source, Path):
        return replace(dataset, path=source)
    return replace(dataset, openml_id=source, terms=f"see the page of OpenML {source}", sizes=sizes or _OPENML_SIZES)


def _create_option_dataset(values: Mapping[str, Any]) -> DatasetSpec:
    """Return the dataset of the `table` option, named after its file."""
    source = values["table"]
    is_file = isinstance(source, Path)
    if not values.get("target"):
        label = source.name if is_file else f"openml:{source}"
        raise ConfigError(f"Name the label column of {label}, with --fraud-target=COLUMN or `target`.")
    name = _FILE_SUFFIX.sub("", source.name, count=1) if is_file else f"openml-{source}"
    return _create_dataset(name, source, values, sizes=())


def _create_declared_dataset(
    name: str, declaration: object, given: GivenValues, project_directory: Path
) -> DatasetSpec:
    header = f"[tool.fraudbench.tables.{name}]"
    own_values = {
        key: parse_option(_DECLARATION_OPTIONS[key], value, f"{key} in {header}", project_directory)
        for key, value in normalize_keys(declaration, _DECLARATION_OPTIONS, header).items()
    }
    if "path" not in own_values:
        raise ConfigError(f'{header} needs a path, such as path = "data/claims.csv" or "openml:46359".')
    _check_operating_point(own_values, header)
    values = _merge_values(given.project, own_values, given.overrides)
    for key in _CUMULATIVE_OPTIONS:
        values[key] = tuple(dict.fromkeys((*own_values.get(key, ()), *given.effective.get(key, ()))))
    if not values.get("target"):
        raise ConfigError(f"Name the label column of {header}, with --fraud-target=COLUMN or `target`.")
    return _create_dataset(name, own_values["path"], values, own_values.get("sizes", ()))


def _create_declared_datasets(raw: RawOptions, given: GivenValues) -> dict[str, DatasetSpec]:
    datasets: dict[str, DatasetSpec] = {}
    for name, declaration in validate_section(raw.pyproject.get("tables", {}), "[tool.fraudbench.tables]").items():
        dataset = _create_declared_dataset(name, declaration, given, raw.pyproject_path.parent)
        if dataset.name in datasets:
            raise ConfigError(f"Two tables would both be called {dataset.name!r}. Rename {name!r}.")
        datasets[dataset.name] = dataset
    return datasets


def _select_shared_values(given: GivenValues) -> GivenValues:
    """Return the values that apply to datasets other than the `table` option's.

    With that option, column names describe its table alone. So does a gap, unless every dataset is split by time.
    """
    if "table" not in given.effective:
        return given
    names = {name for name, option in TABLE_OPTIONS.items() if option.applies_to_study}
    if given.effective.get("split") != "time":
        names.remove("gap")
    project_names = {name for name in names if not OPTIONS[name].names_columns}
    # `--datasets` can replace the table of pyproject.toml, and the command line's columns are then those datasets'.
    replaces_table = "datasets" in given.overrides and "table" not in given.overrides
    override_names = names if replaces_table else project_names
    return replace(
        given,
        project={name: value for name, value in given.project.items() if name in project_names},
        overrides={name: value for name, value in given.overrides.items() if name in override_names},
    )


def create_datasets(raw: RawOptions, given: GivenValues) -> tuple[dict[str, DatasetSpec], tuple[DatasetSpec, ...]]:
    """Return the datasets that can be named, by name, and the selected ones."""
    _check_operating_point(raw.pyproject, ROOT_SECTION)
    _check_operating_point(raw.command_line, "The command line")
    values, shared = _merge_values(given.project, given.overrides), _select_shared_values(given)
    shared_values = _merge_values(shared.project, shared.overrides)
    study_values = {name: value for name, value in shared_values.items() if OPTIONS[name].applies_to_study}
    known = {name: replace(dataset, **_get_spec_fields(study_values)) for name, dataset in DATASETS.items()}
    declared = _create_declared_datasets(raw, shared)
    known |= declared
    names = list(declared or DATASETS)
    if "table" in values:
        dataset = _create_option_dataset(values)
        known[dataset.name] = dataset
        names = [dataset.name]
    # A table on the command line replaces the `datasets` of pyproject.toml.
    if "datasets" in raw.command_line or "table" not in raw.command_line:
        names = values.get("datasets", names)
    get_dataset = partial(parsers.get_by_name, "dataset", candidates=known)
    selected = tuple(parsers.parse_value(get_dataset, name, given.origins.get("datasets", "")) for name in names)
    _check_table_is_selected(raw, selected)
    for dataset in selected:
        dataset.check_split_options()
        # The session checks again, once it knows the table's columns.
        if missing_input := dataset.decision.describe_missing_input(has_amounts=True, has_times=True):
            raise ConfigError(missing_input)
    return known, selected


def _check_table_is_selected(raw: RawOptions, selected: tuple[DatasetSpec, ...]) -> None:
    if any(dataset.origin == "user" for dataset in selected):
        return
    for name in ("table", *TABLE_OPTIONS):
        if name in raw.command_line and not OPTIONS[name].applies_to_study:
            raise ConfigError(f"--fraud-{name} is for a table of your own (--fraud-table), and none is selected.")
