"""Runs sessions in the test's own process."""

from dataclasses import dataclass, field, replace

from harness.config.loader import load_options
from harness.config.settings import parse_settings
from harness.execution.executor import InProcessExecutor
from harness.execution.tasks import TaskResult
from harness.session.benchmark import run_benchmark
from harness.session.request import RunRequest
from tests.project import Project


@dataclass
class FixedTimeExecutor(InProcessExecutor):
    """Replaces measured times, so that no test depends on the machine's load.

    Each shutdown starts a new process with the next of `fit_times`. The last one repeats.
    """

    fit_times: list[float] = field(default_factory=lambda: [0.1])

    def run_job(self, job, listener, on_poll):
        result = super().run_job(job, listener, on_poll)
        if not isinstance(result.value, TaskResult):
            return result
        return replace(result, value=replace(result.value, fit_time=self.fit_times[0], predict_time=0.01))

    def shutdown(self):
        self.fit_times = self.fit_times[1:] or self.fit_times


@dataclass(frozen=True)
class SessionProject(Project):
    """A project whose directory is the working directory. Options are named as in pyproject.toml, with underscores."""

    events: list = field(default_factory=list)

    def create_settings(self, **options):
        values = {name.replace("_", "-"): value for name, value in options.items()}
        return parse_settings(load_options({"cache-dir": str(self.directory / "cache"), **values}, self.directory))

    def create_request(self, options=None, **fields):
        settings = self.create_settings(**options or {})
        return RunRequest(**{"settings": settings, "explicit_options": settings.command_line_options, **fields})

    def run(self, *, baseline=None, findings=None, time_limits=(), fit_times=(0.1,), **options):
        self.events.clear()
        return run_benchmark(
            self.create_settings(**{"threads": "1", **options}),
            baseline=baseline,
            findings=findings,
            time_limits=time_limits,
            create_executor=lambda limits: FixedTimeExecutor(list(fit_times)),
            listener=self.events.append,
        )

    @property
    def notices(self):
        return [event.message for event in self.events if hasattr(event, "message")]


def get_text(result):
    """Return everything that a front end would print."""
    messages = [status.message for status in result.statuses.values()]
    return "\n".join([*messages, *result.outcome.summary_lines, *result.outcome.problems])


def assert_success(result):
    assert not result.outcome.failed, get_text(result)
    return result


def assert_failure(result, *expected_messages):
    assert result.outcome.failed, get_text(result)
    for message in expected_messages:
        assert message in get_text(result)
    return result
