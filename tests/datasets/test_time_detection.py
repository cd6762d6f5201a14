import numpy as np
import pandas as pd
import pytest

from harness.exceptions import ConfigError
from tests.tables import create_claims, create_plan, create_table

ROW_COUNT = 400
CLAIMS = create_claims(ROW_COUNT)
RNG = np.random.RandomState(0)
DAYS = RNG.randint(0, 120, ROW_COUNT)
UNIX_SECONDS = 1_704_067_200 + 86_400 * DAYS


def to_dates(days):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")


DATES = to_dates(DAYS)
LONG_BEFORE = to_dates(DAYS - RNG.randint(1, 2000, ROW_COUNT))
SOON_AFTER = to_dates(DAYS + RNG.randint(1, 20, ROW_COUNT))
BIRTH_DATES = to_dates(-RNG.randint(7000, 25_000, ROW_COUNT))
OTHER_DATES = to_dates(RNG.randint(0, 120, ROW_COUNT))

# The added columns, and the expected time column and gap.
DETECTED = {
    "date": ({"x": DATES}, "x", "7d"),
    "digits": ({"x": DATES.strftime("%Y%m%d")}, "x", "7d"),
    "unix seconds": ({"created_at": UNIX_SECONDS}, "created_at", "7d"),
    "unix milliseconds": ({"ts": UNIX_SECONDS * 1000}, "ts", "7d"),
    "unix nanoseconds": ({"event_time": UNIX_SECONDS * 10**9}, "event_time", "7d"),
    "unnamed unix seconds": ({"x": UNIX_SECONDS}, "x", "7d"),
    "excel serial": ({"Booking date": 45_292 + DAYS}, "Booking date", "7d"),
    "parts": ({"Year": DATES.year, "Month": DATES.month, "Day": DATES.day}, "Year,Month,Day", "7d"),
    "prefixed parts": (
        {"birth_year": BIRTH_DATES.year, "birth_month": BIRTH_DATES.month}
        | {"tx_day": DATES.day, "tx_month": DATES.strftime("%b"), "tx_year": DATES.year},
        "tx_year,tx_month,tx_day",
        "7d",
    ),
    "abbreviated parts": ({"yr": DATES.year, "mo": DATES.month, "dy": DATES.day}, "yr,mo,dy", "7d"),
    "digits with a clock": ({"date": DATES.strftime("%Y%m%d%H%M%S")}, "date", "7d"),
    "qualified event": ({"auto_claim_date": DATES}, "auto_claim_date", "7d"),
    "time index": ({"time_idx": DAYS}, "time_idx", None),
    "time in days": ({"TX_TIME_DAYS": DAYS}, "TX_TIME_DAYS", None),
    "elapsed days": ({"days_since_start": DAYS}, "days_since_start", None),
    "seconds over two days": ({"Time": DAYS * 1441}, "Time", None),
    "step": ({"step": DAYS}, "step", None),
    "day index": ({"day_index": DAYS}, "day_index", None),
    "event among others": (
        {"dob": BIRTH_DATES, "signupdate": LONG_BEFORE, "swiped": DATES, "closed_on": SOON_AFTER},
        "swiped",
        "7d",
    ),
    "unnamed sign-up": ({"a": LONG_BEFORE, "b": DATES}, "b", "7d"),
    "creation of an account": ({"account_created": OTHER_DATES, "b": DATES}, "b", "7d"),
    "creation long before": ({"created": LONG_BEFORE, "b": DATES}, "b", "7d"),
    "mostly blank date": ({"a": OTHER_DATES.where(DAYS % 5 == 0), "b": DATES}, "b", "7d"),
    "one time twice": ({"date": DATES, "unix_time": UNIX_SECONDS}, "date", "7d"),
}
UNDETECTED = {
    "birth date": {"x": BIRTH_DATES},
    "sign-up date": {"signup_date": LONG_BEFORE},
    "constant date": {"date": DATES[0]},
    "hour of the day": {"hour": DAYS % 24},
    "hour and minute": {"hour": DAYS % 24 * 100 + DAYS % 60},
    "hour, minute and second": {"time": DAYS % 24 * 10_000 + DAYS % 60 * 101},
    "month of the year": {"month": DAYS % 12 + 1},
    "day of the month": {"day": DAYS % 31 + 1},
    "duration": {"days_since_signup": DAYS, "session_time": RNG.exponential(10**5, ROW_COUNT).round()},
    "ten-digit number": {"x": RNG.randint(10**9, 2 * 10**9, ROW_COUNT)},
    "restarting row number": {"x": np.arange(ROW_COUNT) % 150},
    "sorted amount": {"price": np.sort(DAYS)},
}


@pytest.mark.parametrize("kind", DETECTED)
def test_detected_time_splits_like_explicit_options(kind, tmp_path):
    columns, expected_column, expected_gap = DETECTED[kind]
    plan = create_plan(CLAIMS.assign(**columns), tmp_path)
    assert (plan.info.split, plan.info.time_column, plan.info.gap) == ("time", expected_column, expected_gap)
    assert "--fraud-time=COLUMN" in plan.info.notes[0]
    test = plan.splits[0].test
    first_test_day = np.sort(DAYS)[-ROW_COUNT // 5]
    assert set(test.evaluation_indices) == set(np.flatnonzero(first_test_day <= DAYS))
    assert set(test.train_pool_indices) == set(np.flatnonzero(first_test_day - (7 if expected_gap else 0) > DAYS))

    explicit = create_plan(CLAIMS.assign(**columns), tmp_path, time=expected_column, gap=expected_gap or "0")
    assert (explicit.table.info.fingerprint, explicit.info.detected) == (plan.table.info.fingerprint, ("amount",))
    assert np.array_equal(explicit.splits[0].test.train_pool_indices, test.train_pool_indices)


@pytest.mark.parametrize("kind", UNDETECTED)
def test_column_is_not_event_time(kind, tmp_path):
    assert "time" not in create_table(CLAIMS.assign(**UNDETECTED[kind]), tmp_path).roles


def test_counter_of_any_name_is_detected_by_file_order(tmp_path):
    assert create_table(CLAIMS.assign(x=np.sort(DAYS)), tmp_path).roles["time"].column_names == ("x",)


@pytest.mark.parametrize("months", [DAYS % 8, 202_401 + DAYS % 12], ids=["part of a year", "year and month"])
def test_ordered_months_are_counter(months, tmp_path):
    assert create_table(CLAIMS.assign(month=months), tmp_path).roles["time"].column_names == ("month",)


def test_weekday_is_not_day_of_month(tmp_path):
    frame = CLAIMS.assign(year=DATES.year, month=DATES.month, day=DATES.day_of_week)
    assert create_table(frame, tmp_path).roles["time"].column_names == ("year", "month")


@pytest.mark.parametrize("date_format", ["%d%m%Y", "%Y-W%V-%u", "%Y-%m-%d 10:00 Europe/Paris"])
def test_event_time_in_unknown_notation_is_not_split_at_random(date_format, tmp_path):
    frame = CLAIMS.assign(order_date=DATES.strftime(date_format))
    with pytest.raises(ConfigError, match=r"'order_date' seems to be the time .*--fraud-split=random"):
        create_table(frame, tmp_path)
    assert create_plan(frame, tmp_path, split="random").info.split == "random"


def test_ambiguous_dates_list_candidates(tmp_path):
    frame = CLAIMS.assign(**{"date a": DATES, "date b": OTHER_DATES})
    with pytest.raises(ConfigError, match=r"(?s)--fraud-time='date a'.*--fraud-time='date b'.*--fraud-split=random"):
        create_table(frame, tmp_path)
    assert create_plan(frame, tmp_path, split="random").info.split == "random"
    assert create_plan(frame, tmp_path, drop=("date b",)).info.time_column == "date a"


@pytest.mark.parametrize("options", [{"split": "time"}, {"gap": "3d"}, {"window_count": 2}, {"test_period": "7d"}])
def test_time_option_without_time_column_is_rejected(options, tmp_path):
    with pytest.raises(ConfigError, match="name its time column with --fraud-time"):
        create_table(CLAIMS, tmp_path, **options)


def test_random_split_of_dated_table_is_announced(tmp_path):
    info = create_plan(CLAIMS.assign(signup_date=LONG_BEFORE), tmp_path).info
    assert info.notes[0].startswith("The split is random: no date ('signup_date')")


def test_year_and_month_with_stray_word_are_still_the_event_time(tmp_path):
    dates = pd.date_range("2022-01-01", periods=1000)
    frame = create_claims().assign(year=dates.year, month=dates.month.astype(str), day=dates.day)
    frame.loc[5, "month"] = "unknown"
    info = create_plan(frame, tmp_path).info
    assert (info.split, info.time_column) == ("time", "year,month,day")
