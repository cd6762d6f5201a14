"""Detection of the columns that hold prose."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from harness.utils.typing import Array

MAX_TEXT_LENGTH = 2_000
TEXT_FEATURE_COUNT = 39
"""The number of model features that a free-text column yields."""

# Thai, Japanese and Chinese have no spaces between words, so each character is a token.
UNSPACED_CHARACTERS = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
DIGIT_PATTERN = re.compile(r"\d")

DETECTION_ROW_COUNT = 1_000
_MIN_PROSE_SHARE = 0.3
_MIN_PHRASE_WORD_COUNT = 3
_MIN_SENTENCE_WORD_COUNT = 5
_MIN_COMMON_WORD_COUNT = 2
# Shorter words include the particles of names, such as "van der".
_MIN_CONTENT_WORD_LENGTH = 4
_MIN_PARAGRAPH_WORD_COUNT = 16
_MIN_WORD_SHARE = 0.6
_WORD = re.compile(r"\W*([^\W\d_]+(?:['\u2019-][^\W\d_]+)*)\W*")
_UNSPACED_SENTENCE = re.compile(rf"[{UNSPACED_CHARACTERS}]{{4}}[.!?\u3002\uff01\uff0c\uff1f]")
# A house number or postal code after a comma, in an address with lower-case street types.
_NUMBERED_FIELD = re.compile(r", (?:\w+\. )?\d")
# English words that are rare in names and addresses, unlike "of", "and", "the" and the state codes "in" and "me".
_FUNCTION_WORD = re.compile(
    r"i|i'm|you|your|u|we|our|my|it|is|are|was|were|be|been|has|have|had|not|can|to|for|with|from|this|that|but|please",
    re.IGNORECASE,
)


def is_free_text(values: Sequence[Any] | Array) -> bool:
    """Return whether a column holds prose, as opposed to identifiers, names, URLs or addresses.

    Parameters
    ----------
    values : sequence
        The column, or its distinct values. Anything but a string is a blank.
    """
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    sample = sample_texts(texts, DETECTION_ROW_COUNT)
    return bool(sample) and sum(map(_is_prose, sample)) >= _MIN_PROSE_SHARE * len(sample)


def _is_prose(text: str) -> bool:
    if _UNSPACED_SENTENCE.search(text):
        return True
    tokens = text.split()
    words = [match[1] for match in map(_WORD.fullmatch, tokens) if match]
    if len(words) < max(_MIN_PHRASE_WORD_COUNT, _MIN_WORD_SHARE * len(tokens)):
        return False
    if len(words) >= _MIN_PARAGRAPH_WORD_COUNT:
        return True
    has_function_word = any(map(_FUNCTION_WORD.fullmatch, words))
    content_words = [word for word in words if len(word) >= _MIN_CONTENT_WORD_LENGTH]
    if text in (text.lower(), text.upper()):
        # Capitals do not mark the names here. An address can be as long as a sentence, but it has numbers.
        return has_function_word or (len(content_words) >= _MIN_SENTENCE_WORD_COUNT and not DIGIT_PATTERN.search(text))
    if has_function_word and sum(map(str.islower, words)) >= _MIN_WORD_SHARE * len(words):
        return True
    has_common_words = sum(map(str.islower, content_words)) >= _MIN_COMMON_WORD_COUNT
    return has_common_words and len(words) >= _MIN_SENTENCE_WORD_COUNT and not _NUMBERED_FIELD.search(text)


def clean_texts(values: Iterable[Any]) -> list[str]:
    """Return each string cut to `MAX_TEXT_LENGTH`, and an empty string for anything else."""
    return [value[:MAX_TEXT_LENGTH] if isinstance(value, str) else "" for value in values]


def sample_texts(values: Sequence[Any] | Array, max_count: int) -> list[str]:
    """Return at most `max_count` evenly spaced, cleaned texts."""
    indices = np.linspace(0, len(values), min(len(values), max_count), endpoint=False, dtype=int)
    return clean_texts(values[index] for index in indices)
