"""Builds the report's document, and its summary for a terminal, from a run."""

from dataclasses import dataclass
from typing import Self

from harness.analysis.diagnostic_types import Diagnostics
from harness.analysis.diagnostics import compute_diagnostics
from harness.analysis.ranking import Ranking, rank_methods
from harness.analysis.recommendation import Recommendation
from harness.report import columns, decision, method_charts, summary, tables, unmeasured, user_table, verdicts
from harness.report.comparison import build_gate_blocks
from harness.report.document import (
    Appendix,
    Block,
    BulletList,
    Collapsed,
    Grid,
    Note,
    Paragraph,
    Section,
    SectionLink,
    Strong,
)
from harness.report.figures.drawing import draw_figures
from harness.report.formatting import format_count, format_list
from harness.report.provenance import build_provenance_blocks, list_dataset_cases
from harness.report.terminal import TerminalBlock, render_lines
from harness.results.layout import FigureName
from harness.results.models import DATA_FLAGS, CaseResult, Run, Verdict, format_flag_suffix

_FINDINGS_TITLE = "Findings"
_UNMEASURED_TITLE = "What did not run"
_USER_FIGURES = (FigureName.LEARNING_CURVES, FigureName.ROC, FigureName.SPEED_ACCURACY)
_MAX_SUBTITLE_DATASETS = 3
_MAX_SUMMARY_LINES = 32
_MIN_SUMMARY_NOTES = 4


@dataclass(frozen=True, kw_only=True)
class ReportData:
    """A run and its analysis.

    Attributes
    ----------
    decisions : list of (Recommendation, Diagnostics or None)
        The datasets for which a model is to be chosen.
    study_recommendations : list of Recommendation
        The other datasets.
    """

    run: Run
    decisions: list[tuple[Recommendation, Diagnostics | None]]
    study_recommendations: list[Recommendation]

    @classmethod
    def from_run(cls, run: Run, recommendations: list[Recommendation]) -> Self:
        """Compute the diagnostics of the datasets that need a decision."""
        return cls(
            run=run,
            decisions=[(item, compute_diagnostics(item)) for item in recommendations if decision.needs_decision(item)],
            study_recommendations=[item for item in recommendations if not decision.needs_decision(item)],
        )

    @property
    def user_cases(self) -> list[CaseResult]:
        """One case of each of the user's tables."""
        return [case for case in list_dataset_cases(self.run.cases) if case.is_from_user_table]

    @property
    def has_only_user_tables(self) -> bool:
        """Whether every dataset that was read is a user's table."""
        return {case.is_from_user_table for case in self.run.cases if case.data} == {True}

    @property
    def verdicts(self) -> list[Verdict]:
        """The run's verdicts, without the study's claims that did not run for lack of its datasets."""
        if not self.has_only_user_tables:
            return self.run.verdicts
        return [
            verdict
            for verdict in self.run.verdicts
            if verdict.kind in ("user", "invariant") or verdict.verdict != "not_run" or verdict.fails_run
        ]


def _build_notes(data: ReportData) -> list[Note]:
    warnings = [warning for case in data.user_cases for warning in user_table.list_split_warnings(case)]
    if not data.run.is_complete:
        warnings.append("This run was stopped early. Run it again with --fraud-resume to finish it.")
    return [Note(warning) for warning in warnings]


def _build_alerts(data: ReportData) -> list[Note]:
    """Return what went wrong in the run, for the top of the report."""
    alerts = []
    if not any(case.is_measured for case in data.run.cases):
        alerts.append(("Nothing was measured.", _UNMEASURED_TITLE))
    if failed_count := sum(case.status == "failed" for case in data.run.cases):
        alerts.append((f"{format_count(failed_count, 'case')} failed.", _UNMEASURED_TITLE))
    if failing_count := sum(verdict.fails_run for verdict in data.verdicts):
        alerts.append((f"{format_count(failing_count, 'finding')} failed the run.", _FINDINGS_TITLE))
    return [Note((Strong(text), " See ", SectionLink(title.lower(), title), ".")) for text, title in alerts]


def _build_figure_blocks(data: ReportData, ranking: Ranking | None) -> list[Block]:
    recommendations = [*(item for item, _ in data.decisions), *data.study_recommendations]
    images = draw_figures(data.run.cases, [item.cases for item in recommendations], ranking)
    if not data.has_only_user_tables:
        return list(images.values())
    blocks: list[Block] = [image for name, image in images.items() if name in _USER_FIGURES]
    other_images = [image for name, image in images.items() if name not in _USER_FIGURES]
    if other_images:
        blocks.append(Collapsed(format_count(len(other_images), "more figure"), other_images))
    return blocks


def _build_chart_sections(run: Run, ranking: Ranking | None) -> list[Section]:
    colors = method_charts.MethodColors([case for case in run.cases if case.is_measured])
    front_charts = method_charts.build_front_charts(ranking, colors) if ranking else []
    return [
        Section("Learning curves", [Grid(method_charts.build_learning_charts(run.cases, colors))]),
        Section("Speed and accuracy", [Grid(front_charts)]),
    ]


def _build_table_sections(data: ReportData, ranking: Ranking | None) -> list[Section]:
    ranking_blocks = tables.build_ranking_blocks(ranking) if ranking else []
    blocks_by_title = {"Results, as mean ± std over seeds": tables.build_result_blocks(data.run)}
    if data.has_only_user_tables:  # which have a leaderboard
        blocks_by_title, ranking_blocks = {"Ranking": ranking_blocks, **blocks_by_title}, []
    appendices = [Appendix(title, blocks) for title, blocks in blocks_by_title.items() if blocks]
    return [Section("Ranking", ranking_blocks), Section("All results", appendices)]


def build_report(data: ReportData) -> Section:
    """Return the whole report, with its figures drawn. The renderers leave out a section without content."""
    run, ranking = data.run, rank_methods(data.run.cases)
    sections = [Section("Against the baseline", build_gate_blocks(run.gate) if run.gate else [])]
    for recommendation, diagnostics in data.decisions:
        sections += decision.build_decision_sections(run, recommendation, diagnostics)
    for case in data.user_cases:
        sections.append(Section("How your table was read", columns.build_reading_blocks(case), case.dataset))
    sections += [
        Section("Does the study reproduce?", verdicts.build_headline_blocks(data.verdicts)),
        *_build_chart_sections(run, ranking),
        Section(_FINDINGS_TITLE, verdicts.build_verdict_blocks(data.verdicts)),
        Section("Which method to use", summary.build_advice_blocks(data.study_recommendations)),
        Section("Figures", _build_figure_blocks(data, ranking)),
        *_build_table_sections(data, ranking),
        Section(_UNMEASURED_TITLE, unmeasured.build_cause_blocks(run.cases)),
        Section("Provenance", build_provenance_blocks(run)),
    ]
    return Section("fraudbench report", [*_build_notes(data), *_build_alerts(data), *sections])


def list_subtitles(run: Run) -> list[str]:
    """Return the datasets of `run` with their flags, and its start time."""
    datasets = format_list(dict.fromkeys(case.dataset for case in run.cases), _MAX_SUBTITLE_DATASETS)
    flag_suffix = format_flag_suffix((flag for case in run.cases for flag in case.flags), DATA_FLAGS)
    return [datasets + flag_suffix, run.started_at]


def build_terminal_summary(data: ReportData, output_directory: str) -> list[str]:
    """Return the causes of skips and failures, how the user's tables were read, the verdicts and the advice.

    The notes on reading are cut to keep the summary short. The splitter's notes are left out, because a session prints
    them before its first fit.
    """
    causes = render_lines(unmeasured.build_cause_summary(data.run.cases))
    blocks: list[TerminalBlock] = [*_build_notes(data)]
    for recommendation in data.study_recommendations:
        advice = summary.create_advice(recommendation)
        blocks += [summary.build_headline(recommendation, advice), BulletList(advice.doubts)]
    shown_verdicts = verdicts.drop_passing_invariants(data.verdicts) if data.has_only_user_tables else data.verdicts
    blocks.extend(map(Paragraph, verdicts.format_verdict_counts(shown_verdicts)))
    for recommendation, diagnostics in data.decisions:
        blocks += decision.build_decision_summary(data.run, recommendation, diagnostics, output_directory)
    results = render_lines(blocks)

    notes = [f"{case.dataset}: {note}" for case in data.user_cases for note in user_table.list_discarded_rows(case)]
    notes += [note for case in data.user_cases for note in user_table.list_reading_notes(case)]
    max_note_count = max(_MIN_SUMMARY_NOTES, _MAX_SUMMARY_LINES - len(causes) - len(results))
    if len(notes) > max_note_count:
        notes[max_note_count - 1 :] = [f"{len(notes) - max_note_count + 1} more notes are in the report."]
    return [*causes, *render_lines(map(Paragraph, notes)), *results]
