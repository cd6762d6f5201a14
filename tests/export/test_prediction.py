import numpy as np
import pandas as pd
import pytest

from harness.exceptions import FraudbenchError
from harness.export import file_rows
from harness.export.prediction import add_history_file, write_scored_table, write_scores
from harness.readers import delimited
from tests.export.runs import read_scores


@pytest.fixture
def new_rows(payments):
    """Rows without labels that follow the table, in random order of time."""
    rows = payments[:120]
    return rows.assign(time=(pd.to_datetime(rows["time"]) + pd.Timedelta(days=60)).astype(str)).drop(columns="status")


def write_german_csv(frame, path):
    fees = frame["fee"].str.translate(str.maketrans(",.", ".,"))
    frame.assign(fee=fees).to_csv(path, index=False, sep=";", decimal=",", encoding="utf-16")


def write_csv(frame, path):
    frame.to_csv(path, index=False)


def score_frame(model, frame, directory, file_name="new.csv", write_file=write_csv):
    write_file(frame, directory / file_name)
    summary = write_scores(model, directory / file_name, directory / "scored.csv", [])
    return read_scores(directory / "scored.csv"), summary


@pytest.mark.parametrize(
    ("file_name", "write_file"),
    [
        ("new.csv", write_csv),
        ("new.csv.gz", write_csv),
        ("new.csv", write_german_csv),
        (
            "new.csv",
            lambda frame, path: path.write_text("Export of today\n\n" + frame.to_csv(index=False, sep="\t"), "utf-8"),
        ),
        ("new.parquet", lambda frame, path: frame.astype({"time": "datetime64[s]"}).to_parquet(path)),
    ],
)
def test_file_scores_in_small_batches_equal_frame_scores(model, new_rows, file_name, write_file, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 6000)
    monkeypatch.setattr(file_rows, "MAX_BATCH_ROWS", 50)
    scores, summary = score_frame(model, new_rows, tmp_path, file_name, write_file)
    assert scores.index.tolist() == list(range(120))
    np.testing.assert_allclose(scores, model.predict_proba(new_rows)[:, 1], rtol=0, atol=1e-6)
    assert pd.read_csv(tmp_path / "scored.csv")["alert"].tolist() == model.predict(new_rows).tolist()
    assert (summary.row_count, summary.alert_count) == (120, model.predict(new_rows).sum())


def test_labels_in_scored_file_are_ignored(model, new_rows, tmp_path):
    scores, _ = score_frame(model, new_rows.assign(status="fraud"), tmp_path)
    np.testing.assert_allclose(scores, model.predict_proba(new_rows)[:, 1], rtol=0, atol=1e-6)


def test_row_of_separators_keeps_its_index_and_has_no_score(model, new_rows, tmp_path):
    rows = new_rows[:3].astype(object).reindex([0, 9, 1, 2, 10])
    assert score_frame(model, rows, tmp_path)[0].index.tolist() == [0, 2, 3]


def test_header_alone_gives_empty_output(model, new_rows, tmp_path):
    assert score_frame(model, new_rows[:0], tmp_path)[0].empty


def test_text_below_sampled_rows_is_parsed(model, new_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_ROWS", 10)
    rows = new_rows.assign(amount=new_rows["amount"].mask(new_rows.index == 100, 1234.5))
    expected = model.predict_proba(rows)[:, 1]
    scores, _ = score_frame(model, rows.assign(amount=rows["amount"].map("{:,}".format)), tmp_path)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("convert", "write_file", "expected_message"),
    [
        (lambda frame: frame.drop(columns="time"), write_csv, "new.csv: The rows lack 1 column.*'time'"),
        (
            lambda frame: frame.assign(AGE=[*range(119), "old"]).drop(columns="age"),
            write_csv,
            "'AGE'.*'old' in line 121",
        ),
        (lambda frame: frame.assign(channel=7), write_csv, "'channel' held categories"),
        (lambda frame: frame.assign(fee="$1.234"), write_german_csv, r"'fee'.*'\$1,234' in line 2"),
    ],
)
def test_bad_column_is_named_and_keeps_previous_output(
    model, new_rows, convert, write_file, expected_message, tmp_path
):
    score_frame(model, new_rows[:2], tmp_path)
    with pytest.raises(FraudbenchError, match=expected_message):
        score_frame(model, convert(new_rows), tmp_path, write_file=write_file)
    assert len(read_scores(tmp_path / "scored.csv")) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.csv", "scored.csv"]


def test_history_file_removes_staleness(model, payments, new_rows, tmp_path):
    latest_rows = new_rows[new_rows["time"] > "2025-04-20"]
    _, summary = score_frame(model, latest_rows, tmp_path)
    assert [warning.split(":")[0] for warning in summary.warnings] == [
        "The history is stale",
        f"The history's labels are stale for {len(latest_rows)} row(s)",
    ]
    labeled_rows = new_rows.assign(status=payments["status"][:120].fillna("ok"))
    write_csv(labeled_rows[["status", "amount", "merchant", "card", "time"]], tmp_path / "past.csv")
    scores, summary = score_frame(add_history_file(model, tmp_path / "past.csv"), latest_rows, tmp_path)
    assert not summary.warnings
    expected = model.with_history(labeled_rows).predict_proba(latest_rows)[:, 1]
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [
        ("new.csv", "is an input"),
        ("link.csv", "is an input"),
        ("notes.csv", "is not an earlier output"),
        ("table.parquet", "is not an earlier output"),
        (".", "is not an earlier output"),
        ("scored.xlsx", "End it in .csv or .parquet"),
        ("scored.csv.gz", "End it in .csv or .parquet"),
    ],
)
def test_output_replaces_no_other_file(model, new_rows, file_name, expected_message, tmp_path):
    write_csv(new_rows, tmp_path / "new.csv")
    new_rows.to_parquet(tmp_path / "table.parquet")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "new.csv")
    (tmp_path / "notes.csv").write_text("row_index,score,alert,reviewer\n0,0.5,1,Ada\n")
    expected = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(FraudbenchError, match=expected_message):
        write_scores(model, tmp_path / "new.csv", tmp_path / file_name, [tmp_path / "new.csv"])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_parquet_output_replaces_earlier_one(model, new_rows, tmp_path):
    for row_count in (2, 3):
        write_csv(new_rows[:row_count], tmp_path / "new.csv")
        write_scores(model, tmp_path / "new.csv", tmp_path / "scored.parquet", [])
    scored = pd.read_parquet(tmp_path / "scored.parquet")
    assert (scored.columns.tolist(), len(scored)) == (["row_index", "score", "alert"], 3)


@pytest.mark.parametrize(
    ("write_file", "notation"), [(write_csv, {}), (write_german_csv, {"sep": ";", "decimal": ","})]
)
def test_scored_table_copies_cells_and_appends_score(model, new_rows, write_file, notation, tmp_path):
    write_file(new_rows, tmp_path / "new.csv")
    arguments = model, tmp_path / "new.csv", tmp_path / "copy.csv", []
    write_scored_table(*arguments, column_name="champion")
    copy = pd.read_csv(tmp_path / "copy.csv", **notation)
    np.testing.assert_allclose(copy.pop("champion"), model.predict_proba(new_rows)[:, 1], rtol=0, atol=1e-6)
    pd.testing.assert_frame_equal(copy.drop(columns="fee"), new_rows.drop(columns="fee"))
    with pytest.raises(FraudbenchError, match="exists"):
        write_scored_table(*arguments, column_name="champion")


def test_scored_table_refuses_existing_column(model, new_rows, tmp_path):
    write_csv(new_rows, tmp_path / "new.csv")
    with pytest.raises(FraudbenchError, match="already is a column 'Vendor'"):
        write_scored_table(model, tmp_path / "new.csv", tmp_path / "copy.csv", [], column_name="Vendor")
