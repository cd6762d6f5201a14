"""The events that only the controller emits, because they describe the run as a whole."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

from harness.events import Event


@dataclass(frozen=True)
class StepStarted:
    """A step before or after the cases has started, such as writing the report. It ends the previous one."""

    description: str


@dataclass(frozen=True)
class RunStarted:
    """The cases are about to run. `task_costs` holds, by case id, the tasks of those that this machine can run."""

    task_costs: Mapping[str, Mapping[Hashable, float]]


@dataclass(frozen=True)
class CaseFinished:
    """A case has been measured, or was skipped or failed."""

    case_id: str
    is_measured: bool


type RunEvent = Event | StepStarted | RunStarted | CaseFinished
type RunListener = Callable[[RunEvent], None]
