"""The sections on a dataset for which a model is to be chosen: a user's table, or one with decision options."""

import shlex

from harness.analysis.diagnostic_types import Diagnostics
from harness.analysis.recommendation import Recommendation, Selection
from harness.methods.registry import METHODS
from harness.report import columns, summary, tables, user_table
from harness.report.diagnostics import gains, operating_points, reliability, slices
from harness.report.document import Block, BulletList, Collapsed, Command, Grid, Headline, Paragraph, Section, Text
from harness.report.formatting import format_configuration_title, format_count
from harness.report.terminal import TerminalBlock
from harness.report.values import format_interval, format_metric
from harness.results.models import EXISTING_SCORE_FAMILY, Flag, Run

_DATA_FLAG_DOUBTS = {
    Flag.SYNTHETIC: "The data is synthetic, so these figures say nothing about real fraud.",
    Flag.PARTIAL: "The data is a partial copy, so these figures can differ from those of the whole dataset.",
}


def needs_decision(recommendation: Recommendation) -> bool:
    """Return whether the dataset is a user's table, or was run with options that the study's report does not show."""
    return any(
        case.is_from_user_table
        or case.validation
        or case.protocol.window_count > 1
        or case.family == EXISTING_SCORE_FAMILY
        or (case.test and case.test.rows.segments)
        for case in recommendation.cases
    )


def _list_threshold_doubts(recommendation: Recommendation) -> list[Text]:
    selection, budget = recommendation.selection, recommendation.operating_point
    if selection is None:
        return []
    doubts: list[Text] = []
    metrics = selection.test.metrics
    name, limit = ("fpr", budget.max_fpr) if budget.max_fpr else ("alerts_per_day", budget.alerts_per_day)
    if limit and name in metrics and metrics[name].low > limit:
        doubts.append(
            f"The threshold was chosen for {budget.describe()}, but reaches {format_interval(name, metrics[name])} "
            "on the test rows."
        )
    if "net_savings" in metrics and metrics["net_savings"].low <= 0:
        lowest = format_metric("net_savings", metrics["net_savings"].low)
        doubts.append(f"It may not pay for its reviews: the interval of its net savings reaches down to {lowest}.")
    if selection.test.unvalued_fraud_count:
        frauds = format_count(selection.test.unvalued_fraud_count, "test fraud")
        doubts.append(f"A blank or negative amount counts as 0, for {frauds}.")
    return doubts


def _list_doubts(recommendation: Recommendation, diagnostics: Diagnostics | None, advice: summary.Advice) -> list[Text]:
    doubts = [*advice.doubts, *_list_threshold_doubts(recommendation)]
    if diagnostics:
        doubts += slices.list_decay_warnings(diagnostics)
        for column, comparison in diagnostics.existing_scores.items():
            if next(iter(comparison.metrics.values())).difference.low <= 0:
                doubts.append(f"The test rows do not show it to be better than the existing score {column!r}.")
    return doubts


def _format_export_command(output_directory: str) -> str:
    return f"fraudbench export {shlex.quote(output_directory)} --output model.fraudbench"


def _offers_export(run: Run, selection: Selection | None) -> bool:
    """Return whether a method is recommended that can be exported, and no gate has failed."""
    if selection is None or (run.gate and run.gate.failed):
        return False
    case = selection.case
    needs_torch = case.method in METHODS and METHODS[case.method].predicts_with_torch
    return not needs_torch and case.family != EXISTING_SCORE_FAMILY


def _build_overview(run: Run, recommendation: Recommendation, diagnostics: Diagnostics | None) -> list[Block]:
    """Return the first screen: the choice, its key figures, how it was tested and what puts it in doubt."""
    case, selection = recommendation.cases[0], recommendation.selection
    advice = summary.create_advice(recommendation)
    blocks: list[Block] = [Headline(summary.capitalize_spans(advice.headline))]
    if selection and diagnostics:
        blocks.append(operating_points.build_slider(selection, diagnostics))
    gain_sentences = gains.list_gain_sentences(diagnostics) if diagnostics else []
    doubts: list[Text] = [text for flag, text in _DATA_FLAG_DOUBTS.items() if flag in case.flags]
    doubts += [*_list_doubts(recommendation, diagnostics, advice), *summary.list_caveats([recommendation])]
    sections = [
        Section("What puts it in doubt", [BulletList([*doubts, *advice.minor_doubts])], is_warning=True),
        Section("Why this method" if selection else "Result", [BulletList([*advice.reasons, *gain_sentences])]),
        Section("How it was tested", [BulletList([*user_table.list_protocol_notes(case), *advice.procedure])]),
    ]
    blocks.append(Grid(sections))
    if _offers_export(run, selection):
        blocks.append(Command(_format_export_command("OUTPUT_DIRECTORY")))
    blocks.append(Collapsed("What was detected, and how to change it", [BulletList(case.protocol.notes)]))
    return blocks


def build_decision_sections(run: Run, recommendation: Recommendation, diagnostics: Diagnostics | None) -> list[Section]:
    """Return the first screen and the detailed results of one dataset."""
    case = recommendation.cases[0]
    scope = format_configuration_title(case)
    blocks_by_title = {
        "Which method to use": _build_overview(run, recommendation, diagnostics),
        "Leaderboard": tables.build_leaderboard_blocks(recommendation),
    }
    if diagnostics:
        blocks_by_title |= {
            "Thresholds": operating_points.build_threshold_blocks(recommendation.selection, diagnostics),
            "Gains": gains.build_gain_blocks(diagnostics),
            "Over time": slices.build_time_blocks(diagnostics),
            "Segments": slices.build_segment_blocks(diagnostics),
            "Calibration": reliability.build_reliability_blocks(diagnostics),
        }
    importances = run.importances.get(case.configuration_id)
    blocks_by_title["Important columns"] = columns.build_importance_blocks(importances, scope)
    return [Section(title, blocks, scope) for title, blocks in blocks_by_title.items()]


def build_decision_summary(
    run: Run, recommendation: Recommendation, diagnostics: Diagnostics | None, output_directory: str
) -> list[TerminalBlock]:
    """Return the head of the leaderboard, the advice and the next command, for a terminal."""
    selection, advice = recommendation.selection, summary.create_advice(recommendation)
    gain_sentences = gains.list_gain_sentences(diagnostics) if diagnostics else []
    details = [*advice.outcome, *gain_sentences, *_list_doubts(recommendation, diagnostics, advice)]
    blocks: list[TerminalBlock] = [
        Paragraph(""),
        *tables.build_leaderboard_summary(recommendation),
        Paragraph(""),
        summary.build_headline(recommendation, advice),
        BulletList([*details, *advice.procedure[:1]]),
    ]
    if _offers_export(run, selection):
        blocks.append(Command(f"Next: {_format_export_command(output_directory)}"))
    return blocks
