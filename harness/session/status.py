"""How a case's result or a finding's verdict counts as a test."""

from dataclasses import dataclass
from typing import Literal

from harness.results.models import CaseComparison, CaseResult, Verdict, format_flag_suffix


@dataclass(frozen=True)
class ItemStatus:
    """The status of one case or finding, in pytest's terms. The message is for the terminal, and is never stored."""

    name: Literal["passed", "failed", "skipped", "xfailed"]
    message: str = ""


def get_case_status(result: CaseResult, comparison: CaseComparison | None, *, strict: bool) -> ItemStatus:
    """Return the status of a case, given its comparison with the baseline if there is one."""
    failure_lines = [comparison.format_message()] if comparison and comparison.problems else []
    if result.status == "failed":
        failure_lines += [f"{result.id}: {result.reason}", result.failure_detail]
    if failure_lines:
        return ItemStatus("failed", "\n".join(failure_lines).rstrip())
    if result.status == "skipped":
        return _get_skip_status(result.reason or "", strict=strict)
    return ItemStatus("passed")


def get_verdict_status(verdict: Verdict, *, strict: bool) -> ItemStatus:
    """Return the status of a finding that was evaluated without an error."""
    if verdict.verdict == "not_run":
        return _get_skip_status(f"not run: {verdict.observed}", strict=strict)
    flags = format_flag_suffix(verdict.flags, verdict.flags)
    message = f"{verdict.verdict}{flags}: {verdict.claim} {verdict.observed}."
    if verdict.article:
        message += f" The article: {verdict.article}."
    if verdict.fails_run:
        remedy = f'If that is expected, add "{verdict.id}" to `expect` in [tool.fraudbench].'
        return ItemStatus("failed", f"{message}\n{remedy}")
    return ItemStatus("passed" if verdict.verdict == "reproduced" else "xfailed", message)


def _get_skip_status(reason: str, *, strict: bool) -> ItemStatus:
    if strict:
        return ItemStatus("failed", f"Skipped, which --fraud-strict forbids: {reason}")
    return ItemStatus("skipped", reason)
