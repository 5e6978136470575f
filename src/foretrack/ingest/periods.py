"""Days and months as users write them."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from itertools import groupby

from foretrack.errors import InputError

_EARLIEST = date(2000, 1, 1)


def days_of(periods: Iterable[str]) -> list[date]:
    """The days, in order, of periods such as ``2024-03-01``, ``2024-03``, ``2024`` or ``FIRST..LAST``."""
    days: set[date] = set()
    for period in periods:
        start, _, end = period.partition("..")
        first, last = _bounds(start)[0], _bounds(end if ".." in period else start)[1]
        if first > last:
            raise InputError(f"{period!r} ends before it starts")
        if first > today():
            raise InputError(f"{period!r} lies in the future")
        days.update(first + timedelta(n) for n in range((min(last, today()) - first).days + 1))
    return sorted(days)


def today() -> date:
    return datetime.now(UTC).date()


def _bounds(period: str) -> tuple[date, date]:
    try:
        match = re.fullmatch(r"(\d{4})(?:[-./](\d\d?)(?:[-./](\d\d?))?)?", period.strip())
        if match and (first := date(*(int(part or 1) for part in match.groups()))) >= _EARLIEST:
            if match[3]:
                return first, first
            return first, end_of_month(first if match[2] else first.replace(month=12))
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{period!r} is not a date: write 2024-03-01, 2024-03, 2024 or 2024-03-01..2024-03-07")


def end_of_month(day: date) -> date:
    return (day.replace(day=28) + timedelta(4)).replace(day=1) - timedelta(1)


def in_ranges(days: Iterable[date]) -> str:
    """Sorted days as ``2024-03-01..2024-03-03, 2024-03-09``."""
    runs = [
        [day for _, day in run] for _, run in groupby(enumerate(days), lambda at: at[1] - timedelta(at[0]))
    ]
    return ", ".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
