"""The flights to be predicted: their details, their clocks and their plans."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.paths import Paths, distance_nm
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.tracks.airports import airports
from foretrack.tracks.schema import TIME

log = logging.getLogger(__name__)

AT_AIRPORT_NM = 1.2
FLIGHT_COLUMNS: dict[str, pl.DataType] = {
    **dict.fromkeys(("flight_id", "callsign", "typecode", "origin", "destination"), pl.String()),
    **dict.fromkeys(("departure_at", "arrival_at"), TIME),
    **dict.fromkeys(("requested_level", "entry_level", "exit_level", "speed", "weight"), pl.Float64()),
    "remark": pl.String(),
}
# ``level`` and ``speed`` are those asked for from that point on; ``altitude`` is the estimate over it.
POINT_COLUMNS: dict[str, pl.DataType] = {
    "flight_id": pl.String(),
    **dict.fromkeys(("latitude", "longitude", "altitude", "level", "speed"), pl.Float64()),
    "timestamp": TIME,
}


def with_all(table: pl.DataFrame, columns: dict[str, pl.DataType]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            table[name].cast(dtype) if name in table else pl.Series(name, [], dtype).clear(table.height)
            for name, dtype in columns.items()
        ]
    )


def named(ids: pl.Series | list[str], most: int = 5) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")


def codes(text: pl.Series) -> Array:
    """A number for each text that is the same in every run and release; 0 for null."""
    return np.array([zlib.crc32(each.encode()) + 1 if each else 0 for each in text.to_list()], np.int64)


def airport_at(given: pl.Series, position: Array, may_guess: Array) -> Array:
    """The index of each airport code; without one, of the airport at the position; else -1."""
    known = airports()
    index = known.find(given)
    guessed = np.flatnonzero((index < 0) & may_guess)
    if len(guessed):
        places, place_of = np.unique(position[guessed].round(4), axis=0, return_inverse=True)
        nearest = known.nearest(places)[place_of]
        is_there = distance_nm(known.position[nearest], position[guessed]) < AT_AIRPORT_NM
        index[guessed] = np.where(is_there, nearest, -1)
    return index


@dataclass(frozen=True)
class Identity:
    """What flights are matched by. An end is the airport, or failing that the end of the plan or track."""

    origin: Array
    destination: Array
    start: Array
    end: Array
    callsign: Array
    airline: Array
    typecode: Array

    @classmethod
    def of(cls, table: pl.DataFrame, paths: Paths) -> Self:
        ends = []
        for name, rows in (("origin", paths.first), ("destination", paths.last)):
            position = paths.position[rows]
            index = airport_at(table[name], position, ~(paths.values["altitude"][rows] > 10_000))
            ends.append((index, np.where(index[:, None] >= 0, airports().position[index], position)))
        (origin, start), (destination, end) = ends
        callsign = table["callsign"].str.to_uppercase()
        airline = callsign.str.extract(r"^([A-Z]{3}|[A-Z0-9]{2})\d")
        return cls(origin, destination, start, end, codes(callsign), codes(airline), codes(table["typecode"]))

    def take(self, rows: Array) -> "Identity":
        return Identity(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Flights:
    """Row ``i`` of ``table`` has path ``i`` of ``plans``. Before filing, that is the great circle."""

    table: pl.DataFrame
    plans: Paths
    filed: Array
    identity: Identity

    @classmethod
    def of(cls, points: pl.DataFrame, details: pl.DataFrame, unfiled: pl.Series | None = None) -> Self:
        """Flights from the points of plans, grouped by flight, and from the ids that have no plan yet."""
        points, details = with_all(points, POINT_COLUMNS), with_all(details, FLIGHT_COLUMNS)
        lone = points.select(pl.col("flight_id").filter(pl.len().over("flight_id") < 2)).to_series()
        if len(lone):
            log.warning("left out %d plans of one point: %s", len(lone), named(lone))
            points = points.filter(~pl.col("flight_id").is_in(lone.implode()))
        filed_rows = points.height
        if unfiled is not None and len(unfiled):
            waiting = details.filter(pl.col("flight_id").is_in(unfiled.implode()))
            points = pl.concat([points, _great_circles(waiting.join(points, on="flight_id", how="anti"))])
        if points.is_empty():
            raise InputError("no flight has a plan of two points, or a known origin and destination")
        plans, firsts = Paths.of(points)
        table = firsts.select("flight_id").join(details, on="flight_id", how="left", maintain_order="left")
        asked = {}
        for name in ("level", "speed"):
            own = pl.col(name).forward_fill().backward_fill().over("flight_id")
            asked[name] = points.select(own if points[name].count() else name).to_series().to_numpy()
        return cls(table, plans.with_values(**asked), plans.first < filed_rows, Identity.of(table, plans))

    @classmethod
    def joined(cls, parts: Sequence["Flights"]) -> Self:
        identity = Identity(
            *map(np.concatenate, zip(*(vars(part.identity).values() for part in parts), strict=True))
        )
        table, filed = pl.concat(part.table for part in parts), np.concatenate([part.filed for part in parts])
        return cls(table, Paths.joined([part.plans for part in parts]), filed, identity)

    def described(self, details: pl.DataFrame) -> "Flights":
        """The same plans with other details."""
        table = self.table.select("flight_id").join(
            details, on="flight_id", how="left", maintain_order="left"
        )
        return Flights(table, self.plans, self.filed, Identity.of(table, self.plans))

    def asked(self, name: str) -> Array:
        """The ``level`` or ``speed`` from each point of the plans on: its own, or else the flight's."""
        whole = self.table["requested_level" if name == "level" else name].to_numpy()[self.plans.owner]
        return np.where(np.isnan(self.plans.values[name]), whole, self.plans.values[name])

    def __len__(self) -> int:
        return self.table.height

    def take(self, rows: Array) -> "Flights":
        return Flights(self.table[rows], self.plans.take(rows), self.filed[rows], self.identity.take(rows))

    def seconds(self, column: str) -> Array:
        return (self.table[column].dt.epoch("ms") / 1000).to_numpy()

    @cached_property
    def counts_back(self) -> Array:
        """Whether the flight's clock is its arrival."""
        return (self.table["departure_at"].is_null() & self.table["arrival_at"].is_not_null()).to_numpy()

    @cached_property
    def clock_s(self) -> Array:
        """The departure or, without one, the arrival."""
        return np.where(self.counts_back, self.seconds("arrival_at"), self.seconds("departure_at"))

    @cached_property
    def has_clock(self) -> Array:
        timed = np.logical_or.reduceat(~np.isnan(self.plans.values["seconds"]), self.plans.first)
        either: Array = timed | ~np.isnan(self.clock_s)
        return either


def _great_circles(schedule: pl.DataFrame) -> pl.DataFrame:
    ends = np.stack([airports().find(schedule[name]) for name in ("origin", "destination")], axis=1)
    placed = (ends >= 0).all(axis=1) & (ends[:, 0] != ends[:, 1])
    if not placed.all():
        lost = schedule.filter(~placed).select(
            pl.format(
                "{} ({} to {})",
                "flight_id",
                *(pl.col(end).fill_null("?") for end in ("origin", "destination")),
            )
        )
        log.warning("left out flights without two different, known airports: %s", named(lost.to_series()))
    latitude, longitude = geo.to_degrees(airports().position[ends[placed].ravel()])
    ids = schedule["flight_id"][np.flatnonzero(placed).repeat(2)]
    return with_all(
        pl.DataFrame({"flight_id": ids, "latitude": latitude, "longitude": longitude}), POINT_COLUMNS
    )
