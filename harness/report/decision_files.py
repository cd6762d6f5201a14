"""Writes the files that state the decision for programs: recommendation.json and the tables of scores."""

from harness.analysis.decision_rules import calibrate_cases
from harness.analysis.recommendation import Recommendation
from harness.metrics.registry import MONEY_METRIC_NAMES
from harness.results import layout
from harness.results.models import DATA_FLAGS, Run
from harness.results.output_directory import OutputDirectory
from harness.results.score_files import encode_score_table
from harness.utils.io import encode_json

_UNMEASURED_REASON = "Nothing was measured."
_RATE_NAMES = ("recall", "fpr", "precision")


def _encode_recommendations(run: Run, recommendations: list[Recommendation]) -> list[dict[str, object]]:
    """Return one object per dataset. An unknown money metric is absent, and any other unknown value is None."""
    empty_values = dict.fromkeys(["method", "threshold", *(f"test_{name}" for name in _RATE_NAMES)])
    objects: dict[str, dict[str, object]] = {}
    for recommendation in recommendations:
        case, selection = recommendation.cases[0], recommendation.selection
        values: dict[str, object] = {"config": case.configuration_id, **empty_values}
        if selection:
            metrics = selection.test.metrics
            names = [name for name in (*_RATE_NAMES, *MONEY_METRIC_NAMES) if name in metrics]
            values |= {"method": selection.case.method, "threshold": selection.threshold}
            values |= {f"test_{name}": metrics[name].value for name in names}
        flags = [flag for flag in DATA_FLAGS if flag in case.flags]
        objects[case.dataset] = values | {"reason": recommendation.reason, "flags": flags}
    for dataset, configuration_id in {case.dataset: case.configuration_id for case in run.cases}.items():
        if dataset not in objects:
            objects[dataset] = {"config": configuration_id, **empty_values, "reason": _UNMEASURED_REASON, "flags": []}
    return list(objects.values())


def write_score_tables(output: OutputDirectory, run: Run) -> None:
    """Write each configuration's scores/<config>.parquet."""
    for configuration_id, cases in run.group_by_configuration().items():
        content = encode_score_table(calibrate_cases(cases))
        if content:
            output.write_file(layout.get_score_table_path(configuration_id), content)


def write_decision_files(output: OutputDirectory, run: Run, recommendations: list[Recommendation]) -> None:
    """Write recommendation.json and the tables of scores together, because they share one calibration."""
    write_score_tables(output, run)
    output.write_file(layout.RECOMMENDATION_FILE, encode_json(_encode_recommendations(run, recommendations)))
