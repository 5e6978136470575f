"""What a file cannot say about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from foretrack.errors import InputError
from foretrack.tracks.schema import COLUMNS
from foretrack.units import KM_PER_NM, METRES_PER_FOOT, Duration, Instant, instant, seconds

_FEET = {"ft": 1, "m": 1 / METRES_PER_FOOT, "km": 1000 / METRES_PER_FOOT, "fl": 100}
_DEGREES = {"deg": 1, "rad": 57.29577951308232}

# For each column, what a value in each unit is multiplied by. The first unit is the track table's.
FACTORS: dict[str, dict[str, float]] = {
    "timestamp": {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "excel": 86400},
    "latitude": _DEGREES,
    "longitude": _DEGREES,
    "altitude": _FEET,
    "groundspeed": {"kt": 1, "m/s": 3.6 / KM_PER_NM, "km/h": 1 / KM_PER_NM, "mph": 1.609344 / KM_PER_NM},
    "track": _DEGREES,
    "vertical_rate": {"ft/min": 1, "m/s": 60 / METRES_PER_FOOT, "ft/s": 60, "m/min": 1 / METRES_PER_FOOT},
    "selected_altitude": _FEET,
    "selected_heading": _DEGREES,
}
_SPELLINGS = {
    "ft": "feet foot",
    "m": "metre metres meter meters",
    "fl": "flightlevel",
    "deg": "degree degrees dd",
    "rad": "radians",
    "kt": "kts kn knot knots",
    "m/s": "m_s ms mps",
    "km/h": "km_h kmh kph",
    "ft/min": "ft_min ftmin fpm",
    "ft/s": "ft_s fps",
    "m/min": "m_min",
    "s": "sec seconds",
}


def unit_named(column: str, spelling: str) -> str | None:
    """The unit of this column that goes by this spelling, if there is one."""
    for unit in FACTORS.get(column, ()):
        if spelling.lower() in (unit, *_SPELLINGS.get(unit, "").split()):
            return unit
    return None


@dataclass(frozen=True)
class ReadOptions:
    """Settings for reading tracks. A format that states a fact itself ignores the option for it."""

    timezone: str | None = None
    """The zone of times that state none, such as ``Europe/Oslo``. UTC by default."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header that holds each column of the track table: ``{"altitude": "Hoehe"}``."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of each column of a table: ``{"altitude": "m"}``."""
    date_order: str | None = None
    """``dmy`` or ``mdy``, for dates such as 01/02/2024."""
    recorded_at: Instant | None = None
    """When a recording without a calendar began. ASTERIX needs only the date."""
    recorded_for: Duration | None = None
    """How long an AVR recording without any times lasted."""
    receiver: tuple[float, float] | None = None
    """The receiver's latitude and longitude, to decode positions on the ground."""
    clock: str | None = None
    """``12mhz`` or ``gps``: what a Beast counter counts. By default it is told from the counts."""
    asterix_editions: Mapping[int, str] = field(default_factory=dict)
    """The edition of each ASTERIX category: ``{21: "0.26"}``."""
    repeats_positions: bool | None = None
    """Whether the source repeats an aircraft's last position after losing contact with it."""

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"{self.timezone!r} is not a time zone: name one such as Europe/Oslo") from None
        for column in self.columns:
            _check("a column of the track table", column, list(COLUMNS))
        for column, unit in self.units.items():
            _check("a column with a unit", column, list(FACTORS))
            _check(f"a unit of {column}", unit_named(column, unit) or unit, list(FACTORS[column]))
        _check("a date order", self.date_order, ["dmy", "mdy"])
        _check("a clock", self.clock, ["12mhz", "gps"])
        for category in self.asterix_editions:
            _check("an ASTERIX category that Foretrack reads", category, [21, 62])
        if self.recorded_at is not None:
            instant(self.recorded_at)
        if self.recorded_for is not None:
            seconds(self.recorded_for)
        if self.receiver and not (abs(self.receiver[0]) <= 90 and abs(self.receiver[1]) <= 180):
            raise InputError(f"{self.receiver} is not a latitude and longitude")

    @classmethod
    def from_text(
        cls,
        column: list[str] | None,
        unit: list[str] | None,
        asterix_edition: list[str] | None,
        receiver: str | None,
        **same_in_python: Any,
    ) -> Self:
        """From the options as a command or a request spells them."""
        try:
            editions = {
                int(key): value for key, value in _split("--asterix-edition", asterix_edition).items()
            }
        except ValueError:
            raise InputError("write --asterix-edition as CATEGORY=EDITION, such as 21=0.26") from None
        return cls(
            columns=_split("--column", column),
            units=_split("--unit", unit),
            asterix_editions=editions,
            receiver=_position(receiver) if receiver else None,
            **same_in_python,
        )

    def start_s(self, lack: str) -> float:
        """``recorded_at`` in epoch seconds. ``lack`` tells the user why it is needed."""
        if self.recorded_at is None:
            raise InputError(f"{lack}: say when it began, as in --recorded-at 2024-05-01T12:00:00Z")
        return instant(self.recorded_at).timestamp()


def _split(option: str, pairs: list[str] | None) -> dict[str, str]:
    split = {}
    for pair in pairs or []:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value:
            raise InputError(f"{option} {pair}: write it as NAME=VALUE")
        split[name.lower()] = value
    return split


def _position(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--receiver {text}: write it as LAT,LON, such as 59.8,30.3") from None
    return latitude, longitude


def _check(what: str, value: object, allowed: list[str] | list[int]) -> None:
    if value is not None and value not in allowed:
        raise InputError(f"{value!r} is not {what}: use one of {', '.join(map(str, allowed))}")


DEFAULTS = ReadOptions()
