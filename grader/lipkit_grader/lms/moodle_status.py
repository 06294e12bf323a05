"""Parsing the `Status` column of Moodle's grading worksheet, which states lateness and drafts."""

import re
from datetime import datetime

from ..submissions.timestamps import TimestampError, parse_timestamp
from ..submissions.worksheet_status import WorksheetStatus

# Moodle's English strings. A status is one of the first four, then details joined by " - ".
SUBMITTED_PREFIX = "submitted for grading"
DRAFT_PREFIX = "draft"
NO_WORK_PREFIXES = ("no submission", "reopened")
EXTENSION_PREFIX = "extension granted until"
UNIT_SECONDS = {"year": 365 * 86400, "day": 86400, "hour": 3600, "min": 60, "sec": 1}
DURATION_PART_PATTERN = re.compile(rf"(\d+) ({'|'.join(UNIT_SECONDS)})s?")


def parse_status(text: str) -> WorksheetStatus | None:
    """Parse a cell such as "Submitted for grading - 3 days 2 hours late - Graded".

    Return None if it describes no work. Raise `ValueError` if it is not Moodle's English text.
    """
    state, *details = " ".join(text.casefold().split()).split(" - ")
    if state.startswith(NO_WORK_PREFIXES):
        return None
    if not state.startswith((SUBMITTED_PREFIX, DRAFT_PREFIX)):
        raise ValueError(f"unrecognized Moodle status {text!r}")
    duration = next((part for part in (state, *details) if part.endswith(" late")), "")
    duration_parts = DURATION_PART_PATTERN.findall(duration)
    if duration and not duration_parts:
        raise ValueError(f"unrecognized duration in Moodle status {text!r}")
    return WorksheetStatus(
        late_seconds=sum(int(count) * UNIT_SECONDS[unit] for count, unit in duration_parts),
        has_extension=any(detail.startswith(EXTENSION_PREFIX) for detail in details),
        is_draft=state.startswith(DRAFT_PREFIX),
    )


def parse_modification_time(text: str) -> datetime | None:
    """Parse a `Last modified` cell into a naive time in the downloader's zone, or return None."""
    try:
        return parse_timestamp(text, "UTC")
    except TimestampError:
        return None
