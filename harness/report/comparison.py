"""A comparison with a baseline, for a pull request and for a terminal."""

from collections import defaultdict
from dataclasses import replace

from harness.metrics.registry import METRICS, MONEY_METRIC_NAMES, get_metric
from harness.report.document import (
    Annotation,
    Appendix,
    Badge,
    Block,
    BulletList,
    Collapsed,
    Headline,
    Number,
    Paragraph,
    Severity,
    Strong,
    Table,
    Text,
)
from harness.report.formatting import MISSING_VALUE, format_seconds
from harness.report.markdown import render_markdown
from harness.report.terminal import render_lines
from harness.report.values import format_difference, format_quantity
from harness.results.models import TIME_MEASURES, CaseComparison, GateResult, format_flag_suffix
from harness.results.serialization import format_gate_scope

_LATENCY = "latency_p50"
_DURATION_MEASURES = (*TIME_MEASURES, _LATENCY)
_MAX_VISIBLE_REMARKS = 30
_MAX_VISIBLE_ROWS = 12
_MAX_NAMED_CASES = 3


def _format_headline(gate: GateResult) -> str:
    scope, outcome = format_gate_scope(gate), "FAILED" if gate.failed else "passed"
    state = f"Gate on {scope} {outcome}" if scope else "No gate"
    counts = {
        "failing": sum(bool(case.problems) for case in gate.cases),
        "new": sum(case.is_new for case in gate.cases),
        "not selected": gate.unselected_count,
    }
    parts = [f"{gate.compared_count} compared"]
    if not (gate.compared_count or counts["failing"]):
        parts = ["no case in common with the baseline"]
    parts.extend(f"{count} {label}" for label, count in counts.items() if count)
    return f"{state} against {gate.baseline_name}: {', '.join(parts)}."


def _list_remarks(gate: GateResult) -> list[str]:
    """Return each failure, then each note once with the cases that share it."""
    remarks = []
    case_ids_by_note = defaultdict(list)
    for case in gate.cases:
        if case.problems:
            remarks.append(case.format_message())
            continue
        for note in ("new, so not compared",) if case.is_new else case.notes:
            case_ids_by_note[note].append(case.case_id)
    for note, case_ids in case_ids_by_note.items():
        subject = ", ".join(case_ids) if len(case_ids) <= _MAX_NAMED_CASES else f"{len(case_ids)} cases"
        remarks.append(f"{subject}: {note}.")
    return remarks


def _list_measures(gate: GateResult) -> dict[str, str]:
    """Return the header of each measure that every comparison shows, and of each other one that this one has."""
    headers = {name: name.removesuffix("_time").capitalize() for name in TIME_MEASURES}
    headers |= {name: metric.short_label for name, metric in METRICS.items()}
    optional_headers = {name: get_metric(name).short_label for name in MONEY_METRIC_NAMES} | {_LATENCY: "One row"}
    compared_names = {name for case in gate.cases for name in case.changes}
    return headers | {name: header for name, header in optional_headers.items() if name in compared_names}


def _format_value(measure: str, value: float) -> str:
    if measure in _DURATION_MEASURES:
        return format_seconds(value)
    return format_quantity(value) if measure == "net_savings" else f"{value:.4f}"


def _compute_change(case: CaseComparison, measure: str) -> Number | None:
    """Return the relative change of a duration, or the absolute change of a metric."""
    baseline, candidate = case.changes[measure]
    if measure in _DURATION_MEASURES:
        return Number(f"{candidate / baseline - 1:+.0%}", candidate / baseline - 1) if baseline else None
    difference = candidate - baseline
    return Number(
        format_difference(measure, difference) if measure == "net_savings" else f"{difference:+.4f}", difference
    )


def _format_compact_cell(case: CaseComparison, measure: str) -> str:
    if measure not in case.changes:
        return MISSING_VALUE
    value, change = _format_value(measure, case.changes[measure][1]), _compute_change(case, measure)
    return f"{value} ({change.text})" if change else value


def _format_case(case: CaseComparison) -> str:
    return case.case_id + format_flag_suffix(case.flags)


def _build_compact_tables(gate: GateResult) -> list[Table]:
    """Return the table of changes, or none if no case was compared."""
    headers = _list_measures(gate)
    rows = [
        [_format_case(case), *(_format_compact_cell(case, name) for name in headers)]
        for case in gate.cases
        if case.changes
    ]
    return [Table(["Case", *headers.values()], rows)] if rows else []


def _build_remark_blocks(gate: GateResult) -> list[Block]:
    remarks = _list_remarks(gate)
    blocks: list[Block] = [BulletList(remarks[:_MAX_VISIBLE_REMARKS])]
    hidden_remarks = remarks[_MAX_VISIBLE_REMARKS:]
    if hidden_remarks:
        blocks.append(Collapsed(f"{len(hidden_remarks)} more", [BulletList(hidden_remarks)]))
    return blocks


def _format_detailed_cell(case: CaseComparison, measure: str) -> Text:
    if measure not in case.changes:
        return MISSING_VALUE
    baseline = _format_value(measure, case.changes[measure][0])
    return _compute_change(case, measure) or MISSING_VALUE, Annotation(f"from {baseline}")


def _build_detailed_blocks(gate: GateResult) -> list[Block]:
    """Return the table of changes with the baseline's values, the cases with a problem first."""
    cases = sorted((case for case in gate.cases if case.changes), key=lambda case: not case.problems)
    measures = sorted(_list_measures(gate).items(), key=lambda item: item[0] in _DURATION_MEASURES)
    headers = {name: header for name, header in measures if any(name in case.changes for case in cases)}
    rows: list[list[Text]] = [
        [
            _format_case(case),
            Badge("failing", "error") if case.problems else Badge("ok", "success"),
            *(_format_detailed_cell(case, name) for name in headers),
        ]
        for case in cases
    ]
    table = Table(["Case", "Result", *headers.values()], rows)
    if len(rows) <= _MAX_VISIBLE_ROWS:
        return [table] if rows else []
    preview = replace(table, rows=rows[:_MAX_VISIBLE_ROWS])
    title = f"All {len(rows)} cases, with their changes"
    return [Appendix(title, [replace(table, filter_headers=["Result"])], preview=[preview], is_expanded=True)]


def build_gate_blocks(gate: GateResult) -> list[Block]:
    """Return the report's opening: the outcome, the failures and notes, and each case's changes."""
    severity: Severity = "success" if gate.gates_quality or gate.gates_time else "info"
    headline = Headline(Strong(_format_headline(gate)), "error" if gate.failed else severity)
    return [headline, *_build_remark_blocks(gate), *_build_detailed_blocks(gate)]


def render_gate_markdown(gate: GateResult) -> str:
    """Return the content of comparison.md."""
    changes: list[Block] = [*_build_compact_tables(gate)]
    if gate.compared_count > _MAX_VISIBLE_ROWS:
        changes = [Collapsed(f"All {gate.compared_count} cases, with their changes", changes)]
    return render_markdown([Paragraph(Strong(_format_headline(gate))), *_build_remark_blocks(gate), *changes])


def render_gate_lines(gate: GateResult, *, omits_long_table: bool = False) -> list[str]:
    """Return the comparison for a terminal, where the outcome comes last.

    `omits_long_table` is for a run, whose comparison.md has the table.
    """
    tables = [] if omits_long_table and gate.compared_count > _MAX_VISIBLE_ROWS else _build_compact_tables(gate)
    return render_lines([*tables, *map(Paragraph, _list_remarks(gate)), Paragraph(_format_headline(gate))])
