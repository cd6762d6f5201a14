"""The files that `export` and `predict` write, and the rule that they replace only earlier outputs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from harness.exceptions import ConfigError
from harness.readers.compression import strip_compression_suffix
from harness.readers.detection import is_table_name
from harness.utils.io import replace_atomically

SCORE_SCHEMA = pa.schema({"row_index": pa.int64(), "score": pa.float64(), "alert": pa.int8()})

_SCORE_HEADER = ",".join(SCORE_SCHEMA.names).encode() + b"\n"
_CSV_SUFFIX = ".csv"
_PARQUET_SUFFIX = ".parquet"

type BatchWriter = Callable[[pa.RecordBatch], None]


def resolve_output_path(
    path: Path, input_paths: Iterable[Path], is_previous_output: Callable[[Path], bool] | None, description: str
) -> Path:
    """Return the file that an output at `path` replaces, following links, or raise ConfigError if it must not.

    Parameters
    ----------
    is_previous_output : callable or None
        Recognizes a file that may be replaced. With None, no file may.
    description : str
        What `is_previous_output` recognizes, for the error message.
    """
    if path.exists():
        if any(input_path.exists() and path.samefile(input_path) for input_path in input_paths):
            raise ConfigError(f"--output {path} is an input of this command. Name another file.")
        if not (path.is_file() and is_previous_output and is_previous_output(path)):
            raise ConfigError(f"--output {path} exists and is not {description}. Move it, or name another file.")
    return path.resolve()


def check_table_suffix(path: Path, *, allows_parquet: bool) -> None:
    """Raise ConfigError if the name of `path` implies a format other than the one that would be written."""
    suffixes = (_CSV_SUFFIX, _PARQUET_SUFFIX) if allows_parquet else (_CSV_SUFFIX,)
    is_compressed = strip_compression_suffix(path.name).name != path.name
    if (is_compressed or is_table_name(path.name)) and path.suffix.lower() not in suffixes:
        raise ConfigError(f"--output {path} names a format that is not written. End it in {' or '.join(suffixes)}.")


def is_parquet_name(path: Path) -> bool:
    """Return whether scores are written to `path` as Parquet rather than as CSV."""
    return path.suffix.lower() == _PARQUET_SUFFIX


def is_score_file(path: Path) -> bool:
    """Return whether a file has exactly the columns that `open_score_writer` writes."""
    with path.open("rb") as file:
        if file.read(len(_SCORE_HEADER)) == _SCORE_HEADER:
            return True
    try:
        return pyarrow.parquet.read_schema(path).equals(SCORE_SCHEMA)
    except pa.ArrowException, OSError:
        return False


@contextmanager
def open_score_writer(path: Path, *, as_parquet: bool) -> Iterator[BatchWriter]:
    """Yield a function that appends a batch of `SCORE_SCHEMA`. The file appears only if the block succeeds."""
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        if as_parquet:
            writer = pyarrow.parquet.ParquetWriter(file, SCORE_SCHEMA)
        else:
            file.write(_SCORE_HEADER)  # pyarrow would quote the names.
            writer = pyarrow.csv.CSVWriter(
                file, SCORE_SCHEMA, write_options=pyarrow.csv.WriteOptions(include_header=False)
            )
        with writer:
            yield writer.write_batch


@contextmanager
def open_text_table_writer(path: Path, column_names: list[str], delimiter: str) -> Iterator[BatchWriter]:
    """Yield a function that appends a batch of strings to a CSV file, which appears only if the block succeeds."""
    schema = pa.schema(dict.fromkeys(column_names, pa.string()))
    options = pyarrow.csv.WriteOptions(delimiter=delimiter)
    with (
        replace_atomically(path) as temporary_path,
        pyarrow.csv.CSVWriter(str(temporary_path), schema, write_options=options) as writer,
    ):
        yield writer.write_batch
