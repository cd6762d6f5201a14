"""UTC offsets of time zone abbreviations."""

from collections.abc import Collection

_NORTH_AMERICAN_OFFSET_HOURS = {
    "NST": -3.5, "NDT": -2.5, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "HDT": -9,
}  # fmt: skip
_OFFSET_HOURS = _NORTH_AMERICAN_OFFSET_HOURS | {
    "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3,
    "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9,
    "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3,
}  # fmt: skip
# Also used in Arabia and China. IST (India, Ireland, Israel) has no dominant meaning and is not listed at all.
_AMBIGUOUS_ABBREVIATIONS = {"AST", "CST"}


def get_utc_offset(abbreviation: str, column_abbreviations: Collection[str]) -> float | None:
    """Return the seconds by which a zone is ahead of UTC, or None if `abbreviation` is unknown or ambiguous.

    An ambiguous abbreviation is North American if another one in `column_abbreviations` is.
    """
    if abbreviation in _AMBIGUOUS_ABBREVIATIONS:
        unambiguous = _NORTH_AMERICAN_OFFSET_HOURS.keys() - _AMBIGUOUS_ABBREVIATIONS
        if unambiguous.isdisjoint(column_abbreviations):
            return None
    hours = _OFFSET_HOURS.get(abbreviation)
    return None if hours is None else 3600.0 * hours
