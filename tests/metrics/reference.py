"""Reference values from scikit-learn, and metrics of the kinds that the registry must support."""

import math

from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from harness.metrics.registry import Metric

SQUARED_ERROR = Metric(
    name="squared_error",
    label="squared error",
    short_label="MSE",
    default_tolerance=0.01,
    greater_is_better=False,
    value_range=(0, math.inf),
    compute=lambda inputs: inputs.sum_rows((inputs.scores - inputs.labels) ** 2) / inputs.sum_rows(inputs.labels >= 0),
)
EXPECTED_SAVINGS = Metric(
    name="expected_savings",
    label="expected savings",
    short_label="Savings",
    default_tolerance=100,
    value_range=(-math.inf, math.inf),
    requires=("amounts",),
    compute=lambda inputs: inputs.sum_rows(inputs.scores * (inputs.amounts * inputs.labels - 10)),
)


def compute_reference_metrics(labels, scores, weights=None):
    fpr, recall, _ = roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    return {
        "roc_auc": roc_auc_score(labels, scores, sample_weight=weights),
        "average_precision": average_precision_score(labels, scores, sample_weight=weights),
        "recall_at_1pct_fpr": recall[fpr <= 0.01].max(),
        "recall_at_5pct_fpr": recall[fpr <= 0.05].max(),
    }
