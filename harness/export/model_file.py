"""The document inside a model file: saves an `ExportedModel`, and loads it."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from harness.analysis.calibration import Calibration
from harness.datasets.columns import Column
from harness.datasets.event_log import EventSchema
from harness.export.archive import ModelFileError, read_archive, translate_decoding_errors, write_archive
from harness.export.estimator_codecs import PICKLE_TYPE, decode_estimator, encode_estimator
from harness.export.event_store import EventStore
from harness.export.history import ModelHistory
from harness.export.labels import LabelParser
from harness.export.model import ExportedModel
from harness.export.preprocessor_codecs import decode_preprocessor, encode_preprocessor
from harness.export.row_parser import FileNotation, RowParser
from harness.history.events import Events
from harness.history.plan import HistoryPlan
from harness.methods.composition import Composition, Stacking, TeacherFeatures
from harness.methods.pipeline import FittedPipeline
from harness.preprocessing.views import Preprocessor
from harness.schema.parser import ColumnParser

# A base is evaluated once per reference, so the work can grow exponentially with the number of parts.
_MAX_EVALUATION_COUNT = 1000

type Document = dict[str, Any]

# What an estimator receives. A soft student receives the features alone, as a plain method does.
_COMPOSITIONS: dict[str, Composition | None] = {
    "features": None,
    "base_scores": Stacking(),
    "features_and_base_scores": TeacherFeatures(),
}


def save_model(model: ExportedModel, path: Path) -> None:
    """Write `model`, whose pipeline holds the estimators that the benchmark fits."""
    columns = model.row_parser.columns
    column_indices = {column: index for index, column in enumerate(columns)}
    parts = _list_parts(model.pipeline)
    preprocessors = {part.view_key: part.preprocessor for part in parts if part.preprocessor is not None}
    view_indices = {view_key: index for index, view_key in enumerate(preprocessors)}
    document = {
        "metadata": model.metadata,
        "threshold": model.threshold,
        "calibration": model.calibration and asdict(model.calibration),
        "columns": [_encode_column(column) for column in columns],
        "parsers": [parser.to_dict() for parser in model.row_parser.parsers.values()],
        "notation": asdict(model.row_parser.notation),
        "history": model.history and _encode_history(model.history),
        "preprocessors": [encode_preprocessor(each, column_indices) for each in preprocessors.values()],
        "parts": [
            {
                "input": _describe_input(part),
                "preprocessor": view_indices.get(part.view_key),
                "bases": [parts.index(base) for base in part.bases],
                "estimator": encode_estimator(part.estimator),
            }
            for part in parts
        ],
    }
    write_archive(path, document)


def load_model(path: str | os.PathLike[str], *, allow_pickle: bool = False, thread_count: int = 1) -> ExportedModel:
    """Load a file that `fraudbench export` wrote.

    Parameters
    ----------
    path : path-like
    allow_pickle : bool
        Whether to load a user's own model, which runs code from the file. A built-in method needs no such code.
    thread_count : int
        The threads of a built-in method. One is fastest for single records. The scores do not depend on it.

    Raises
    ------
    FraudbenchError
        If the file is damaged, has a later format, or needs `allow_pickle`.
    """
    path = Path(path)
    document = read_archive(path)
    with translate_decoding_errors(path):
        uses_pickle = any(part["estimator"]["type"] == PICKLE_TYPE for part in document["parts"])
        if uses_pickle and not allow_pickle:
            raise ModelFileError(
                f"{path} holds a pickled model, and loading it runs code from the file. If you trust its source, "
                "pass --allow-pickle, or allow_pickle=True to load_model."
            )
        model = _decode_model(document, thread_count)
        # A blank row passes through every component, and fails if their shapes disagree. A user's model may refuse it.
        if not uses_pickle:
            model.score_rows({name: np.array([None]) for name in model.column_names})
            model.score_record(dict.fromkeys(model.column_names))
    return model


def _list_parts(pipeline: FittedPipeline) -> list[FittedPipeline]:
    """Return each distinct part once, after its bases."""
    return list(dict.fromkeys([*(part for base in pipeline.bases for part in _list_parts(base)), pipeline]))


def _describe_input(part: FittedPipeline) -> str:
    if not part.bases:
        return "features"
    return "base_scores" if part.preprocessor is None else "features_and_base_scores"


def _encode_column(column: Column) -> Document:
    return {"name": column.name, "kind": column.kind, "has_clock": column.has_clock, "entity": column.entity}


def _encode_history(history: ModelHistory) -> Document:
    events = history.store.events
    return {
        "plan": history.plan.to_dict(),
        "schema": history.schema.to_dict(),
        "target": asdict(history.label_parser),
        "times": events.times,
        "labels": events.labels,
        "amounts": events.amounts,
        "entities": [
            {"name": name, "codes": codes, "keys": history.store.keys[name]} for name, codes in events.entities.items()
        ],
    }


def _decode_history(document: Document) -> ModelHistory:
    entities, target = document["entities"], document["target"]
    events = Events(
        times=document["times"],
        entities={entity["name"]: entity["codes"] for entity in entities},
        labels=document["labels"],
        amounts=document["amounts"],
    )
    return ModelHistory(
        plan=HistoryPlan.from_dict(document["plan"]),
        schema=EventSchema.from_dict(document["schema"]),
        label_parser=LabelParser(
            column_name=target["column_name"],
            fraud_labels=tuple(target["fraud_labels"]),
            legitimate_labels=tuple(target["legitimate_labels"]),
        ),
        store=EventStore(events, {entity["name"]: entity["keys"] for entity in entities}),
    )


def _decode_calibration(document: Document, threshold: float) -> Calibration:
    calibration = Calibration.from_dict(document)
    knots = np.array(calibration.knots)
    if len(knots) < 2 or len(knots) != len(calibration.log_odds) or (np.diff(knots) <= 0).any():
        raise ValueError("the calibration needs at least two increasing knots, each with its log-odds")
    if not np.isclose(calibration.threshold, threshold, rtol=1e-9, atol=0):
        raise ValueError("the threshold is not that of the calibration")
    return calibration


def _decode_pipeline(documents: list[Document], preprocessors: list[Preprocessor], thread_count: int) -> FittedPipeline:
    parts: list[FittedPipeline] = []
    evaluation_counts: list[int] = []
    for document in documents:
        evaluation_counts.append(1 + sum(evaluation_counts[index] for index in document["bases"]))
        if evaluation_counts[-1] > _MAX_EVALUATION_COUNT:
            raise ValueError(f"one prediction would evaluate more than {_MAX_EVALUATION_COUNT} estimators")
        view_index = document["preprocessor"]
        part = FittedPipeline(
            estimator=decode_estimator(document["estimator"], thread_count),
            view_key=str(view_index),
            preprocessor=None if view_index is None else preprocessors[view_index],
            composition=_COMPOSITIONS[document["input"]],
            bases=[parts[index] for index in document["bases"]],
        )
        parts.append(part)
    return parts[-1]


def _decode_model(document: Document, thread_count: int) -> ExportedModel:
    columns = [Column(storage_index=index, **fields) for index, fields in enumerate(document["columns"])]
    preprocessors = [decode_preprocessor(each, columns) for each in document["preprocessors"]]
    parsers = {fields["name"]: ColumnParser.from_dict(fields) for fields in document["parsers"]}
    threshold = float(document["threshold"])
    calibration = document["calibration"] and _decode_calibration(document["calibration"], threshold)
    return ExportedModel(
        pipeline=_decode_pipeline(document["parts"], preprocessors, thread_count),
        row_parser=RowParser(columns, parsers, FileNotation(**document["notation"])),
        history=document["history"] and _decode_history(document["history"]),
        calibration=calibration,
        # exp() may round differently here than where the file was written, and the scores are relative to this value.
        threshold=calibration.threshold if calibration else threshold,
        metadata=dict(document["metadata"]),
    )
