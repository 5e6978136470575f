"""Which header holds which column of the track table, and in what unit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from foretrack.errors import InputError
from foretrack.readers.options import FACTORS, ReadOptions, unit_named
from foretrack.readers.tables import plain_header
from foretrack.tracks.schema import COLUMNS

# Other names for each column, best first. Underscores in a header do not count.
_ALIASES = {
    "flight_id": "ectrlid trackid trajectoryid flightkey fr24id",
    "timestamp": "networktime time datetime utc timeover epoch unixtime ts t date",
    "latitude": "lat",
    "longitude": "lon lng long",
    "altitude": "altbaro baroaltitude barometricaltitude pressurealtitude alt flightlevel fl "
    "height elevation ele",
    "groundspeed": "gs gspeed speed velocity spd",
    "track": "truetrack trk course direction",
    "vertical_rate": "barorate verticalspeed vertrate vspeed vrate rocd",
    "onground": "isonground ground",
    "icao24": "hex icao hexident icaoaddress modes address",
    "callsign": "flight acid ident flightnumber aircraftid",
    "typecode": "aircrafttype actype icaotype",
    "registration": "reg tail tailnumber acregistration",
    "origin": "adep departureairport",
    "destination": "ades dest arrivalairport",
    "selected_altitude": "selectedmcp navaltitudemcp",
    "selected_heading": "navheading",
}
# Names that are as often in one unit as in another. The rest are in the track table's unit.
_NO_USUAL_UNIT = {"baroaltitude", "height", "elevation", "ele", "speed", "velocity", "spd", "vertrate"}
_IMPLIED_UNITS = {"flightlevel": "fl", "fl": "fl"}


@dataclass(frozen=True)
class Found:
    header: str
    unit: str | None = None
    """None where neither the header, the layout nor the user says."""

    @property
    def needs_unit(self) -> bool:
        return self.unit is None and self.header.replace("_", "") in _NO_USUAL_UNIT


def find_columns(
    headers: Iterable[str], options: ReadOptions, layout: Mapping[str, Found] | None = None
) -> dict[str, Found]:
    """The user's word goes first, then a known layout's, then the header's own."""
    free = list(headers)
    found = {name: each for name, each in (layout or {}).items() if each.header in free}
    for name, header in options.columns.items():
        if (plain := plain_header(header)) in free:
            known = [each for each in found.values() if each.header == plain]
            found = {other: each for other, each in found.items() if each.header != plain}
            found[name] = known[0] if known else Found(plain, _unit_at_end(name, plain))
        elif name not in free:
            raise InputError(f"has no column {header!r}; its columns are {some_of(free)}")
    taken = {each.header for each in found.values()}
    free = [header for header in free if header not in taken]
    for name in COLUMNS:
        if name not in found and (match := _match(name, free)):
            found[name] = match
    for name, unit in options.units.items():
        if name in found:
            found[name] = Found(found[name].header, unit_named(name, unit))
    return found


def some_of(headers: list[str]) -> str:
    return ", ".join(header[:30] for header in headers[:20]) + ", ..." * (len(headers) > 20)


def _match(name: str, headers: list[str]) -> Found | None:
    if name in headers:
        return Found(name)
    stems: dict[str, Found] = {}
    for header in headers:
        stem = header.replace("_", "")
        stems[stem] = Found(header, _IMPLIED_UNITS.get(stem))
        for stem, ending in _splits(header):
            if (unit := unit_named(name, ending)) or (name == "timestamp" and ending in ("utc", "z")):
                stems.setdefault(stem, Found(header, unit))
    aliases = [name.replace("_", ""), *_ALIASES.get(name, "").split()]
    return next((stems[alias] for alias in aliases if alias in stems), None)


def _splits(header: str) -> list[tuple[str, str]]:
    """The ways to cut a header into a name and a unit of two words or one: ``speed_m_s``."""
    words = header.split("_")
    return [("".join(words[:-size]), "_".join(words[-size:])) for size in (2, 1) if len(words) > size]


def _unit_at_end(name: str, header: str) -> str | None:
    units = [unit_named(name, ending) for _, ending in _splits(header)] if name in FACTORS else []
    return next(filter(None, units), _IMPLIED_UNITS.get(header.replace("_", "")))
