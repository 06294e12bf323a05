"""The rules that order a student's attempts and choose the counted attempt, which is graded."""

from collections.abc import Callable
from datetime import datetime

from .attempts import Attempt
from .timestamps import MissingTimeZoneError, TimestampError, parse_timestamp

# Returns the reason why an attempt cannot be graded, or "" if it can.
LoadErrorGetter = Callable[[Attempt], str]


def choose_counted_attempt(
    attempts: list[Attempt], chosen_number: int | None, get_load_error: LoadErrorGetter
) -> tuple[Attempt, list[str]]:
    """Return the counted attempt, and notes that explain the choice if there were several.

    The attempt numbered `chosen_number`, the instructor's choice, has priority. Next is the latest
    attempt for which `get_load_error` returns "", and then the latest of all.
    """
    if len(attempts) == 1:
        return attempts[0], []
    latest_first = sort_latest_first(attempts)
    latest = latest_first[0]
    for attempt in attempts:
        if attempt.number == chosen_number:
            note = f"attempt {attempt.number} of {len(attempts)} counts, by the instructor's choice"
            if attempt is not latest:
                note += f", though attempt {latest.number} is later"
            return attempt, [note]
    skip_notes: list[str] = []
    for attempt in latest_first:
        if load_error := get_load_error(attempt):
            skip_notes.append(f"attempt {attempt.number} cannot be graded: {load_error}")
            continue
        reason = "the latest that can be graded" if skip_notes else "the latest"
        note = f"attempt {attempt.number} of {len(attempts)} counts, as {reason}"
        return attempt, [note, *skip_notes]
    return latest, []


def find_timing_attempt(attempts: list[Attempt], attempt: Attempt) -> Attempt:
    """Return the attempt whose submission time determines whether `attempt` is late.

    That is `attempt` itself if it has timing. Otherwise it is the latest of the lower-numbered
    `attempts` that have timing, if there is one.
    """
    if attempt.has_timing:
        return attempt
    candidates = [other for other in attempts if other.has_timing and other.number < attempt.number]
    return sort_latest_first(candidates)[0] if candidates else attempt


def sort_latest_first(attempts: list[Attempt]) -> list[Attempt]:
    """Sort `attempts` by descending upload id or timestamp, and otherwise by order of receipt.

    Only some pairs of attempts are comparable, so this is a topological sort.
    """
    remaining, ordered = sorted(attempts, key=lambda attempt: attempt.receipt_index), []
    while remaining:
        maximal = [
            attempt
            for attempt in remaining
            if not any(_is_later(other, attempt) for other in remaining)
        ]
        # `maximal` is empty if upload ids and timestamps contradict each other.
        latest = (maximal or remaining)[-1]
        ordered.append(latest)
        remaining.remove(latest)
    return ordered


def _is_later(attempt: Attempt, other: Attempt) -> bool:
    if attempt.source.latest_upload_id and other.source.latest_upload_id:
        return attempt.source.latest_upload_id > other.source.latest_upload_id
    time, other_time = _parse_submission_time(attempt), _parse_submission_time(other)
    return time is not None and other_time is not None and time > other_time


def _parse_submission_time(attempt: Attempt) -> datetime | None:
    try:
        return parse_timestamp(attempt.timestamp)
    except MissingTimeZoneError as error:
        return error.local_time  # one student's timestamps share a time zone
    except TimestampError:
        return None
