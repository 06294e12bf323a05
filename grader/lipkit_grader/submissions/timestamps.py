"""A timestamp parser that accepts many formats and rejects ambiguous dates and time zones."""

import re
from datetime import UTC, datetime, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser, tz

# CST, BST, IST and similar abbreviations are omitted, because each names several time zones.
UTC_OFFSET_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9,
    "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6,
    "MST": -7, "PDT": -7, "PST": -8,
}  # fmt: skip
_get_zone_names = cache(available_timezones)


class TimestampError(ValueError):
    """A timestamp is invalid or ambiguous.

    The message has no subject, as in "is not a date and time". Callers prepend the timestamp.
    """


class MissingTimeZoneError(TimestampError):
    """A timestamp is valid except for its time zone. `local_time` is its naive value."""

    def __init__(self, local_time: datetime) -> None:
        super().__init__("has no time zone, or one that could mean several")
        self.local_time = local_time


@lru_cache(maxsize=4096)
def parse_timestamp(text: str, default_zone: str = "") -> datetime:
    """Parse `text` into a naive datetime in UTC, which is the form that nbgrader stores.

    `default_zone` is the IANA time zone to use if `text` has none. Raise `MissingTimeZoneError`
    if neither gives one, and `TimestampError` if `text` is otherwise invalid or ambiguous.
    """
    text = text.strip().strip("\"'")
    if re.fullmatch(r"\d{10}(\.\d+)?", text):  # Unix time
        return datetime.fromtimestamp(float(text), UTC).replace(tzinfo=None)
    zone_name = default_zone
    last_word = re.search(r"[\s[]([A-Za-z][\w/+-]+)]?$", text)
    if last_word and ("/" in last_word[1] or last_word[1] in _get_zone_names()):
        zone_name, text = last_word[1], text[: last_word.start()]
    timestamp = _parse_datetime(text)
    if timestamp.tzinfo is None:
        if not zone_name:
            raise MissingTimeZoneError(timestamp)
        try:
            timestamp = timestamp.replace(tzinfo=ZoneInfo(zone_name))
        except (KeyError, ValueError, OSError) as error:
            raise TimestampError(f"is in an unknown time zone, {zone_name}") from error
    try:
        return timestamp.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError) as error:
        raise TimestampError("is not a date and time") from error


def _parse_datetime(text: str) -> datetime:
    """Parse `text` with dateutil, and reject it if the result depends on dateutil's defaults."""
    # GMT-0500 usually means five hours behind UTC, but dateutil follows POSIX and inverts the sign.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", " ", text, flags=re.I)
    text = re.sub(r"\([\w ]{6,}\)", "", text)  # JavaScript appends "(Eastern Standard Time)"
    text = text.upper()  # dateutil recognizes only uppercase time zones

    def parse_with_default(default: datetime, dayfirst: bool = False) -> datetime:
        return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=_resolve_time_zone)

    default = datetime(2000, 1, 1, 0)
    different_default = datetime(2004, 3, 2, 1)
    try:
        timestamp = parse_with_default(default)
        is_complete = timestamp == parse_with_default(different_default)
        starts_with_year = re.match(r"\s*\d{4}", text)
        is_unambiguous = starts_with_year or timestamp == parse_with_default(default, dayfirst=True)
    except (ValueError, OverflowError) as error:
        raise TimestampError("is not a date and time") from error
    if not is_complete:
        raise TimestampError("lacks part of the date or the time of day")
    if not is_unambiguous:
        raise TimestampError("could have the day or the month first")
    return timestamp


def _resolve_time_zone(abbreviation: str | None, offset_seconds: int | None) -> tzinfo | None:
    if offset_seconds is None and abbreviation in UTC_OFFSET_HOURS:
        offset_seconds = 3600 * UTC_OFFSET_HOURS[abbreviation]
    return None if offset_seconds is None else tz.tzoffset(None, offset_seconds)
