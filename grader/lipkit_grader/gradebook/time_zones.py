"""The stored name of a deadline's time zone, in which pages show times."""

import re
from datetime import UTC, datetime, timezone, tzinfo
from zoneinfo import ZoneInfo

from dateutil import parser


def extract_time_zone_name(text: str, utc_time: datetime) -> str:
    """Return the IANA name or else the UTC offset of the timestamp `text`, which is `utc_time`."""
    if match := re.search(r"[A-Za-z_]+(/[\w+-]+)+", text):
        return match[0]
    try:
        return timezone(parser.parse(text, ignoretz=True) - utc_time).tzname(None)
    except (ValueError, OverflowError):  # a Unix time, for example
        return ""


def resolve_time_zone(name: str) -> tzinfo:
    """Return the zone for an IANA `name` or one such as "UTC-05:00", or UTC if it is invalid."""
    try:
        if name.startswith(("UTC+", "UTC-")):
            return datetime.strptime(name, "UTC%z").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return UTC
