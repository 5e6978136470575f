"""Grouping fixes into flights. Whether a fix starts a flight depends only on it and earlier fixes."""

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array, latest, previous, run_starts
from foretrack.tracks.schema import IDENTIFIERS, column, epoch_ms, numbers, on_ground, positions
from foretrack.units import KM_PER_SECOND_PER_KNOT

LONGEST_GAP_S = 600
LONGEST_CRUISE_GAP_S = 6 * 3600
CRUISE_FLOOR_FT = 10_000
CRUISE_SPEEDS_KT = (200, 750)
SHORTEST_GROUND_STAY_S = 120
SHORTEST_FLIGHT_S = 60
LEG_MARK = "#"


def split_legs(tracks: pl.DataFrame) -> pl.DataFrame:
    """Sort by flight and time, and give every leg a ``flight_id``. No row is dropped.

    A source's own id is kept, and its later legs become ``ID#2``, ``ID#3``. Without one, a leg is named by
    its address (or callsign, or registration) and first time: ``4ca7b3-20211007T121253``.
    """
    if tracks.is_empty():
        return tracks.with_columns(column(tracks, "flight_id"))
    aircraft = aircraft_of(tracks)
    order, new_aircraft = by_aircraft(aircraft, epoch_ms(tracks))
    if (np.diff(order) != 1).any():
        tracks = tracks[order]
    ms = epoch_ms(tracks)
    starts = new_aircraft | after_long_gap(tracks, ms, new_aircraft)
    starts[Spells(on_ground(tracks), ms, starts).takeoffs] = True
    firsts = np.flatnonzero(starts)
    leg = np.arange(len(firsts)) - latest(new_aircraft[firsts]) + 1
    names = leg_names(tracks[firsts], leg)
    return tracks.select(names[np.cumsum(starts) - 1], pl.exclude("flight_id"))


def aircraft_of(tracks: pl.DataFrame) -> pl.Series:
    """The best identifier that each row has."""
    return tracks.select(pl.coalesce(name for name in IDENTIFIERS if name in tracks.columns)).to_series()


def leg_names(firsts: pl.DataFrame, leg: Array) -> pl.Series:
    """The ids of legs, from their first rows and their numbers."""
    legs = pl.DataFrame(
        {
            "aircraft": aircraft_of(firsts),
            "given": column(firsts, "flight_id"),
            "began": firsts["timestamp"],
            "leg": leg,
        }
    )
    return legs.select(
        pl.when(pl.col("given").is_null())
        .then(pl.format("{}-{}", "aircraft", pl.col("began").dt.strftime("%Y%m%dT%H%M%S")))
        .when(pl.col("leg") > 1)
        .then(pl.format("{}{}{}", "given", pl.lit(LEG_MARK), "leg"))
        .otherwise("given")
        .alias("flight_id")
    ).to_series()


def source_ids(ids: pl.Series) -> pl.Series:
    """Ids without the mark that later legs get."""
    return ids.str.replace(rf"{LEG_MARK}\d+$", "")


def by_aircraft(aircraft: pl.Series, ms: Array) -> tuple[Array, Array]:
    """The stable order by aircraft and time, and where in it each aircraft begins."""
    # Files are mostly grouped already, so ranking runs spares nearly all the string comparisons.
    runs = aircraft.fill_null("").rle().struct.unnest()
    rank = np.repeat(runs["value"].rank("dense").to_numpy().astype(np.int64), runs["len"].to_numpy())
    since = ms - ms.min()
    order = np.argsort(rank * (since.max() + 1) + since, kind="stable")
    return order, run_starts(rank[order])


def after_long_gap(tracks: pl.DataFrame, ms: Array, new_aircraft: Array) -> Array:
    """Long gaps, but for those that the aircraft plainly cruised through, as over an ocean."""
    gap_ms = ms - previous(ms)
    split: Array = (gap_ms > LONGEST_GAP_S * 1000) & ~new_aircraft
    after = np.flatnonzero(split)
    ends = tracks.select("latitude", "longitude", "altitude")[np.concatenate([after - 1, after])]
    position = positions(ends).reshape(2, -1, 3)
    gap_s = gap_ms[after] / 1000
    knots = geo.distance_km(position[0], position[1]) / gap_s / KM_PER_SECOND_PER_KNOT
    high = (numbers(ends, "altitude").reshape(2, -1) >= CRUISE_FLOOR_FT).all(axis=0)
    at_cruise_speed = (knots >= CRUISE_SPEEDS_KT[0]) & (knots <= CRUISE_SPEEDS_KT[1])
    split[after] = ~(high & at_cruise_speed & (gap_s <= LONGEST_CRUISE_GAP_S))
    return split


class Spells:
    """Runs of fixes in the air or on the ground. Brief flickers of the flag count as neither flight nor stay.

    ``starts`` marks the rows that owe nothing to those before them.
    """

    def __init__(self, grounded: Array, ms: Array, starts: Array) -> None:
        self.first = first = np.flatnonzero(run_starts(grounded) | starts)
        self.last = np.append(first[1:], len(ms)) - 1
        lasted_s = (ms[self.last] - ms[first]) / 1000
        self._stay = grounded[first] & (lasted_s >= SHORTEST_GROUND_STAY_S)
        flight = ~grounded[first] & (lasted_s >= SHORTEST_FLIGHT_S)
        before = previous(latest(flight | self._stay | starts[first]))
        self.flight_before = np.where(flight[before] & ~starts[first], before, -1)
        """The flight that each spell follows, with only flickers between them, or -1."""

    @property
    def takeoffs(self) -> Array:
        """The rows that follow a flight and a stay on the ground."""
        rows: Array = self.first[1:][(self._stay & (self.flight_before >= 0))[:-1]]
        return rows
