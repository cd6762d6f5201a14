"""A plain pandas and LightGBM script that trains a model, or scores a file with it. It imports nothing of fraudbench.

It has the trees of LGB_fast, but no type inference, calibration, history or verification.

    python speed/scoring_baseline.py train TABLE TARGET MODEL
    python speed/scoring_baseline.py predict MODEL TABLE OUTPUT
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

type PlainModel = tuple[Any, dict[str, pd.Index[Any] | None]]


def read_table(path: Path) -> pd.DataFrame:
    """Return a Parquet or CSV file."""
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def encode_frame(frame: pd.DataFrame, categories_by_name: dict[str, pd.Index[Any] | None]) -> Any:
    """Return a matrix of the numbers, and of category codes for all other columns."""
    columns = [
        frame[name].to_numpy(np.float32) if categories is None else categories.get_indexer(pd.Index(frame[name]))
        for name, categories in categories_by_name.items()
    ]
    return np.array(columns, np.float32).T


def train_model(frame: pd.DataFrame, target: str, thread_count: int | None = None) -> PlainModel:
    """Return a classifier, and the categories of each column that is not numeric."""
    frame = frame.dropna(subset=target)
    categories_by_name = {
        str(name): None if pd.api.types.is_numeric_dtype(column) else pd.Index(column.dropna().unique())
        for name, column in frame.drop(columns=target).items()
    }
    classifier = lightgbm.LGBMClassifier(n_estimators=50, max_depth=3, n_jobs=thread_count, verbosity=-1)
    return classifier.fit(encode_frame(frame, categories_by_name), frame[target]), categories_by_name


def predict_scores(model: PlainModel, frame: pd.DataFrame) -> Any:
    """Return each row's probability of the second class."""
    classifier, categories_by_name = model
    return classifier.predict_proba(encode_frame(frame, categories_by_name))[:, 1]


def main() -> None:
    """Run the command in `sys.argv`."""
    match sys.argv[1:]:
        case ["train", table_path, target, model_path]:
            Path(model_path).write_bytes(pickle.dumps(train_model(read_table(Path(table_path)), target)))
        case ["predict", model_path, table_path, output_path]:
            scores = predict_scores(pickle.loads(Path(model_path).read_bytes()), read_table(Path(table_path)))
            pd.DataFrame({"score": scores, "alert": (scores >= 0.5).astype(int)}).to_csv(output_path)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
