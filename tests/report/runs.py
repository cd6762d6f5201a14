"""Constructs runs of the three kinds, with every input that the report can show."""

from dataclasses import replace
from unittest import mock

import numpy as np
from scipy.special import expit

from harness.metrics.decision import DecisionPolicy
from harness.report.writer import write_report
from harness.results.models import (
    EXISTING_SCORE_FAMILY,
    CaseComparison,
    ColumnImportance,
    ColumnImportances,
    GateResult,
    Predictions,
    Run,
    Verdict,
)
from harness.results.output_directory import OutputDirectory
from harness.splitting.protocol import Segmentation
from tests.factories import create_case, create_predictions

DAY_SECONDS = 86_400
DAY_COUNT = 21
START_SECONDS = 1_772_323_200  # 2026-03-01
WINDOW_COUNT = 3


def spread_auc(auc):
    return [auc - 0.002, auc, auc + 0.002]


def create_verdict(verdict, kind="user", **fields):
    defaults = {"id": f"{kind}_{verdict}", "claim": "A claim.", "observed": "Seen."}
    return Verdict(verdict=verdict, kind=kind, **defaults | fields)


def _add_details(rows, segment_column, segment_names, window_count):
    rng = np.random.default_rng(window_count)
    days = rng.uniform(0, DAY_COUNT, len(rows.labels))
    codes = rng.choice(len(segment_names), len(days), p=[0.5, 0.3, 0.195, 0.005])
    return replace(
        rows,
        windows=(days * window_count // DAY_COUNT).astype(np.int8),
        amounts=rng.lognormal(4, 1, len(days)).round(2),
        times=START_SECONDS + days * DAY_SECONDS,
        day_count=float(DAY_COUNT),
        segments={segment_column: Segmentation(codes, segment_names)},
    )


def create_table_run(name=str, flags=()):
    """Return a run on a user's table. `name` maps each default name of a column, a segment or a method."""
    segments = name("country"), tuple(map(name, ("DE", "FR", "US", "IS")))
    test_rows = _add_details(create_predictions([0.9]).rows, *segments, WINDOW_COUNT)
    validation_rows = _add_details(test_rows, *segments, 1)
    cases = []
    for method, auc in (("forest", 0.95), ("linear", 0.88), ("vendor", 0.8)):
        case = create_case("t-5k", name(method), spread_auc(auc), flags=flags, validation_auc=auc, origin="user")
        protocol = replace(
            case.protocol,
            split="time",
            time_column=name("created"),
            gap="7d",
            window_count=WINDOW_COUNT,
            entity_columns=(name("card"),),
            amount_column=name("amount"),
            decision=DecisionPolicy(review_cost=10.0),
        )
        data = replace(
            case.data,
            column_kinds={name("created"): "date", name("amount"): "number", name("country"): "category"},
            excluded_columns={name("card"): "an identifier"},
        )
        case = replace(
            case,
            family=EXISTING_SCORE_FAMILY if method == "vendor" else case.family,
            protocol=protocol,
            data=data,
            test=Predictions(test_rows, expit(case.test.scores - 3)),
            validation=Predictions(validation_rows, expit(case.validation.scores - 3)),
        )
        cases.append(case)
    cases[0] = replace(cases[0], without_history=Predictions(test_rows, create_predictions([0.85]).scores))
    columns = (
        ColumnImportance(column=name("card"), is_history=True, loss=0.31, standard_deviation=0.02),
        ColumnImportance(column=name("amount"), loss=0.12, standard_deviation=0.01),
        ColumnImportance(column=name("country"), loss=-0.002, standard_deviation=0.003),
    )
    importances = ColumnImportances(
        method=name("forest"), metric="average_precision", unpermuted_value=0.8, row_count=2200, columns=columns
    )
    return Run(cases=cases, importances={"t-5k": importances}, started_at="2026-04-01T08:00:00+00:00")


def create_study_run():
    """Return a run on partial data with two sizes, three methods and twelve claims."""
    cases = [
        create_case(f"ieee-cis-{size}", method, spread_auc(auc + gain), 40, 200, ["partial data"], fit_time=seconds)
        for size, gain in (("1k", 0), ("5k", 0.05))
        for method, auc, seconds in (("XGB_fast", 0.8, 0.2), ("CB_default", 0.85, 9.0), ("MLP_raw", 0.7, 10.0))
    ]
    verdicts = [
        create_verdict(
            "contradicted", "headline", article="0.18 higher", observed="0.02 lower", flags=("partial data",)
        ),
        create_verdict("reproduced", "headline", article="a rise", observed="a rise of 0.05"),
        *(create_verdict("not_run", "study", id=f"skipped_{index}") for index in range(9)),
        create_verdict("inconclusive", "study", claim="Stacking helps."),
    ]
    return Run(cases=cases, verdicts=verdicts)


def create_gate_run():
    """Return the study's run, with a gate that its last case fails."""
    run = create_study_run()
    comparisons = [
        CaseComparison(
            case_id=case.id,
            changes={"fit_time": (2.0, 2.1), "roc_auc": (0.9, 0.8 if case is run.cases[-1] else 0.901)},
            problems=("ROC AUC fell",) if case is run.cases[-1] else (),
            flags=tuple(case.flags),
        )
        for case in run.cases
    ]
    return replace(run, gate=GateResult(baseline_name="main", gates_quality=True, gates_time=False, cases=comparisons))


def write_text_files(directory, run):
    """Write the report without its PNG figures, and return the terminal's lines."""
    with mock.patch("harness.report.builder.draw_figures", return_value={}):
        return write_report(OutputDirectory(directory), run)
