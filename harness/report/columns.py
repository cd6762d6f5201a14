"""The columns of a user's table: how each was read, and which the model relies on."""

from collections import defaultdict

from harness.metrics.registry import get_metric
from harness.report.document import Appendix, Badge, Bar, Block, BulletList, Paragraph, Table, Tag, Text
from harness.report.formatting import MISSING_VALUE
from harness.report.provenance import list_data_notes
from harness.report.values import format_metric
from harness.results.models import CaseResult, ColumnImportance, ColumnImportances

_MAX_PROMINENT_COLUMNS = 12


def _format_importance_row(item: ColumnImportance, limits: tuple[float, float]) -> list[Text]:
    name: Text = (item.column, Tag("history")) if item.is_history else item.column
    interval = item.loss - item.standard_deviation, item.loss + item.standard_deviation
    return [name, Bar(f"{item.loss:z.3f} ± {item.standard_deviation:.3f}", item.loss, limits=limits, interval=interval)]


def build_importance_blocks(importances: ColumnImportances | None, scope: str) -> list[Block]:
    """Return the loss that permuting each column causes, the largest first. `scope` names the configuration."""
    if importances is None or not importances.columns:
        return []
    columns, label = importances.columns, get_metric(importances.metric).label
    limits = (
        min(0, *(item.loss - item.standard_deviation for item in columns)),
        max(0, *(item.loss + item.standard_deviation for item in columns)),
    )
    headers, rows = ["Column", f"Loss in {label}"], [_format_importance_row(item, limits) for item in columns]
    caption = (
        f"What {importances.method} loses of its {label} of "
        f"{format_metric(importances.metric, importances.unpermuted_value)} on {importances.row_count:,} validation "
        "rows when one column is permuted, as mean ± std over permutations. Columns that repeat each other's "
        "information can all show a small loss."
    )
    if any(item.is_history for item in columns):
        caption += " An entity's history features are permuted together."
    blocks: list[Block] = [Table(headers, rows[:_MAX_PROMINENT_COLUMNS]), Paragraph(caption)]
    if len(rows) > _MAX_PROMINENT_COLUMNS:
        blocks.append(Appendix(f"The importance of all {len(rows):,} columns: {scope}", [Table(headers, rows)]))
    return blocks


def _collect_roles(case: CaseResult) -> dict[str, list[str]]:
    protocol = case.protocol
    names_by_role = {
        "event time": [protocol.time_column],
        "group": [protocol.group_column],
        "entity": protocol.entity_columns,
        "amount": [protocol.amount_column],
        "segment": case.test.rows.segments if case.test else (),
    }
    roles = defaultdict(list)
    for role, names in names_by_role.items():
        for name in filter(None, names):
            roles[name].append(role)
    return roles


def build_reading_blocks(case: CaseResult) -> list[Block]:
    """Return each column's type and role or the reason that it was left out, and the reader's other decisions."""
    data = case.data
    if data is None:
        return []
    roles = _collect_roles(case)
    rows: list[list[Text]] = []
    for name in dict.fromkeys([*data.suspicious_columns, *data.excluded_columns, *data.column_kinds]):
        use, remark = Badge("feature", "success"), ""
        if name in data.excluded_columns:
            use, remark = Badge("left out", "neutral"), data.excluded_columns[name]
        elif name in data.suspicious_columns:
            use, remark = Badge("suspicious", "warning"), f"may leak the label: AUC {data.suspicious_columns[name]:.3f}"
        rows.append([name, use, data.column_kinds.get(name, MISSING_VALUE), ", ".join(roles[name]), remark])
    notes = BulletList([note for note in (data.positive_note, *data.notes) if note])
    if not rows:
        return [notes]
    filter_headers = ("Use", "Read as") if len(rows) > _MAX_PROMINENT_COLUMNS else ()
    table = Table(["Column", "Use", "Read as", "Role", "Reason"], rows, filter_headers=filter_headers)
    title = f"Each column of {data.name}"
    return [Appendix(title, [notes, table], preview=[BulletList(list_data_notes(data))], is_expanded=True)]
