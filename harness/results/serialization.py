"""The mapping between typed results and the stored JSON documents.

Stored keys never change. A later version only adds keys, and the `upgrade_*` functions supply them to documents that
were written without them.
"""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.datasets.info import DatasetInfo
from harness.exceptions import FraudbenchError
from harness.methods.spec import CheckpointInfo
from harness.metrics.decision import DecisionPolicy
from harness.metrics.registry import METRICS, MONEY_METRIC_NAMES
from harness.results.models import (
    CaseComparison,
    CaseResult,
    ColumnImportance,
    ColumnImportances,
    GateResult,
    Record,
    Run,
    SampleShape,
    ScoreProfile,
    Verdict,
)
from harness.results.validation import validate_case
from harness.splitting.protocol import ProtocolInfo
from harness.utils.system import MachineInfo

SCHEMA_VERSION = 4
DESERIALIZATION_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile)

type Document = dict[str, Any]


def _map_keys(*unchanged: str, **renamed: str) -> dict[str, str]:
    """Return a mapping from stored key to field name."""
    return {name: name for name in unchanged} | renamed


_PROTOCOL_KEYS = _map_keys(
    *("seeds", "split", "gap", "test_period", "detected", "discarded_rows", "notes"),
    test_rows="max_test_rows",
    time="time_column",
    group="group_column",
    windows="window_count",
    entities="entity_columns",
    amount="amount_column",
)
_DECISION_KEYS = _map_keys("metric", "fpr", "alerts_per_day", "review_cost", "fraud_cost")
_PROFILE_KEYS = _map_keys("threshold", "fpr", "recall", "legitimate_quantiles", "fraud_quantiles")
_IMPORTANCES_KEYS = _map_keys("method", "metric", "unpermuted_value", rows="row_count")
_IMPORTANCE_KEYS = _map_keys("column", "is_history", "loss", "standard_deviation")
_DATA_KEYS = _map_keys(
    *("name", "origin", "files", "terms", "fingerprint", "date_columns", "repeating_identifiers"),
    *("suspicious_columns", "notes", "column_kinds", "input_fingerprint"),
    rows="row_count",
    features="feature_count",
    frauds="fraud_count",
    partial="is_partial",
    positive="positive_note",
    left_out="excluded_columns",
)
_MACHINE_KEYS = _map_keys(
    *("system", "processor", "libraries"),
    cores="core_count",
    memory="memory_bytes",
    threads="thread_count",
    workers="worker_count",
)
_CASE_KEYS = _map_keys(
    "dataset", "method", "status", "family", "reason", "factory", "device", "relative_cost", "uses_history"
)
_SHAPE_KEYS = _map_keys(
    n_train="train_row_count", n_test="test_row_count", n_test_frauds="test_fraud_count", n_features="feature_count"
)
_RECORD_KEYS = _map_keys(
    *("seed", "flags", "fit_time", "predict_time", "preprocess_time", "fit_cpu_time", "predict_cpu_time"),
    *("latency_p50", "latency_p99", "peak_memory", "gpu_memory", "reused", "weights", "libraries"),
    *("latency_includes_preprocessing", "tuned_params"),
    threads="thread_count",
)
_CHECKPOINT_KEYS = _map_keys("name", "file", "sha256", "published", "non_commercial")
_VERDICT_KEYS = _map_keys(
    "id", "verdict", "kind", "claim", "article", "flags", "fails_run", "expected", ours="observed"
)
_COMPARISON_KEYS = _map_keys("changes", "problems", "notes", "flags", case="case_id", new="is_new")

# The keys that were added after the first release, with the values that its documents imply.
_ADDED_DOCUMENT_KEYS: Document = {"method_machines": {}, "score_profiles": {}}
_ADDED_PROTOCOL_KEYS: Document = {
    "time": None,
    "group": None,
    "test_period": None,
    "windows": 1,
    "detected": [],
    "discarded_rows": {},
    "notes": [],
    "entities": [],
    "amount": None,
    **dict.fromkeys(_DECISION_KEYS),
}
_ADDED_DATA_KEYS: Document = {
    "repeating_identifiers": [],
    "suspicious_columns": {},
    "column_kinds": {},
    "input_fingerprint": "",
}
_ADDED_RECORD_KEYS: Document = {
    "preprocess_time": None,
    "relative_cost": None,
    "uses_history": False,
    "latency_includes_preprocessing": False,
    "tuned_params": None,
}
_ADDED_SUMMARY_KEYS: Document = {"invalid_baseline_reason": None, "scores_sha256": {}, "importances": {}}


def _encode_value(value: object) -> Any:
    if isinstance(value, Mapping):
        return {key: _encode_value(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value


def _decode_value(value: object) -> Any:
    if isinstance(value, dict):
        return {key: _decode_value(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, list) else value


def _encode_fields(instance: object, keys: Mapping[str, str]) -> Document:
    return {key: _encode_value(getattr(instance, field_name)) for key, field_name in keys.items()}


def _decode_fields(document: Document, keys: Mapping[str, str]) -> Document:
    return {field_name: _decode_value(document[key]) for key, field_name in keys.items()}


def _check_version(version: object) -> None:
    if version != SCHEMA_VERSION:
        raise FraudbenchError(f"Format {version!r} is not known. Upgrade fraudbench.")


def upgrade_document(document: Document) -> Document:
    """Return a v4 document with the keys that its writer did not know."""
    _check_version(document["schema_version"])
    upgraded = _ADDED_DOCUMENT_KEYS | document
    upgraded["protocol"] = _ADDED_PROTOCOL_KEYS | document["protocol"]
    upgraded["runs"] = [_ADDED_RECORD_KEYS | entry for entry in document["runs"]]
    if document["data"] is not None:
        upgraded["data"] = _ADDED_DATA_KEYS | document["data"]
    return upgraded


def upgrade_summary(summary: Document) -> Document:
    """Return the content of run.json with the keys that its writer did not know."""
    _check_version(summary["fraudbench"])
    return _ADDED_SUMMARY_KEYS | summary


def select_representative_case(cases: list[CaseResult]) -> CaseResult:
    """Return the case that knows most about the data, the protocol and the machine that `cases` share."""
    return max(cases, key=lambda case: (case.is_measured, case.data is not None))


def _encode_protocol(protocol: ProtocolInfo) -> Document:
    return _encode_fields(protocol, _PROTOCOL_KEYS) | _encode_fields(protocol.decision, _DECISION_KEYS)


def _decode_protocol(document: Document) -> ProtocolInfo:
    decision = DecisionPolicy(**_decode_fields(document, _DECISION_KEYS))
    return ProtocolInfo(**_decode_fields(document, _PROTOCOL_KEYS), decision=decision)


def _encode_record(case: CaseResult, record: Record) -> Document:
    return {
        **_encode_fields(case, _CASE_KEYS),
        "config": case.configuration_id,
        **(_encode_fields(case.shape, _SHAPE_KEYS) if case.shape else dict.fromkeys(_SHAPE_KEYS)),
        **{name: record.metrics.get(name) for name in (*METRICS, *MONEY_METRIC_NAMES)},
        **_encode_fields(record, _RECORD_KEYS),
        "checkpoints": [_encode_fields(checkpoint, _CHECKPOINT_KEYS) for checkpoint in case.checkpoints],
    }


def encode_cases(cases: list[CaseResult]) -> Document:
    """Return the v4 document of cases that share a configuration."""
    shared = select_representative_case(cases)
    return {
        "schema_version": SCHEMA_VERSION,
        "dataset": shared.dataset,
        "config": shared.configuration_id,
        "protocol": _encode_protocol(shared.protocol),
        "data": _encode_fields(shared.data, _DATA_KEYS) if shared.data else None,
        "machine": _encode_fields(shared.machine, _MACHINE_KEYS) if shared.machine else {},
        "method_machines": {
            case.method: _encode_fields(case.machine, _MACHINE_KEYS)
            for case in cases
            if case.machine and case.machine != shared.machine
        },
        "score_profiles": {
            case.method: _encode_fields(case.score_profile, _PROFILE_KEYS) for case in cases if case.score_profile
        },
        "runs": [_encode_record(case, record) for case in cases for record in case.records],
    }


def _decode_record(entry: Document) -> Record:
    metrics = {name: entry[name] for name in (*METRICS, *MONEY_METRIC_NAMES) if entry.get(name) is not None}
    return Record(metrics=metrics, **_decode_fields(entry, _RECORD_KEYS))


def _decode_case(document: Document, entries: list[Document]) -> CaseResult:
    first = entries[0]
    machine = document["method_machines"].get(first["method"], document["machine"])
    profile = document["score_profiles"].get(first["method"])
    has_shape = all(first[key] is not None for key in _SHAPE_KEYS)
    return CaseResult(
        **_decode_fields(first, _CASE_KEYS),
        size=first["config"].removeprefix(f"{first['dataset']}-"),
        records=tuple(map(_decode_record, entries)),
        shape=SampleShape(**_decode_fields(first, _SHAPE_KEYS)) if has_shape else None,
        checkpoints=tuple(CheckpointInfo(**_decode_fields(item, _CHECKPOINT_KEYS)) for item in first["checkpoints"]),
        protocol=_decode_protocol(document["protocol"]),
        score_profile=ScoreProfile(**_decode_fields(profile, _PROFILE_KEYS)) if profile else None,
        machine=MachineInfo(**_decode_fields(machine, _MACHINE_KEYS)) if machine else None,
        data=DatasetInfo(**_decode_fields(document["data"], _DATA_KEYS)) if document["data"] else None,
    )


def decode_cases(document: Document) -> list[CaseResult]:
    """Return the cases of a v4 document of any release. A damaged one raises one of `DESERIALIZATION_ERRORS`."""
    document = upgrade_document(document)
    entries_by_method: dict[str, list[Document]] = {}
    for entry in document["runs"]:
        entries_by_method.setdefault(entry["method"], []).append(entry)
    if not entries_by_method:
        raise ValueError(f"{document['config']} has no records")
    cases = [_decode_case(document, entries) for entries in entries_by_method.values()]
    for case in cases:
        validate_case(case)
    return cases


def encode_verdicts(verdicts: list[Verdict]) -> list[Document]:
    """Return the content of findings.json."""
    return [_encode_fields(verdict, _VERDICT_KEYS) for verdict in verdicts]


def decode_verdicts(documents: list[Document]) -> list[Verdict]:
    """Return the verdicts in the content of findings.json."""
    return [Verdict(**_decode_fields(document, _VERDICT_KEYS)) for document in documents]


def format_gate_scope(gate: GateResult) -> str:
    """Return what is gated, as stored: `time and quality`, `quality`, or nothing."""
    scopes = {"time": gate.gates_time, "quality": gate.gates_quality}
    return " and ".join(name for name, is_gated in scopes.items() if is_gated)


def _encode_gate(gate: GateResult) -> Document:
    return {
        "baseline": gate.baseline_name,
        "gated": format_gate_scope(gate),
        "cases": [_encode_fields(case, _COMPARISON_KEYS) for case in gate.cases],
        "unselected": gate.unselected_count,
    }


def _decode_gate(document: Document) -> GateResult:
    return GateResult(
        baseline_name=document["baseline"],
        gates_quality="quality" in document["gated"],
        gates_time="time" in document["gated"],
        cases=tuple(CaseComparison(**_decode_fields(case, _COMPARISON_KEYS)) for case in document["cases"]),
        unselected_count=document["unselected"],
    )


def _encode_importances(importances: ColumnImportances) -> Document:
    columns = [_encode_fields(column, _IMPORTANCE_KEYS) for column in importances.columns]
    return _encode_fields(importances, _IMPORTANCES_KEYS) | {"columns": columns}


def _decode_importances(document: Document) -> ColumnImportances:
    columns = tuple(ColumnImportance(**_decode_fields(column, _IMPORTANCE_KEYS)) for column in document["columns"])
    return ColumnImportances(**_decode_fields(document, _IMPORTANCES_KEYS), columns=columns)


def encode_summary(run: Run, score_hashes: Mapping[str, str]) -> Document:
    """Return the content of run.json. `score_hashes` holds the SHA-256 of each configuration's .npz file."""
    return {
        "fraudbench": SCHEMA_VERSION,
        "configs": list(run.group_by_configuration()),
        "started": run.started_at,
        "complete": run.is_complete,
        "invalid_baseline_reason": run.invalid_baseline_reason,
        "scores_sha256": dict(score_hashes),
        "importances": {name: _encode_importances(item) for name, item in run.importances.items()},
        "comparison": _encode_gate(run.gate) if run.gate else None,
    }


def decode_run(summary: Document, cases: list[CaseResult], verdicts: list[Verdict]) -> Run:
    """Return the run that an upgraded run.json describes."""
    run = Run(
        cases=cases,
        verdicts=verdicts,
        started_at=summary["started"],
        is_complete=summary["complete"],
        importances={name: _decode_importances(item) for name, item in summary["importances"].items()},
        gate=_decode_gate(summary["comparison"]) if summary["comparison"] else None,
    )
    return replace(run, invalid_baseline_reason=summary["invalid_baseline_reason"] or run.diagnose_invalid_baseline())
