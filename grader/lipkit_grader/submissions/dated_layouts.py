"""The downloads of Blackboard and Brightspace, which have a dated entry for every attempt."""

import os
import re
from datetime import datetime
from typing import NamedTuple

from lipkit.notebook.exceptions import UngradableSubmissionError, UsageError

from .archive import SNIFF_BYTES, ArchiveMember
from .attempts import BLACKBOARD, BRIGHTSPACE
from .timestamps import MissingTimeZoneError, TimestampError, parse_timestamp

# For example, "HW 3_alee_attempt_2027-02-01-21-05-00_homework.ipynb". "attempt" is translated.
BLACKBOARD_NAME_PATTERN = re.compile(
    r"(?P<prefix>.+?_.+?)_[^\W\d_]+_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)"
)
# Blackboard adds a receipt to each attempt. It has the student's name, and any text they typed.
RECEIPT_NAME_PATTERN = re.compile(r"[^:\n]+: *(?P<name>.*) \((?P<id>[^()\n]+)\)")
EMPTY_RECEIPT_PHRASES = ("There is no student submission text", "There are no student comments")
# For example, "1234-5678 - Ann Lee - Feb 1, 2027 905 PM - homework.ipynb", or a directory.
BRIGHTSPACE_NAME_PATTERN = re.compile(r"(?P<id>\d{3,})-\d{3,} - (?P<details>.+)")
BRIGHTSPACE_DETAILS_PATTERN = re.compile(
    r"(?P<name>.+?) ?- (?P<date>[^-]*\d{4},?|\d{4}-\d\d-\d\d) "
    r"(?P<hour>\d\d?)[:_]?(?P<minute>\d\d)(?P<period> [AP]M)?(?: - (?P<file>.+))?"
)


class DatedEntry(NamedTuple):
    """The meaning of a top-level file or directory of a download."""

    platform: str
    student_id: str
    student_name: str  # "" if unknown
    timestamp: str  # ISO 8601, in the platform's unstated time zone
    path: str  # within the attempt; "" for the attempt's directory, or for an empty receipt


def parse_dated_entries(members: list[ArchiveMember]) -> dict[str, DatedEntry]:
    """Return each top-level name in `members` that Blackboard or Brightspace wrote, parsed."""
    members_by_top_name = {member.name.partition("/")[0]: member for member in members}
    entries = _parse_blackboard_entries(members_by_top_name)
    for top_name in members_by_top_name:
        if match := BRIGHTSPACE_NAME_PATTERN.fullmatch(top_name):
            entries[top_name] = _parse_brightspace_entry(match)
    # An id names a directory, so it must not be hidden or refer to a parent.
    return {name: entry for name, entry in entries.items() if not entry.student_id.startswith(".")}


def _parse_blackboard_entries(members: dict[str, ArchiveMember]) -> dict[str, DatedEntry]:
    """Parse the keys of `members`, whose prefix is the assignment's title, "_" and a username.

    Both may contain underscores, so a receipt or else the common prefix decides the split.
    """
    matches = list(filter(None, map(BLACKBOARD_NAME_PATTERN.fullmatch, members)))
    receipts = {
        match[0]: _read_receipt(members[match[0]]) for match in matches if not match["file"]
    }
    title = os.path.commonprefix([match["prefix"] for match in matches])
    title = title[: title.rfind("_") + 1]
    identities = {match["prefix"]: (match["prefix"].removeprefix(title), "") for match in matches}
    for match in matches:
        identity = RECEIPT_NAME_PATTERN.match(receipts.get(match[0], ""))
        if identity and match["prefix"].endswith(f"_{identity['id']}"):
            identities[match["prefix"]] = (identity["id"], identity["name"])
    entries = {}
    for match in matches:
        is_empty = all(phrase in receipts.get(match[0], "") for phrase in EMPTY_RECEIPT_PHRASES)
        path = match["file"] or ("" if is_empty else "receipt.txt")
        timestamp = "{}-{}-{} {}:{}:{}".format(*match["time"].split("-"))
        entries[match[0]] = DatedEntry(BLACKBOARD, *identities[match["prefix"]], timestamp, path)
    return entries


def _read_receipt(member: ArchiveMember) -> str:
    try:
        return member.read(SNIFF_BYTES).decode("utf-8-sig", "replace")
    except UngradableSubmissionError:
        return ""  # storing the attempt reports the error


def _parse_brightspace_entry(match: re.Match[str]) -> DatedEntry:
    details = BRIGHTSPACE_DETAILS_PATTERN.fullmatch(match["details"])
    if not details or not (local_time := _parse_brightspace_time(details)):
        raise UsageError(
            f"{match[0]!r} is from a Brightspace download, but its date cannot be read. Download "
            "it in English, or give each student one directory that is named with their id."
        )
    path = details["file"] or ""
    return DatedEntry(BRIGHTSPACE, match["id"], details["name"], str(local_time), path)


def _parse_brightspace_time(details: re.Match[str]) -> datetime | None:
    time_of_day = f"{details['hour']}:{details['minute']}{details['period'] or ''}"
    try:
        return parse_timestamp(f"{details['date']} {time_of_day}")
    except MissingTimeZoneError as error:
        return error.local_time
    except TimestampError:
        return None
