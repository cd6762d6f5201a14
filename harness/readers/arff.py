"""ARFF files, dense or sparse. Their rows are rewritten as CSV, so that pyarrow parses the numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.exceptions import DataError
from harness.readers import text_files
from harness.readers.base import TableSource
from harness.readers.delimited import open_with_layout
from harness.readers.dialect import Layout
from harness.readers.limits import check_file_size, check_shape

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"(?is)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
# A quoted value at the start of a field, or a trailing comment. Each starts with a literal, which keeps the scan fast.
_DENSE_TOKEN = re.compile(rf"{_QUOTED}|%.*")
_SPARSE_ENTRY = re.compile(rf"\s*+(\d{{1,9}})\s++({_QUOTED}|[^,}}]*+)\s*+(?:,|(?=\}}))")
_NOMINAL_VALUE = re.compile(rf"\s*+({_QUOTED}|[^,}}]*+)\s*+[,}}]")
_ESCAPES = {"n": " ", "r": " ", "t": "\t"}  # A line break would shift the line numbers of the copy.
_MAX_HEADER_LINE_CHARACTERS = 256 * 2**20


@dataclass(frozen=True, kw_only=True)
class _Attribute:
    name: str
    default_field: str
    """The CSV field of a value that a sparse row omits: 0, or the first nominal value."""
    is_categorical: bool


def has_arff_header(head: str) -> bool:
    """Return whether the first line that is neither blank nor a comment declares a relation."""
    return bool(re.match(r"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@relation", head))


def open_arff(path: Path, scratch_directory: Path) -> TableSource:
    """Open an ARFF file in UTF-8."""
    with text_files.open_text_file(path) as file, text_files.create_text_file(scratch_directory) as copy:
        # A nominal attribute lists all its values on one line, which may be longer than any row.
        header_lines = iter(lambda: file.readline(_MAX_HEADER_LINE_CHARACTERS), "")
        attributes, header_line_count = _parse_header(header_lines)
        default_fields = [attribute.default_field for attribute in attributes]
        # The copy keeps the line numbers, for error messages.
        copy.write("ARFF" + "\n" * header_line_count)
        character_count = 0
        for line_number, line in enumerate(text_files.iter_lines(file), header_line_count + 1):
            character_count += copy.write(_convert_row(line.strip(), line_number, default_fields) + "\n")
            check_file_size(character_count)
    layout = Layout(header=[attribute.name for attribute in attributes], skipped_line_count=header_line_count)
    source = open_with_layout(Path(copy.name), layout, ".", has_footer=False)
    categorical_columns = frozenset(
        name for name, attribute in zip(source.column_names, attributes, strict=True) if attribute.is_categorical
    )
    return replace(
        source,
        categorical_columns=categorical_columns,
        iter_batches=lambda text_columns: source.iter_batches(text_columns | categorical_columns),
    )


def _parse_header(lines: Iterator[str]) -> tuple[list[_Attribute], int]:
    """Consume `lines` up to @data, and return the attributes and the number of lines."""
    attributes: list[_Attribute] = []
    for line_number, line in enumerate(lines, 1):
        declaration = line.strip()
        if declaration[:5].lower() == "@data" and attributes:
            return attributes, line_number
        match = _ATTRIBUTE.match(declaration)
        if match:
            attributes.append(_parse_attribute(_unquote_value(match[1]), match[2]))
            check_shape(0, len(attributes))
    raise DataError("The ARFF file has no @attribute lines followed by @data. It may be cut off.")


def _parse_attribute(name: str, declared_type: str) -> _Attribute:
    values: list[str] = []
    position = 1
    # Three values tell a flag from a category.
    while declared_type.startswith("{") and len(values) < 3:
        match = _NOMINAL_VALUE.match(declared_type, position)
        if match is None:
            break
        values.append(_unquote_value(match[1]))
        position = match.end()
    if not values:
        return _Attribute(name=name, default_field="0", is_categorical=False)
    # A flag such as {0,1} means the same as a number, which needs no lookup table.
    return _Attribute(name=name, default_field=_quote_field(values[0]), is_categorical=len(values) > 2)


def _unquote_value(value: str) -> str:
    value = value.strip()
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])


def _quote_field(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def _convert_row(line: str, line_number: int, default_fields: list[str]) -> str:
    """Return a stripped line of the data section as CSV. A comment becomes an empty line."""
    if line.startswith("{"):
        return _convert_sparse_row(line, line_number, default_fields)
    if "'" not in line and '"' not in line and "%" not in line:
        return line
    pieces: list[str] = []
    position = search_position = 0
    while match := _DENSE_TOKEN.search(line, search_position):
        preceding = line[position : match.start()]
        trimmed = preceding.rstrip()
        if match[0].startswith("%") and (trimmed != preceding or not preceding):
            return "".join(pieces) + trimmed
        if match[0].startswith("%") or not (trimmed.endswith(",") or match.start() == 0):
            search_position = line.find(",", match.start()) + 1 or len(line)  # Inside a value, as in 5% or O'Neil
            continue
        pieces += [trimmed, _quote_field(_unquote_value(match[0]))]
        position = search_position = match.end()
    return "".join(pieces) + line[position:]


def _convert_sparse_row(line: str, line_number: int, default_fields: list[str]) -> str:
    fields = default_fields.copy()
    position = 1
    while (match := _SPARSE_ENTRY.match(line, position)) and int(match[1]) < len(fields):
        fields[int(match[1])] = _quote_field(_unquote_value(match[2]))
        position = match.end()
    if not re.fullmatch(r"\s*\}\s*(%.*)?", line[position:]):
        raise DataError(
            f"The sparse row in line {line_number:,} is cut off or malformed. "
            f"Write it as {{index value, ...}}, with indices from 0 to {len(fields) - 1}."
        )
    return ",".join(fields)
