"""Volumes from GeoJSON and OpenAir."""

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import openair
import orjson
import shapely
from shapely.affinity import translate

from foretrack import geo
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.files import read_within
from foretrack.units import KM_PER_NM, METRES_PER_FOOT

log = logging.getLogger(__name__)

LARGEST_FILE_BYTES = 200 << 20
HIGHEST_LEVEL = 999
ARC_STEP_DEGREES = 3
NAME_KEYS = ("name", "designator", "sector", "ident", "code", "id")
LOWER_KEYS = ("lower", "min_fl", "lower_fl", "lower_level", "lower_limit", "floor")
UPPER_KEYS = ("upper", "max_fl", "upper_fl", "upper_level", "upper_limit", "ceiling")


@dataclass(frozen=True)
class Volume:
    """The floor belongs to the volume and the ceiling does not."""

    name: str
    footprint: shapely.Geometry
    lower_ft: float = -math.inf
    upper_ft: float = math.inf
    centre: str | None = None


def read_volumes(path: Path) -> list[Volume]:
    text = read_within(path, LARGEST_FILE_BYTES, "airspace").decode("utf-8-sig", "replace")
    if not text.lstrip().startswith("{"):
        return _from_openair(text, str(path))
    try:
        return from_geojson(orjson.loads(text), str(path))
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from None


def level_ft(value: object, where: str, missing: float) -> float:
    """Read ``245`` or ``FL245`` as a flight level, and ``5000 ft``, ``1500 m``, ``GND`` or ``UNL``."""
    text = "" if value is None else str(value).strip().upper()
    if text in ("", "NAN"):
        return missing
    if text in ("GND", "SFC"):
        return -math.inf
    if text.startswith("UNL"):
        return math.inf
    match = re.fullmatch(
        r"(?:FL?\s*)?(\d{1,6}(?:\.\d*)?(?:E\+0?\d)?)\s*(FT?|M|ALT)?\s*(?:A?MSL|ALT|AGL|GND|SFC|STD)?", text
    )
    if not match or (not match[2] and float(match[1]) > HIGHEST_LEVEL):
        raise InputError(f"{where}: {value!r} is not a flight level; write it as 245, FL245 or '24500 ft'")
    feet = float(match[1]) * {None: 100, "M": 1 / METRES_PER_FOOT}.get(match[2], 1)
    # Pressure altitudes near the ground can be negative.
    return feet or -math.inf


def from_geojson(document: Mapping[str, Any], source: str) -> list[Volume]:
    features = document.get("features", [document])
    if not isinstance(features, list):
        raise InputError(f"{source}: 'features' must be a list")
    volumes, others = [], 0
    for number, feature in enumerate(features, 1):
        where = f"{source}, feature {number}"
        try:
            geometry = feature.get("geometry", feature) or {}
            if geometry.get("type") not in ("Polygon", "MultiPolygon"):
                others += 1
                continue
            given = {key.strip().lower(): value for key, value in (feature.get("properties") or {}).items()}
            polygons = geometry["coordinates"]
            polygons = [polygons] if geometry["type"] == "Polygon" else polygons
            parts = [_polygon([np.array(ring, float)[:, :2] for ring in rings], where) for rings in polygons]
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError, IndexError) as error:
            raise InputError(f"{where}: is not a GeoJSON polygon ({error})") from None
        name = _first(given, NAME_KEYS)
        name = str(feature.get("id", f"area {number}") if name is None else name).strip()
        lower = level_ft(_first(given, LOWER_KEYS), where, -math.inf)
        upper = level_ft(_first(given, UPPER_KEYS), where, math.inf)
        centre = _first(given, ("centre", "center"))
        volume = Volume(name, shapely.union_all(parts), lower, upper, None if centre is None else str(centre))
        volumes.append(_checked(volume, where))
    if not volumes:
        raise InputError(f"{source}: holds no polygon")
    if others:
        log.warning("%s: left out %d features that are not polygons", source, others)
    if unlimited := [v.name for v in volumes if (v.lower_ft, v.upper_ft) == (-math.inf, math.inf)]:
        log.info("%s: %d volumes, such as %s, span all levels", source, len(unlimited), unlimited[0])
    return volumes


def _first(properties: Mapping[str, object], keys: tuple[str, ...]) -> object:
    return next((properties[key] for key in keys if properties.get(key) is not None), None)


def _checked(volume: Volume, where: str) -> Volume:
    if volume.footprint.is_empty:
        raise InputError(f"{where}: {volume.name} has no area")
    if volume.lower_ft >= volume.upper_ft:
        raise InputError(f"{where}: the floor of {volume.name} is not below its ceiling")
    return volume


def _polygon(rings: list[Array], where: str) -> shapely.Geometry:
    shell, *holes = (_enclosed(ring, where) for ring in rings)
    return shell.difference(shapely.union_all(holes)) if holes else shell


def _enclosed(ring: Array, where: str) -> shapely.Geometry:
    """What a ring encloses, cut at 180°. An edge goes the short way round, unless it runs from -180 to 180."""
    if not (np.abs(ring) <= (360, 90)).all():
        raise InputError(f"{where}: coordinates must be longitude then latitude, in degrees")
    ring = np.vstack([ring, ring[:1]])
    jumps = np.diff(ring[:, 0])
    turns = np.where((np.abs(jumps) > 180) & (np.abs(jumps) != 360), -np.sign(jumps), 0)
    ring[1:, 0] += 360 * np.cumsum(turns)
    if turns.sum():  # It goes round a pole.
        pole = math.copysign(90, ring[:, 1].mean())
        ring = np.vstack([ring, [ring[-1, 0], pole], [ring[0, 0], pole]])
    area = shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)
    if area.is_empty or np.abs(ring[:, 0]).max() <= 180:
        return area
    cuts = [translate(area, shift).intersection(shapely.box(-180, -90, 180, 90)) for shift in (-360, 0, 360)]
    return shapely.union_all([part for part in shapely.get_parts(cuts) if part.area > 0])


def _from_openair(text: str, source: str) -> list[Volume]:
    try:
        spaces: list[Any] = openair.parse_string("\n".join(text.splitlines()))
    except ValueError as error:
        raise InputError(f"{source}: is neither GeoJSON nor OpenAir: {error}") from None
    if not spaces:
        raise InputError(f"{source}: holds no airspace")
    volumes = []
    for number, space in enumerate(spaces, 1):
        name = (space["name"] or f"area {number}").strip()
        where = f"{source}, airspace {number} ({name})"
        shape = space["geom"]
        points = [_outline(part) for part in shape.get("segments", [shape])]
        if sum(map(len, points)) < 3:
            raise InputError(f"{where}: has fewer than three points")
        lower, upper = (_openair_ft(space[limit], where) for limit in ("lowerBound", "upperBound"))
        volumes.append(_checked(Volume(name, _enclosed(np.vstack(points), where), lower, upper), where))
    if heights := sum("FeetAgl" in (s["lowerBound"]["type"], s["upperBound"]["type"]) for s in spaces):
        log.warning("%s: %d volumes have a limit above ground, taken as above sea level", source, heights)
    return volumes


def _openair_ft(limit: Mapping[str, Any], where: str) -> float:
    spelling = {"Gnd": "GND", "Unlimited": "UNL", "FlightLevel": "FL{}", "Other": "{}"}
    return level_ft(spelling.get(limit["type"], "{} ft").format(limit.get("val")), where, math.nan)


def _outline(part: Mapping[str, Any]) -> Array:
    """The longitudes and latitudes of a point, an arc or a circle."""
    if part["type"] == "Point":
        return np.array([[part["lng"], part["lat"]]])
    centre = geo.to_vectors(part["centerpoint"]["lat"], part["centerpoint"]["lng"])
    if part["type"] == "Arc":
        ends = np.array([geo.to_vectors(part[end]["lat"], part[end]["lng"]) for end in ("start", "end")])
        (start, end), radii = geo.bearing(centre, ends), geo.distance_km(centre, ends)
    else:
        start, end = part.get("angleStart", 0), part.get("angleEnd", 360)
        radii = np.full(2, part["radius"] * KM_PER_NM)
    way = -1 if part.get("direction") == "ccw" else 1
    sweep = (way * (end - start)) % 360 or 360
    share = np.linspace(0, 1, math.ceil(sweep / ARC_STEP_DEGREES) + 1)
    heading = geo.direction_of(centre, start + way * sweep * share)
    latitude, longitude = geo.to_degrees(geo.travel(centre, heading, np.interp(share, (0, 1), radii)))
    return np.stack([longitude, latitude], axis=1)
