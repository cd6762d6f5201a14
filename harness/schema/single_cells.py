"""Parses one cell without Arrow, whose kernels have a fixed cost of up to milliseconds per column.

Only the common notations are handled here. Every other cell, valid or not, is left to `ColumnParser.parse`.
"""

import math
import re
import unicodedata
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa

from harness.schema.parser import BOOLEAN_TOKENS, ColumnParser
from harness.schema.text import MISSING_TOKENS, NUMERIC_MISSING_TOKENS, normalize_cell

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST_SHORT_YEAR_OF_1900S = 50
_MAX_INTEGER = 2**63 - 1
_MISSING_NUMBERS = frozenset(NUMERIC_MISSING_TOKENS)

_DIGITS_BY_DECIMAL_MARK = {
    ".": r"(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?(?:[eE][-+]?\d\d?)?",
    ",": r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?",
    None: r"\d+(?:\.\d\d?)?",
}
_ISO_DATE = re.compile(
    r"(?:19|20)\d\d-\d\d-\d\d"
    r"(?:[ T](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6})?)?(?P<offset>Z|[+-][01]\d:?[0-5]\d)?)?",
    re.ASCII,
)
_YEAR_LAST_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2((?:19|20)?\d\d)(?: (\d\d?):(\d\d)(?::(\d\d))?)?", re.ASCII)
_CLOCK_TIME = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d))?", re.ASCII)


def compute_cell_key(parser: ColumnParser, cell: str) -> str | None:
    """Return the key that `parser.compute_keys` gives `cell`."""
    if not cell.isascii():  # Arrow and Python disagree on the lower case of some letters.
        return parser.compute_keys(pa.array([cell], pa.large_string()))[0].as_py()
    text = normalize_cell(cell)
    key = text.lower()
    if key in (MISSING_TOKENS if parser.folds_case else _MISSING_NUMBERS):
        return None
    return key if parser.folds_case and key not in parser.case_sensitive_keys else text


def parse_common_value(parser: ColumnParser, value: object) -> float | None:
    """Return the number or the seconds since 1970 of a Python value, NaN if it is missing, or None if it is unusual."""
    if value is None:
        return math.nan
    if isinstance(value, str):
        return _parse_text(parser, value)
    if isinstance(value, float) or (isinstance(value, int) and abs(value) <= _MAX_INTEGER):
        if parser.format == "number":
            return _decode_number(parser, float(value))
        if math.isnan(value) or (parser.format == "boolean" and value in (0, 1)):
            return float(value)
    elif isinstance(value, datetime) and parser.format == "date":
        return _parse_text(parser, str(value))
    return None


def convert_moment(moment: datetime) -> float:
    """Return the seconds since 1970. A `moment` without a time zone is in UTC."""
    return (moment - (_EPOCH if moment.tzinfo is None else _UTC_EPOCH)) // _MICROSECOND / 1e6


def _decode_number(parser: ColumnParser, number: float) -> float:
    return parser.decode_numbers(np.array([number])).item() if parser.numeric_date_format else number


def _parse_text(parser: ColumnParser, cell: str) -> float | None:
    text = normalize_cell(cell)
    token = text.lower()
    if token in _MISSING_NUMBERS or token in parser.missing_tokens:
        return math.nan if text.isascii() else None
    if parser.format == "number":
        return _parse_number(parser, text)
    if parser.format == "date":
        return _parse_date(parser, text)
    if parser.format == "boolean" and token in BOOLEAN_TOKENS:
        return float(BOOLEAN_TOKENS.index(token))
    if parser.format == "clock" and (match := _CLOCK_TIME.fullmatch(text)):
        hours, minutes, seconds = map(int, match.groups("0"))
        return 3600.0 * hours + 60 * minutes + seconds
    return None


@cache
def _compile_number_pattern(decimal_mark: str | None, unit: str) -> re.Pattern[str]:
    """Return a pattern whose groups are the sign and the digits. It matches nothing if `unit` is a word."""
    digits = f"({_DIGITS_BY_DECIMAL_MARK[decimal_mark]})"
    if not unit:
        return re.compile(f"([-+]?){digits}", re.ASCII)
    if unit == "%":
        return re.compile(f"([-+]?){digits} ?%", re.ASCII)
    if len(unit) == 1 and unit != "¢" and unicodedata.category(unit) == "Sc":
        sign = re.escape(unit)
        return re.compile(f"([-+]?)(?:{sign} ?(?!.*{sign}))?{digits}(?: ?{sign})?", re.ASCII)
    return re.compile("(?!)")


def _parse_number(parser: ColumnParser, text: str) -> float | None:
    match = _compile_number_pattern(parser.decimal_mark, parser.unit).fullmatch(text)
    if match is None:
        return None
    sign, digits = match.groups()
    digits = digits.replace(".", "").replace(",", ".") if parser.decimal_mark == "," else digits.replace(",", "")
    return _decode_number(parser, float(sign + digits))


def _parse_date(parser: ColumnParser, text: str) -> float | None:
    try:
        if match := _ISO_DATE.fullmatch(text):
            # A column with one time zone abbreviation holds that zone's local times.
            if match["offset"] and len(parser.time_zones) == 1 and parser.time_zones != ("UTC",):
                return None
            return convert_moment(datetime.fromisoformat(text))
        if parser.date_order and (match := _YEAR_LAST_DATE.fullmatch(text)):
            first, _, second, year, *clock = match.groups("0")
            day, month = (first, second) if parser.date_order == "dmy" else (second, first)
            if len(year) == 2:
                year = ("19" if int(year) >= _FIRST_SHORT_YEAR_OF_1900S else "20") + year
            hours, minutes, seconds = map(int, clock)
            return convert_moment(datetime(int(year), int(month), int(day), hours, minutes, seconds))
    except ValueError:
        return None
    return None
