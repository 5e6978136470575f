"""Named unit conversions, and the spellings of durations and instants."""

import re
from datetime import UTC, datetime, timedelta

from foretrack.errors import InputError

KM_PER_NM = 1.852
METRES_PER_FOOT = 0.3048
KM_PER_SECOND_PER_KNOT = KM_PER_NM / 3600

Duration = str | float | timedelta
Instant = str | float | datetime

_SECONDS_PER = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def seconds(duration: Duration) -> float:
    """Read a positive duration such as ``"90s"``, ``"20m"`` or ``"1.5h"``. A bare number is seconds."""
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d*)?)\s*([a-z]*)\s*", str(duration).lower())
    if not match or match[2] not in _SECONDS_PER or float(match[1]) == 0:
        raise InputError(f"{duration!r} is not a duration: write a positive one such as 90s, 20m or 2h")
    return float(match[1]) * _SECONDS_PER[match[2]]


def instant(value: Instant) -> datetime:
    """Read an ISO 8601 time or epoch seconds. A time without a zone is UTC."""
    try:
        if isinstance(value, str):
            is_epoch = re.fullmatch(r"\d{9,}(\.\d*)?", value.strip())
            value = float(value) if is_epoch else datetime.fromisoformat(value.strip())
        if not isinstance(value, datetime):
            return datetime.fromtimestamp(value, UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{value!r} is not a time: write it as 2022-12-01T18:30:00Z or as epoch seconds"
        ) from None
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
