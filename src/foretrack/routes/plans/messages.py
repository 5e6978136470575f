"""Plans from ICAO FPL and ADEXP messages."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.errors import InputError
from foretrack.routes.flights import FLIGHT_COLUMNS, POINT_COLUMNS, named
from foretrack.routes.plans.navigation import Navigation, Route, level_of, speed_of

log = logging.getLogger(__name__)

_ICAO = re.compile(r"\(\s*(FPL|CHG|CNL|DLA|DEP|ARR|CPL)[A-Z0-9/]*\s*-([^()]*)(\)?)")
_TITLE = re.compile(r"-\s*TITLE\s+(?=[A-Z])")
_ADEXP_FIELD = re.compile(r"(?:^|(?<=\s))-\s*([A-Z][A-Z0-9]*)(?=\s|$)")
_POINT_RECORDS = {"PT", "AD", "VEC"}
_DEFINITIONS = {"GEO": "GEOID", "REF": "REFID", "RENAME": "RENID"}
_SUBFIELDS = {"GEOID", "LATTD", "LONGTD", "REFID", "PTID", "BRNG", "DISTNC", "RENID"}
_MOST_WARNINGS = 20

Details = dict[str, Any]


def is_messages(start: bytes) -> bool:
    return bool(re.search(rb"(?i)\(\s*FPL\s*-|(^|\s)-\s*TITLE\s+[A-Z]", start))


class Inbox:
    """Messages in the order they came. A later one for a flight replaces the earlier."""

    def __init__(self, navigation: Navigation) -> None:
        self._navigation = navigation
        self._plans: dict[str, tuple[Details, Route]] = {}
        self._passed_over: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._plans or self._passed_over)

    def read(self, text: str, where: str) -> None:
        text = text.upper()
        is_adexp = bool(_TITLE.search(text))
        starts = [*(_TITLE if is_adexp else _ICAO).finditer(text)]
        for match, following in zip(
            starts, [*(each.start() for each in starts[1:]), len(text)], strict=False
        ):
            try:
                if is_adexp:
                    self._adexp(text[match.start() : following])
                else:
                    self._icao(match[1], match[2], is_closed=bool(match[3]) or following < len(text))
            except ValueError as error:
                line = text.count("\n", 0, match.start()) + 1
                raise InputError(f"{where}, line {line}: {error}") from None

    def add(self, details: Details, text: str) -> None:
        route = Route(self._navigation, details["origin"], details["destination"])
        route.follow(text)
        self._plans[details["flight_id"]] = (details, route)

    def _icao(self, kind: str, body: str, is_closed: bool) -> None:
        items = [" ".join(item.split()) for item in body.split("-")]
        day = re.search(r"\bDOF/(\d{6})", body)
        if kind == "CNL" and len(items) > 1:
            self._cancel(_flight_id(items[0].partition("/")[0], day[1] if day else None, items[1][4:8]))
            return
        if kind != "FPL":
            self._passed_over[kind] += 1
            return
        if (
            len(items) < 7
            or not re.fullmatch(r"[A-Z0-9]{4} ?\d{4}", items[4])
            or not (is_closed or items[7:])
        ):
            raise ValueError(
                "an FPL needs items 7 to 16, with the airport and time of item 13 as in EGLL0900"
            )
        callsign, time = items[0].partition("/")[0], items[4][-4:]
        details = {
            "flight_id": _flight_id(callsign, day[1] if day else None, time),
            "callsign": callsign,
            "typecode": re.sub(r"^\d{1,2}(?=[A-Z])", "", items[2].partition("/")[0]),
            "origin": items[4][:4],
            "destination": items[6][:4],
            "departure_at": _time(day[1] + time) if day else None,
        }
        self.add(details, items[5])

    def _cancel(self, flight_id: str) -> None:
        if self._plans.pop(flight_id, None) is None:
            self._passed_over["CNL"] += 1

    def _adexp(self, message: str) -> None:
        fields, points, defined = _adexp_parts(message)
        if "ARCID" not in fields:
            raise ValueError("an ADEXP message needs -ARCID")
        day, time = fields.get("EOBD") or fields.get("DOF"), fields.get("EOBT", "")
        flight_id = fields.get("IFPLID") or _flight_id(fields["ARCID"], day, time)
        if fields["TITLE"] in ("CNL", "ICNL"):
            self._cancel(flight_id)
            return
        is_timed = any(point.get("ETO") for point in points)
        details = {
            "flight_id": flight_id,
            "callsign": fields["ARCID"],
            "typecode": fields.get("ARCTYP"),
            "origin": fields.get("ADEP"),
            "destination": fields.get("ADES"),
            "departure_at": _time(day + time) if day and time and not is_timed else None,
            "requested_level": level_of(fields.get("RFL")),
            "speed": speed_of(fields.get("SPEED") or fields.get("MACH")),
        }
        if points:
            self._plans[flight_id] = (details, self._through(points, defined, details))
        elif "ROUTE" in fields:
            self.add(details, fields["ROUTE"])
        else:
            self._passed_over[fields["TITLE"]] += 1

    def _through(self, points: list[dict[str, str]], defined: dict[str, str], details: Details) -> Route:
        route = Route(self._navigation, details["origin"], details["destination"])
        for point in points:
            level, over = level_of(point.get("FL")), point.get("ETO") or point.get("ATO")
            values: Details = {
                "altitude": None if level is None else 100 * level,
                "timestamp": over and _time(over),
            }
            name = point.get("PTID") or point.get("ADID") or point.get("GEOID")
            if name:
                route.add(defined.get(name, name), values, name in (route.origin, route.destination))
            elif over:
                route.points.append(values)
        route.points = list(_with_vectors_placed(route.points))
        return route

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The points and the details of all plans. What could not be used is named."""
        lost = [(name, route.unplaced) for name, (_, route) in self._plans.items() if route.unplaced]
        for name, unplaced in lost[:_MOST_WARNINGS]:
            log.warning(
                "%s: flown direct past what the table of fixes cannot place: %s", name, " ".join(unplaced)
            )
        if rest := sorted({name for _, unplaced in lost[_MOST_WARNINGS:] for name in unplaced}):
            log.warning(
                "%d more plans name what cannot be placed: %s", len(lost) - _MOST_WARNINGS, named(rest, 200)
            )
        if procedures := sorted({name for _, route in self._plans.values() for name in route.procedures}):
            log.info("departure and arrival procedures are flown direct: %s", named(procedures))
        if empty := [name for name, (_, route) in self._plans.items() if not route.points]:
            log.warning("left out plans with no point that can be placed: %s", named(empty))
        for kind, count in self._passed_over.items():
            log.warning("%d %s messages hold no plan, and were not applied", count, kind)
        rows = [
            {"flight_id": name, **point} for name, (_, route) in self._plans.items() for point in route.points
        ]
        latitude, longitude = geo.to_degrees(np.array([row.pop("position") for row in rows]).reshape(-1, 3))
        details = [
            details | {"remark": f"cannot place {' '.join(route.unplaced)}" if route.unplaced else None}
            for details, route in self._plans.values()
        ]
        points = pl.DataFrame(rows, POINT_COLUMNS).with_columns(latitude=latitude, longitude=longitude)
        return points, pl.DataFrame(details, FLIGHT_COLUMNS)


def _flight_id(callsign: str, day: str | None, time: str) -> str:
    return f"{callsign}-20{day[-6:]}T{time}" if day else f"{callsign}-{time}".rstrip("-")


def _time(digits: str) -> datetime:
    """``YYMMDDhhmm``, with or without seconds, or with seconds and the century."""
    digits = digits[2:] if len(digits) == 14 else digits
    try:
        if not re.fullmatch(r"\d{10}(\d\d)?", digits) or digits[6:10] > "2400":
            raise ValueError
        year, month, day, hour, minute, second = (int(digits[at : at + 2] or 0) for at in range(0, 12, 2))
        return datetime(2000 + year, month, day, 0, minute, second, tzinfo=UTC) + timedelta(hours=hour)
    except ValueError:
        raise ValueError(f"{digits!r} is not a date and time, YYMMDDhhmm") from None


def _adexp_parts(message: str) -> tuple[dict[str, str], list[dict[str, str]], dict[str, str]]:
    """The primary fields, the route points, and the names that the message defines for itself."""
    fields: dict[str, str] = {}
    points: list[dict[str, str]] = []
    definitions: list[dict[str, str]] = []
    listing, record = None, fields
    parts = _ADEXP_FIELD.split(message)
    for key, text in zip(parts[1::2], parts[2::2], strict=True):
        value = " ".join(text.split())
        if key in ("BEGIN", "END"):
            listing, record = value.partition(" ")[0] if key == "BEGIN" else None, {}
        elif listing == "RTEPTS" and key in _POINT_RECORDS:
            points.append(record := {})
        elif listing is None and key in _DEFINITIONS:
            definitions.append(record := {})
        else:
            record = fields if listing is None and key not in _SUBFIELDS else record
            record.setdefault(key, value if key == "ROUTE" else value.partition(" ")[0])
    if listing == "RTEPTS":
        raise ValueError("-BEGIN RTEPTS has no -END, so the message is cut short")
    spelled = ("LATTD", "LONGTD", "PTID", "BRNG", "DISTNC")
    defined = {
        each[key]: "".join(each[part].zfill(3 * (part in spelled[3:])) for part in spelled if part in each)
        for each in definitions
        for key in _DEFINITIONS.values()
        if key in each
    }
    return fields, points, defined


def _with_vectors_placed(points: list[Details]) -> Iterator[Details]:
    """A vector point has only a time and a level. It lies between its neighbours, by its time."""
    waiting: list[Details] = []
    before: Details = {}
    for point in points:
        if "position" not in point:
            waiting.append(point)
            continue
        start, end = before.get("timestamp"), point["timestamp"]
        for vector in waiting if start and end and end > start else []:
            share = min(max((vector["timestamp"] - start) / (end - start), 0), 1)
            yield vector | {
                "position": np.array([1 - share, share]) @ [before["position"], point["position"]]
            }
        yield point
        waiting, before = [], point
