"""Constructs results with chosen properties."""

from dataclasses import fields, replace

import numpy as np
from scipy.special import ndtri

from harness.datasets.info import DatasetInfo
from harness.methods.registry import METHODS
from harness.metrics.decision import DecisionPolicy
from harness.metrics.registry import METRICS, compute_metrics
from harness.results.models import CaseResult, Predictions, Record, SampleShape
from harness.splitting.protocol import EvaluationRows, ProtocolInfo
from harness.utils.system import MachineInfo

MACHINE = MachineInfo(
    system="Linux x86_64",
    processor="Test CPU",
    core_count=2,
    memory_bytes=2**33,
    thread_count=1,
    worker_count=1,
    libraries={"python": "3.14.0"},
)
_RECORD_FIELDS = {field.name for field in fields(Record)}


def create_scores(auc, fraud_count, legitimate_count, seed=0):
    """Return normal scores with the given AUC, frauds first. `seed` permutes the scores within each class."""
    rng = np.random.RandomState(seed)
    frauds, legitimate = (rng.permutation(ndtri((np.arange(n) + 0.5) / n)) for n in (fraud_count, legitimate_count))
    return np.concatenate([frauds + np.sqrt(2) * ndtri(auc), legitimate])


def create_predictions(aucs, fraud_count=200, legitimate_count=2000, first_seed=0):
    """Return predictions with one row of scores per AUC."""
    labels = np.repeat([1, 0], [fraud_count, legitimate_count]).astype(np.int8)
    scores = [create_scores(auc, fraud_count, legitimate_count, seed) for seed, auc in enumerate(aucs, first_seed)]
    rows = EvaluationRows(labels=labels, row_indices=np.arange(len(labels)), windows=np.zeros(len(labels), np.int8))
    return Predictions(rows, np.array(scores))


def create_case(
    configuration_id,
    method,
    aucs,
    fraud_count=200,
    legitimate_count=2000,
    flags=(),
    *,
    validation_auc=None,
    ablation_auc=None,
    origin="study",
    **overrides,
):
    """Return a measured case with one seed per AUC.

    `overrides` replace a metric or a field of Record (a list gives one value per seed), or a field of CaseResult.
    """
    dataset, _, size = configuration_id.rpartition("-")
    test = create_predictions(aucs, fraud_count, legitimate_count)
    row_count = fraud_count + legitimate_count
    seed_overrides = {name: overrides.pop(name) for name in list(overrides) if name in {*METRICS, *_RECORD_FIELDS}}

    records = []
    for index, scores in enumerate(test.scores):
        values = {"seed": 42 + index, "flags": tuple(flags), "fit_time": 1.0, "predict_time": 0.1, "peak_memory": 0}
        values["metrics"] = compute_metrics(test.rows.labels, scores)
        for name, value in seed_overrides.items():
            target = values["metrics"] if name in METRICS else values
            target[name] = value[index] if isinstance(value, list) else value
        records.append(Record(**values))

    case_fields = {
        "dataset": dataset,
        "size": size,
        "method": method,
        "family": METHODS[method].family.value if method in METHODS else "yours",
        "status": "ok",
        "relative_cost": 1.0,
        "records": tuple(records),
        "shape": SampleShape(
            train_row_count=int(size.replace("k", "000")) if size[0].isdigit() else 30_000,
            test_row_count=row_count,
            test_fraud_count=fraud_count,
            feature_count=3,
        ),
        "device": "cpu",
        "protocol": ProtocolInfo(seeds=tuple(record.seed for record in records), split="random", max_test_rows=20_000),
        "machine": MACHINE,
        "data": DatasetInfo(
            name=dataset,
            origin=origin,
            fingerprint="f",
            row_count=5 * row_count,
            feature_count=3,
            fraud_count=5 * fraud_count,
            positive_note="1 is fraud.",
        ),
        "test": test,
    }
    if validation_auc is not None:
        case_fields["validation"] = create_predictions([validation_auc], fraud_count, legitimate_count, first_seed=100)
    if ablation_auc is not None:
        case_fields["ablation"] = create_predictions([ablation_auc], fraud_count, legitimate_count)
    return CaseResult(**case_fields | overrides)


def create_unmeasured_case(configuration_id, method, status, reason):
    """Return a skipped or failed case with three seeds."""
    records = tuple(Record(seed=seed) for seed in (42, 43, 44))
    empty_fields = {"records": records, "shape": None, "device": None, "data": None, "test": None}
    return create_case(configuration_id, method, [0.5] * 3, 2, 2, status=status, reason=reason, **empty_fields)


def apply_decision(case, **options):
    """Return `case` with the `DecisionPolicy` of `options`."""
    return replace(case, protocol=replace(case.protocol, decision=DecisionPolicy(**options)))


def add_row_data(case, *, amount_seed=0, day_count=10.0, **row_fields):
    """Return `case` with log-normal amounts, `day_count` days of shuffled event times, and further row fields."""

    def add_to_predictions(predictions):
        rng, row_count = np.random.default_rng(amount_seed), len(predictions.rows.labels)
        times = 1_700_000_000 + rng.uniform(0, day_count * 86_400, row_count)
        values = {"amounts": rng.lognormal(4, 1, row_count), "times": times, "day_count": day_count} | row_fields
        return Predictions(replace(predictions.rows, **values), predictions.scores)

    names = [name for name in ("test", "validation", "ablation", "without_history") if getattr(case, name)]
    predictions = {name: add_to_predictions(getattr(case, name)) for name in names}
    return replace(case, protocol=replace(case.protocol, amount_column="amount"), **predictions)
