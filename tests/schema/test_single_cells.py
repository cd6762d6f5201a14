import datetime
import random

import numpy as np
import pyarrow as pa
import pytest

from harness.schema.datetimes import compute_calendar_features, compute_calendar_values
from harness.schema.parser import ColumnParser
from harness.schema.single_cells import compute_cell_key, parse_common_value

NUMBERS = ["0", "007", "12", "3.5", "3,5", "1,234", "1.234", "12,345.67", "12.345,67", "20240229", "1e5", "0.1234567"]
DATES = ["2024-02-29", "1999-12-31", "3/4/2021", "31.12.49", "12-31-50", "02/30/2020", "2023-02-29", "1/2/03"]
CLOCKS = ["", " 23:59", "T04:05:06", " 7:08", " 24:00", " 10:11:12.345", " 10:11:60", "T01:02Z", " 01:02:03-05:30"]
WORDS = ["", " ", "NA", "none", "-", "Unknown", "TRUE", "false", "inf", "aBcD", " Web\t", "İ", "ΟΔΟΣ", "\uff11"]
TEMPLATES = [
    *WORDS,
    *(pattern.format(number) for number in NUMBERS for pattern in ("{}", "-{}", "${}", "-$ {}", "{} €", "{}%")),
    *(date + clock for date in DATES for clock in CLOCKS),
    *(clock.strip() for clock in CLOCKS),
]
PARSER_FIELDS = [
    *({"format": "number", "decimal_mark": mark} for mark in (".", ",", None)),
    *({"format": "number", "unit": unit, "decimal_mark": mark} for unit in "$€%" for mark in ".,"),
    {"format": "number", "numeric_date_format": "yyyymmdd", "missing_tokens": ("unknown",)},
    *({"format": "date", "date_order": order} for order in ("dmy", "mdy", None)),
    *({"format": "date", "time_zones": zones} for zones in (("EST",), ("UTC",), ("EDT", "EST"))),
    {"format": "boolean"},
    {"format": "clock"},
]


@pytest.fixture(scope="module")
def cells():
    """The templates, and copies with one character inserted, replaced or removed."""
    rng = random.Random(0)
    mutations = []
    for template in TEMPLATES * 25:
        index = rng.randint(0, len(template))
        character = rng.choice(["", *"0123456789" * 2, *".,-+/: $€%eTZ"])
        mutations.append(template[:index] + character + template[index + rng.randint(0, 1) :])
    return sorted({*TEMPLATES, *mutations})


@pytest.mark.parametrize("fields", PARSER_FIELDS, ids=str)
def test_parsed_cell_is_valid_and_equal_in_batch(cells, fields):
    parser = ColumnParser(name="x", **fields)
    values = {cell: value for cell in cells if (value := parse_common_value(parser, cell)) is not None}
    assert np.isfinite(list(values.values())).sum() >= 2
    np.testing.assert_array_equal(list(values.values()), parser.parse(pa.array(list(values))))


@pytest.mark.parametrize("fields", [{}, {"folds_case": False}, {"case_sensitive_keys": ("abcd",)}])
def test_cell_key_equals_batch_key(cells, fields):
    parser = ColumnParser(name="x", format="category", **fields)
    assert [compute_cell_key(parser, cell) for cell in cells] == parser.compute_keys(pa.array(cells)).to_pylist()


def test_aware_datetime_is_converted_to_utc():
    moment = datetime.datetime(1970, 1, 2, 9, tzinfo=datetime.timezone(datetime.timedelta(hours=9)))
    assert parse_common_value(ColumnParser(name="x", format="date"), moment) == 86_400


@pytest.mark.parametrize("has_clock", [False, True])
def test_calendar_values_equal_batch_features(has_clock):
    rng = np.random.default_rng(0)
    seconds = np.concatenate([rng.normal(size=500) * 10.0 ** rng.integers(13, size=500), [np.nan, 0, -86_400]])
    expected = np.column_stack(list(compute_calendar_features("", seconds, has_clock=has_clock).values()))
    np.testing.assert_array_equal([compute_calendar_values(value, has_clock=has_clock) for value in seconds], expected)
