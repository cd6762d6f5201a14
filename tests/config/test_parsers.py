from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.config import parsers
from harness.config.options import OPTIONS
from harness.exceptions import ConfigError


@pytest.mark.parametrize(
    ("parser", "value", "expected"),
    [
        (parsers.parse_list, " a, b,,a ", ("a", "b")),
        (parsers.parse_list, r"city\, state,zip", ("city, state", "zip")),
        (parsers.parse_list, ["a,b", 1, True], ("a,b", "1", "True")),
        (parsers.parse_text, "", None),
        (parsers.parse_seeds, "7,07,1k", (7, 1000)),
        (parsers.parse_sizes, "1000,1K,750,full", ("1k", "750", "full")),
        (parsers.parse_seconds, 600, 600),
        (parsers.parse_seconds, "1.5h", 5400),
        (parsers.parse_byte_count, "8G", 8 * 2**30),
        (parsers.parse_byte_count, "500 MiB", 500 * 2**20),
        (parsers.parse_byte_count, 2**31, 2**31),
        (parsers.parse_duration_text, 0, "0"),
        (parsers.parse_table_source, "openml:46359", 46359),
        (parsers.parse_table_source, "~$claims.xlsx", Path("~$claims.xlsx")),
        (parsers.parse_checkpoint_paths, "TabICL=a=b.ckpt", {"TabICL": Path("a=b.ckpt")}),
        (partial(parsers.parse_integer, minimum=10, maximum=20_000), "20_000", 20_000),
    ],
)
def test_parser_returns_value(parser, value, expected):
    assert parser(value) == expected


TEXT = st.text("019.,=:~\\\0 kdG\u00b2", max_size=6)
SCALARS = st.one_of(TEXT, st.integers(), st.floats(), st.booleans(), st.dates(), st.just("9" * 5000))
TOML_VALUES = st.one_of(SCALARS, st.lists(SCALARS, max_size=2), st.dictionaries(TEXT, SCALARS, max_size=2))


@given(TOML_VALUES)
def test_parsers_raise_only_config_errors_that_name_origin(value):
    messages = []
    for option in OPTIONS.values():
        try:
            parsers.parse_value(option.parser, value, "ORIGIN")
        except ConfigError as error:
            messages.append(str(error))
    assert messages
    assert all(message.startswith("ORIGIN") for message in messages)
