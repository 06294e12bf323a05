"""Parsing the file names in Canvas's bulk download."""

import re
from collections import defaultdict

UPLOAD_PATTERN = (
    r"(?P<late>LATE_)?(?P<id>\d+|anon_[^_]+)_"
    r"(?:(?P<upload>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)"
)
# For example, "kim_LATE_11_9050_homework.ipynb". An anonymous download has no name.
NAME_PATTERN = re.compile(rf"(?:(?P<name>.*?)_)??{UPLOAD_PATTERN}")
# A group's name may end in a number, as in "7_4711_900123_homework.ipynb" or "team_7_4711_...".
# Without LATE, an upload id of three digits distinguishes it from a number in the student's file.
NUMBERED_NAME_PATTERN = re.compile(
    r"(?!LATE_)(?P<name>(?:(?P<stem>\D.*?)_)?\d+)_(?=LATE_|\d+_(?:\d{3}|text\.|link\.))"
    + UPLOAD_PATTERN
)


def parse_canvas_names(entries: list[tuple[str, str]]) -> dict[str, re.Match[str]]:
    """Return the match for each top-level name that Canvas wrote.

    Each of `entries` is a name, and "/" if it is a directory or else "".
    """
    names = dict(entries)
    matches = {name: match for name in names if (match := NAME_PATTERN.fullmatch(name))}
    numbered_matches = list(filter(None, map(NUMBERED_NAME_PATTERN.fullmatch, matches)))
    groups_by_stem = defaultdict(set)
    for match in numbered_matches:
        groups_by_stem[match["stem"]].add(match["name"])
    for match in numbered_matches:
        # "team_7_4711_900123_a" could be student 7, so it needs a sibling such as "team_8_...".
        if match["stem"] is None or len(groups_by_stem[match["stem"]]) > 1:
            matches[match[0]] = match
    # A name such as "kim_2027_1_hw.ipynb" also matches, but students would then share an id.
    names_by_id = defaultdict(set)
    for name, match in matches.items():
        if not names[name]:
            names_by_id[match["id"]].add(match["name"])
    return matches if all(len(owners) == 1 for owners in names_by_id.values()) else {}
