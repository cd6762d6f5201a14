"""The cases that were skipped or failed, grouped by cause."""

import re
from collections import defaultdict

from harness.report.document import Appendix, Badge, Block, BulletList, Paragraph, Severity, Table, Text
from harness.report.formatting import format_list
from harness.results.models import CaseResult

_NUMBER = re.compile(r"\b\d[\d,.]*(e[-+]\d+)?")
_SEVERITIES: dict[str, Severity] = {"failed": "error", "skipped": "neutral"}
_MISSING_PACKAGE_PHRASE = "not installed"
_MAX_TERMINAL_CAUSES = 12
_MAX_NAMED_METHODS = 6
_MAX_NAMED_CONFIGURATIONS = 4


def _get_cause(case: CaseResult) -> str:
    """Return the reason. A skip's is stripped of the ids and the estimates that differ from case to case."""
    reason = case.reason or ""
    if case.status != "skipped":
        return reason
    for name in (case.id, case.configuration_id):
        reason = reason.replace(name, "")
    return _NUMBER.sub("", reason)


def _group_by_cause(cases: list[CaseResult], status: str) -> list[list[CaseResult]]:
    groups = defaultdict(list)
    for case in cases:
        if case.status == status:
            groups[_get_cause(case)].append(case)
    return list(groups.values())


def _has_one_reason(group: list[CaseResult]) -> bool:
    return len({case.reason for case in group}) == 1


def _format_reason(group: list[CaseResult]) -> str:
    reason = group[0].reason or ""
    return reason if _has_one_reason(group) else f"{reason} (This is for {group[0].id}; the others are similar.)"


def _format_scope(group: list[CaseResult]) -> str:
    methods = format_list(dict.fromkeys(case.method for case in group), _MAX_NAMED_METHODS)
    configurations = format_list(dict.fromkeys(case.configuration_id for case in group), _MAX_NAMED_CONFIGURATIONS)
    return f"{methods} on {configurations}"


def build_cause_blocks(cases: list[CaseResult]) -> list[Block]:
    """Return a table with one row per cause, and the individual reasons where those in a row differ."""
    groups = [*_group_by_cause(cases, "failed"), *_group_by_cause(cases, "skipped")]
    if not groups:
        return []
    rows: list[list[Text]] = [
        [
            Badge(group[0].status, _SEVERITIES[group[0].status]),
            str(len(group)),
            _format_scope(group),
            _format_reason(group),
        ]
        for group in groups
    ]
    blocks: list[Block] = [Table(["Status", "Cases", "Which", "Why"], rows)]
    reasons = [f"{case.id}: {case.reason}" for group in groups if not _has_one_reason(group) for case in group]
    if reasons:
        blocks.append(Appendix(f"The reasons of {len(reasons)} similar cases", [BulletList(reasons)]))
    return blocks


def _lacks_package(case: CaseResult) -> bool:
    return case.status == "skipped" and _MISSING_PACKAGE_PHRASE in (case.reason or "")


def build_cause_summary(cases: list[CaseResult]) -> list[Paragraph]:
    """Return one line for all missing packages and one per other cause, for a terminal."""
    lines: list[str] = []
    package_reasons = [case.reason or "" for case in cases if _lacks_package(case)]
    if package_reasons:
        lines.append(f"{len(package_reasons)} skipped: {'; '.join(dict.fromkeys(package_reasons))}")
    for status in ("skipped", "failed"):
        groups = _group_by_cause([case for case in cases if not _lacks_package(case)], status)
        lines.extend(f"{len(group)} {status}: {_format_reason(group)}" for group in groups[:_MAX_TERMINAL_CAUSES])
        if len(groups) > _MAX_TERMINAL_CAUSES:
            lines.append(f"{len(groups) - _MAX_TERMINAL_CAUSES} more causes are in the report.")
    return [Paragraph(line) for line in lines]
