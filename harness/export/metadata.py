"""The part of a model file's metadata that describes the fitted pipeline and the user's values in it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.estimators.user import UserModelAdapter
from harness.estimators.wrapper import ClassifierAdapter
from harness.execution.samples import Sample
from harness.export.history import ModelHistory
from harness.export.row_parser import RowParser
from harness.methods.fraudgbm import FraudGBM
from harness.methods.pipeline import FittedPipeline


def describe_training(sample: Sample) -> dict[str, Any]:
    """Return the number of training rows, and the time of the latest as text, if the table has event times."""
    table, last_time = sample.table, None
    times = np.empty(0) if table.times is None else table.times[sample.train_rows.row_indices]
    if table.time_scale is not None and np.isfinite(times).any():
        value = float(times[np.isfinite(times)].max())
        last_time = str(np.datetime64(int(value), "s")) if table.time_scale.is_date else f"{value:.15g}"
    return {"row_count": len(sample.labels), "last_time": last_time}


def describe_contents(pipeline: FittedPipeline, row_parser: RowParser, history: ModelHistory | None) -> list[str]:
    """Return a phrase for each kind of value from the user's table that the file holds."""
    contents = ["column names, and statistics of the training rows such as medians and split points"]
    for column in row_parser.columns:
        categories = row_parser.parsers[column.name].categories if column.kind == "category" else None
        if categories is not None:
            contents.append(f"the {len(categories):,} categories of {column.name!r}")
        elif column.kind == "text":
            contents.append(f"hashes of the frequent words of {column.name!r}")
    for estimator in _iter_estimators(pipeline):
        if isinstance(estimator, UserModelAdapter):
            contents.append("a pickle of your model, with its code and whatever it keeps of its training rows")
        elif isinstance(estimator, ClassifierAdapter) and isinstance(estimator.classifier, FraudGBM):
            model = estimator.classifier
            names = [model.feature_names_in_[index] for index, _ in model.encoder_.to_state()["column_statistics"]]
            # History features are derived values, and the history itself is listed below.
            listing = ", ".join(repr(name) for name in names if name in row_parser.parsers)
            if listing:
                contents.append(f"each training value of {listing}, with its numbers of rows and frauds")
    if history is not None:
        schema = history.schema
        names = [*schema.time_columns, *schema.entity_columns, *filter(None, [schema.amount_column])]
        listing = ", ".join(map(repr, [*names, history.label_parser.column_name]))
        contents.append(f"the values of {listing} in all {len(history.store.events.times):,} rows, as history")
    return contents


def _iter_estimators(pipeline: FittedPipeline) -> Iterator[object]:
    yield pipeline.estimator
    for base in pipeline.bases:
        yield from _iter_estimators(base)
