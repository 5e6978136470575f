"""Giving fixes to legs as they arrive, as ``split_legs`` does for a whole file."""

import numpy as np
import polars as pl

from foretrack.arrays import Array, latest
from foretrack.tracks.legs import (
    LONGEST_CRUISE_GAP_S,
    Spells,
    after_long_gap,
    aircraft_of,
    by_aircraft,
    leg_names,
)
from foretrack.tracks.schema import COLUMNS, column, epoch_ms, on_ground

_MARKS = {"aircraft": pl.String(), "afresh": pl.Boolean(), "leg": pl.Int64(), "number": pl.Int64()}
_KEPT = ("flight_id", "timestamp", "latitude", "longitude", "altitude", "onground")


class Legs:
    """``late`` counts the fixes that were no newer than one already taken from their aircraft."""

    def __init__(self) -> None:
        self.late = 0
        self._count = 0
        self._known = pl.DataFrame(schema={name: COLUMNS[name] for name in _KEPT} | _MARKS)

    def assign(self, tracks: pl.DataFrame, now_ms: int) -> pl.DataFrame:
        """The new fixes in all columns, with their leg's ``flight_id`` and ``number``, sorted by that and time."""
        tracks = pl.DataFrame([column(tracks, name).cast(kind) for name, kind in COLUMNS.items()])
        new = tracks.with_columns(aircraft=aircraft_of(tracks).fill_null(""))
        heard = self._known["aircraft"].is_in(new["aircraft"].implode())
        known = self._known.filter(heard)
        until = known.group_by("aircraft").agg(until=pl.col("timestamp").max())
        new = new.join(until, on="aircraft", how="left", maintain_order="left")
        new = new.filter((pl.col("timestamp") > pl.col("until")).fill_null(True)).drop("until")
        self.late += tracks.height - new.height
        if new.is_empty():
            return new.drop("aircraft").with_columns(number=pl.Series(dtype=pl.Int64))
        rows, telling = self._numbered(pl.concat([known, new], how="diagonal"))
        awaited = pl.col("timestamp").dt.epoch("ms") >= now_ms - LONGEST_CRUISE_GAP_S * 1000
        silent = self._known.filter(~heard, awaited.any().over("aircraft"))
        self._known = pl.concat([silent, rows.select(self._known.columns)[telling]], rechunk=True)
        return rows.filter("fresh").sort("number", maintain_order=True).select(*COLUMNS, "number")

    def _numbered(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """Remembered and fresh rows in order, each with its leg, and the rows that later legs depend on."""
        order, new_aircraft = by_aircraft(rows["aircraft"], epoch_ms(rows))
        rows = rows[order]
        ms, fresh = epoch_ms(rows), rows["number"].is_null().to_numpy()
        afresh = new_aircraft | np.where(
            fresh, after_long_gap(rows, ms, new_aircraft | ~fresh), rows["afresh"].fill_null(False).to_numpy()
        )
        spells, starts = Spells(on_ground(rows), ms, afresh), fresh & afresh
        starts[spells.takeoffs] = fresh[spells.takeoffs]
        firsts, begun = np.flatnonzero(starts), np.cumsum(starts)
        anchor = latest(~fresh | new_aircraft)
        leg = rows["leg"].fill_null(1).to_numpy()[anchor] + begun - begun[anchor]
        names = rows["flight_id"].scatter(firsts, leg_names(rows[firsts], leg[firsts]))
        numbers = np.where(starts, self._count + begun, rows["number"].fill_null(0).to_numpy())
        self._count += len(firsts)
        named = latest(~fresh | starts)
        rows = rows.with_columns(
            flight_id=names[named], number=numbers[named], leg=leg, afresh=afresh, fresh=fresh
        )
        return rows, _telling(spells, new_aircraft)


def _telling(spells: Spells, new_aircraft: Array) -> Array:
    """The ends of each aircraft's last spell, and of the flight that it follows."""
    last = np.flatnonzero(np.append(new_aircraft[spells.first[1:]], True))
    flights = spells.flight_before[last]
    kept = np.append(last, flights[flights >= 0])
    return np.union1d(spells.first[kept], spells.last[kept])
