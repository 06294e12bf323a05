"""The parser of the exercises that a text cites, as in "Exercises 4.3 and 4.4" or "4.4(b)"."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

NUMBER = r"\d+(?:\.\d+)*"
ITEM = rf"{NUMBER}(?:\s?\([a-z]\))?"
RANGE_SEPARATOR = r"\s+(?:to|through)\s+|\s*[–-]\s*"
SEPARATOR = rf"{RANGE_SEPARATOR}|,?\s+(?:and|or|&)\s+|,\s*"
NAMED_PATTERN = re.compile(
    rf"\b(?:Exercise(?P<plural>s)?|Ex\.)[\s*]+(?P<items>{ITEM}(?:(?:{SEPARATOR}){ITEM})*)", re.I
)
# A lettered part, or a range within one assignment, needs no word before it. After these words, or
# in a formula, such numbers are not exercises; nor is a range below 1.
BARE_PATTERN = re.compile(
    r"(?P<other>\$[^$]+\$|\b(?i:from|(?:section|theorem|lemma|proposition|table|figure)s?)\s+\S+)"
    r"|(?<![\w.])(?P<items>\d+\.\d+ ?\([a-h]\)|(?P<chapter>[1-9]\d*)\.\d+ to (?P=chapter)\.\d+)"
)
ITEM_PATTERN = re.compile(rf"(?P<range>{RANGE_SEPARATOR})?(?P<number>{NUMBER})")


class Citation(NamedTuple):
    offset: int  # of `number` in the text
    number: str
    range_start: str  # the first number of the range that `number` ends, or ""


def get_chapter(number: str) -> str:
    """Return "4" for Exercise 4.3, and "" for the homework's Exercise 3."""
    return number.rpartition(".")[0]


def find_cited_numbers(text: str) -> list[str]:
    """Return the number of each exercise that `text` cites, including those inside a range."""
    numbers = []
    for _, number, range_start in _find_citations(text):
        chapter = get_chapter(number)
        if range_start and get_chapter(range_start) == chapter:
            first, last = (int(end.rpartition(".")[2]) for end in (range_start, number))
            numbers += [f"{chapter}.{index}".lstrip(".") for index in range(first + 1, last)]
        numbers.append(number)
    return list(dict.fromkeys(numbers))


def renumber_citations(text: str, new_numbers: Mapping[str, str]) -> str:
    """Replace each cited number in `text` that is a key of `new_numbers`."""
    for offset, number, _ in reversed(_find_citations(text)):
        text = text[:offset] + new_numbers.get(number, number) + text[offset + len(number) :]
    return text


@lru_cache(maxsize=2048)
def _find_citations(text: str) -> tuple[Citation, ...]:
    citations: dict[int, Citation] = {}
    for match in (*NAMED_PATTERN.finditer(text), *BARE_PATTERN.finditer(text)):
        for citation in _parse_items(match) if match["items"] else ():
            citations.setdefault(citation.offset, citation)
    return tuple(sorted(citations.values()))


def _parse_items(match: re.Match[str]) -> Iterator[Citation]:
    """Yield the items of a list, until one that is a quantity, as in "Exercise 4.2 to 0.001"."""
    previous = ""
    for item in ITEM_PATTERN.finditer(match.string, *match.span("items")):
        number, chapter = item["number"], get_chapter(item["number"])
        if match.groupdict().get("plural"):
            is_exercise = bool(chapter) == bool(get_chapter(previous))
        else:
            is_exercise = chapter == get_chapter(previous) and chapter not in ("", "0")
        if previous and not is_exercise:
            return
        yield Citation(item.start("number"), number, previous if item["range"] else "")
        previous = number
