"""From fixes of any sources to flights. The result depends on which fixes there are, not on their order."""

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.ingest.account import Account
from foretrack.ingest.filters import OTHER_ROUTE, Filters
from foretrack.ingest.inference import with_inferred
from foretrack.ingest.pieces import AIRCRAFT
from foretrack.readers.conforming import SAME_FIX_MS
from foretrack.tracks.legs import split_legs

REPEATED = "repeats of a fix with the same aircraft, time and position"
ALREADY_STORED = "rows already in the store"


def join_flights(
    fresh: pl.DataFrame, stored: pl.DataFrame | None, selection: Filters
) -> tuple[pl.DataFrame, Account]:
    """Join ``fresh`` fixes with the whole ``stored`` flights that they may belong to.

    The column ``shown``, in the result and in ``stored``, tells the rows that the selection keeps.
    """
    stored = fresh.clear().with_columns(shown=False) if stored is None else stored
    fixes = pl.concat(
        [
            fresh.with_columns(shown=False, fresh=True, stored=False),
            stored.with_columns(fresh=False, stored=True),
        ]
    ).with_columns(AIRCRAFT, flight_id=pl.col("source_flight_id"))
    flights = with_inferred(split_legs(_distinct(fixes)), selection.pair_airports)

    account = Account()
    was_shown, is_fresh, is_stored = (flights[name].to_numpy() for name in ("shown", "fresh", "stored"))
    shown = _selected(flights, selection, Account())
    _selected(flights.filter(~is_stored) if selection.pairs else flights.clear(), selection, account)
    flights = flights.with_columns(shown=shown).drop("aircraft", "fresh", "stored")
    account.dropped[REPEATED] = fresh.height - int(is_fresh.sum())
    account.dropped[ALREADY_STORED] = int((is_fresh & is_stored).sum())
    account.kept = int((shown & ~is_stored).sum())
    account.released = int((shown & is_stored & ~was_shown).sum())
    account.flights = _count_flights(flights) - _count_flights(stored)
    times = flights["timestamp"].filter(shown & is_fresh)
    account.span = (times[times.arg_min() or 0], times[times.arg_max() or 0]) if len(times) else None
    return flights, account


def _count_flights(tracks: pl.DataFrame) -> int:
    return tracks["flight_id"].filter(tracks["shown"]).n_unique()


def _distinct(fixes: pl.DataFrame) -> pl.DataFrame:
    """One sorted row for each aircraft, time and position.

    Copies fill each other's gaps. Where they disagree the greater value stands, since "the first" would
    depend on the order of the inputs.
    """
    fixes = fixes.sort("aircraft", "timestamp", "latitude", "longitude")
    place, polled = pl.col("aircraft", "latitude", "longitude"), pl.col("polled")
    # Two polls of a receiver can time one fix a little differently.
    slack_us = (polled & polled.shift()).cast(pl.Int64) * SAME_FIX_MS * 1000
    same = pl.all_horizontal(place == place.shift(), pl.col("timestamp").dt.epoch("us").diff() <= slack_us)
    repeats = fixes.select(same.fill_null(False)).to_series()
    if not repeats.any():
        return fixes
    copied = repeats | repeats.shift(-1, fill_value=False)
    least = ["timestamp", "at_filter_edge"]
    merged = (
        fixes.filter(copied)
        .group_by((~repeats).cum_sum().filter(copied).set_sorted().alias("fix"), maintain_order=True)
        .agg(pl.exclude(least).max(), pl.col(least).min())
        .select(fixes.columns)
    )
    source_row = np.flatnonzero(~repeats.to_numpy())
    source_row[copied.filter(~repeats).to_numpy()] = fixes.height + np.arange(merged.height)
    return pl.concat([fixes, merged])[source_row]


def _selected(flights: pl.DataFrame, selection: Filters, account: Account) -> Array:
    if not selection.pairs:
        return np.ones(flights.height, bool)
    route = flights["inferred_origin"] + "-" + flights["inferred_destination"]
    keep = route.is_in(selection.pairs).fill_null(False).to_numpy().copy()
    account.dropped[OTHER_ROUTE] += int((~keep).sum())
    keep[keep] = selection.passing(flights.filter(keep), account.dropped)
    return keep
