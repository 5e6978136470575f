"""The plans that stand after a series of messages."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.routes.flights import FLIGHT_COLUMNS, POINT_COLUMNS, named
from foretrack.routes.plans.messages import Fields, Message, messages_in, refusing
from foretrack.routes.plans.navigation import Navigation, Route, level_of, speed_of

log = logging.getLogger(__name__)

_UPDATES = ("CHG", "CNL", "DLA", "DEP")
_DAY = timedelta(days=1)
# A DLA only ever moves a flight later, so a time of day just before the plan's is an outdated message.
_LONGEST_DELAY = timedelta(hours=20)
# Stands in for the day of a plan that has only a time.
_ANY_DAY = "000101"
_MOST_WARNINGS = 20

Details = dict[str, Any]


@dataclass(frozen=True)
class _Plan:
    """``filed_at`` is the off-block time that the times of ``points`` belong to."""

    fields: Fields
    points: list[Details]
    filed_at: datetime | None
    off_block: datetime | None
    departed: datetime | None = None

    def is_named_by(self, fields: Fields) -> bool:
        """Messages after a delay past midnight may give either day."""
        days = (None, self.fields.get("EOBD"), self.off_block and f"{self.off_block:%y%m%d}")
        return ("EOBD" not in self.fields or fields.get("EOBD") in days) and all(
            fields[key] == self.fields[key] for key in {"ADEP", "ADES"} & fields.keys() & self.fields.keys()
        )

    def moved_by(self, kind: str, time: str | None) -> timedelta:
        """From the off-block time to that time of day: the next one for a DLA, and otherwise the nearest."""
        if not time or not self.off_block:
            return timedelta()
        later = (_time(_ANY_DAY + time) - self.off_block) % _DAY
        return later if kind == "DLA" or later < _DAY / 2 else later - _DAY


class Inbox:
    """Applies messages in the order they came. A flight keeps the id of its first plan."""

    def __init__(self, navigation: Navigation) -> None:
        self._navigation = navigation
        self._plans: dict[str, _Plan] = {}
        self._by_callsign: defaultdict[str, list[str]] = defaultdict(list)
        self._scheduled: list[tuple[Details, Route]] = []
        self._passed_over: defaultdict[str, list[str]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._plans or self._scheduled or self._passed_over)

    def read(self, text: str, where: str) -> None:
        for message, place in messages_in(text, where):
            with refusing(place):
                self._apply(message)

    def add(self, details: Details, text: str) -> None:
        """A flight of a schedule, with its item 15."""
        route = Route(self._navigation, details["origin"], details["destination"])
        route.follow(text)
        self._scheduled.append((details, route))

    def _apply(self, message: Message) -> None:
        kind, fields = message.kind, message.fields
        name = self._addressed(message)
        if name and kind == "CNL":
            del self._plans[name]
        elif name and kind in _UPDATES:
            self._keep(name, _updated(self._plans[name], message))
        elif kind != "CNL" and (message.points or "ROUTE" in fields):
            at = _off_block(fields)
            self._keep(name or _flight_id(fields), _Plan(fields, _points(message), at, at))
        else:
            reason = "match no plan" if kind in _UPDATES else "hold no plan"
            self._passed_over[f"{kind} messages {reason}"].append(fields.get("ARCID", "?"))

    def _keep(self, name: str, plan: _Plan) -> None:
        self._plans[name] = plan
        if name not in (names := self._by_callsign[plan.fields["ARCID"]]):
            names.append(name)

    def _addressed(self, message: Message) -> str | None:
        """The flight of that ``IFPLID``, or of that callsign, airports and day whose time fits best."""
        kind, fields = message.kind, message.fields
        if fields.get("IFPLID") in self._plans:
            return fields["IFPLID"]
        # Elsewhere the time is the plan's own. An ADEXP CHG gives the new one in its place.
        is_new_time = kind in ("DLA", "DEP") or (kind == "CHG" and "TITLE" in fields)
        fitting = []
        for name in self._by_callsign.get(fields.get("ARCID", ""), ()):
            plan = self._plans.get(name)
            if not plan or not plan.is_named_by(fields) or ("IFPLID" in fields and "IFPLID" in plan.fields):
                continue
            moved = abs(plan.moved_by(kind, fields.get("ATD") or fields.get("EOBT")))
            if moved <= _LONGEST_DELAY * is_new_time:
                fitting.append((moved, name))
        # Of several days that fit alike, the one filed last.
        return min(reversed(fitting), key=lambda each: each[0])[1] if fitting else None

    def _placed(self, name: str, plan: _Plan) -> tuple[Details, Route]:
        fields = plan.fields
        route = Route(self._navigation, fields.get("ADEP"), fields.get("ADES"))
        delay = plan.off_block - plan.filed_at if plan.off_block and plan.filed_at else timedelta()
        for point in plan.points:
            values = {"altitude": point["altitude"], "timestamp": point["over"] and point["over"] + delay}
            if point["name"]:
                route.add(point["name"], values, point["name"] in (route.origin, route.destination))
            elif point["over"]:
                route.points.append(values)
        route.points = list(_with_vectors_placed(route.points))
        if not plan.points:
            route.follow(fields["ROUTE"])
        is_timed = any(point["over"] for point in plan.points)
        leaves = plan.departed or (None if is_timed else plan.off_block)
        details = {
            "flight_id": name,
            "callsign": fields["ARCID"],
            "typecode": fields.get("ARCTYP"),
            "origin": route.origin,
            "destination": route.destination,
            "departure_at": leaves if "EOBD" in fields else None,
            "requested_level": level_of(fields.get("RFL")),
            "speed": speed_of(fields.get("SPEED") or fields.get("MACH")),
        }
        return details, route

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The points and the details of all plans. What could not be used is named."""
        placed = self._scheduled + [self._placed(name, plan) for name, plan in self._plans.items()]
        plans = {details["flight_id"]: (details, route) for details, route in placed}
        _tell_of({name: route for name, (_, route) in plans.items()})
        for what, callsigns in self._passed_over.items():
            log.warning("%d %s, and were not applied: %s", len(callsigns), what, named(callsigns))
        rows = [{"flight_id": name, **point} for name, (_, route) in plans.items() for point in route.points]
        latitude, longitude = geo.to_degrees(np.array([row.pop("position") for row in rows]).reshape(-1, 3))
        described = [
            details | {"remark": f"cannot place {' '.join(route.unplaced)}" if route.unplaced else None}
            for details, route in plans.values()
        ]
        points = pl.DataFrame(rows, POINT_COLUMNS).with_columns(latitude=latitude, longitude=longitude)
        return points, pl.DataFrame(described, FLIGHT_COLUMNS)


def _flight_id(fields: Fields) -> str:
    callsign, day, time = fields["ARCID"], fields.get("EOBD"), fields.get("EOBT", "")
    made = f"{callsign}-20{day[-6:]}T{time}" if day else f"{callsign}-{time}".rstrip("-")
    return fields.get("IFPLID", made)


def _updated(plan: _Plan, message: Message) -> _Plan:
    kind, given = message.kind, message.fields
    if kind == "DEP":
        moved = plan.moved_by(kind, given.get("ATD"))
        return replace(plan, departed=plan.off_block + moved) if plan.off_block and "ATD" in given else plan
    # In ICAO's format the day only names the flight, unless item 22 changes it.
    changes = given if "TITLE" in given else message.changes
    time = (given if kind == "DLA" else changes).get("EOBT")
    fields = plan.fields | changes
    off_block = plan.off_block + plan.moved_by(kind, time) if plan.off_block else _off_block(fields)
    if off_block and "EOBD" in changes and (time or changes["EOBD"] != plan.fields.get("EOBD")):
        off_block = _time(f"{fields['EOBD'][-6:]}{off_block:%H%M}")
    if message.points or changes.get("ROUTE", plan.fields.get("ROUTE")) != plan.fields.get("ROUTE"):
        return _Plan(fields, _points(message), off_block, off_block, plan.departed)
    return replace(plan, fields=fields, off_block=off_block)


def _off_block(fields: Fields) -> datetime | None:
    return _time(fields.get("EOBD", _ANY_DAY)[-6:] + fields["EOBT"]) if "EOBT" in fields else None


def _points(message: Message) -> list[Details]:
    points = []
    for point in message.points:
        level, over = level_of(point.get("FL")), point.get("ETO") or point.get("ATO")
        altitude = None if level is None else 100 * level
        points.append({"name": point["PTID"], "altitude": altitude, "over": _time(over) if over else None})
    return points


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


def _tell_of(routes: dict[str, Route]) -> None:
    lost = [(name, route.unplaced) for name, route in routes.items() if route.unplaced]
    for name, unplaced in lost[:_MOST_WARNINGS]:
        log.warning(
            "%s: flown direct past what the table of fixes cannot place: %s", name, " ".join(unplaced)
        )
    if rest := sorted({name for _, unplaced in lost[_MOST_WARNINGS:] for name in unplaced}):
        log.warning(
            "%d more plans name what cannot be placed: %s", len(lost) - _MOST_WARNINGS, named(rest, 200)
        )
    if procedures := sorted({name for route in routes.values() for name in route.procedures}):
        log.info("departure and arrival procedures are flown direct: %s", named(procedures))
    if empty := [name for name, route in routes.items() if not route.points]:
        log.warning("left out plans with no point that can be placed: %s", named(empty))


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
