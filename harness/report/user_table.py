"""How a user's table was read and split."""

from harness.report.formatting import format_count, format_list
from harness.report.provenance import describe_split, list_data_notes
from harness.report.values import format_quantity
from harness.results.models import CaseResult


def list_split_warnings(case: CaseResult) -> list[str]:
    """Return the ways in which a random split of the case's table may overstate the scores."""
    if case.data is None or case.protocol.split != "random":
        return []
    warnings = []
    # The splitter has a note of its own where it searched the dates and found no event time.
    if case.data.date_columns and not any("--fraud-time" in note for note in case.protocol.notes):
        dates = format_list(map(repr, case.data.date_columns))
        warnings.append(
            f"The split of {case.dataset} was random, although it has dates ({dates}). If one is the time of the "
            "event, models train on rows later than those they are tested on, which usually inflates their scores. "
            "To test on the latest rows, pass --fraud-split=time and --fraud-time=COLUMN."
        )
    if case.data.repeating_identifiers and not case.protocol.group_column:
        identifiers = " or ".join(map(repr, case.data.repeating_identifiers))
        warnings.append(
            f"In {case.dataset}, rows with the same {identifiers} can be on both sides of the split. Models can then "
            "score well by recognizing a customer or card. To test on unseen ones, name the column with "
            "--fraud-group=COLUMN."
        )
    return warnings


def list_discarded_rows(case: CaseResult) -> list[str]:
    """Return one sentence for each cause of rows being neither training rows nor test rows."""
    sentences = []
    for cause, row_count in case.protocol.discarded_rows.items():
        fraction = f" ({row_count / case.data.row_count:.1%} of the table)" if case.data else ""
        sentences.append(f"Discarded {format_count(row_count, 'row')}{fraction}: {cause.rstrip('.')}.")
    return sentences


def list_protocol_notes(case: CaseResult) -> list[str]:
    """Return the split, its sizes, the entities, and the discarded rows."""
    split = describe_split(case.protocol)
    if case.shape:
        split += (
            f" {case.shape.train_row_count:,} training rows; {case.shape.test_row_count:,} test rows with "
            f"{format_count(case.shape.test_fraud_count, 'fraud')}."
        )
    if case.test and case.test.rows.day_count:
        split += f" Those amount to {format_quantity(case.test.rows.day_count)} days of traffic."
    notes = [split]
    if case.protocol.entity_columns:
        notes.append(f"Entity history: {format_list(map(repr, case.protocol.entity_columns))}.")
    return [*notes, *list_discarded_rows(case)]


def list_reading_notes(case: CaseResult) -> list[str]:
    """Return each decision that was made in reading the case's table, with the table's name."""
    return [f"{case.dataset}: {note}" for note in list_data_notes(case.data)] if case.data else []
