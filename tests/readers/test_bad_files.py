"""A file that cannot be read correctly stops with a message that names the cause."""

import gzip
import io
import zipfile

import pytest

from harness.exceptions import DataError, FraudbenchError
from harness.readers import limits
from tests.tables import create_claims, open_table

CLAIMS = create_claims(300)
CSV = CLAIMS.to_csv(index=False).encode()


def encode_csv(**columns):
    return CLAIMS.assign(**columns).to_csv(index=False).encode()


def encode_archive(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, CSV)
    return buffer.getvalue()


ONE_SCALED_AMOUNT = CLAIMS.amount.astype(str).mask(CLAIMS.index == 40, "1.2k")
BAD_FILES = {
    "empty": ("t.csv", b"", "empty"),
    "header alone": ("t.csv", CSV.splitlines()[0], "no rows"),
    "cut off": ("t.csv", CSV[: CSV.rindex(b",", 0, -20)], "line 30[01] .* cut off"),
    "extra field": ("t.csv", b"Claims\n\n" + CSV.replace(b"east", b"east,coast", 1), r"line \d+ has 6 fields"),
    "cut-off gzip": ("t.csv.gz", gzip.compress(CSV)[:-99], "cut off"),
    "cut-off zip": ("t.zip", encode_archive("a.csv")[:-99], "cut off"),
    "two tables in a zip": ("t.zip", encode_archive("a.csv", "b.csv"), r"2 files \(a.csv, b.csv\)"),
    "cut-off parquet": ("t.parquet", CLAIMS.to_parquet()[:-99], "cut off"),
    "not a workbook": ("t.xlsx", b"PK\x03\x04", "cut off"),
    "binary": ("t.csv", bytes(range(256)) * 20, "not text"),
    "no such column": ("t.csv", CSV.replace(b"fraud", b"frauds"), "nearest is 'frauds'"),
    "three labels": ("t.csv", encode_csv(fraud=CLAIMS.index % 3), "3 different labels"),
    "one class": ("t.csv", encode_csv(fraud=0), "one class"),
    "blank for no": ("t.csv", encode_csv(fraud=["Y", "", ""] * 100), "200 blanks"),
    "two currencies": ("t.csv", encode_csv(amount=["$", "€"] * 150 + CLAIMS.amount.astype(str)), "mixes currencies"),
    "few frauds": ("t.csv", encode_csv(fraud=CLAIMS.index < 3), "Too few frauds"),
    "balanced labels": ("t.csv", encode_csv(fraud=["a", "b"] * 150), "--fraud-positive"),
    "day or month": ("t.csv", encode_csv(filed=["01/02/2024", "03/04/2024"] * 150), "line 2.*--fraud-dates"),
    "point or comma": ("t.csv", b"x;fraud\n" + b"1,234;0\n2,345;0\n3,456;1\n" * 20, "line 2.*--fraud-decimal"),
    "too wide": ("t.csv", (b"a," * 20_001 + b"fraud\n") * 3, "limit"),
    "scaled amount": ("t.csv", b"Claims\n\n" + encode_csv(amount=ONE_SCALED_AMOUNT), "'amount'.*'1.2k' in line 44"),
    "scaled amount in parquet": ("t.pq", CLAIMS.assign(amount=ONE_SCALED_AMOUNT).to_parquet(), "'1.2k' in row 41"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_bad_file_error_names_cause(fault, tmp_path):
    file_name, content, cause = BAD_FILES[fault]
    (tmp_path / file_name).write_bytes(content)
    with pytest.raises(DataError, match=cause):
        open_table(tmp_path / file_name)
    assert (tmp_path / file_name).read_bytes() == content
    assert not list((tmp_path / "cache").rglob("*.bin"))


def test_missing_file_error_suggests_nearest_name(tmp_path):
    (tmp_path / "claims.csv").touch()
    with pytest.raises(FraudbenchError, match=r"nearest is 'claims\.csv'"):
        open_table(tmp_path / "claim.csv")


def test_size_limit_applies_to_decompressed_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", len(CSV) - 1)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CSV))
    with pytest.raises(DataError, match="larger than the limit"):
        open_table(tmp_path / "t.csv.gz")
