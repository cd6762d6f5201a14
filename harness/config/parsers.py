"""Parsers of option values, which arrive as command-line text or as TOML values.

The option table refers to them, so this module imports only the standard library until a parser is called.
"""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from harness.exceptions import ConfigError, FraudbenchError, format_suggestion

type Parser = Callable[[Any], Any]

_SECONDS_BY_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600}
_BYTES_BY_UNIT = {
    f"{prefix}{suffix}": 2**power for prefix, power in (("m", 20), ("g", 30), ("t", 40)) for suffix in ("", "b", "ib")
}
_MIN_BYTE_COUNT = 2**20
_MAX_PORT = 65535
_MAX_SEED = 2**31 - 1
# Sums over all rows must stay finite, and so must the reciprocal of a rate.
_MIN_POSITIVE_NUMBER = 1e-9
_MAX_NUMBER = 1e15


class InvalidValueError(ValueError):
    """A parser rejected `value`. `expected` describes the valid values, as in "a whole number"."""

    def __init__(self, expected: str, value: object) -> None:
        super().__init__(f"takes {expected}, not {value!r}.")


def parse_value(parser: Parser, value: object, origin: str) -> Any:
    """Return `parser(value)`. If the value is invalid, raise a ConfigError that names `origin`."""
    try:
        return parser(value)
    except InvalidValueError as error:
        raise ConfigError(f"{origin} {error}") from None
    except FraudbenchError as error:
        raise ConfigError(f"{origin}: {error}") from None


def get_by_name[T](kind: str, name: str, candidates: Mapping[str, T]) -> T:
    """Return `candidates[name]`, or raise a ConfigError that suggests the nearest name."""
    if name not in candidates:
        raise ConfigError(f"There is no {kind} {name!r}.{format_suggestion(name, candidates)}")
    return candidates[name]


def _convert_to_text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise InvalidValueError("a single text or number", value)
    return str(value)


def parse_text(value: object) -> str | None:
    """Return `value` as text. An empty value gives None, so that it can unset a value from pyproject.toml."""
    return _convert_to_text(value) or None


def parse_flag(value: object) -> bool:
    """Return a TOML boolean."""
    if not isinstance(value, bool):
        raise InvalidValueError("true or false, without quotes", value)
    return value


def parse_list(value: object) -> tuple[str, ...]:
    """Return the distinct items of a TOML array or of comma-separated text. A backslash escapes a comma."""
    if isinstance(value, list):
        return tuple(dict.fromkeys(map(_convert_to_text, value)))
    items = (item.replace("\\,", ",").strip() for item in re.split(r"(?<!\\),", _convert_to_text(value)))
    return tuple(dict.fromkeys(filter(None, items)))


def parse_nonempty_list(value: object) -> tuple[str, ...]:
    """Return the items of a list that must have at least one."""
    items = parse_list(value)
    if not items:
        raise ConfigError("The list is empty.")
    return items


def parse_integer(value: object, *, minimum: int, maximum: int) -> int:
    """Return an integer within inclusive bounds. The suffix `k` multiplies it by 1000."""
    match = re.fullmatch(r"(\d{1,20})(k?)", str(value).strip().lower().replace("_", ""))
    if match:
        number = int(match[1]) * (1000 if match[2] else 1)
        if minimum <= number <= maximum:
            return number
    raise InvalidValueError(f"a whole number from {minimum:,} to {maximum:,}", value)


def _convert_to_number(value: object) -> float:
    """Return `value` as a float, or NaN, which is in no range, if it is not a number."""
    try:
        return float(_convert_to_text(value))
    except ValueError:
        return math.nan


def parse_rate(value: object) -> float:
    """Return a fraction above 0 and at most 1, from a value such as `0.005` or `0.5%`."""
    text = _convert_to_text(value).strip()
    rate = _convert_to_number(f"{text.removesuffix('%').strip()}e-2" if text.endswith("%") else text)
    if not _MIN_POSITIVE_NUMBER <= rate <= 1:
        raise InvalidValueError("a rate above 0 and at most 1, such as 0.005 or 0.5%", value)
    return rate


def parse_positive_number(value: object) -> float:
    """Return a finite number above 0."""
    number = _convert_to_number(value)
    if not _MIN_POSITIVE_NUMBER <= number <= _MAX_NUMBER:
        raise InvalidValueError("a number above 0, such as 50", value)
    return number


def parse_cost(value: object) -> float:
    """Return a finite sum of money from 0 up."""
    number = _convert_to_number(value)
    if not 0 <= number <= _MAX_NUMBER:
        raise InvalidValueError("a number from 0 up without a currency, such as 2.50", value)
    return number


def parse_seeds(value: object) -> tuple[int, ...]:
    """Return distinct random seeds."""
    seeds = (parse_integer(item, minimum=0, maximum=_MAX_SEED) for item in parse_nonempty_list(value))
    return tuple(dict.fromkeys(seeds))


def parse_sizes(value: object) -> tuple[str, ...]:
    """Return distinct training sizes in their canonical spelling."""
    from harness.datasets.sizes import parse_size

    return tuple(dict.fromkeys(map(parse_size, parse_nonempty_list(value))))


def parse_duration_text(value: object) -> str | None:
    """Validate a duration and return it as text. What a number without a unit means depends on the time column."""
    from harness.datasets.durations import parse_duration

    text = parse_text(value)
    if text is not None:
        parse_duration(text, "duration")
    return text


def parse_positive_duration_text(value: object) -> str | None:
    """Validate a duration above zero and return it as text."""
    from harness.datasets.durations import parse_duration

    text = parse_text(value)
    if text is not None and parse_duration(text, "duration").amount == 0:
        raise InvalidValueError("a duration above 0, such as 7d", value)
    return text


def _parse_quantity(value: object, factor_by_unit: Mapping[str, int], example: str) -> float:
    match = re.fullmatch(r"(\d{1,20}(?:\.\d*)?|\.\d+) ?([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in factor_by_unit or float(match[1]) == 0:
        raise InvalidValueError(f"a value such as {example}", value)
    return float(match[1]) * factor_by_unit[match[2]]


def parse_seconds(value: object) -> float:
    """Return the seconds in a value such as 600, `10m` or `2h`."""
    return _parse_quantity(value, _SECONDS_BY_UNIT, "600 or 2h")


def parse_byte_count(value: object) -> int:
    """Return the bytes in a value such as `8G`. A number without a unit counts bytes, and must be 1 MiB or more."""
    byte_count = int(_parse_quantity(value, _BYTES_BY_UNIT | {"": 1}, "8G or 500M"))
    if byte_count < _MIN_BYTE_COUNT:
        raise InvalidValueError("a value such as 8G or 500M", value)
    return byte_count


def parse_choice(value: object, *, choices: tuple[str, ...]) -> str:
    """Return `value` if it is one of `choices`."""
    if value not in choices:
        raise InvalidValueError(" or ".join(choices), value)
    return str(value)


def parse_device(value: object) -> str:
    """Return the name of a torch device, or `auto`."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(value)):
        raise InvalidValueError("auto, cpu, mps, cuda or cuda:N", value)
    return str(value)


def parse_cluster(value: object) -> str | None:
    """Return `local` or a Dask scheduler's address. `none` gives None, to unset a value from pyproject.toml."""
    text = _convert_to_text(value).strip()
    if text in ("", "none"):
        return None
    match = re.fullmatch(r"(?:[a-z]+://)?(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", text)
    if text != "local" and not (match and 0 < int(match[1]) <= _MAX_PORT):
        raise InvalidValueError("local, none or a Dask scheduler's address, such as tcp://host:8786", value)
    return text


def parse_path(value: object) -> Path:
    """Return a path with `~` expanded. It stays relative until its origin's directory is joined to it."""
    text = _convert_to_text(value)
    if "\0" in text:
        raise InvalidValueError("a path", value)
    try:
        return Path(text).expanduser()
    except RuntimeError:  # No user has that name: Excel's lock files start with ~$, for example.
        return Path(text)


def parse_table_source(value: object) -> Path | int:
    """Return a table's path, or its OpenML id if the value is `openml:ID`."""
    text = _convert_to_text(value)
    if not text.startswith("openml:"):
        return parse_path(text)
    match = re.fullmatch(r"openml:([1-9]\d{0,11})", text)
    if not match:
        raise InvalidValueError("a file or openml:ID, such as openml:46359", value)
    return int(match[1])


def parse_checkpoint_paths(value: object) -> Mapping[str, Path]:
    """Return paths by checkpoint name, from a TOML table or a list of `NAME=FILE`."""
    from harness.methods.checkpoints import CHECKPOINT_SOURCES

    pairs = value.items() if isinstance(value, dict) else [item.partition("=")[::2] for item in parse_list(value)]
    paths = {}
    for name, file in pairs:
        if not file:
            raise InvalidValueError(f"NAME=FILE, with one of {', '.join(CHECKPOINT_SOURCES)} as NAME", value)
        get_by_name("checkpoint", name, CHECKPOINT_SOURCES)
        paths[name] = parse_path(file)
    return MappingProxyType(paths)
