"""The models and tolerances that a user declares in pyproject.toml."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

from harness.analysis.gate_policy import DEFAULT_TOLERANCES, get_max_tolerance
from harness.config import parsers
from harness.config.loader import normalize_keys, validate_section
from harness.datasets.registry import DatasetSpec
from harness.exceptions import ConfigError, format_suggestion
from harness.methods.registry import METHODS, create_score_column_method, create_user_method
from harness.methods.spec import VIEWS, Family, MethodSpec

_TOLERANCES_HEADER = "[tool.fraudbench.tolerances]"
_FACTORY_KEYS = frozenset({"factory", "view", "history", "text"})
_COMPOSITION_KEYS = frozenset({"like", "parts"})


def _register_method(method: MethodSpec, methods: dict[str, MethodSpec]) -> MethodSpec:
    """Add `method` to `methods` and return the registered one. A factory may be named again by its reference."""
    registered = methods.setdefault(method.name, method)
    if registered != method and (method.factory is None or registered.factory != method.factory):
        raise ConfigError(f"Two methods would both be called {method.name!r}. Rename yours.")
    return registered


def resolve_methods(value: object, methods: dict[str, MethodSpec]) -> tuple[MethodSpec, ...]:
    """Return the methods in a list of names, `module:factory` references and `all`. Factories join `methods`."""
    resolved: dict[str, MethodSpec] = {}
    for name in parsers.parse_nonempty_list(value):
        if name == "all" and name not in methods:
            resolved |= {method.name: method for method in methods.values() if method.runs_by_default}
            continue
        if ":" in name and name not in methods:
            method = _register_method(create_user_method(name), methods)
        else:
            method = parsers.get_by_name("method", name, methods)
        resolved[method.name] = method
    return tuple(resolved.values())


def _parse_factory_model(name: str, entries: Mapping[str, Any], header: str) -> MethodSpec:
    view = None
    if "view" in entries:
        view = parsers.parse_value(partial(parsers.parse_choice, choices=VIEWS), entries["view"], f"view in {header}")
    uses_history, uses_text = (
        parsers.parse_value(parsers.parse_flag, entries.get(key, False), f"{key} in {header}")
        for key in ("history", "text")
    )
    create_method = partial(create_user_method, name=name, view=view, uses_history=uses_history, uses_text=uses_text)
    return parsers.parse_value(create_method, str(entries["factory"]), f"factory in {header}")


def _parse_composed_model(
    name: str, entries: Mapping[str, Any], header: str, methods: dict[str, MethodSpec]
) -> MethodSpec:
    composed_methods = {method.name: method for method in methods.values() if method.base_methods}
    get_template = partial(parsers.get_by_name, "student or ensemble", candidates=composed_methods)
    template = parsers.parse_value(get_template, str(entries["like"]), f"like in {header}")
    if entries["parts"] in ([], ""):
        raise ConfigError(f"{header} has no parts.")
    bases = parsers.parse_value(partial(resolve_methods, methods=methods), entries["parts"], f"parts in {header}")
    return replace(
        template,
        name=name,
        family=Family.USER,
        base_methods=bases,
        in_study=False,
        is_declared=True,
        runs_by_default=True,
    )


def parse_models(section: object) -> dict[str, MethodSpec]:
    """Return the built-in methods, followed by those in `[tool.fraudbench.models]`."""
    methods = dict(METHODS)
    for name, declaration in validate_section(section, "[tool.fraudbench.models]").items():
        header = f"[tool.fraudbench.models.{name}]"
        entries = normalize_keys(declaration, _FACTORY_KEYS | _COMPOSITION_KEYS, header)
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise ConfigError(f"{header}: a method's name has only letters, digits and underscores.")
        if "factory" in entries and entries.keys() <= _FACTORY_KEYS:
            _register_method(_parse_factory_model(name, entries, header), methods)
        elif entries.keys() == _COMPOSITION_KEYS:
            _register_method(_parse_composed_model(name, entries, header, methods), methods)
        else:
            raise ConfigError(f"{header} needs either `factory`, or `like` and `parts`.")
    return methods


def add_score_column_methods(datasets: Iterable[DatasetSpec], methods: dict[str, MethodSpec]) -> None:
    """Add one method for each score column of `datasets` to `methods`."""
    for dataset in datasets:
        for column_name in dataset.score_columns:
            method = replace(create_score_column_method(column_name), runs_by_default=False)
            if methods.setdefault(column_name, method) != method:
                raise ConfigError(
                    f"The score column {column_name!r} of {dataset.name} has the name of a method. "
                    "Rename the column, or the model if it is yours."
                )


def set_trial_count(method: MethodSpec, trial_count: int) -> MethodSpec:
    """Return `method` with `trial_count` in every tuned method among it and its base methods."""
    params = {**method.params, "trial_count": trial_count} if "trial_count" in method.params else method.params
    base_methods = tuple(set_trial_count(base, trial_count) for base in method.base_methods)
    return replace(method, params=params, base_methods=base_methods)


def _parse_tolerance_values(entries: Mapping[str, Any], header: str) -> Mapping[str, float]:
    tolerances = {}
    for key, value in entries.items():
        name = key.replace("-", "_")
        if name not in DEFAULT_TOLERANCES:
            raise ConfigError(f"There is no tolerance {key!r} in {header}.{format_suggestion(key, DEFAULT_TOLERANCES)}")
        # NaN would pass every comparison of the gate, and fails `value >= 0` here.
        if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
            raise ConfigError(f"The tolerance {key} in {header} must be a number from 0 up, not {value!r}.")
        if value > get_max_tolerance(name):
            raise ConfigError(
                f"The tolerance {key} in {header} is a difference from 0 to {get_max_tolerance(name):g}, "
                f"such as 0.02, not {value!r}."
            )
        tolerances[name] = value
    return MappingProxyType(tolerances)


def parse_tolerances(section: object) -> Mapping[str, Any]:
    """Return `[tool.fraudbench.tolerances]`: tolerances by name, and a mapping of them under each method's name."""
    common_entries, by_method = {}, {}
    for key, value in validate_section(section, _TOLERANCES_HEADER).items():
        if isinstance(value, dict):
            by_method[key] = _parse_tolerance_values(value, f"[tool.fraudbench.tolerances.{key}]")
        else:
            common_entries[key] = value
    return MappingProxyType({**_parse_tolerance_values(common_entries, _TOLERANCES_HEADER), **by_method})
