"""What a front end asks of a run."""

from dataclasses import dataclass
from functools import cached_property

from harness.analysis.gate_policy import GatePolicy, TimeLimit
from harness.config.settings import Settings


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """The settings of a run, with the options of pytest and pytest-benchmark that affect it.

    Attributes
    ----------
    explicit_options : frozenset of str
        The names of the options that the user typed. `Settings.command_line_options` also holds those from `addopts`
        and PYTEST_ADDOPTS, which must not narrow a gate.
    selects_tests : bool
        Whether there is a path, `-k` or `-m`. Without any selection, exactly the baseline's cases run.
    filters_cases : bool
        Whether there is `-k`, `-m` or a node id. These select among all methods and sizes, not the short list.
    time_limits : tuple of TimeLimit
        The thresholds of `--benchmark-compare-fail`.
    compares, saves_baseline, saves_json : bool
        Whether `--benchmark-compare`, `--benchmark-save` or `--benchmark-autosave`, and `--benchmark-json` are given.
    disabling_option : str or None
        An option, such as `--benchmark-skip`, that would leave a gate nothing to compare.
    runs_cases : bool
        False under options such as `--collect-only`. The output directory is then left alone.
    """

    settings: Settings
    explicit_options: frozenset[str]
    selects_tests: bool = False
    filters_cases: bool = False
    time_limits: tuple[TimeLimit, ...] = ()
    compares: bool = False
    saves_baseline: bool = False
    saves_json: bool = False
    disabling_option: str | None = None
    runs_cases: bool = True

    @cached_property
    def policy(self) -> GatePolicy:
        """What the gate checks."""
        return self.settings.create_gate_policy(self.time_limits)

    @property
    def is_gated(self) -> bool:
        """Whether a gate is on. Every gate checks quality."""
        return self.policy.gates_quality

    @property
    def needs_baseline(self) -> bool:
        """Whether the run is compared with a baseline, with or without a gate."""
        return self.compares or self.is_gated

    @property
    def needs_stable_times(self) -> bool:
        """Whether times are saved or compared."""
        is_comparison_only = self.compares and not self.is_gated
        return self.saves_baseline or self.saves_json or self.policy.gates_time or is_comparison_only
