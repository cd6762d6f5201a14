"""The reference of speed/tables.py: the same methods by direct library calls.

python -m speed.reference_implementation FILE SIZE,... [CHECKPOINT]
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from xgboost.sklearn import XGBClassifier, XGBRegressor

from harness.utils.typing import Array

_CATBOOST_QUIET = {"verbose": 0, "allow_writing_files": False}


def iter_booster_scores(train: Array, labels: Array, test: Array, params: dict[str, Any]) -> Iterator[Array]:
    """Yield the test scores of XGB_default, CB_default, LGB_default and LogisticMeta_GBM."""
    class_weight = {"scale_pos_weight": (labels == 0).sum() / labels.sum()}
    fast_params: dict[str, Any] = params | {"n_estimators": 50, "max_depth": 3}
    bases: list[Any] = [
        XGBClassifier(**params, **class_weight),
        CatBoostClassifier(**params, **class_weight, **_CATBOOST_QUIET),
        LGBMClassifier(**params, class_weight="balanced", verbose=-1),
        XGBClassifier(**fast_params, **class_weight),
        LGBMClassifier(**fast_params, class_weight="balanced", verbose=-1),
    ]
    folds = StratifiedKFold(5, shuffle=True, random_state=params["random_state"])
    stack = StackingClassifier([(str(index), base) for index, base in enumerate(bases)], LogisticRegression(), cv=folds)
    for model in (*bases[:3], stack):
        yield model.fit(train, labels).predict_proba(test)[:, 1]


def iter_student_scores(
    train: Array, labels: Array, test: Array, params: dict[str, Any], checkpoint: str
) -> Iterator[Array]:
    """Yield the test scores of a teacher and its three soft students, which share its out-of-fold scores."""
    if "tabicl" in Path(checkpoint).name:
        from tabicl import TabICLClassifier as Teacher
    else:
        from tabpfn import TabPFNClassifier as Teacher
    teacher = Teacher(model_path=checkpoint, random_state=params["random_state"])
    yield clone(teacher).fit(train, labels).predict_proba(test)[:, 1]
    folds = StratifiedKFold(5, shuffle=True, random_state=params["random_state"])
    soft_labels = cross_val_predict(teacher, train, labels, cv=folds, method="predict_proba")[:, 1]
    regressors: list[Any] = [
        XGBRegressor(**params, objective="binary:logistic"),
        CatBoostRegressor(**params, **_CATBOOST_QUIET),
        LGBMRegressor(**params, verbose=-1),
    ]
    for model in regressors:
        yield model.fit(train, soft_labels).predict(test).clip(0, 1)


def main(table_path: str, sizes: str, checkpoint: str | None = None) -> None:
    """Print the four metrics of each size, seed and method."""
    table = pd.read_csv(table_path)
    labels = table.pop("fraud").to_numpy()
    pool_indices, test_indices = train_test_split(
        np.arange(len(labels)), test_size=min(20_000, len(labels) // 5), stratify=labels, random_state=42
    )
    test_labels = labels[test_indices]
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
    )
    for size in map(int, sizes.split(",")):
        for seed in (42, 43, 44):
            train_indices = pool_indices
            if size < len(pool_indices):
                train_indices, _ = train_test_split(
                    pool_indices, train_size=size, stratify=labels[pool_indices], random_state=seed
                )
            params = {"n_estimators": 200, "max_depth": 6, "learning_rate": 0.1, "random_state": seed}
            train = encoder.fit_transform(table.iloc[train_indices])
            inputs = train, labels[train_indices], encoder.transform(table.iloc[test_indices]), params
            for scores in iter_student_scores(*inputs, checkpoint) if checkpoint else iter_booster_scores(*inputs):
                fpr, recall, _ = roc_curve(test_labels, scores)
                recalls = (recall[fpr <= max_fpr].max() for max_fpr in (0.01, 0.05))
                print(roc_auc_score(test_labels, scores), average_precision_score(test_labels, scores), *recalls)


if __name__ == "__main__":
    main(*sys.argv[1:])
