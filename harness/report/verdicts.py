"""The verdicts on findings."""

from collections import Counter

from harness.report.document import (
    Annotation,
    Appendix,
    Badge,
    Block,
    Headline,
    Paragraph,
    Section,
    Severity,
    Statistic,
    StatisticRow,
    Table,
    Tag,
    Text,
)
from harness.report.formatting import format_count, format_header
from harness.results.models import Verdict, format_flag_suffix

# In the order of display.
_VERDICT_LABELS = {
    "error": "error",
    "contradicted": "contradicted",
    "inconclusive": "inconclusive",
    "reproduced": "reproduced",
    "not_run": "not run",
}
_SEVERITIES: dict[str, Severity] = {
    "error": "error",
    "contradicted": "error",
    "inconclusive": "warning",
    "reproduced": "success",
    "not_run": "neutral",
}
_MAX_INLINE_VERDICTS = 8
_STUDY_TITLE = "The study's claims"
_KINDS_BY_TITLE = {
    "Your findings": ("user",),
    _STUDY_TITLE: ("headline", "study"),
    "fraudbench's invariants": ("invariant",),
}


def _sort_verdicts(verdicts: list[Verdict]) -> list[Verdict]:
    return sorted(verdicts, key=lambda verdict: list(_VERDICT_LABELS).index(verdict.verdict))


def _group_by_title(verdicts: list[Verdict]) -> dict[str, list[Verdict]]:
    ordered = _sort_verdicts(verdicts)
    groups = {title: [item for item in ordered if item.kind in kinds] for title, kinds in _KINDS_BY_TITLE.items()}
    return {title: group for title, group in groups.items() if group}


def _count_verdicts(verdicts: list[Verdict]) -> str:
    counts = Counter(_VERDICT_LABELS[verdict.verdict] for verdict in verdicts)
    return ", ".join(f"{count} {label}" for label, count in counts.items())


def format_verdict_counts(verdicts: list[Verdict]) -> list[str]:
    """Return one phrase per kind of finding, such as `Your findings: 1 contradicted, 2 reproduced`."""
    return [f"{title}: {_count_verdicts(group)}" for title, group in _group_by_title(verdicts).items()]


def _format_state(verdict: Verdict) -> Text:
    remarks = list(verdict.flags)
    if verdict.expected:
        remarks.append("expected")
    if verdict.fails_run:
        remarks.append("fails the run")
    badge = Badge(_VERDICT_LABELS[verdict.verdict], _SEVERITIES[verdict.verdict])
    return (badge, Tag(", ".join(remarks), "neutral")) if remarks else badge


def _build_table(verdicts: list[Verdict]) -> Table:
    headers = ["Claim", "Verdict", "Observed"]
    rows: list[list[Text]] = [
        [(verdict.claim, Annotation(verdict.id)), _format_state(verdict), verdict.observed] for verdict in verdicts
    ]
    if any(verdict.article for verdict in verdicts):
        headers.append("The study")
        for row, verdict in zip(rows, verdicts, strict=True):
            row.append(verdict.article or "")
    return Table(headers, rows, filter_headers=["Verdict"] if len(rows) > _MAX_INLINE_VERDICTS else [])


def _needs_attention(verdict: Verdict) -> bool:
    return verdict.fails_run or _SEVERITIES[verdict.verdict] == "error"


def drop_passing_invariants(verdicts: list[Verdict]) -> list[Verdict]:
    """Return `verdicts` without the invariants, unless one of those needs attention."""
    if any(verdict.kind == "invariant" and _needs_attention(verdict) for verdict in verdicts):
        return verdicts
    return [verdict for verdict in verdicts if verdict.kind != "invariant"]


def _build_group_block(title: str, verdicts: list[Verdict]) -> Block:
    """Return a short table as it is. Of a long one or of invariants, Markdown shows only what needs attention."""
    is_invariant = verdicts[0].kind == "invariant"
    if len(verdicts) <= _MAX_INLINE_VERDICTS and not is_invariant:
        return _build_table(verdicts)
    urgent_verdicts = list(filter(_needs_attention, verdicts))
    return Appendix(
        f"{title}, all {len(verdicts)}",
        [_build_table(verdicts)],
        preview=[_build_table(urgent_verdicts)] if urgent_verdicts else [],
        is_expanded=bool(urgent_verdicts) or not is_invariant,
    )


def build_verdict_blocks(verdicts: list[Verdict]) -> list[Block]:
    """Return a section per kind of finding, with its counts and its table."""
    return [
        Section(title, [Paragraph(f"{_count_verdicts(group)}."), _build_group_block(title, group)])
        for title, group in _group_by_title(verdicts).items()
    ]


def _build_claim_counts(verdicts: list[Verdict]) -> StatisticRow:
    claims = _group_by_title(verdicts)[_STUDY_TITLE]
    statistics = []
    for name in ("reproduced", "contradicted", "inconclusive", "not_run"):
        group = [claim for claim in claims if claim.verdict == name]
        flag_suffix = format_flag_suffix(flag for claim in group for flag in claim.flags)
        detail = f"of all {format_count(len(claims), 'claim')}{flag_suffix}"
        statistics.append(Statistic(format_header(_VERDICT_LABELS[name]), str(len(group)), [detail]))
    return StatisticRow(statistics)


def build_headline_blocks(verdicts: list[Verdict]) -> list[Block]:
    """Return the study's headline claims, each with the study's figures beside those of this run."""
    claims = _sort_verdicts([verdict for verdict in verdicts if verdict.kind == "headline"])
    if not claims:
        return []
    flag_suffix = format_flag_suffix(flag for claim in claims for flag in claim.flags)
    headline = f"Of the study's {format_count(len(claims), 'headline claim')}{flag_suffix}: {_count_verdicts(claims)}."
    rows: list[list[Text]] = [
        [claim.claim, _format_state(claim), claim.article or "", claim.observed] for claim in claims
    ]
    source = 'The claims are those of "Soft distillation vs. gradient boosting on fraud".'
    table = Table(["Claim", "Verdict", "The study", "This run"], rows)
    return [Headline(headline), table, Paragraph(source), _build_claim_counts(verdicts)]
