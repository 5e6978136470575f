"""Placing the named points of a route."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.columns import Columns
from foretrack.airspace.paths import EARTH_RADIUS_NM
from foretrack.errors import InputError
from foretrack.readers import Source
from foretrack.readers.sources import expand, is_path, listed
from foretrack.tracks.airports import airports
from foretrack.units import KM_PER_NM, METRES_PER_FOOT

_COORDINATES = re.compile(r"(\d\d)(\d\d)?(\d\d)?([NS])(\d{3})(\d\d)?(\d\d)?([EW])")
_BEARING_AND_DISTANCE = re.compile(r"([A-Z]{2,5})(\d{3})(\d{3})")
_SPEED_AND_LEVEL = re.compile(r"([NK]\d{4}|M\d{3})([FA]\d{3}|[SM]\d{4}|VFR)")
_PROCEDURE = re.compile(r"[A-Z]{2,6}\d[A-Z]?|SID|STAR")
_NO_PLACE = {"DCT", "IFR", "VFR", "OAT", "GAT", "IFPSTOP", "IFPSTART", "T"}
# The speed of sound above the tropopause.
KNOTS_PER_MACH = 573.6
# Points are placed one after another, which is quicker on plain lists than on arrays.
Vector = list[float]


def level_of(text: str | None) -> float | None:
    """``F350``, ``A045`` or ``S1130`` as a flight level."""
    if not text or not re.fullmatch(r"[FASM]\d{3,4}", text):
        return None
    return float(text[1:]) * (1 if text[0] in "FA" else 0.1 / METRES_PER_FOOT)


def speed_of(text: str | None) -> float | None:
    """``N0450``, ``K0830`` or ``M082`` in knots."""
    if not text or not re.fullmatch(r"[NKM]\d{3,4}", text):
        return None
    return float(text[1:]) * {"N": 1, "K": 1 / KM_PER_NM, "M": KNOTS_PER_MACH / 100}[text[0]]


def _degrees(degrees: str, minutes: str | None, seconds: str | None, side: str) -> float:
    return (int(degrees) + int(minutes or 0) / 60 + int(seconds or 0) / 3600) * (-1 if side in "SW" else 1)


def _nm(a: Vector, b: Vector) -> float:
    return 2 * EARTH_RADIUS_NM * math.asin(min(math.dist(a, b) / 2, 1))


@cache
def _airport(code: str | None) -> Vector | None:
    row = airports().by_code.get(code or "")
    return None if row is None else list(airports().position[row].tolist())


class Navigation:
    """Tables of ``name``, ``latitude`` and ``longitude``. Rows with an ``airway`` are its points, in order."""

    def __init__(self, tables: Source = None) -> None:
        self.airways: dict[str, list[str]] = {}
        self._fixes: dict[str, list[Vector]] = {}
        parts = [] if tables is None else listed(tables)
        for part in parts:
            for table in expand(part) if is_path(part) else [part]:
                self._add(Columns.read(table, "the table of fixes"))

    def _add(self, given: Columns) -> None:
        names = given.text("name", "fix", "ident", "point", "waypoint", "navaid", "id").str.to_uppercase()
        airway = given.text("airway", "route", required=False).str.to_uppercase()
        latitude = given.numbers("latitude", "lat", "latitude_deg", required=not airway.count())
        longitude = given.numbers("longitude", "lon", "lng", "longitude_deg", required=not airway.count())
        if len(wrong := ((latitude.abs() > 90) | (longitude.abs() > 360)).arg_true()):
            raise InputError(f"{given.where}, row {wrong[0] + 1}: the position is not in degrees")
        position = geo.to_vectors(latitude.to_numpy(), longitude.to_numpy())
        for name, vector, is_placed in zip(names, position.tolist(), ~np.isnan(position[:, 0]), strict=True):
            if is_placed:
                self._fixes.setdefault(name, []).append(vector)
        order = given.numbers("sequence", "seq", "order", "sequence_number", required=False)
        points = pl.DataFrame({"airway": airway, "name": names, "order": order}).drop_nulls("airway")
        grouped = points.sort("order", maintain_order=True).group_by("airway").agg("name")
        for name, members in grouped.iter_rows():
            self.airways.setdefault(name, []).extend(members)

    def namesakes(self, name: str) -> list[Vector]:
        if name in self._fixes:
            return self._fixes[name]
        if written := _COORDINATES.fullmatch(name):
            latitude, longitude = _degrees(*written.groups()[:4]), _degrees(*written.groups()[4:])
            if abs(latitude) > 90 or abs(longitude) > 180:
                return []
            return [geo.to_vectors(np.array(latitude), np.array(longitude)).tolist()]
        if (relative := _BEARING_AND_DISTANCE.fullmatch(name)) and relative[1] in self._fixes:
            fixes, km = np.array(self._fixes[relative[1]]), np.array(float(relative[3]) * KM_PER_NM)
            return list(geo.travel(fixes, geo.direction_of(fixes, np.array(float(relative[2]))), km).tolist())
        airport = _airport(name) if len(name) == 4 else None
        return [airport] if airport else []

    def between(self, airway: str, entry: str, leaves: str) -> list[str] | None:
        """The airway's points after one of its points and before another."""
        points = self.airways.get(airway, [])
        if not points:
            return None
        places = [[rank for rank, point in enumerate(points) if point == end] for end in (entry, leaves)]
        if not all(places):
            return None
        _, start, end = min((abs(start - end), start, end) for start in places[0] for end in places[1])
        return points[start + 1 : end] if start <= end else points[end + 1 : start][::-1]


@dataclass
class Route:
    """A plan as it is being placed. ``points`` are dicts of the columns of a table of points."""

    navigation: Navigation
    origin: str | None
    destination: str | None
    points: list[dict[str, object]] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)
    procedures: list[str] = field(default_factory=list)
    _last: Vector | None = None

    def add(self, name: str, values: Mapping[str, object], is_airport: bool = False) -> None:
        """Of several points of that name, take the one nearest the previous point."""
        goal = _airport(self.destination)
        near = self._last or _airport(self.origin) or goal
        airport = _airport(name) if is_airport else None
        places = [airport] if airport else self.navigation.namesakes(name)
        if not places or (near is None and max(_nm(places[0], each) for each in places) > 3):
            self.unplaced.append(name)
            return
        place = min(places, key=partial(math.dist, near)) if near else places[0]
        is_named_fix = not airport and not name[0].isdigit()
        if (
            near
            and goal
            and is_named_fix
            and _nm(near, place) + _nm(place, goal) > 1.5 * _nm(near, goal) + 1000
        ):
            self.unplaced.append(f"{name} (the nearest is {_nm(near, place):,.0f} NM away)")
            return
        self._last = place
        self.points.append({"position": place, **values})

    def follow(self, text: str) -> None:
        """Fly item 15 of a flight plan, from airport to airport."""
        words = text.upper().split()
        asked: dict[str, float | None] = {}
        if words and (first := _SPEED_AND_LEVEL.fullmatch(words[0])):
            asked, words = {"speed": speed_of(first[1]), "level": level_of(first[2])}, words[1:]
        parts = [word.removeprefix("C/").partition("/") for word in words if word not in _NO_PLACE]
        names = [self.origin or "", *(name for name, _, _ in parts), self.destination or ""]
        self.add(names[0] or "the origin", asked, is_airport=True)
        for rank, (name, _, change) in enumerate(parts, 1):
            if (along := self.navigation.between(name, names[rank - 1], names[rank + 1])) is not None:
                for point in along:
                    self.add(point, asked)
            elif (
                rank in (1, len(parts)) and _PROCEDURE.fullmatch(name) and not self.navigation.namesakes(name)
            ):
                self.procedures.append(name)
            elif not name.startswith("STAY"):
                if changed := _SPEED_AND_LEVEL.match(change):
                    asked = {"speed": speed_of(changed[1]), "level": level_of(changed[2])}
                self.add(name, asked)
        self.add(names[-1] or "the destination", asked, is_airport=True)
