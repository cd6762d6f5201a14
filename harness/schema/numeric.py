"""Locale-aware parsing of numbers with thousands marks, accounting signs and units."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.schema.text import LETTERS, to_floats, to_mask
from harness.utils.typing import Array

_OCTET = r"(25[0-5]|2[0-4]\d|[01]?\d?\d)"
IP_ADDRESS_PATTERN = rf"^{_OCTET}(\.{_OCTET}){{3}}$"

_NOTATION_PATTERN = (
    r"^(?P<sign>[-+(]?)"
    r"(?P<prefix>[A-Z]{0,2}\p{Sc} ?|[<>=~≤≥≈±]{1,2} ?|[A-Z]{3} |Rs\.? ?)?"
    r"(?P<digits>[-+(]?(?:[.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][+-]?\d+)?|(?i:inf|infinity))[-)]?)"
    rf"(?P<suffix> ?[\p{{Sc}}%+°{LETTERS}][\p{{Sc}}{LETTERS}/]*\.?)?"
    r"(?P<closing>\)?)$"
)
_CURRENCY_CODES = (
    "AED ARS AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF IDR ILS INR JPY KES KRW MXN MYR NGN NOK NZD PHP PLN RON RUB "
    "SAR SEK SGD THB TRY TWD USD VND ZAR"
)
# The cent sign is excluded: it scales the amount.
_CURRENCY_PATTERN = rf"^([A-Z]{{0,2}}[^\P{{Sc}}¢]|Rs\.?|kr\.?|zł|Kč|{_CURRENCY_CODES.replace(' ', '|')})$"
_THOUSANDS_MARKS = {".": "[, ']", ",": "[. ']"}


def _build_number_pattern(decimal_mark: str) -> str:
    thousands = _THOUSANDS_MARKS[decimal_mark]
    integer = rf"([1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}}|\d+)"
    return rf"(?i)^[+-]?(({integer}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the only decimal mark that the numbers among `cells` allow, or None if they allow both or neither."""
    point, comma = (re.compile(_build_number_pattern(mark)) for mark in ".,")
    ip_address = re.compile(IP_ADDRESS_PATTERN)
    matches = {(bool(point.match(cell)), bool(comma.match(cell))) for cell in cells if not ip_address.match(cell)}
    requires_point, requires_comma = (True, False) in matches, (False, True) in matches
    if requires_point == requires_comma:
        return None
    return "." if requires_point else ","


def find_currencies(units: pa.Array) -> list[str]:
    """Return the distinct currency signs and codes among `units`."""
    distinct_units = pc.unique(units)
    return sorted(distinct_units.filter(pc.match_substring_regex(distinct_units, _CURRENCY_PATTERN)).to_pylist())


def _parse_digits(digits: pa.Array, decimal_mark: str) -> Array:
    valid = pc.if_else(pc.match_substring_regex(digits, _build_number_pattern(decimal_mark)), digits, None)
    ungrouped = pc.replace_substring_regex(valid, _THOUSANDS_MARKS[decimal_mark], "")
    return to_floats(pc.replace_substring(ungrouped, ",", "."))


@dataclass(frozen=True, kw_only=True)
class NumericText:
    """Cells split into a number and a unit.

    Attributes
    ----------
    units : pyarrow.Array
        Each cell's prefix and suffix, such as "$", "%", "month" or ">". Empty for a bare number, null for other text.
    point_values, comma_values : ndarray
        Each cell's number under either decimal mark, or NaN.
    """

    units: pa.Array
    point_values: Array
    comma_values: Array

    @classmethod
    def from_text(cls, text: pa.Array) -> Self:
        """Split normalized `text`."""
        for typographic, plain in (("−", "-"), ("–", "-"), ("\N{RIGHT SINGLE QUOTATION MARK}", "'")):
            text = pc.replace_substring(text, typographic, plain)
        sign, prefix, digits, suffix, closing = pc.extract_regex(text, _NOTATION_PATTERN).flatten()
        separator = pa.scalar("", text.type)
        digits = pc.binary_join_element_wise(sign, digits, closing, separator)
        digits = pc.replace_substring_regex(digits, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
        units = pc.replace_substring(pc.binary_join_element_wise(prefix, suffix, separator), " ", "")
        singular_units = pc.replace_substring_regex(units, r"^([A-Za-z]{3,})s$", r"\1")
        return cls(
            units=singular_units, point_values=_parse_digits(digits, "."), comma_values=_parse_digits(digits, ",")
        )

    @property
    def is_number(self) -> Array:
        """Mask of the cells that hold a number, whatever its unit and decimal mark."""
        return ~(np.isnan(self.point_values) & np.isnan(self.comma_values))

    @property
    def is_ambiguous(self) -> Array:
        """Mask of the cells whose value depends on the decimal mark, such as 1,234."""
        return (self.point_values < self.comma_values) | (self.point_values > self.comma_values)

    def select_unit(self) -> str:
        """Return the column's unit: the most frequent one, or the only currency among mostly bare numbers."""
        units = self.units.filter(self.is_number & (self.point_values != 0))
        if not len(units):
            units = self.units.filter(self.is_number)
        if not len(units):
            return ""
        unit_counts = pc.value_counts(units)
        unit = unit_counts.field("values")[int(np.argmax(unit_counts.field("counts")))].as_py()
        currencies = find_currencies(unit_counts.field("values"))
        return currencies[0] if not unit and len(currencies) == 1 else unit

    def select_decimal_mark(self) -> str | None:
        """Return the decimal mark under which more cells parse, or None for a tie."""
        point_failures = np.count_nonzero(np.isnan(self.point_values))
        comma_failures = np.count_nonzero(np.isnan(self.comma_values))
        if point_failures == comma_failures:
            return None
        return "." if point_failures < comma_failures else ","

    def get_values(self, decimal_mark: str | None, unit: str) -> Array:
        """Return the numbers that are written in `unit`, and NaN for other cells.

        A bare number counts if it is zero or if `unit` is a currency. With `decimal_mark=None`, ambiguous cells
        are NaN.
        """
        if decimal_mark is None:
            values = np.where(self.is_ambiguous, np.nan, np.fmax(self.point_values, self.comma_values))
        elif decimal_mark == ".":
            values = self.point_values
        else:
            # In a workbook whose fractions are text with commas, integers are numeric cells and read as 5.0.
            is_integer = np.isnan(self.comma_values) & (self.point_values == np.floor(self.point_values))
            values = np.where(is_integer, self.point_values, self.comma_values)
        has_unit = to_mask(pc.equal(self.units, unit))
        if unit:
            is_unit_optional = bool(find_currencies(pa.array([unit])))
            has_unit = has_unit | (to_mask(pc.equal(self.units, "")) & ((values == 0) | is_unit_optional))
        return np.where(has_unit, values, np.nan)
