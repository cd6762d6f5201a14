"""The validated, immutable settings of a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import platformdirs

from harness.analysis.gate_policy import GatePolicy, TimeLimit
from harness.config import declarations
from harness.config.loader import ROOT_SECTION
from harness.config.options import OPTIONS, PathRole, RawOptions
from harness.config.parsers import get_by_name, parse_value
from harness.config.resolution import parse_defaults, parse_given_values
from harness.config.tables import create_datasets
from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DatasetSpec
from harness.execution.resources import DEFAULT_MEMORY_FRACTION, ResourceLimits
from harness.methods.spec import MethodSpec
from harness.splitting.protocol import EvaluationProtocol
from harness.utils.system import get_core_count, get_total_memory

_GATE_OPTIONS = frozenset({"gate", "gate-quality"})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that a run was asked for. All of its containers are read-only.

    Attributes
    ----------
    values : mapping
        Every option's parsed value by name, with defaults applied. None if it has neither.
    origins : mapping
        Where each given option was given, as a message names it.
    command_line_options : frozenset of str
        The names of the options on the command line.
    known_datasets, known_methods : mapping
        Everything that can be named, of which `datasets` and `methods` are selected. A score column is a known method
        that is never in `methods`, because it runs on its own dataset whatever is selected.
    tolerances : mapping
        Tolerances by name. A method's name maps to that method's own.
    """

    values: Mapping[str, Any]
    origins: Mapping[str, str]
    command_line_options: frozenset[str]
    project_directory: Path
    known_datasets: Mapping[str, DatasetSpec]
    known_methods: Mapping[str, MethodSpec]
    datasets: tuple[DatasetSpec, ...]
    methods: tuple[MethodSpec, ...]
    tolerances: Mapping[str, Any]

    @property
    def output_directory(self) -> Path:
        """The directory for results and the report."""
        return self.values["out"]

    @property
    def cache_directory(self) -> Path:
        """The directory for downloads and converted tables."""
        return self.values["cache-dir"] or platformdirs.user_cache_path("fraudbench")

    @property
    def dataset_cache(self) -> DatasetCache:
        """The cache that opens this run's datasets."""
        return DatasetCache(data_directory=self.values["data-dir"], cache_directory=self.cache_directory)

    @property
    def protocol(self) -> EvaluationProtocol:
        """The options that apply to every dataset."""
        return EvaluationProtocol(seeds=self.values["seeds"], max_test_rows=self.values["test-rows"])

    @property
    def sizes(self) -> tuple[str, ...]:
        """The training sizes. Empty for each dataset's own."""
        return self.values["sizes"] or ()

    @property
    def checkpoint_paths(self) -> Mapping[str, Path]:
        """The files that the user named, by checkpoint name."""
        return self.values["checkpoint"] or MappingProxyType({})

    @property
    def expected_findings(self) -> tuple[str, ...]:
        """The findings whose contradiction does not fail the run."""
        return self.values["expect"] or ()

    @property
    def strict(self) -> bool:
        """Whether skips and contradictions fail the run."""
        return self.values["strict"]

    @property
    def resume(self) -> bool:
        """Whether the run reuses the tasks stored in the output directory."""
        return self.values["resume"]

    @property
    def gate_options(self) -> frozenset[str]:
        """Those of `gate` and `gate-quality` that are on. The command line's choice replaces pyproject.toml's."""
        given = _GATE_OPTIONS & self.command_line_options
        if given or self.values["no-gate"]:
            return given
        return frozenset(name for name in _GATE_OPTIONS if self.values[name])

    @property
    def input_paths(self) -> tuple[Path, ...]:
        """The user's files that a run may read, and the directories that hold only such files. They need not exist."""
        paths = [self.project_directory / "pyproject.toml"]
        for name, option in OPTIONS.items():
            # The data directory may be the project's, with outputs in it. Only the datasets' directories are inputs.
            if option.path_role is PathRole.INPUT and name != "data-dir":
                paths += _list_paths(self.values[name])
        for dataset in self.known_datasets.values():
            if dataset.path:
                paths.append(dataset.path)
            elif dataset.openml_id and self.values["data-dir"]:
                paths.append(self.values["data-dir"] / dataset.name)
        for method in self.known_methods.values():
            if method.factory:
                module_path = self.project_directory.joinpath(*method.factory.partition(":")[0].split("."))
                paths += [module_path.with_suffix(".py"), module_path / "__init__.py"]
        return tuple(dict.fromkeys(paths))

    def create_resource_limits(self, *, worker_count: int, worker_index: int, single_threaded: bool) -> ResourceLimits:
        """Return one worker's share of the machine.

        Parameters
        ----------
        worker_count, worker_index : int
            The number of workers on this machine, and this worker's index among them.
        single_threaded : bool
            Whether the default is one thread. Times that are saved or compared vary least under load that way.
        """
        default_thread_count = 1 if single_threaded else max(1, get_core_count() // worker_count)
        return ResourceLimits(
            thread_count=self.values["threads"] or default_thread_count,
            memory_bytes=self.values["memory"] or int(DEFAULT_MEMORY_FRACTION * get_total_memory() / worker_count),
            timeout=self.values["timeout"],
            device=self.values["device"],
            checkpoint_paths=dict(self.checkpoint_paths),
            worker_count=worker_count,
            worker_index=worker_index,
        )

    def check_tolerance_methods(self, baseline_method_names: Iterable[str] = ()) -> None:
        """Raise a ConfigError if tolerances are set for an unknown method, because they would never apply.

        A `module:factory` that is not declared is known only from the baseline, so call this once that is loaded.
        """
        candidates = dict.fromkeys((*self.known_methods, *baseline_method_names))
        get_method = partial(get_by_name, "method", candidates=candidates)
        for name, value in self.tolerances.items():
            if isinstance(value, Mapping):
                parse_value(get_method, name, f"[tool.fraudbench.tolerances.{name}]")

    def create_gate_policy(self, time_limits: Sequence[TimeLimit] = (), *, required: bool = False) -> GatePolicy:
        """Return what the gate checks.

        Parameters
        ----------
        time_limits : sequence of TimeLimit
            The `--benchmark-compare-fail` thresholds. Any of them turns the quality gate on too.
        required : bool
            Whether to gate time and quality if nothing else turns a gate on, as `fraudbench compare` does.
        """
        is_gated = bool(self.gate_options or time_limits)
        return GatePolicy(
            gates_quality=is_gated or required,
            uses_default_time_limit="gate" in self.gate_options or (required and not is_gated),
            time_limits=tuple(time_limits),
            tolerances=self.tolerances,
        )


def _list_paths(value: object) -> list[Path]:
    items = value.values() if isinstance(value, Mapping) else [value]
    return [item for item in items if isinstance(item, Path)]


def parse_settings(raw: RawOptions) -> Settings:
    """Validate `raw` and apply the defaults. An invalid value raises a ConfigError that names its origin."""
    project_directory = raw.pyproject_path.parent
    given = parse_given_values(raw)
    known_datasets, datasets = create_datasets(raw, given)
    known_methods = declarations.parse_models(raw.pyproject.get("models", {}))
    declarations.add_score_column_methods(known_datasets.values(), known_methods)
    resolve_methods = partial(declarations.resolve_methods, methods=known_methods)
    if "methods" in raw.pyproject:
        # Its factories stay known by name when the command line selects other methods.
        parse_value(resolve_methods, raw.pyproject["methods"], f"methods in {ROOT_SECTION}")
    if "methods" in given.effective:
        methods = parse_value(resolve_methods, list(given.effective["methods"]), given.origins["methods"])
    else:
        methods = tuple(method for method in known_methods.values() if method.runs_by_default)
    values = parse_defaults(project_directory) | given.effective
    known_methods = {name: declarations.set_trial_count(spec, values["trials"]) for name, spec in known_methods.items()}
    return Settings(
        values=MappingProxyType(values),
        origins=MappingProxyType(given.origins),
        command_line_options=frozenset(raw.command_line),
        project_directory=project_directory,
        known_datasets=MappingProxyType(known_datasets),
        known_methods=MappingProxyType(known_methods),
        datasets=datasets,
        methods=tuple(known_methods[method.name] for method in methods if method.input_column is None),
        tolerances=declarations.parse_tolerances(raw.pyproject.get("tolerances", {})),
    )
