"""Parses each option's value from the origin that takes precedence."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

from harness.config.loader import ROOT_SECTION
from harness.config.options import OPTIONS, PYTEST_PREFIX, Option, RawOptions
from harness.config.parsers import parse_value


@dataclass(frozen=True, kw_only=True)
class GivenValues:
    """The parsed values that were given, by option name.

    Attributes
    ----------
    project : mapping
        The values in `[tool.fraudbench]`.
    overrides : mapping
        The values from the environment and the command line, which take precedence over all of pyproject.toml.
    origins : mapping
        Where each effective value was given, as a message names it: `--fraud-seeds`, or `seeds in [tool.fraudbench]`.
    """

    project: Mapping[str, Any]
    overrides: Mapping[str, Any]
    origins: Mapping[str, str]

    @property
    def effective(self) -> dict[str, Any]:
        """The value that applies, for each option that was given."""
        return {**self.project, **self.overrides}


def parse_option(option: Option, value: object, origin: str, base_directory: Path) -> Any:
    """Parse one value, and resolve the paths in it against the absolute `base_directory`."""
    parsed = parse_value(option.parser, value, origin)
    if option.path_role and isinstance(parsed, Path):
        return base_directory / parsed
    if option.path_role and isinstance(parsed, Mapping):
        return MappingProxyType({name: base_directory / path for name, path in parsed.items()})
    return parsed


def parse_given_values(raw: RawOptions) -> GivenValues:
    """Parse the values of all origins. The command line comes first, then the environment, then pyproject.toml."""
    project, overrides, origins = {}, {}, {}
    for name, option in OPTIONS.items():
        if name in raw.command_line:
            origins[name] = f"{PYTEST_PREFIX}{name}"
            overrides[name] = parse_option(option, raw.command_line[name], origins[name], Path.cwd())
        elif name in raw.environment:
            origins[name] = str(option.environment_variable)
            overrides[name] = parse_option(option, raw.environment[name], origins[name], Path.cwd())
        elif name in raw.pyproject:
            origins[name] = f"{name} in {ROOT_SECTION}"
            project[name] = parse_option(option, raw.pyproject[name], origins[name], raw.pyproject_path.parent)
    return GivenValues(project=project, overrides=overrides, origins=origins)


def parse_defaults(project_directory: Path) -> dict[str, Any]:
    """Return each option's parsed default, or None. Paths are resolved against `project_directory`."""
    defaults: dict[str, Any] = dict.fromkeys(OPTIONS)
    for name, option in OPTIONS.items():
        if option.default is not None:
            defaults[name] = parse_option(option, option.default, f"The default of {name}", project_directory)
    return defaults
