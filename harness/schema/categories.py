"""Case folding that merges the spellings of a word and keeps case-sensitive codes apart."""

import re
from collections import defaultdict
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc


def _find_mixed_case_words(spelling: str) -> tuple[str, ...]:
    """Return the words that are not in lower case, upper case, title case or capitalized."""
    words = re.findall(r"[^\W_]+", spelling)
    return tuple(word for word in words if word not in (word.lower(), word.upper(), word.title(), word.capitalize()))


def _is_code(word: str) -> bool:
    """Return whether a mixed-case word alternates its case, as aBcD does and PayPal, iOS and PhD do not."""
    if re.fullmatch(r"[A-Z][a-z][A-Z]", word):
        return False
    letter_pairs = (left + right for left, right in pairwise(word) if left.isalpha() and right.isalpha())
    return not any(pair.islower() or pair.isupper() for pair in letter_pairs)


def find_case_sensitive_keys(text: pa.Array) -> tuple[str, ...]:
    """Return the lowercase forms whose spellings in `text` are distinct codes.

    Letter case is significant if two spellings mix cases differently, or if one alternates its case.
    """
    if text.equals(pc.utf8_lower(text)) or text.equals(pc.utf8_upper(text)):
        return ()
    spellings = pc.unique(text).drop_null()
    keys = pc.utf8_lower(spellings)
    key_counts = pc.value_counts(keys)
    collides = pc.is_in(keys, key_counts.field("values").filter(pc.greater(key_counts.field("counts"), 1)))
    variants_by_key = defaultdict(set)
    for key, spelling in zip(keys.filter(collides).to_pylist(), spellings.filter(collides).to_pylist(), strict=True):
        words = _find_mixed_case_words(spelling)
        if words:
            variants_by_key[key].add(words)
    return tuple(
        key
        for key, variants in variants_by_key.items()
        if len(variants) > 1 or any(_is_code(word) for words in variants for word in words)
    )


def fold_category_case(text: pa.Array, case_sensitive_keys: tuple[str, ...]) -> pa.Array:
    """Return `text` in lower case, except for the spellings of `case_sensitive_keys`."""
    keys = pc.utf8_lower(text)
    if not case_sensitive_keys:
        return keys
    return pc.if_else(pc.is_in(keys, pa.array(case_sensitive_keys, text.type)), text, keys)


def compute_category_keys(text: pa.Array) -> pa.Array:
    """Return a key for each cell that is equal for `web` and `WEB`, and differs for `aBcD` and `AbCd`."""
    return fold_category_case(text, find_case_sensitive_keys(text))
