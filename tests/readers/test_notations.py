"""A table converts to the same values, and so the same fingerprint, however it was saved."""

import csv
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from harness.exceptions import DataError
from tests.tables import create_claims, create_table, open_table

CLEAN = create_claims(400).assign(filed=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400) % 90, "D"))
EXCEL_EPOCH = pd.Timestamp("1899-12-30")


def read_columns(table):
    row_indices = np.arange(len(table.labels))
    return {column.name: values for column, values in table.iter_columns(row_indices, table.columns)}


def as_text(encoding="utf-8", before="", after="", frame=CLEAN, **options):
    content = (before + frame.to_csv(index=False, **options) + after).encode(encoding)
    return "t.csv", lambda path: path.write_bytes(content)


def with_labels(legitimate, fraud):
    return as_text(frame=CLEAN.assign(fraud=CLEAN.fraud.map({0: legitimate, 1: fraud})))


def as_archive(members):
    def write_archive(path):
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return "t.zip", write_archive


def write_workbook(path):
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"about": ["Claims of 2024"]}).to_excel(workbook, sheet_name="Notes")
        CLEAN.to_excel(workbook, sheet_name="Data", startrow=2, index=False)
        workbook.sheets["Data"]["A1"] = "Claims"
        workbook.sheets["Data"].append(["Total", 19_000, None, 3.5, 80])


NOTATIONS = {
    "tabs": as_text(sep="\t"),
    "semicolons and decimal commas": as_text(sep=";", decimal=","),
    "single spaces": as_text(sep=" ", na_rep="NA"),
    "aligned with spaces": ("t.data", lambda path: path.write_bytes(CLEAN.to_string(index=False).encode())),
    "byte-order mark": as_text("utf-8-sig"),
    "utf-16": as_text("utf-16", sep="\t"),
    "windows-1252": as_text("cp1252"),
    "crlf": as_text(lineterminator="\r\n"),
    "blank lines": as_text(before="\n\n", after="\n,,,,,\n\n", lineterminator="\n\n"),
    "title": as_text(before="Claims export, 2024\n\n"),
    "footer notes": as_text(after="\n\nClaims paid in region 1: 1000\n(400 rows affected)\n"),
    "footer with a total for the label": as_text(after="Total,19000,,3.5,80,\n"),
    "footer padded with delimiters": as_text(after="Exported by the claims system,,,,,\n"),
    "target's case and spaces": as_text(frame=CLEAN.rename(columns={"fraud": " FRAUD "})),
    "question marks": as_text(na_rep="?"),
    "NA": as_text(na_rep="NA"),
    "null": as_text(na_rep="null"),
    "all quoted": as_text(quoting=csv.QUOTE_ALL),
    "day first": as_text(date_format="%d/%m/%Y"),
    "month first": as_text(date_format="%m/%d/%Y"),
    "SAS dates": as_text(date_format="%d%b%Y:%H:%M:%S"),
    "dates with one zone": as_text(date_format="%Y-%m-%d %H:%M:%S EST"),
    "dates as digits": as_text(date_format="%Y%m%d"),
    "Excel serial dates": as_text(frame=CLEAN.assign(filed=(CLEAN.filed - EXCEL_EPOCH).dt.days)),
    "a word for missing": as_text(na_rep="unknown"),
    "currency": as_text(frame=CLEAN.assign(amount=CLEAN.amount.map("${:,.2f}".format))),
    "true and false": with_labels(legitimate=False, fraud=True),
    "y and n": with_labels("n", "Y"),
    "two words": with_labels("Genuine", "SUSPECT"),
    "gzip": ("t.csv.gz", lambda path: path.write_bytes(gzip.compress(CLEAN.to_csv(index=False).encode()))),
    "zip": as_archive({"t.csv": CLEAN.to_csv(index=False)}),
    "zip with parquet and a readme": as_archive({"export/claims.parquet": CLEAN.to_parquet(), "README.txt": "Hi"}),
    "parquet": ("t.parquet", CLEAN.to_parquet),
    "parquet without a suffix": ("part-0", CLEAN.to_parquet),
    "excel": ("t.xlsx", write_workbook),
}


@pytest.fixture(scope="module")
def clean_table(tmp_path_factory):
    return create_table(CLEAN, tmp_path_factory.mktemp("clean"))


@pytest.mark.parametrize("notation", NOTATIONS)
def test_notation_converts_as_clean_file(notation, clean_table, tmp_path):
    file_name, write_file = NOTATIONS[notation]
    write_file(tmp_path / file_name)
    table = open_table(tmp_path / file_name)
    assert np.array_equal(table.labels, CLEAN.fraud)
    np.testing.assert_equal(read_columns(table), read_columns(clean_table))
    assert table.info.fingerprint == clean_table.info.fingerprint


@pytest.mark.parametrize("seed", range(25))
def test_random_combination_of_notations_converts_as_clean_file(seed, clean_table, tmp_path):
    rng = np.random.default_rng(seed)

    def choose(*options):
        return options[rng.integers(len(options))]

    thousands_mark, decimal_mark = choose(("", "."), (",", "."), ("'", "."), (".", ","), ("\xa0", ","), ("", ","))
    marks = str.maketrans({",": thousands_mark, ".": decimal_mark})
    template = choose("{}", "€{}", "{} €", "USD {}", " {} ", "+{}")
    date_format = choose("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d %B %Y", "%a, %d %b %Y 00:00:00 GMT", "%b %d, %Y")
    frame = CLEAN.assign(
        amount=[template.format(f"{amount:,.2f}".translate(marks)) for amount in CLEAN.amount],
        age=CLEAN.age.map(choose("{}", "{} years", "{}yrs").format),
        region=[*CLEAN.region[:50], *(choose(str.upper, str.title, " {} ".format)(cell) for cell in CLEAN.region[50:])],
        filed=CLEAN.filed.dt.strftime(date_format),
    )
    file_name, write_file = as_text(
        choose("utf-8", "utf-8-sig", "utf-16", "cp1252"),
        before=choose("", "Claims\n", "\n"),
        after=choose("", "\n", "\nTotal: 400 claims\n"),
        frame=frame,
        sep=choose(",", ";", "\t", "|"),
        decimal=decimal_mark,
        na_rep=choose("", "N/A", "-", "#DIV/0!"),
        quoting=choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        lineterminator=choose("\n", "\r\n", "\r"),
    )
    write_file(tmp_path / file_name)
    assert open_table(tmp_path / file_name).info.fingerprint == clean_table.info.fingerprint


def test_table_with_few_letters_is_decoded_as_utf8(tmp_path):
    frame = CLEAN.assign(amount=CLEAN.amount.map("€{}".format), region=["Süd", "SÜD", "west", " east "] * 100)
    assert create_table(frame, tmp_path).categories == {"region": ["Süd", "west", "east"]}


def test_converted_values_equal_file_values(clean_table):
    columns = read_columns(clean_table)
    for name in ("amount", "age", "score"):
        np.testing.assert_array_equal(columns[name], CLEAN[name])
    assert (pd.to_datetime(columns["filed"], unit="s") == CLEAN.filed).all()


@pytest.mark.parametrize(("late_cells", "kind"), [(["1.5", "2.25"], "number"), (["gold", "lead"], "category")])
@pytest.mark.parametrize("early_cell", ["", "1"])
def test_type_that_appears_after_sampled_rows(tmp_path, early_cell, late_cells, kind):
    table = create_table(create_claims(8000).assign(late=[early_cell] * 7900 + late_cells * 50), tmp_path)
    values = read_columns(table)["late"][-2:]
    assert (table.columns[-1].name, table.columns[-1].kind) == ("late", kind)
    assert values[0] != values[1]
    assert np.isfinite(values).all()


def test_type_that_appears_in_later_block(tmp_path):
    frame = pd.DataFrame({"padding": "x" * 500, "fraud": [0, 0, 1] * 3000, "late": ["1"] * 8998 + ["1.5", "n.a."]})
    table = create_table(frame.assign(amount=np.linspace(0, 1, 9000)), tmp_path)
    assert table.categories["late"] == ["1", "1.5", "n.a."]


def test_time_of_day_is_number(tmp_path):
    table = create_table(CLEAN.assign(at=["9:05", "23:59:59", None, "00:00"] * 100), tmp_path)
    np.testing.assert_array_equal(read_columns(table)["at"][:4], [32_700, 86_399, np.nan, 0])


def test_time_column_with_year_last_is_rejected(tmp_path):
    with pytest.raises(DataError, match="year last"):
        create_table(CLEAN.assign(filed=CLEAN.filed.dt.strftime("%m%d%Y")), tmp_path, time="filed")


def test_unlabeled_rows_are_excluded_and_counted(tmp_path):
    table = create_table(CLEAN.assign(fraud=CLEAN.fraud.where(CLEAN.index >= 7)), tmp_path)
    assert len(table.labels) == 393
    assert table.info.notes == ("7 rows have no label and are left out.",)


def test_positive_note_names_fraud_label(tmp_path):
    frame = CLEAN.assign(fraud=CLEAN.fraud.map({0: "paid", 1: "denied"}))
    assert "'denied' in column 'fraud' is taken as fraud" in create_table(frame, tmp_path).info.positive_note
    assert np.array_equal(create_table(frame, tmp_path, positive=("PAID",)).labels, 1 - CLEAN.fraud)
