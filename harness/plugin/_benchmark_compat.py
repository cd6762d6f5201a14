"""All use of pytest-benchmark's internals.

Its fixture times one function in the test's process, once per test, and not at all under xdist. Cases are timed in
subprocesses, so they are added to its session as finished entries, and the gate evaluates them itself.
"""

import argparse
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import pytest
from pytest_benchmark import utils
from pytest_benchmark.stats import Metadata, Stats, normalize_stats
from pytest_benchmark.storage.file import FileStorage

from harness.exceptions import ConfigError
from harness.results.baseline import BENCHMARK_KEY, Baseline, create_extra_info
from harness.results.models import DATA_FLAGS, CaseResult, Flag, format_flag_suffix

_DEFAULT_COLUMNS = ("mean", "stddev", "min", "median", "max", "rounds")
_GROUP_FLAGS = (*DATA_FLAGS, Flag.UNPUBLISHED, Flag.REUSED)


def get_machine_id() -> str:
    """Return the name of the storage subdirectory for this interpreter."""
    return utils.get_machine_id()


@dataclass(frozen=True)
class Threshold:
    """One expression of `--benchmark-compare-fail`, evaluated by pytest-benchmark's own check."""

    check: Any

    @classmethod
    def parse(cls, expression: str) -> Self:
        """Return the threshold for an expression such as `median:25%`."""
        try:
            return cls(utils.parse_compare_fail(expression))
        except argparse.ArgumentTypeError as error:
            raise ConfigError(f"{expression!r} is not a threshold such as median:25% or mean:0.05.") from error

    def describe_violation(self, baseline_times: Sequence[float], candidate_times: Sequence[float]) -> str | None:
        """Return both values and the tolerance if `candidate_times` exceed this threshold."""
        baseline, candidate = (_compute_stats(times).as_dict() for times in (baseline_times, candidate_times))
        if not self.check.fails(candidate, baseline):
            return None
        field = self.check.field
        unit = "%" if isinstance(self.check, utils.PercentageRegressionCheck) else " s"
        return (
            f"in its {field} from {baseline[field]:.4g} s to {candidate[field]:.4g} s, "
            f"past the tolerance of {self.check.threshold:g}{unit}"
        )

    def fails(self, current: Any, compared: Any) -> str | None:
        """Check one of the project's other benchmarks. pytest-benchmark calls this."""
        return None if current.fullname.startswith(f"{BENCHMARK_KEY}::") else self.check.fails(current, compared)


def _compute_stats(times: Sequence[float]) -> Any:
    stats = Stats()
    for seconds in times:
        stats.update(seconds)
    return stats


def _parse_all_thresholds(config: pytest.Config) -> tuple[Threshold, ...]:
    """Parse every `--benchmark-compare-fail`. pytest-benchmark keeps only the last, contrary to its help."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, fromfile_prefix_chars="@")
    parser.add_argument("--benchmark-compare-fail", nargs="+", action="extend", default=[])
    environment_args = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    args = [*config.getini("addopts"), *environment_args, *config.invocation_params.args]
    namespace, _ = parser.parse_known_args([str(arg) for arg in args])
    return tuple(Threshold.parse(expression) for expression in namespace.benchmark_compare_fail)


def mark_fixture_used(fixture: Any) -> None:
    """Suppress the warning that a test did not call its `benchmark` fixture."""
    fixture._mode = BENCHMARK_KEY


class BenchmarkSessionAdapter:
    """Reads pytest-benchmark's options, and adds cases to its session.

    Create it before pytest-benchmark configures itself, because it withholds the options that would be mishandled.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        option = config.option
        self.compare: str | bool = option.benchmark_compare or False
        self.thresholds = _parse_all_thresholds(config) if option.benchmark_compare_fail else ()
        self.saves_baseline = bool(option.benchmark_save or option.benchmark_autosave)
        self.json_path: Path | None = option.benchmark_json
        self.storage: str = option.benchmark_storage
        self._is_only = bool(option.benchmark_only)
        self.is_skipped = bool(option.benchmark_skip) and not self._is_only
        self.is_disabled = bool(option.benchmark_disable) and not option.benchmark_enable
        option.benchmark_compare, option.benchmark_compare_fail = [], None
        # pytest-benchmark refuses --benchmark-only under xdist. It should do so only with --benchmark-disable.
        option.benchmark_only = self._is_only and self.is_disabled

    @property
    def _session(self) -> Any:
        return self._config._benchmarksession  # type: ignore[attr-defined]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Apply `--benchmark-only`, now that pytest-benchmark has configured itself."""
        self._session.only, self._session.skip = self._is_only, self.is_skipped

    def suppress_xdist_warning(self) -> None:
        """Suppress the warning that xdist disables benchmarks, which is not true of cases."""
        self._session.xdist_benchmark_found = False

    def set_comparison(self, baseline: Baseline) -> None:
        """Show `baseline` in pytest-benchmark's table, and gate the project's other benchmarks against it."""
        entries = {entry["fullname"]: entry | {"stats": normalize_stats(entry["stats"])} for entry in baseline.entries}
        self._session.compared_mapping = {Path(baseline.path.name): entries}
        self._session.compare_fail = self.thresholds

    def restore_comparison_options(self) -> None:
        """Leave the comparison to pytest-benchmark, for a run that holds only other benchmarks."""
        self._session.compare, self._session.compare_fail = self.compare, self.thresholds
        self._session.handle_loading()

    def cancel_saving(self, baseline: Baseline | None) -> bool:
        """Keep this run from becoming a baseline or overwriting `baseline`. Return whether it would have."""
        self._session.save = self._session.autosave = None
        if self.json_path and baseline and self.json_path.resolve() == baseline.path.resolve():
            self._session.json = None
            return True
        return self.saves_baseline

    def redirect_saving(self, write_file: Callable[[Path, bytes], bool]) -> None:
        """Save through `write_file`, which returns whether it succeeded. pytest-benchmark writes in place."""
        session, storage = self._session, self._session.storage

        def save_document(path: Path, document: dict[str, Any], message: str) -> None:
            if write_file(path, utils.safe_dumps(document, ensure_ascii=True, indent=4).encode()):
                session.logger.info(f"{message}: {path}")

        session.save_json = lambda document: save_document(session.json, document, "Wrote benchmark data in")
        if isinstance(storage, FileStorage):
            storage.save = lambda document, name: save_document(  # type: ignore[method-assign]
                storage.get(f"{storage._next_num}_{name}.json"), document, "Saved benchmark data in"
            )

    def add_case(self, case: CaseResult, invalid_baseline_reason: str | None) -> None:
        """Add a fit entry and a predict entry, each with one round per seed."""
        if self.is_disabled:
            return
        if not self._config.option.benchmark_columns and not self._session.benchmarks:
            self._session.columns = list(_DEFAULT_COLUMNS)
        for phase in ("fit", "predict"):
            fixture = SimpleNamespace(
                name=f"{phase}[{case.id}]",
                fullname=f"{BENCHMARK_KEY}::{phase}[{case.id}]",
                group=f"{case.configuration_id} {phase}{format_flag_suffix(case.flags, _GROUP_FLAGS)}",
                param=case.id,
                params={"dataset": case.dataset, "size": case.size, "method": case.method, "phase": phase},
                extra_info=create_extra_info(case, invalid_baseline_reason, with_document=phase == "fit"),
                cprofile_stats=None,
                has_error=False,
            )
            entry = Metadata(fixture, iterations=1, options={"timer": "perf_counter", "warmup": True})
            entry.stats = _compute_stats(case.get_values(f"{phase}_time"))
            self._session.benchmarks.append(entry)
