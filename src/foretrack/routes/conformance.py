"""The ``off_plan`` alert: a flight that leaves both its plan and every predicted route."""

import numpy as np
import polars as pl

from foretrack.airspace.paths import Paths, distance_nm
from foretrack.arrays import latest, previous
from foretrack.tracks.legs import source_ids
from foretrack.tracks.schema import column

OFF_NM = 10.0
BACK_SHARE = 0.5
LASTS_S = 120.0
TERMINAL_NM = 40.0


def off_plan_alerts(
    tracks: pl.DataFrame, plans: pl.DataFrame, routes: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Alerts for clean tracks, from tables of points in order. ``routes`` may hold several ``alternative`` a flight.

    One is raised at the first fix that has been over ``OFF_NM`` from all of them for ``LASTS_S``, and ends at
    the first fix within half that distance. It uses no later fix; ``ended_at`` is null while it lasts. Flights
    without a plan raise none, nor do fixes near a plan's ends or beyond them, where vectors are usual.
    ``score`` is the distance when raised, as a multiple of ``OFF_NM``.
    """
    tracks = tracks.filter(source_ids(tracks["flight_id"]).is_in(plans["flight_id"].implode()))
    fixes, firsts = Paths.of(tracks)
    flight = source_ids(firsts["flight_id"])
    off = np.full(tracks.height, np.inf)
    exempt = np.zeros(tracks.height, bool)
    for table in (plans, routes) if routes is not None else (plans,):
        paths, about = Paths.of(table, [name for name in ("flight_id", "alternative") if name in table])
        about = about.select("flight_id").with_row_index("path")
        pairs = flight.to_frame().with_row_index("leg").join(about, on="flight_id")
        leg, path = pairs["leg"].to_numpy(), pairs["path"].to_numpy()
        own = fixes.with_values(row=np.arange(tracks.height)).take(leg)
        rows, path = own.values["row"], path[own.owner]
        nm = paths.distance_from(path, own.position)
        np.minimum.at(off, rows, nm)
        if table is plans:
            to_end = np.minimum(
                *(distance_nm(paths.position[end[path]], own.position) for end in (paths.first, paths.last))
            )
            exempt[rows] = to_end < np.maximum(TERMINAL_NM, nm + 0.01)

    seconds = fixes.values["seconds"]
    starts = np.zeros(tracks.height, bool)
    starts[fixes.first] = True
    away, is_back = (off > OFF_NM) & ~exempt, off < BACK_SHARE * OFF_NM
    confirmed = away & (seconds - seconds[latest(starts | (away & ~previous(away)))] >= LASTS_S)
    active = confirmed[latest(starts | confirmed | is_back)]
    was_active = previous(active) & ~starts
    raised, ended = np.flatnonzero(active & ~was_active), np.flatnonzero(was_active & ~active)
    ends = pl.Series("ended_at", [], tracks["timestamp"].dtype).clear(len(raised))
    what = "its plan" if routes is None else "its plan and the predicted routes"
    return tracks[raised].select(
        "flight_id",
        kind=pl.lit("off_plan"),
        raised_at="timestamp",
        ended_at=ends.scatter(np.searchsorted(raised, ended) - 1, tracks["timestamp"][ended]),
        score=pl.Series(off[raised] / OFF_NM).round(2),
        reason=pl.Series([f"{nm:.0f} NM from {what}" for nm in off[raised]], dtype=pl.String),
        latitude="latitude",
        longitude="longitude",
        altitude=column(tracks, "altitude")[raised],
    )
