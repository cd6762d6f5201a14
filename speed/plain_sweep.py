"""The baseline of speed/sweep.py: the study's eight CPU methods in pandas and scikit-learn, without fraudbench.

Each method is an estimator that is fitted on all cores, and each stack is a `StackingClassifier`.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold, train_test_split
from xgboost.sklearn import XGBClassifier

SEEDS = 42, 43, 44
TREE_PARAMS = {"default": {"n_estimators": 200, "max_depth": 6}, "fast": {"n_estimators": 50, "max_depth": 3}}
STACK_BASES = "XGB_default", "CB_default", "LGB_default", "XGB_fast", "LGB_fast"


def read_table(directory: Path) -> pd.DataFrame:
    """Return the transactions joined with their identities."""
    transactions, identities = (
        pd.read_csv(next(directory.glob(f"train_{name}.csv*"))) for name in ("transaction", "identity")
    )
    return transactions.merge(identities, how="left", on="TransactionID").drop(columns="TransactionID")


def encode_features(train: pd.DataFrame, test: pd.DataFrame) -> tuple[Any, Any]:
    """Return z-scores with medians for blanks, and category codes in order of first appearance."""
    rows = pd.concat([train, test], ignore_index=True)
    numbers = rows.select_dtypes("number")
    numbers = numbers.fillna(numbers[: len(train)].median()).fillna(0)
    mean, deviation = numbers[: len(train)].mean(), numbers[: len(train)].std(ddof=0).replace(0, 1)
    columns = dict(((numbers - mean) / deviation).items())
    matrix = np.column_stack(
        [columns[name] if name in columns else pd.factorize(rows[name], use_na_sentinel=False)[0] for name in rows]
    ).astype(np.float32)
    return matrix[: len(train)], matrix[len(train) :]


def create_models(seed: int, class_ratio: float) -> dict[str, Any]:
    """Return the unfitted estimators by name."""
    common_params: dict[str, Any] = {"learning_rate": 0.1, "random_state": seed}
    models: dict[str, Any] = {}
    for suffix, tree_params in TREE_PARAMS.items():
        params: dict[str, Any] = common_params | tree_params
        models[f"XGB_{suffix}"] = XGBClassifier(**params, scale_pos_weight=class_ratio)
        models[f"LGB_{suffix}"] = LGBMClassifier(**params, class_weight="balanced", verbose=-1)
        models[f"CB_{suffix}"] = CatBoostClassifier(
            **params, scale_pos_weight=class_ratio, verbose=0, allow_writing_files=False
        )
    models["CB_fast"].set_params(leaf_estimation_iterations=1)
    bases = [(name, models[name]) for name in STACK_BASES]
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    models["LogisticMeta_GBM"] = StackingClassifier(bases, LogisticRegression(), cv=folds)
    models["XGBMeta_GBM"] = StackingClassifier(bases, XGBClassifier(**common_params | TREE_PARAMS["fast"]), cv=folds)
    return models


def iter_records(table: pd.DataFrame, sizes: list[int], methods: list[str] | None) -> Iterator[dict[str, Any]]:
    """Yield the metrics and the fit time of each size, seed and method."""
    labels = table.pop("isFraud").to_numpy()
    pool_indices, test_indices = train_test_split(
        np.arange(len(labels)), test_size=min(20_000, len(labels) // 5), stratify=labels, random_state=SEEDS[0]
    )
    test_labels = labels[test_indices]
    for size in sizes:
        for seed in SEEDS:
            indices, _ = train_test_split(
                pool_indices, train_size=size, stratify=labels[pool_indices], random_state=seed
            )
            train, test = encode_features(table.iloc[indices], table.iloc[test_indices])
            models = create_models(seed, class_ratio=size / labels[indices].sum() - 1)
            for name in methods or models:
                start_time = time.perf_counter()
                models[name].fit(train, labels[indices])
                record = {"n_train": size, "seed": seed, "method": name, "fit_time": time.perf_counter() - start_time}
                scores = models[name].predict_proba(test)[:, 1]
                fpr, recall, _ = roc_curve(test_labels, scores)
                yield record | {
                    "roc_auc": roc_auc_score(test_labels, scores),
                    "average_precision": average_precision_score(test_labels, scores),
                    "recall_at_1_percent_fpr": recall[fpr <= 0.01].max(),
                }


def main() -> None:
    """Write one record per size, seed and method as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds train_transaction.csv and train_identity.csv")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 2000, 5000, 10_000, 20_000])
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.write_text(json.dumps(list(iter_records(read_table(args.directory), args.sizes, args.methods))))


if __name__ == "__main__":
    main()
