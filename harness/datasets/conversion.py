"""Converts a dataset's files into a cache entry: reads them, types the columns, assigns roles and selects features."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from harness.datasets import providers
from harness.datasets import table as layout
from harness.datasets.column_store import decode_values
from harness.datasets.column_types import TypedTable, infer_table_types
from harness.datasets.event_log import EventSchema, extract_event_log
from harness.datasets.event_time import EventTimes, read_event_times
from harness.datasets.features import FeatureSelection, describe_suspicion, select_study_features, select_user_features
from harness.datasets.groups import describe_groups
from harness.datasets.info import DatasetInfo
from harness.datasets.ingestion import IngestedTable, ingest_source
from harness.datasets.leakage import LeakageDetector
from harness.datasets.registry import DatasetSpec
from harness.datasets.role_detection import detect_history_roles, detect_split_roles
from harness.datasets.roles import NamedColumns, resolve_named_columns
from harness.datasets.timeline import select_non_test_rows
from harness.events import ConversionProgress, Listener
from harness.exceptions import DataError
from harness.history.event_log import decode_events
from harness.readers.base import TableSource
from harness.schema.labels import parse_labels
from harness.utils.hashing import hash_values
from harness.utils.io import write_json
from harness.utils.typing import Array

_MAX_UNCONFIRMED_FRAUD_FRACTION = 0.75


@dataclass(frozen=True, kw_only=True, eq=False)
class _Conversion:
    """The results of the steps of one conversion."""

    ingested: IngestedTable
    table: TypedTable
    labels: Array
    times: EventTimes | None
    named: NamedColumns
    selection: FeatureSelection


def convert_dataset(dataset: DatasetSpec, files: list[Path], directory: Path, listener: Listener) -> None:
    """Write the cache entry of `dataset` into the empty `directory`."""
    with tempfile.TemporaryDirectory(dir=directory) as scratch_directory:
        source = providers.open_source(dataset, files, Path(scratch_directory))
        named = resolve_named_columns(dataset, source.column_names)
        text_columns = frozenset(filter(None, (named.target, named.group, *named.entities)))
        reporting_source = _report_progress(source, dataset.name, listener)
        ingested = ingest_source(reporting_source, directory / layout.CELLS_FILE, named.target, text_columns)
        with source.locate_errors():
            labels, positive_note = _read_labels(ingested, dataset, named.target)
            table = infer_table_types(ingested, source, dataset, named)

        _check_numeric_roles(table, named)
        is_user_table = dataset.origin == "user"
        named = detect_split_roles(table, labels, dataset, named) if is_user_table else named
        times = read_event_times(table, named.time, is_user_table=is_user_table) if named.time else None
        named, selection = _select_features(table, labels, times, dataset, source, named)
        conversion = _Conversion(
            ingested=ingested, table=table, labels=labels, times=times, named=named, selection=selection
        )
        event_hash = _write_event_log(conversion, source, directory)

    feature_names = {column.name for column in selection.features}
    feature_names.update(selection.text_names)
    kinds = {name: "text" if name in selection.text_names else column.kind for name, column in table.columns.items()}
    source_shape = ingested.row_count, len(feature_names) + len(named.scores)
    history_reasons = {
        name: "an entity, used through its history" for name in named.entities if name not in feature_names
    }
    info = DatasetInfo(
        name=dataset.name,
        origin=dataset.origin,
        files=tuple(file.name for file in files),
        terms=dataset.terms,
        fingerprint=_compute_fingerprint(conversion),
        input_fingerprint=_compute_input_fingerprint(conversion, event_hash),
        row_count=ingested.row_count,
        feature_count=len(feature_names),
        fraud_count=int(labels.sum()),
        is_partial=bool(dataset.shapes) and source_shape not in dataset.shapes,
        positive_note=positive_note,
        column_kinds={name: kind for name, kind in kinds.items() if is_user_table and name in feature_names},
        excluded_columns=selection.excluded_columns | history_reasons,
        date_columns=tuple(selection.date_columns),
        repeating_identifiers=tuple(
            name for name in selection.repeating_identifiers if name not in (*named.entities, *selection.text_names)
        ),
        suspicious_columns={name: leak.auc for leak in reversed(selection.leaks) for name in leak.column_names},
        notes=(*source.notes, *_list_notes(conversion)),
    )
    _write_entry(conversion, info, directory)


def _read_labels(ingested: IngestedTable, dataset: DatasetSpec, target: str) -> tuple[Array, str]:
    if not ingested.row_count:
        if ingested.unlabeled_row_count:
            raise DataError(f"Column {target!r} holds no labels.")
        raise DataError("The file has a header but no rows.")
    storage_index = ingested.column_names.index(target)
    (codes,) = ingested.store.iter_columns([storage_index])
    dictionary = ingested.pop_dictionary(storage_index, codes)
    is_fraud, note = parse_labels(
        target, dictionary.strings, dictionary.row_counts, dataset.positive, ingested.unlabeled_row_count
    )
    labels = decode_values(codes, is_fraud[dictionary.string_indices])
    if not dataset.positive and labels.mean() > _MAX_UNCONFIRMED_FRAUD_FRACTION:
        raise DataError(
            f"{note} That would make {labels.mean():.0%} of the rows fraud. Say which label is fraud with "
            "--fraud-positive."
        )
    return labels, note


def _report_progress(source: TableSource, dataset_name: str, listener: Listener) -> TableSource:
    """Return `source` with an event after each batch."""

    def iter_batches(text_columns: frozenset[str]) -> Iterator[pa.RecordBatch]:
        row_count = 0
        for batch in source.iter_batches(text_columns):
            yield batch
            row_count += batch.num_rows
            listener(ConversionProgress(dataset_name, row_count, source.estimated_row_count))
        listener(ConversionProgress(dataset_name, row_count, is_read=True))

    return replace(source, iter_batches=iter_batches)


def _check_numeric_roles(table: TypedTable, named: NamedColumns) -> None:
    for option, names in (("amount", filter(None, [named.amount])), ("score-columns", named.scores)):
        for name in names:
            if table.columns[name].kind != "number" or not np.isfinite(table.read_column(name)).any():
                raise DataError(f"--fraud-{option} needs a column of numbers, which {name!r} is not.")


def _select_features(
    table: TypedTable,
    labels: Array,
    times: EventTimes | None,
    dataset: DatasetSpec,
    source: TableSource,
    named: NamedColumns,
) -> tuple[NamedColumns, FeatureSelection]:
    """Return `named` with the detected amount and entities, and the features."""
    used_names = {*named.keep, *named.time, named.group}
    excluded = {name: why for name, why in source.ignored_columns.items() if name in table.columns.keys() - used_names}
    excluded |= dict.fromkeys(sorted(named.drop), "dropped on request" if dataset.origin == "user" else "an identifier")
    excluded |= dict.fromkeys(named.scores, "an existing score")
    if dataset.origin != "user":
        return named, select_study_features(table, excluded)
    split_times = None if dataset.split == "random" else times
    # Test labels must decide nothing, not even whether the run stops.
    row_indices = select_non_test_rows(split_times.values, dataset, split_times.scale) if split_times else None
    detector = LeakageDetector(labels, row_indices, table.group_keys)
    named = detect_history_roles(
        table, dataset, named, ignored_names=set(excluded), times=split_times, detector=detector
    )
    selection = select_user_features(table, excluded, named, detector, split_times)
    if not (selection.features or selection.text_names or named.entities):
        reasons = "; ".join(f"{name!r} is {reason}" for name, reason in selection.excluded_columns.items())
        raise DataError(f"No feature is left ({reasons}). Name the ones to use with --fraud-keep.")
    return named, selection


def _write_event_log(conversion: _Conversion, source: TableSource, directory: Path) -> str | None:
    """Write the events of a table with entities and times, and return their hash."""
    named, table, times = conversion.named, conversion.table, conversion.times
    if not named.entities or times is None:
        return None
    # An amount that is no feature, such as a dropped one, may be recorded after the label.
    is_amount_feature = any(column.name == named.amount for column in conversion.selection.features)
    schema = EventSchema.from_table(table, times, named.entities, named.amount if is_amount_feature else None)
    with source.locate_errors():
        log = extract_event_log(schema, table, times, conversion.labels, conversion.ingested, source)
    write_json(directory / layout.EVENT_SCHEMA_FILE, schema.to_dict())
    with pa.ipc.new_file(str(directory / layout.EVENT_LOG_FILE), log.schema) as writer:
        writer.write_table(log)
    events = decode_events(log)
    arrays = events.times, events.labels, events.amounts, *events.entities.values()
    return hash_values(named.entities, [_hash_array(values) for values in arrays])


def _hash_array(values: Array | None) -> str | None:
    return None if values is None else xxhash.xxh3_128_hexdigest(values.data)


def _compute_input_fingerprint(conversion: _Conversion, event_hash: str | None) -> str:
    table = conversion.table
    hashes = {name: _hash_array(table.read_column(name)) for name in conversion.named.scores}
    for name in conversion.selection.text_names:
        text_hash = xxhash.xxh3_128(table.read_column(name).data)
        for text in pc.unique(table.texts[name]).drop_null():
            text_hash.update(text.as_buffer())
        hashes[name] = text_hash.hexdigest()
    return hash_values(hashes, event_hash) if hashes or event_hash else ""


def _get_row_arrays(conversion: _Conversion) -> dict[str, Array | None]:
    times = conversion.times.values if conversion.times else None
    return {"labels": conversion.labels, "times": times, "groups": conversion.selection.groups}


def _compute_fingerprint(conversion: _Conversion) -> str:
    """Hash the typed features, labels, times and groups. Stored baselines depend on this definition."""
    selection, number_hashes = conversion.selection, conversion.ingested.number_hashes
    column_hashes, categories = {}, {}
    for column in selection.features:
        name = column.name
        column_hashes[name] = selection.value_hashes.get(name) or number_hashes[column.storage_index].hexdigest()
        column_categories = conversion.table.parsers[name].categories
        if column_categories is not None:
            categories[name] = column_categories.to_pylist()
    row_hashes = [_hash_array(values) for values in _get_row_arrays(conversion).values()]
    return hash_values(column_hashes, categories, row_hashes)


def _list_notes(conversion: _Conversion) -> list[str]:
    named, notes = conversion.named, []
    if conversion.ingested.unlabeled_row_count:
        history_note = " They count only as events in the history of other rows." if named.entities else ""
        notes.append(f"{conversion.ingested.unlabeled_row_count:,} rows have no label and are left out.{history_note}")
    unused_names = named.drop - {*named.time, named.group}
    notes.extend(note for name, note in conversion.table.notes.items() if name not in unused_names)
    notes.extend(
        f"Column {name!r} is read as free text. Leave it out with --fraud-drop."
        for name in conversion.selection.text_names
    )
    undated_count = np.count_nonzero(~np.isfinite(conversion.times.values)) if conversion.times else 0
    if undated_count:
        notes.append(f"{undated_count:,} rows have no {','.join(named.time)!r} and are left out of a split by time.")
    if conversion.selection.groups is not None:
        notes.append(describe_groups(conversion.selection.groups, named.group))
    notes.extend(map(describe_suspicion, conversion.selection.leaks))
    return notes


def _write_string_batches(path: Path, batches: Iterable[pa.Array]) -> None:
    schema = pa.schema({"string": pa.large_string()})
    with pa.ipc.new_file(str(path), schema) as writer:
        for strings in batches:
            writer.write_batch(pa.record_batch([strings.cast(pa.large_string())], schema=schema))


def _write_entry(conversion: _Conversion, info: DatasetInfo, directory: Path) -> None:
    ingested, table = conversion.ingested, conversion.table
    row_arrays = {name: values for name, values in _get_row_arrays(conversion).items() if values is not None}
    is_labeled = np.concatenate(ingested.labeled_masks)
    if not is_labeled.all():
        row_arrays["source_row_indices"] = np.flatnonzero(is_labeled)
    np.savez(directory / layout.ROW_ARRAYS_FILE, allow_pickle=False, **row_arrays)
    lookups = {str(storage_index): lookup for storage_index, lookup in table.reader.lookups.items()}
    np.savez(directory / layout.LOOKUPS_FILE, allow_pickle=False, **lookups)

    categories = {name: parser.categories for name, parser in table.parsers.items() if parser.categories is not None}
    _write_string_batches(directory / layout.CATEGORIES_FILE, categories.values())
    _write_string_batches(directory / layout.TEXTS_FILE, map(table.texts.get, conversion.selection.text_names))
    parsers = {name: replace(parser, categories=None).to_dict() for name, parser in table.parsers.items()}
    write_json(directory / layout.PARSERS_FILE, parsers)

    metadata = {
        "info": asdict(info),
        "columns": [asdict(column) for column in table.columns.values()],
        "feature_names": [column.name for column in conversion.selection.features],
        "text_names": conversion.selection.text_names,
        "key_names": conversion.selection.key_names,
        "roles": {name: asdict(role) for name, role in conversion.named.get_roles().items()},
        "time_scale": asdict(conversion.times.scale) if conversion.times else None,
        "unlabeled_row_count": ingested.unlabeled_row_count,
        "category_batch_indices": {name: index for index, name in enumerate(categories)},
        "stored_column_count": ingested.store.column_count,
        "blocks": [astuple(block) for block in ingested.store.blocks],
    }
    write_json(directory / layout.METADATA_FILE, metadata)
