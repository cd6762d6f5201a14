"""Type inference for a column of text. The table conversion and FraudGBM share it.

A cell that holds digits never becomes a missing value: the column is then read as categories if it holds
codes, and is rejected otherwise.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.schema.categories import find_case_sensitive_keys, fold_category_case
from harness.schema.datetimes import DateOrder, DateText, parse_clock_times
from harness.schema.errors import CellError
from harness.schema.names import split_words
from harness.schema.numeric import IP_ADDRESS_PATTERN, NumericText, find_currencies
from harness.schema.parser import BOOLEAN_TOKENS, NULL_DATE_PATTERN, ColumnKind, ColumnParser
from harness.schema.text import (
    LETTERS,
    MISSING_TOKENS,
    get_first_cell,
    match_pattern,
    normalize_text,
    to_floats,
    to_mask,
)
from harness.schema.vocabulary import MEASURE_WORDS
from harness.utils.typing import Array

_SAMPLE_SIZE = 500
# Up to this many distinct values, categories lose nothing that a model could not learn.
_MAX_ENUMERATION_SIZE = 20
_MAX_STRAY_SHARE = 0.05
_MAX_FREQUENT_MISSING_TOKENS = 2
_MAX_UNIT_COUNT = 10
_NEARLY_ALL = 0.9

_CODE_WORDS = {
    "address", "code", "id", "invoice", "key", "no", "phone", "postal", "postcode", "ref", "reference", "sku",
    "ticket", "version", "zip", "zipcode",
}  # fmt: skip
_CODE_PATTERN = r"^([A-Z]{1,2}-?\d[\dA-Z.-]*|[A-Z]\d[A-Z] \d[A-Z]\d|\d{5}-\d{4})$"
_VERSION_PATTERN = r"^\d+\.\d+\.\d"
# Excludes the letter of a seat or a flat, such as 12A.
_QUANTITY_PATTERN = rf"^[^{LETTERS}]*\d([^{LETTERS}]*| [{LETTERS}]+\.?|[kKmMB]|[{LETTERS}]{{2,}}\.?)$|^[A-Z]{{3}} "
_DROP_REMEDY = "or leave the column out with --fraud-drop."


@dataclass(frozen=True, kw_only=True)
class ParsedColumn:
    """The result of type inference.

    Attributes
    ----------
    parser : ColumnParser
        Reads new rows in the same way.
    values : ndarray
        Each text's number, seconds since 1970 or category code, with NaN for a missing value.
    note : str or None
        A sentence for the report, which quotes no cell.
    """

    parser: ColumnParser
    values: Array
    note: str | None = None

    @property
    def kind(self) -> ColumnKind:
        """What the values mean."""
        return self.parser.kind

    @property
    def categories(self) -> pa.Array | None:
        """The spelling of each category code, or None for numbers and dates."""
        return self.parser.categories


def infer_column_type(
    name: str,
    text: pa.Array,
    row_counts: Array,
    *,
    decimal_mark: str | None = ".",
    date_order: DateOrder | None = None,
    fold_case: bool = True,
    is_categorical: bool = False,
    is_key: bool = False,
) -> ParsedColumn:
    """Fit a parser to the distinct texts of a column, and parse them.

    Parameters
    ----------
    name : str
        The column's name.
    text : pyarrow.Array
        The column's distinct cells.
    row_counts : ndarray
        The number of rows that hold each of them.
    decimal_mark : {".", ","} or None
        Applies if the cells allow both marks. With None, such a column is an error.
    date_order : {"dmy", "mdy"} or None
        Applies if no day is above 12. With None, such a column is an error.
    fold_case : bool
        Whether `web` and `WEB` are one category. False reads categories as pandas does.
    is_categorical : bool
        Whether the file declares the column as categorical.
    is_key : bool
        Whether the column identifies entities, so that mixed notations are codes.

    Raises
    ------
    CellError
        If the column is ambiguous, or mixes notations.
    """
    if is_categorical:
        return _fit_categories(name, text, fold_case=fold_case)
    normalized = normalize_text(text)
    boolean_codes = pc.index_in(pc.utf8_lower(normalized), pa.array(BOOLEAN_TOKENS, text.type))
    if boolean_codes.null_count == normalized.null_count:
        is_empty = normalized.null_count == len(normalized)
        parser = ColumnParser(name=name, format="number" if is_empty else "boolean", decimal_mark=decimal_mark)
        return ParsedColumn(parser=parser, values=to_floats(boolean_codes))

    holds_codes = is_key or not _CODE_WORDS.isdisjoint(split_words(name)[-1:])
    column = _fit_values(name, normalized, decimal_mark, date_order, holds_codes=holds_codes)
    if column is None:
        return _fit_categories(name, text, fold_case=fold_case)

    is_present = to_mask(normalized.is_valid())
    is_stray = is_present & np.isnan(column.values)
    if not is_stray.any():
        return column
    if len(np.unique(column.values)) <= _MAX_ENUMERATION_SIZE:
        return _fit_categories(name, text, fold_case=fold_case)

    stray_row_count = int(row_counts[is_stray].sum())
    stray_share = stray_row_count / row_counts[is_present].sum()
    note = f"Column {name!r} holds {column.kind}s, but {stray_row_count:,} of its cells hold other text."
    has_digits = is_stray & match_pattern(normalized, r"\pN")
    if column.kind == "date":
        has_digits &= ~match_pattern(normalized, NULL_DATE_PATTERN)
    if has_digits.any():
        if not holds_codes:
            strays = normalized.filter(has_digits)
            _reject_mixed_notation(column.parser, strays, may_be_codes=_may_be_codes(column, strays, stray_share))
    else:
        tokens = pc.unique(pc.utf8_lower(normalized.filter(is_stray)))
        if stray_share <= _MAX_STRAY_SHARE or len(tokens) <= _MAX_FREQUENT_MISSING_TOKENS:
            parser = replace(column.parser, missing_tokens=tuple(tokens.to_pylist()))
            return ParsedColumn(parser=parser, values=column.values, note=f"{note} They count as blank.")
    return replace(_fit_categories(name, text, fold_case=fold_case), note=f"{note} It is read as categories.")


def _fit_categories(name: str, text: pa.Array, *, fold_case: bool) -> ParsedColumn:
    if fold_case:
        spellings = normalize_text(text, MISSING_TOKENS)
        case_sensitive_keys = find_case_sensitive_keys(spellings)
        keys = fold_category_case(spellings, case_sensitive_keys)
    else:
        spellings = keys = normalize_text(text)
        case_sensitive_keys = ()
    codes = to_floats(pc.dictionary_encode(keys).indices)
    present_indices = np.flatnonzero(~np.isnan(codes))
    first_indices = present_indices[np.unique(codes[present_indices], return_index=True)[1]]
    parser = ColumnParser(
        name=name,
        format="category",
        categories=spellings.take(first_indices),
        folds_case=fold_case,
        case_sensitive_keys=case_sensitive_keys,
    )
    return ParsedColumn(parser=parser, values=codes)


def _fit_values(
    name: str, text: pa.Array, decimal_mark: str | None, date_order: DateOrder | None, *, holds_codes: bool
) -> ParsedColumn | None:
    """Parse `text` in the format of most of its cells. A sample decides, so that prose is never parsed in full."""
    # A wide file is read as text if one cell is not a number, and its other columns should stay cheap.
    plain_number_pattern = r"^-?\d+(\.\d+)?$" if decimal_mark == "." else r"^-?\d+$"
    if pc.all(pc.match_substring_regex(text, plain_number_pattern)).as_py():
        parser = ColumnParser(name=name, format="number", decimal_mark=decimal_mark)
        return ParsedColumn(parser=parser, values=to_floats(text))
    present = text.drop_null()
    sample = present.take(np.arange(0, len(present), 1 + len(present) // _SAMPLE_SIZE))
    if match_pattern(sample, IP_ADDRESS_PATTERN).mean() > 0.5:
        return None
    if DateText.from_text(sample).dates.null_count <= len(sample) / 2:
        dates = DateText.from_text(text)
        parser = ColumnParser(
            name=name,
            format="date",
            date_order=dates.select_date_order(name, date_order),
            time_zones=dates.select_zones(name),
        )
        return ParsedColumn(parser=parser, values=dates.get_seconds(parser.date_order, parser.time_zones))
    if np.isfinite(parse_clock_times(sample)).mean() >= 0.5:
        return ParsedColumn(parser=ColumnParser(name=name, format="clock"), values=parse_clock_times(text))
    if _is_numeric(name, sample, holds_codes=holds_codes):
        return _fit_numbers(name, text, decimal_mark)
    return None


def _is_numeric(name: str, sample: pa.Array, *, holds_codes: bool) -> bool:
    """Return whether most of `sample` is numbers in one unit. Raise if it is quantities in several units."""
    numbers = NumericText.from_text(sample)
    unit = numbers.select_unit()
    values = numbers.get_values(numbers.select_decimal_mark() or ".", unit)
    if len(sample) <= _MAX_ENUMERATION_SIZE:
        # A few values such as 3G and 4G, or 1 year and 2 years, are labels rather than quantities.
        suffixes = pc.replace_substring_regex(sample.filter(~np.isnan(values)), r"^.*\d", "")
        word_suffixes = pc.unique(suffixes.filter(match_pattern(suffixes, f"[{LETTERS}+]")))
        if len(word_suffixes) > 1 or match_pattern(word_suffixes, r"^\S").any():
            return False
    elif not holds_codes and np.isnan(values).mean() > 0.5:
        is_quantity = numbers.is_number & match_pattern(sample, _QUANTITY_PATTERN)
        if is_quantity.mean() > _NEARLY_ALL and len(pc.unique(numbers.units)) <= _MAX_UNIT_COUNT:
            parser = ColumnParser(name=name, format="number", unit=unit)
            _reject_mixed_notation(parser, sample.filter(is_quantity & np.isnan(values)), may_be_codes=True)
    return bool(np.isnan(values).mean() <= 0.5)


def _fit_numbers(name: str, text: pa.Array, default_decimal_mark: str | None) -> ParsedColumn:
    numbers = NumericText.from_text(text)
    decimal_mark = numbers.select_decimal_mark() or default_decimal_mark
    if decimal_mark is None and numbers.is_ambiguous.any():
        raise CellError(
            name,
            get_first_cell(text, numbers.is_ambiguous),
            "holds a mark that could separate decimals or thousands, and nothing else in the file tells",
            "Pass --fraud-decimal=point or --fraud-decimal=comma.",
        )
    parser = ColumnParser(name=name, format="number", decimal_mark=decimal_mark, unit=numbers.select_unit())
    return ParsedColumn(parser=parser, values=numbers.get_values(decimal_mark, parser.unit))


def _may_be_codes(column: ParsedColumn, strays: pa.Array, stray_share: float) -> bool:
    """Return whether a numeric column may hold codes, given `strays`, its unparsed cells that hold digits."""
    if not MEASURE_WORDS.isdisjoint(split_words(column.parser.name)[-1:]):
        return False
    if match_pattern(strays, _CODE_PATTERN).all():
        return True
    has_fractions = bool((np.floor(column.values) < column.values).any())
    holds_versions = bool(match_pattern(strays, _VERSION_PATTERN).any())
    return stray_share > _MAX_STRAY_SHARE and (holds_versions or not has_fractions)


def _reject_mixed_notation(parser: ColumnParser, strays: pa.Array, *, may_be_codes: bool) -> None:
    """Raise for `strays`, the unparsed cells that hold digits, unless they show that the column holds codes."""
    first_cell = strays[0].as_py()
    if parser.format == "date":
        remedy = f"Write every date as YYYY-MM-DD, {_DROP_REMEDY}"
        raise CellError(parser.name, first_cell, "holds dates, and a cell that is not a valid date", remedy)
    if parser.format == "clock":
        remedy = f"Write every time as HH:MM:SS, {_DROP_REMEDY}"
        raise CellError(parser.name, first_cell, "holds times of day, and a cell in another notation", remedy)

    numbers = NumericText.from_text(strays)
    currencies = find_currencies(pa.array([parser.unit, *pc.unique(numbers.units).to_pylist()]))
    if len(currencies) > 1:
        remedy = f"Give the amount and the currency a column each, {_DROP_REMEDY}"
        raise CellError(parser.name, first_cell, f"mixes currencies ({', '.join(currencies)})", remedy)
    is_quantity = numbers.is_number & match_pattern(strays, _QUANTITY_PATTERN)
    if is_quantity.mean() >= 0.5:
        first_cell = get_first_cell(strays, is_quantity)
    elif may_be_codes:
        return
    notation = f"numbers in {parser.unit!r}" if parser.unit else "plain numbers"
    remedy = f"Write every cell as a plain number in one unit, {_DROP_REMEDY}"
    raise CellError(parser.name, first_cell, f"mixes {notation} with another notation", remedy)
