import numpy as np
import pyarrow as pa
import pytest
from sklearn.externals import _arff as reference_arff

from harness.exceptions import DataError
from harness.readers.detection import open_table
from tests import tables

HEADER = "@relation r\n@attribute amount numeric\n@attribute memo string\n@attribute fraud {no,yes}\n@data\n"


def read_rows(content, directory):
    (directory / "t.arff").write_text(content, newline="")
    source = open_table(directory / "t.arff", directory, "fraud")
    table = pa.Table.from_batches(source.iter_batches(frozenset()))
    return [[cell.strip() if isinstance(cell, str) else cell for cell in row.values()] for row in table.to_pylist()]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_arff_allows_comments_indentation_and_spaces(line_ending, tmp_path):
    content = (
        "% origin\n\n  @RELATION r\n\t@ATTRIBUTE 'net amount' REAL\n % note\n @attribute memo string\n"
        "@attribute fraud{ no, yes }\n  @DATA % rows\n% first\n  1.5, 'a, b', no\n\n%, second\n"
        "2 , \"it's\" , yes % why\n?, O'Neil, 'no'\n4,5%,no\n"
    )
    assert read_rows(content.replace("\n", line_ending), tmp_path) == [
        [1.5, "a, b", "no"],
        [2, "it's", "yes"],
        [None, "O'Neil", "no"],
        [4, "5%", "no"],
    ]


def test_sparse_row_omits_zero_and_first_nominal_value(tmp_path):
    rows = read_rows(HEADER + "{0 1.5, 1 'a, {b}', 2 yes}\n{ 1 c }\n{0 ?,1 d}\n", tmp_path)
    assert rows == [[1.5, "a, {b}", "yes"], [0, "c", "no"], [None, "d", "no"]]


@pytest.mark.parametrize("row", ["{0 1, 7 2}", "{0 1, 2 ye", "{a b}", "1,a"])
def test_malformed_row_error_names_line(row, tmp_path):
    with pytest.raises(DataError, match="line 8 "):
        read_rows(f"{HEADER}1,a,no\n% comment\n{row}\n", tmp_path)


@pytest.mark.parametrize("seed", range(5))
def test_arff_rows_equal_those_written_by_liac_arff(seed, tmp_path):
    rng = np.random.default_rng(seed)
    alphabet = list("ab ,'\"%{}\\é")
    rows = [[float(index), f"<{''.join(rng.choice(alphabet, 5))}>", "yes"] for index in range(50)]
    attributes = [("amount", "NUMERIC"), ("memo", "STRING"), ("fraud", ["no", "yes"])]
    content = reference_arff.dumps({"relation": "r", "attributes": attributes, "data": rows})
    assert read_rows(content, tmp_path) == rows


def test_nominal_attribute_in_long_header_is_category(tmp_path):
    identifiers = ",".join(map(str, range(10**17, 10**17 + 250_000)))
    header = f"@relation r\n@attribute shop {{{identifiers}}}\n@attribute flag {{0,1}}\n@attribute x real\n"
    rows = "".join(f"{10**17 + index % 7},{index % 2},{index}.5,{int(index % 5 == 0)}\n" for index in range(100))
    (tmp_path / "t.arff").write_text(f"{header}@attribute fraud {{0,1}}\n@data\n{rows}")
    table = tables.open_table(tmp_path / "t.arff", origin="study")
    assert [column.kind for column in table.columns] == ["category", "number", "number"]
    assert len(table.categories["shop"]) == 7
