"""KML from Flightradar24, FlightAware and ADS-B Exchange, and any other whose points have times."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, ParseError

import polars as pl
from defusedxml import DefusedXmlException, ElementTree

from foretrack.errors import InputError
from foretrack.readers.conforming import conform
from foretrack.readers.content import UnrelatedFileError
from foretrack.readers.layouts import grounded_at_zero
from foretrack.readers.numbers import parse_numbers
from foretrack.readers.options import ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times
from foretrack.units import METRES_PER_FOOT

# What Flightradar24 tells of the flight in the document's name and HTML description.
_FLIGHTRADAR_DETAILS = {
    "callsign": r"\A[^/\n]*/(\w+)\n",
    "typecode": r"Aircraft\s*<span[^<>]*>\((\w{2,4})\)",
    "registration": r"flightradar24\.com/reg/([\w-]+)",
    "origin": r"/airport/(\w{3,4})/departures",
    "destination": r"/airport/(\w{3,4})/arrivals",
}


def read_kml(data: bytes, options: ReadOptions, name: str, where: str = "") -> Reading:
    try:
        root = ElementTree.fromstring(data.lstrip())
    except DefusedXmlException:
        raise InputError("declares XML entities, which KML has no use for; they are refused") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"is not valid XML: {error}") from None
    placemarks = root.findall(".//{*}Placemark")
    is_readsb = any(
        _text(folder, "name").split()[1:] == ["track"] for folder in root.iterfind(".//{*}Folder")
    )
    fixes = _tracks(placemarks, name, is_readsb)
    if fixes.is_empty():
        fixes = _points(placemarks, root, name, where)
    if fixes.is_empty():
        raise UnrelatedFileError("is XML, but has no KML track and no points with times")
    return conform(fixes.with_columns(parse_times(fixes["timestamp"], options, where)), name, where)


def _tracks(placemarks: list[Element], name: str, is_readsb: bool) -> pl.DataFrame:
    """Each ``gx:Track`` lists its times, then as many positions."""
    rows, labels = [], {}
    for placemark in placemarks:
        title = _text(placemark, "name")
        for track in placemark.findall("{*}Track") + placemark.findall("{*}MultiTrack/{*}Track"):
            times, positions = track.findall("{*}when"), track.findall("{*}coord")
            if len(times) != len(positions):
                raise InputError(f"the track {title!r} has {len(times)} times but {len(positions)} positions")
            labels[title] = _text(placemark, "description")
            mode = _text(track, "altitudeMode")
            rows += [(when.text, at.text, title, mode) for when, at in zip(times, positions, strict=True)]
    fixes = _located(rows, "label", "mode")
    label = pl.col("label")
    if is_readsb:
        # The label is the registration where known, else the address. Taxiing is a track of its own.
        is_address, grounded = label.str.contains("^~?[0-9a-fA-F]{6}$"), pl.col("mode") != "absolute"
        return fixes.with_columns(
            icao24=pl.when(is_address).then(label),
            registration=pl.when(~is_address).then(label),
            onground=grounded,
            altitude=pl.when(~grounded).then("altitude"),
        )
    if len(labels) != 1:
        return fixes.with_columns(flight_id=name + "-" + label)
    route = re.fullmatch(r"(\w{3,4}) - (\w{3,4})", labels.popitem()[1])
    airports = {"origin": pl.lit(route[1]), "destination": pl.lit(route[2])} if route else {}
    return fixes.with_columns(
        flight_id=pl.lit(name), callsign=pl.when(label.str.contains(r"^\w{2,8}$")).then(label), **airports
    )


def _points(placemarks: list[Element], root: Element, name: str, where: str) -> pl.DataFrame:
    """A placemark for each fix. Those without a time are airports, or pieces of the drawn trail."""
    paths = [("TimeStamp", "when"), ("Point", "coordinates"), ("description",)]
    rows = [tuple(_text(placemark, *path) for path in paths) for placemark in placemarks]
    fixes = _located([row for row in rows if row[0] and row[1]], "description").with_columns(
        flight_id=pl.lit(name)
    )
    words = fixes["description"].str.replace_all(r"<[^<>]*>|,", "")

    def stated(pattern: str) -> pl.Series:
        return parse_numbers(words.str.extract(pattern), where)

    feet = stated(r"Altitude:\s*(-?\d+)\s*ft")
    if not feet.count():
        return fixes
    about = _text(root, "Document", "name") + "\n" + _text(root, "Document", "description")
    details = {key: re.search(pattern, about) for key, pattern in _FLIGHTRADAR_DETAILS.items()}
    fixes = fixes.with_columns(
        altitude=pl.coalesce(feet, "altitude"),
        groundspeed=stated(r"Speed:\s*(\d+)\s*kt"),
        track=stated(r"Heading:\s*(\d+)"),
        **{key: pl.lit(found[1]) for key, found in details.items() if found},
    )
    return grounded_at_zero(fixes)


def _located(rows: Sequence[tuple[str | None, ...]], *others: str) -> pl.DataFrame:
    """Rows begin with a time, then longitude, latitude and metres in one text."""
    table = pl.DataFrame(rows, dict.fromkeys(["timestamp", "at", *others], pl.String), orient="row")
    parts = pl.col("at").str.extract_all(r"[^\s,]+")
    longitude, latitude, metres = (
        parts.list.get(index, null_on_oob=True).cast(pl.Float64, strict=False) for index in range(3)
    )
    return table.with_columns(latitude=latitude, longitude=longitude, altitude=metres / METRES_PER_FOOT)


def _text(element: Element, *path: str) -> str:
    return element.findtext("/".join("{*}" + tag for tag in path), "").strip()
