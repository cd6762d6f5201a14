"""A bounded account of a run's failed tests, for a terminal that shows no output of pytest's."""

from collections.abc import Mapping

from harness.session.state import RunState

_MAX_CAUSE_COUNT = 3
_MAX_LINE_COUNT = 8


def _get_cause(state: RunState, test_id: str, message: str) -> tuple[str, str]:
    """Return the name of a failed test, and those parts of its message that the run's summary lacks."""
    case = state.collection.cases.get(test_id)
    if case is None:
        return test_id.rpartition("::")[2], message
    result = state.results.get(case.id)
    if result and result.failure_detail:
        return case.id, result.failure_detail
    # A message that starts with the case's id is its reason or its gate's, and the summary lists both.
    return case.id, "" if message.startswith(case.id) else message


def summarize_failures(state: RunState, messages: Mapping[str, str]) -> list[str]:
    """Return the first few distinct causes among `messages`, which are by test id, each cut to its last lines."""
    names_by_cause: dict[str, list[str]] = {}
    for test_id, message in messages.items():
        name, cause = _get_cause(state, test_id, message)
        if cause:
            names_by_cause.setdefault(cause, []).append(name)
    lines = []
    for cause, (name, *other_names) in list(names_by_cause.items())[:_MAX_CAUSE_COUNT]:
        cause_lines = cause.strip().splitlines()
        if len(cause_lines) > _MAX_LINE_COUNT:
            cause_lines = ["...", *cause_lines[1 - _MAX_LINE_COUNT :]]
        subject = f"{name} and {len(other_names)} more" if other_names else name
        lines += [f"{subject} failed:", *(f"  {line}" for line in cause_lines)]
    return lines
