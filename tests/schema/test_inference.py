import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from harness.schema.errors import CellError
from harness.schema.inference import infer_column_type
from harness.schema.numeric_dates import decode_numeric_dates, detect_numeric_date_format
from harness.schema.parser import ColumnParser

AMOUNTS = [f"{index}.25" for index in range(1, 100)]
INTEGERS = [str(index) for index in range(100, 200)]
DAYS = pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d").tolist()


def infer_type(cells, name="x", **options):
    return infer_column_type(name, pa.array(cells, pa.string()), np.ones(len(cells), int), **options)


def to_seconds(*timestamps):
    return [pd.Timestamp(timestamp, tz="UTC").timestamp() for timestamp in timestamps]


@pytest.mark.parametrize("cells", [AMOUNTS, INTEGERS], ids=["fractions", "integers"])
@pytest.mark.parametrize("row_count", [1, 30, 300])
@pytest.mark.parametrize(
    "template", ["{}k", "{} k", "{}M", ">{}", "<= {}", "~{}", "{}+", "{}%", "{} CR", "{}¢", "${}k"]
)
def test_notation_on_some_rows_is_rejected(cells, row_count, template):
    cells = cells + [template.format(index) for index in range(1, row_count + 1)]
    with pytest.raises(CellError, match=r"Column 'x' mixes .*--fraud-drop"):
        infer_type(cells)


@pytest.mark.parametrize(("name", "cells"), [("x", AMOUNTS), ("amount", INTEGERS)])
@pytest.mark.parametrize("template", ["about {}", "CR {}", "{}*", "'{}", "{}-999"])
def test_frequent_notation_does_not_turn_quantity_into_categories(name, cells, template):
    with pytest.raises(CellError, match="mixes plain numbers"):
        infer_type(cells + [template.format(index) for index in range(20)], name)


@pytest.mark.parametrize("cell", ["12O.5", "about 1200", "100-200", "1,5", "1.2.3", "1/2", "١٢"])
def test_rare_cell_with_digits_is_never_missing(cell):
    with pytest.raises(CellError) as error:
        infer_type([*AMOUNTS, cell])
    assert pickle.loads(pickle.dumps(error.value)).column == "x"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("(1,200.50)", -1200.5),
        ("1200.50-", -1200.5),
        ("−3", -3),
        ("$1,200.50", 1200.5),
        ("($5)", -5),
        ("-$5", -5),
        ("(5 €)", -5),
        ("5 USD", 5),
        ("R$ 5", 5),
        ("12,34,567.5", 1_234_567.5),
        ("1\N{RIGHT SINGLE QUOTATION MARK}200.5", 1200.5),
        ("1.2E+3", 1200),
    ],
)
def test_accounting_notation_on_some_rows_is_parsed(cell, expected):
    assert infer_type([*AMOUNTS, cell]).values[-1] == expected


def test_shared_unit_allows_bare_zero_and_singular():
    column = infer_type(["0", "1 day", *(f"{index} days" for index in range(2, 40))])
    assert column.values.tolist() == list(range(40))


@pytest.mark.parametrize(
    "cells",
    [
        [*INTEGERS, "C536379"],
        [*AMOUNTS, "V57", "E849"],
        [*INTEGERS, *(f"PC {index}/A" for index in range(30))],
        ["< 1 year", "1 year", "2 years", "3 years", "10+ years"],
        ["3G", "4G", "5G"],
        [*AMOUNTS, *(f"10.2.{index}" for index in range(20))],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ACDF"],
        [f"192.168.{100 + index}.{200 - index}" for index in range(50)],
    ],
    ids=lambda cells: cells[-1],
)
def test_codes_are_categories(cells):
    assert infer_type(cells, decimal_mark=None).categories.to_pylist() == cells


@pytest.mark.parametrize("options", [{"is_key": True}, {"name": "zip_code"}, {"is_categorical": True}])
def test_key_with_mixed_notation_is_category(options):
    assert len(infer_type([*INTEGERS, "12k"], **options).categories) == 101


def test_word_among_numbers_is_missing_and_noted():
    column = infer_type([*AMOUNTS, "Unknown"])
    assert np.isnan(column.values[-1])
    assert "1 of its cells" in column.note


@pytest.mark.parametrize(
    ("cells", "expected_codes"),
    [
        (["web", "Web", "WEB", " web"], [0, 0, 0, 0]),
        (["PayPal", "paypal", "PAYPAL", "PhD", "PHD", "iOS", "Ios"], [0, 0, 0, 1, 1, 2, 2]),
        (["iPhone6s", "Iphone6S", "Süd", "SÜD"], [0, 0, 1, 1]),
        (["aBcD", "AbCd", "web", "WEB"], [0, 1, 2, 2]),
        (["aBcD", "abcd"], [0, 1]),
        (["001A06Vm9r", "001A06Vm9R", "xxYz", "xXyz"], [0, 1, 2, 3]),
    ],
)
def test_case_folding_merges_words_but_not_codes(cells, expected_codes):
    assert infer_type(cells).values.tolist() == expected_codes


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d %H:%M",
        "%Y-%m-%d %H",
        "%Y-%m-%d  %H:%M",
        "%Y-%m-%d_%H:%M:%S",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%Y-%m-%dT%H:%M:%S+00:00[Europe/London]",
        "%d-%b-%y %I.%M.%S.%f %p",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%d/%b/%y %H:%M",
        "%dth %B %Y %H:%M",
        "%d. %B %Y %H:%M",
        "%b-%d-%Y %H:%M",
        "%B %dth, %Y at %I:%M %p",
        "%Y-%b-%d %H:%M",
        "%H:%M %d/%m/%Y",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_date_notation_gives_same_time_as_iso(date_format):
    timestamps = ["2024-01-30 15:00", "2023-11-05 08:00"]
    assert infer_type(pd.to_datetime(timestamps).strftime(date_format)).values.tolist() == to_seconds(*timestamps)


@pytest.mark.parametrize(("date_format", "unit"), [("%Y%m%d%H", "h"), ("%Y%m%d%H%M", "min"), ("%Y%m%d%H%M%S", "s")])
def test_timestamp_of_digits_requires_date_name(date_format, unit):
    timestamps = pd.date_range("2024-02-28 23:59:58", periods=30, freq="7777s")
    values = timestamps.strftime(date_format).to_numpy(float)
    seconds = decode_numeric_dates(values, detect_numeric_date_format("paid_at", values))
    assert seconds.tolist() == to_seconds(*timestamps.floor(unit))
    assert detect_numeric_date_format("order", values) is None


@pytest.mark.parametrize("cell", ["Dec-2015", "December 2015", "DEC2015", "Dec-15", "2015-12", "12/2015", "2015-Dec"])
def test_month_and_year_is_first_day_of_month(cell):
    assert infer_type([cell]).values.tolist() == to_seconds("2015-12-01")


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-10 07:00:00 EST", "2024-01-10 04:00:00 PST", "2024-01-10 06:00:00 CST"],
        ["2024-01-10 13:00 CET", "2024-01-10 12:00 UTC", "2024-01-10 21:00 JST"],
        ["2024-01-10 07:00:00 EST", "2024-01-10T14:00:00+02:00"],
        ["Wed Jan 10 07:00:00 EST 2024", "Wed, 10 Jan 2024 12:00:00 GMT", "Jan 10, 2024 8:00 AM EDT"],
        ["2024-01-10 14:00:00 GMT+2", "2024-01-10 07:00:00 UTC-05:00"],
    ],
)
def test_mixed_time_zones_convert_to_utc(cells):
    assert infer_type(cells).values.tolist() == to_seconds("2024-01-10 12:00") * len(cells)


@pytest.mark.parametrize("suffix", [" IST", " CST", " XYZT", " ET", ""])
def test_unknown_zone_beside_others_is_rejected(suffix):
    with pytest.raises(CellError, match="mixes time zones"):
        infer_type(["2024-01-10 12:00 GMT", "2024-01-10 12:00 CET", f"2024-01-10 12:00{suffix}"])


@pytest.mark.parametrize("cell", ["2024-02-30", "45321", "Q1 2024"])
def test_invalid_date_is_rejected(cell):
    with pytest.raises(CellError, match="not a valid date"):
        infer_type([*DAYS, cell])


def test_two_digit_year_lies_between_1950_and_2049():
    column = infer_type(["1/31/50 9:05", "01/31/49", "31-Jan-65", "Jan-65"])
    assert column.values.tolist() == to_seconds("1950-01-31 09:05", "2049-01-31", "1965-01-31", "1965-01-01")


def test_null_date_is_missing():
    assert np.isnan(infer_type([*DAYS, "0000-00-00 00:00:00"]).values[-1])


def test_twelve_hour_clock_is_seconds_since_midnight():
    assert infer_type(["12:00 AM", "12:30 pm", "1:00:30 PM"]).values.tolist() == [0, 45_000, 46_830]


@pytest.mark.parametrize(
    ("name", "is_time_column", "expected"),
    [
        ("claim_date", False, "excel_serial"),
        ("createdAt", False, "excel_serial"),
        ("x", True, "excel_serial"),
        ("zip", False, None),
        ("reported_income", False, None),
    ],
)
def test_excel_serial_requires_date_name_or_role(name, is_time_column, expected):
    assert detect_numeric_date_format(name, np.arange(45_000.0, 45_100), is_time_column=is_time_column) == expected


def test_excel_serial_fraction_is_time_of_day():
    seconds = decode_numeric_dates(np.array([45_322.43767, 0]), "excel_serial")
    np.testing.assert_array_equal(seconds, [*to_seconds("2024-01-31 10:30:15"), np.nan])


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "expected"),
    [
        (["1.234,5 €", "7 €"], ["1.234 €", "2,500", "5.0", None], [1234, 2.5, 5, np.nan]),
        (["31/01/2024"], ["01/02/2024"], to_seconds("2024-02-01")),
        (["01/31/2024"], ["01/02/2024"], to_seconds("2024-01-02")),
        (["2024-01-10 07:00 EST"], ["2024-01-10 04:00 PST", "2024-01-10 12:00Z"], to_seconds("2024-01-10 07:00") * 2),
        (["true", "False"], ["TRUE", "na"], [1, np.nan]),
        ([*AMOUNTS, "unknown"], ["Unknown", "3"], [np.nan, 3]),
        (["web", "aBcD", "AbCd", "7"], ["7", "AbCd", "WEB", "new", ""], [3, 2, 0, np.nan, np.nan]),
    ],
)
def test_stored_parser_reads_new_rows_without_inference(training_cells, new_cells, expected):
    column = infer_type(training_cells)
    parser = ColumnParser.from_dict(json.loads(json.dumps(column.parser.to_dict())))
    assert parser == column.parser
    np.testing.assert_array_equal(parser.parse(pa.array(training_cells)), column.values)
    np.testing.assert_array_equal(parser.parse(pa.array(new_cells)), expected)


@pytest.mark.parametrize(
    ("training_cell", "new_cell"),
    [
        ("1.5", "lots"),
        ("1.5", "1,5"),
        ("1,5", "1.5"),
        ("$5", "€5"),
        ("5%", "0.05"),
        ("7", "1,234"),
        ("31/01/2024", "01/31/2024"),
        ("2024-01-31", "01/02/2024"),
        ("2024-01-31", "17"),
        ("true", "maybe"),
    ],
)
def test_parser_rejects_changed_notation(training_cell, new_cell):
    parser = infer_type([training_cell], decimal_mark=None).parser
    with pytest.raises(CellError, match=r"Column 'x' held .* when it was fitted"):
        parser.parse(pa.array([new_cell]))
