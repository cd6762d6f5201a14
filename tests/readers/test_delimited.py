import csv

import pandas as pd
import pyarrow as pa
import pytest

from harness.exceptions import DataError
from harness.readers.detection import open_table


def read_text(content, directory):
    (directory / "t.csv").write_text(content, newline="")
    source = open_table(directory / "t.csv", directory, "fraud")
    return pa.Table.from_batches(source.iter_batches(frozenset())).to_pydict(), source


def format_rows(memos, column_order=("fraud", "amount", "memo"), delimiter=","):
    rows = [{"fraud": str(index % 2), "amount": f"{index}.5", "memo": memo} for index, memo in enumerate(memos)]
    lines = [column_order, *([row[name] for name in column_order] for row in rows)]
    return "".join(delimiter.join(line) + "\n" for line in lines)


COLUMN_ORDERS = [("fraud", "amount", "memo"), ("memo", "fraud", "amount"), ("fraud", "memo", "amount")]


@pytest.mark.parametrize("column_order", COLUMN_ORDERS)
@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("closing_index", [11, 60, None])
def test_stray_quote_in_unquoted_file_is_literal(column_order, delimiter, closing_index, tmp_path):
    memos = ["rent"] * 100
    memos[10] = '"see attachment'
    if closing_index:
        memos[closing_index] = 'pipe 12"'
    assert read_text(format_rows(memos, column_order, delimiter), tmp_path)[0]["memo"] == memos


@pytest.mark.parametrize("column_order", COLUMN_ORDERS)
@pytest.mark.parametrize("closing_index", [11, 60, None])
def test_stray_quote_in_quoted_file_names_line(column_order, closing_index, tmp_path):
    memos = ['"rent, March"'] + ["rent"] * 99
    memos[10] = '"see attachment'
    if closing_index:
        memos[closing_index] = 'pipe 12"'
    with pytest.raises(DataError, match="'memo', a quote opens in line 12 "):
        read_text(format_rows(memos, column_order), tmp_path)


@pytest.mark.parametrize("column_order", COLUMN_ORDERS)
@pytest.mark.parametrize(
    "memo", ["1 Main St, Flat 2, Back\nSalem, OR, 97301", "a, b, c\nd, e, f\ng, h, i", "x\nTotal: 5"]
)
def test_quoted_cell_may_span_lines(column_order, memo, tmp_path):
    frame = pd.DataFrame({"fraud": [0, 1] * 10, "amount": 1.5, "memo": memo})[list(column_order)]
    assert read_text(frame.to_csv(index=False), tmp_path)[0]["memo"] == [memo] * 20


@pytest.mark.parametrize("column_order", COLUMN_ORDERS)
@pytest.mark.parametrize("footer", ["Total,5000,50\n", "\nGrand total: 5000\n", "Exported on 31 January\n", "-----\n"])
def test_footer_is_excluded_and_noted(column_order, footer, tmp_path):
    columns, source = read_text(format_rows(["rent"] * 100, column_order) + footer, tmp_path)
    assert len(columns["memo"]) == 100
    assert "footer" in source.notes[0]


def test_total_caption_in_later_column_is_footer(tmp_path):
    content = format_rows(["rent"] * 100, ("amount", "fraud", "memo")) + "5000,50,TOTAL\n"
    assert read_text(content, tmp_path)[0]["memo"] == ["rent"] * 100


@pytest.mark.parametrize("memos", [["Total Wine"], ["Count Basie tickets"], ["Total", "rent", "Total"]])
def test_last_row_that_resembles_total_is_data(memos, tmp_path):
    memos = ["rent"] * 50 + memos
    columns, source = read_text(format_rows(memos, ("memo", "fraud", "amount")), tmp_path)
    assert (columns["memo"], source.notes) == (memos, ())


@pytest.mark.parametrize("last_line", ["ren", "rent,1", "monthly rent for"])
def test_cut_off_last_row_is_not_footer(last_line, tmp_path):
    content = format_rows(["rent", "monthly rent for March"] * 50, ("memo", "fraud", "amount"))
    with pytest.raises(DataError, match=r"line 102 .* cut off"):
        read_text(content + last_line, tmp_path)


def test_space_separated_cells_may_be_quoted(tmp_path):
    frame = pd.DataFrame({"fraud": [0, 1] * 10, "memo": ["rent, March", ""] * 10})
    content = frame.to_csv(index=False, sep=" ", quoting=csv.QUOTE_NONNUMERIC)
    assert read_text(content, tmp_path)[0]["memo"] == frame.memo.tolist()


def test_ip_addresses_do_not_set_decimal_mark(tmp_path):
    _, source = read_text("ip,amount,fraud\n" + '192.168.100.200,"1,234",0\n' * 5, tmp_path)
    assert source.decimal_mark == "."
