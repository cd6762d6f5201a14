"""What a column's name suggests about its role."""

import re

from harness.schema.vocabulary import CATEGORY_WORDS, ENTITY_WORDS, ID_WORDS


def _create_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDENTIFIER_WORDS = ID_WORDS | _create_word_set("hash token fingerprint no nr num number")
# A place has a history, but is no reason to keep its rows on one side of a split.
_ENTITY_WORDS = ENTITY_WORDS | {"address", "shop", "store"}
_NON_MONETARY_WORDS = _create_word_set(
    "age average avg count cnt date day days distance dist duration hour hours lat latitude length lng lon "
    "long longitude max mean median min mins minutes month months pct per percent quantity qty rank rate ratio "
    "score seconds since std tenure time timestamp uniq unique velocity weight year years"
)
_OTHER_MONEY_WORDS = _create_word_set(
    "balance discount fee income lifetime limit premium prev previous refund refunded salary tax"
)
_STRONG_AMOUNT_WORDS = ("amount", "amt", "bedrag", "betrag", "importe", "importo", "montant", "monto", "valor")
_WEAK_AMOUNT_WORDS = _create_word_set("cost eur gbp price sum total usd value")
_COUNT_PREFIXES = _create_word_set("n nb num number total")


def split_name(name: str) -> list[str]:
    """Return the lower-case words of a name in snake case or camel case, with numbers as separate words."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced_name.lower())


def _has_identifier_word(words: list[str]) -> bool:
    """Return True for ``card_id`` and ``id_card``, and False for the anonymized ``id_02``."""
    if not words:
        return False
    return words[-1] in _IDENTIFIER_WORDS or (words[0] == "id" and words[-1].isalpha())


def suggests_entity(words: list[str]) -> bool:
    """Return whether a name ends in an identifier or an entity, as ``card1`` does and ``card_limit`` does not."""
    nouns = [word for word in words if word.isalpha()]
    return _has_identifier_word(words) or (bool(nouns) and nouns[-1].removesuffix("id") in _ENTITY_WORDS)


def suggests_attribute(words: list[str], *, is_numeric: bool) -> bool:
    """Return whether a name is that of a category or a quantity."""
    nouns = [word for word in words if word.isalpha() and word not in _IDENTIFIER_WORDS]
    if not CATEGORY_WORDS.isdisjoint(nouns[-1:]):
        return True
    if not is_numeric or not words or _has_identifier_word(words):
        return False
    is_money = rate_amount_name(words) > 0 or not _OTHER_MONEY_WORDS.isdisjoint(words)
    return is_money or words[0] in _COUNT_PREFIXES or not _NON_MONETARY_WORDS.isdisjoint(words)


def excludes_amount(words: list[str]) -> bool:
    """Return whether a name is that of an identifier, an aggregate, or money that is not at stake in the row."""
    return _has_identifier_word(words) or not (_NON_MONETARY_WORDS | _OTHER_MONEY_WORDS).isdisjoint(words)


def rate_amount_name(words: list[str]) -> int:
    """Return 2 for a name such as ``TransactionAmt``, 1 for one such as ``purchase_value``, and 0 otherwise."""
    if any(word.endswith(_STRONG_AMOUNT_WORDS) for word in words):
        return 2
    return int(not _WEAK_AMOUNT_WORDS.isdisjoint(words[-1:]))
