"""Durations as options spell them, such as `7d`."""

import re
from dataclasses import dataclass

from harness.exceptions import ConfigError

SECONDS_PER_DAY = 86_400
SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": SECONDS_PER_DAY, "w": 7 * SECONDS_PER_DAY}

_MIN_ROUNDED_AMOUNT = 20
_DURATION_PATTERN = re.compile(r"(\d{1,18}(?:\.\d+)?) ?([smhdw]?)")


@dataclass(frozen=True)
class Duration:
    """An amount and the seconds in its unit. `unit_seconds` is None for a bare number."""

    amount: float
    unit_seconds: int | None


def parse_duration(text: str, name: str = "gap") -> Duration:
    """Parse the value of the option `name`."""
    match = _DURATION_PATTERN.fullmatch(text.strip().lower())
    if not match:
        raise ConfigError(f"{text!r} is not a {name}. Give a number, or one with a unit such as 12h or 30d.")
    return Duration(float(match[1]), SECONDS_PER_UNIT.get(match[2]))


def format_duration(seconds: float) -> str:
    """Return `seconds` in the largest unit that is exact, or in which rounding down loses under 5%."""
    for unit in "dhm":
        amount, remainder = divmod(seconds, SECONDS_PER_UNIT[unit])
        if not remainder or amount >= _MIN_ROUNDED_AMOUNT:
            return f"{int(amount)}{unit}"
    return f"{int(seconds)}s"
