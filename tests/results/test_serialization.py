import json
import math
from dataclasses import fields, replace
from importlib.resources import files

import jsonschema
import pytest

from harness.analysis.gate_measures import add_gate_measures
from harness.exceptions import FraudbenchError
from harness.methods.spec import CheckpointInfo
from harness.metrics.decision import DecisionPolicy
from harness.metrics.registry import METRICS
from harness.results.models import CaseComparison, ColumnImportance, ColumnImportances, GateResult, Run, Verdict
from harness.results.serialization import DESERIALIZATION_ERRORS, decode_cases, encode_cases
from harness.splitting.protocol import ProtocolInfo
from harness.utils.io import encode_json
from tests.factories import MACHINE, add_row_data, create_case, create_unmeasured_case
from tests.results.stored_runs import FORMAT_4_DIRECTORY, store_run

SCHEMA = json.loads((files("harness.results") / "v4.schema.json").read_bytes())


def create_small_case(method="model", **overrides):
    return create_case("t-1k", method, [0.8, 0.7, 0.75], 5, 20, **overrides)


def create_complete_case():
    """Return a case in which no field that is stored has its default value."""
    protocol = ProtocolInfo(
        seeds=(42, 43, 44),
        split="time",
        max_test_rows=500,
        gap="7d",
        time_column="created",
        group_column="card",
        test_period="30d",
        window_count=2,
        entity_columns=("card", "device"),
        amount_column="amount",
        decision=DecisionPolicy(metric="net_savings", fpr=0.2, review_cost=5.0, fraud_cost=15.0),
        detected=("time",),
        discarded_rows={"inside the gap": 3},
        notes=("A note.",),
    )
    case = create_small_case(
        protocol=protocol,
        factory="models:make",
        checkpoints=(CheckpointInfo(name="n", file="f", sha256="0", published=True, non_commercial=False),),
        flags=("partial data",),
        preprocess_time=0.3,
        fit_cpu_time=0.4,
        predict_cpu_time=0.5,
        latency_p50=0.6,
        latency_p99=0.7,
        gpu_memory=8,
        thread_count=9,
        reused=True,
        weights={"base": 1.0},
        tuned_params={"max_depth": 7, "reg_lambda": 0.5},
        libraries={"river": "1"},
        latency_includes_preprocessing=False,
        uses_history=False,
    )
    case = replace(add_gate_measures(add_row_data(case)), test=None)
    data = replace(
        case.data,
        files=("t.csv",),
        terms="CC0",
        input_fingerprint="i",
        column_kinds={"created": "date"},
        is_partial=True,
        excluded_columns={"id": "an identifier"},
        date_columns=("created",),
        repeating_identifiers=("card",),
        suspicious_columns={"refund": 0.95},
        notes=("Another note.",),
    )
    return replace(case, data=data)


def reload_document(cases):
    return json.loads(encode_json(encode_cases(cases)), parse_constant=pytest.fail)


def test_complete_case_sets_every_field():
    """A field that is added to one of these types must be added to the round-trip test, and so be stored."""
    case = create_complete_case()
    for instance in (case.protocol, case.data, case.records[0]):
        for field in fields(instance):
            default = field.default_factory() if callable(field.default_factory) else field.default
            assert getattr(instance, field.name) != default, field.name


def test_cases_round_trip():
    case = create_complete_case()
    cases = [case, replace(case, method="remote", machine=replace(MACHINE, core_count=64))]
    assert decode_cases(reload_document(cases)) == cases


@pytest.mark.parametrize("machine", [MACHINE, None])
@pytest.mark.parametrize("status", ["skipped", "failed"])
def test_unmeasured_case_round_trips_and_follows_schema(status, machine):
    case = replace(create_unmeasured_case("t-1k", "model", status, "No data."), machine=machine)
    document = reload_document([case])
    jsonschema.validate(document, SCHEMA)
    assert decode_cases(document) == [case]


def test_document_takes_provenance_from_measured_case():
    cases = [create_unmeasured_case("t-1k", "first", "skipped", "No weights."), create_complete_case()]
    document = reload_document(cases)
    assert (document["data"]["fingerprint"], document["protocol"]["time"]) == ("f", "created")


def test_schema_describes_every_key():
    document = reload_document([create_complete_case()])
    jsonschema.validate(document, SCHEMA)
    assert document.keys() == SCHEMA["properties"].keys()
    for name in ("protocol", "data"):
        assert document[name].keys() == SCHEMA["properties"][name]["properties"].keys()
    assert document["machine"].keys() == SCHEMA["$defs"]["machine"]["properties"].keys()
    assert document["runs"][0].keys() == SCHEMA["$defs"]["record"]["properties"].keys() | METRICS.keys()
    del document["runs"][0]["roc_auc"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, SCHEMA)


def test_registered_metric_is_stored_and_optional(monkeypatch):
    earlier_document = reload_document([create_small_case()])
    savings = replace(METRICS["roc_auc"], name="savings", value_range=(-1e9, 1e9), compute=lambda inputs: -12.5)
    monkeypatch.setitem(METRICS, "savings", savings)
    document = reload_document([create_small_case()])
    jsonschema.validate(document, SCHEMA)
    assert document["runs"][0]["savings"] == decode_cases(document)[0].mean("savings") == -12.5
    assert "savings" not in decode_cases(earlier_document)[0].records[0].metrics


def test_decode_cases_ignores_keys_of_later_version():
    case = create_complete_case()
    document = reload_document([case])
    for part in (document, document["protocol"], document["data"], document["machine"], document["runs"][0]):
        part["added_later"] = 1
    assert decode_cases(document) == [case]


def test_decode_cases_rejects_unknown_version():
    with pytest.raises(FraudbenchError, match="Format 5 is not known"):
        decode_cases(reload_document([create_small_case()]) | {"schema_version": 5})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("roc_auc", value) for value in (float("nan"), -0.1, 1.1, None, "0.8")),
        *(("fit_time", value) for value in (float("inf"), -1, None)),
        ("status", "okay"),
        ("seed", 7),
        ("n_test", None),
    ],
)
def test_decode_cases_rejects_impossible_value(key, value):
    document = reload_document([create_small_case()])
    document["runs"][0][key] = value
    with pytest.raises(DESERIALIZATION_ERRORS):
        decode_cases(document)


@pytest.mark.parametrize(("gates_quality", "gates_time"), [(False, False), (True, False), (True, True)])
def test_run_round_trips(gates_quality, gates_time, tmp_path):
    comparison = CaseComparison(case_id="t-1k-model", changes={"roc_auc": (0.9, 0.8)}, notes=("a",), flags=("b",))
    verdict = Verdict(id="a", verdict="error", kind="user", claim="b", observed="c", flags=("d",), fails_run=True)
    run = Run(
        cases=[create_complete_case()],
        verdicts=[verdict],
        started_at="2027-01-01T00:00:00+00:00",
        gate=GateResult(baseline_name="b", gates_quality=gates_quality, gates_time=gates_time, cases=(comparison,)),
        invalid_baseline_reason="a test failed",
    )
    assert store_run(tmp_path, run).read_run() == run


def test_failure_detail_is_not_stored():
    case = replace(create_unmeasured_case("t-1k", "model", "failed", "It raised."), failure_detail="Jane Doe")
    assert b"Jane Doe" not in encode_json(encode_cases([case]))


def test_format_4_document_follows_schema():
    jsonschema.validate(json.loads((FORMAT_4_DIRECTORY / "output" / "v4" / "claims-500.json").read_bytes()), SCHEMA)


def test_importances_round_trip(tmp_path):
    column = ColumnImportance(column="card", is_history=True, loss=0.25, standard_deviation=0.01)
    importances = ColumnImportances(
        method="model", metric="average_precision", unpermuted_value=0.5, row_count=100, columns=(column,)
    )
    run = Run(cases=[create_small_case()], importances={"t-1k": importances})
    assert store_run(tmp_path, run).read_run().importances == run.importances


@pytest.mark.parametrize(
    ("key", "value"), [("threshold", math.nan), ("fpr", 2), ("recall", None), ("fraud_quantiles", [0.5])]
)
def test_decode_cases_rejects_damaged_score_profile(key, value):
    document = reload_document([create_complete_case()])
    document["score_profiles"]["model"][key] = value
    with pytest.raises(DESERIALIZATION_ERRORS):
        decode_cases(document)


def test_decode_cases_rejects_money_metric_that_one_seed_lacks():
    document = reload_document([create_complete_case()])
    document["runs"][0]["net_savings"] = None
    with pytest.raises(ValueError, match="lacks a metric"):
        decode_cases(document)
