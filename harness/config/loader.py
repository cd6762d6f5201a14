"""Collects unparsed values from the command line, the environment and pyproject.toml. Standard library only."""

import argparse
import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.config.options import COMMAND_FLAG, OPTIONS, PYTEST_PREFIX, OptionKind, RawOptions
from harness.exceptions import ConfigError, format_suggestion

ROOT_SECTION = "[tool.fraudbench]"
_SUBSECTIONS = ("tables", "models", "tolerances")


def add_pytest_options(add_option: Callable[..., object]) -> None:
    """Declare every option through `add_option`, the `addoption` method of a pytest option group."""
    for name, option in OPTIONS.items():
        add_option(f"{PYTEST_PREFIX}{name}", **option.argparse_keywords)
    add_option(COMMAND_FLAG, dest="fraud_from_command", action="store_true", help=argparse.SUPPRESS)


def read_command_line(namespace: argparse.Namespace) -> dict[str, Any]:
    """Return the options that were given, by name, from the namespace of either front end's parser."""
    values = {}
    for name, option in OPTIONS.items():
        value = getattr(namespace, option.destination, None)
        if value is not None:
            values[name] = ",".join(value) if option.kind is OptionKind.LIST else value
    return values


def validate_section(section: object, header: str) -> dict[str, Any]:
    """Return `section` if it is a TOML table. `header` is its name in the error message."""
    if not isinstance(section, dict):
        raise ConfigError(f"{header} must be a table.")
    return section


def normalize_keys(section: object, known_keys: Collection[str], header: str) -> dict[str, Any]:
    """Return a TOML table with hyphens for the underscores in its keys. Unknown and repeated keys are errors."""
    entries = {}
    for key, value in validate_section(section, header).items():
        name = key.replace("_", "-")
        if name not in known_keys:
            raise ConfigError(f"{header} has no setting {name!r}.{format_suggestion(name, known_keys)}")
        if name in entries:
            raise ConfigError(f"{header} sets {name!r} twice.")
        entries[name] = value
    return entries


def _find_pyproject(start_directory: Path) -> Path | None:
    paths = (directory / "pyproject.toml" for directory in (start_directory, *start_directory.parents))
    return next((path for path in paths if path.is_file()), None)


def _read_pyproject(path: Path) -> dict[str, Any] | None:
    """Return `[tool.fraudbench]`, or None if the file has no such table."""
    content = path.read_bytes()
    # A project that does not use fraudbench must not get an error from it, even if its file is invalid.
    if b"fraudbench" not in content:
        return None
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise ConfigError(f"{os.path.relpath(path)} is not valid TOML: {error}") from None
    section = validate_section(document.get("tool", {}), "[tool]").get("fraudbench")
    return None if section is None else normalize_keys(section, (*OPTIONS, *_SUBSECTIONS), ROOT_SECTION)


def _read_environment() -> dict[str, str]:
    variables = {name: option.environment_variable for name, option in OPTIONS.items()}
    return {name: os.environ[variable] for name, variable in variables.items() if variable and os.environ.get(variable)}


def load_options(cli_values: Mapping[str, Any], start_directory: Path) -> RawOptions | None:
    """Collect the options of a run.

    Parameters
    ----------
    cli_values : mapping
        The result of `read_command_line`.
    start_directory : Path
        The nearest pyproject.toml in this directory or above it is read.

    Returns
    -------
    RawOptions or None
        None if no option was given and there is no `[tool.fraudbench]`, so that fraudbench is inactive.
    """
    start_directory = start_directory.absolute()
    path = _find_pyproject(start_directory)
    section = _read_pyproject(path) if path else None
    if path and section is not None:
        return _create_raw_options(cli_values, path.parent, section)
    return _create_raw_options(cli_values, start_directory, {}) if cli_values else None


def _create_raw_options(cli_values: Mapping[str, Any], project_directory: Path, section: dict[str, Any]) -> RawOptions:
    return RawOptions(
        command_line=dict(cli_values),
        environment=_read_environment(),
        pyproject=section,
        project_directory=os.path.relpath(project_directory),
    )


def load_command_options(cli_values: Mapping[str, Any]) -> RawOptions:
    """Collect the options of the fraudbench command, which is active with or without `[tool.fraudbench]`."""
    raw = load_options(cli_values, Path.cwd()) or _create_raw_options({}, Path.cwd(), {})
    return replace(raw, is_command=True)


def load_pytest_options(namespace: argparse.Namespace, root_directory: Path) -> RawOptions | None:
    """Collect the options of a pytest run. Under `fraudbench run`, pytest's root directory is not the project's."""
    cli_values = read_command_line(namespace)
    if getattr(namespace, "fraud_from_command", False):
        return load_command_options(cli_values)
    return load_options(cli_values, root_directory)


def apply_local_environment(raw: RawOptions) -> RawOptions:
    """Return the controller's options with this process's environment, which names a remote worker's directories."""
    return replace(raw, environment=raw.environment | _read_environment())
