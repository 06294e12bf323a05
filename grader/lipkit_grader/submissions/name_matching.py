"""Approximate comparison of personal names, in any writing system."""

import re
import unicodedata

# What remains of a letter after a spreadsheet saves it in an encoding that lacks it.
REPLACEMENT_CHARACTERS = "\ufffd?"


def is_same_name(name: str, other: str) -> bool:
    """Return whether two names differ only in case, accents, punctuation, spacing or word order."""
    words, other_words = _split_normalized_words(name), _split_normalized_words(other)
    if not words or not other_words:
        return False
    if sorted(words) == sorted(other_words):
        return True
    shorter, longer = sorted((words, other_words), key=len)
    return any(_is_same_spelling("".join(shorter), joined) for joined in _join_rotations(longer))


def is_partial_name_match(name: str, other: str) -> bool:
    """Return whether one name has at least two words, all of which are in the other name.

    This happens when a site adds a login or a middle name.
    """
    words, other_words = set(_split_normalized_words(name)), set(_split_normalized_words(other))
    smaller, larger = sorted((words, other_words), key=len)
    return len(smaller) >= 2 and smaller <= larger


def _split_normalized_words(name: str) -> list[str]:
    """Split `name` into casefolded words with no punctuation or accents.

    Moodle removes punctuation from directory names, and some sites also remove accents.
    """
    decomposed = unicodedata.normalize("NFKD", name.casefold())
    unaccented = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))
    words = ["".join(filter(_is_name_character, word)) for word in re.split(r"[\s_,]+", unaccented)]
    return [word for word in words if word]


def _is_name_character(character: str) -> bool:
    """Return whether `character` is a letter, combining mark, number or replacement character."""
    return unicodedata.category(character)[0] in "LMN" or character in REPLACEMENT_CHARACTERS


def _join_rotations(words: list[str]) -> list[str]:
    """Concatenate each rotation of `words`.

    Canvas writes "Gus Ford" as "fordgus", and the surname could begin at any word.
    """
    return ["".join(words[start:] + words[:start]) for start in range(len(words))]


def _is_same_spelling(text: str, other: str) -> bool:
    """Compare two strings, with replacement characters as wildcards. One real match is required."""
    if len(text) != len(other):
        return False
    comparable_pairs = [
        (left, right)
        for left, right in zip(text, other)
        if left not in REPLACEMENT_CHARACTERS and right not in REPLACEMENT_CHARACTERS
    ]
    return bool(comparable_pairs) and all(left == right for left, right in comparable_pairs)
