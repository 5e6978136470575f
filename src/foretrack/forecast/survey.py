"""Deriving a model's ``Spec`` from its training flights."""

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.scene import details_of
from foretrack.forecast.spec import Site, Spec
from foretrack.tracks.airports import airports
from foretrack.tracks.fixes import SPARSE_STEP_S, Fixes

# A value needs this many flights before it is learned by name.
FEWEST_FLIGHTS = 20
LARGEST_VOCABULARY = 250
HUB_KM = 30
# Beyond this the flights share no one plane, and so no site.
WIDEST_SITE_KM = 7000


def is_sparse(fixes: Fixes) -> bool:
    """Whether most of the flying time is sampled about once a minute or less."""
    return bool(np.median(fixes.step_ms) > SPARSE_STEP_S * 1000)


def survey(
    fixes: Fixes,
    training: Array,
    architecture: str,
    without: list[str],
    options: dict[str, float],
    follows_paper: bool = False,
) -> Spec:
    """``training`` marks the flights that may be looked at. The paper names the commonest values, however rare."""
    details = details_of(fixes)
    table = details.table.with_columns(details.country) if follows_paper else details.table
    flights, fewest = table[details.of_fix[fixes.last[training]]], 1 if follows_paper else FEWEST_FLIGHTS
    vocabulary = {name: _common(flights[name], fewest) for name in flights.columns if name != "callsign"}
    site = None if "place" in without else _site(fixes, training)
    if site is None:
        vocabulary |= {"airline": [], "origin": [], "destination": []}
        without = sorted({*without, "place"})
    # A reported quantity is an input only if training shows enough of it.
    reported = {name: float(np.isfinite(values).mean() > 0.05) for name, values in fixes.reported.items()}
    baseline_s, memory_s = (120, 30 * 3600) if is_sparse(fixes) else (20, 4 * 3600)
    dense_only = bool(np.mean(fixes.sparse) < 0.01)
    options = reported | options
    return Spec(architecture, baseline_s, memory_s, site, dense_only, without, vocabulary, options)


def _common(values: pl.Series, fewest: int) -> list[str]:
    counts = values.drop_nulls().value_counts().filter(pl.col("count") >= fewest)
    return counts.sort("count", values.name, descending=True)[values.name].head(LARGEST_VOCABULARY).to_list()


def _site(fixes: Fixes, training: Array) -> Site | None:
    ends = np.concatenate([fixes.first[training], fixes.last[training]])
    ends = ends[:: len(ends) // 4000 + 1]
    positions = fixes.position[np.flatnonzero(training[fixes.flight])[::7]]
    centre, elevation = geo.normalised(positions.mean(axis=0)), 0.0
    known = airports()
    nearest = known.nearest(fixes.position[ends])
    low = fixes.altitude[ends] - known.elevation_ft[nearest] < 1500
    if low.mean() > 0.02:
        hub = np.bincount(nearest[low]).argmax()
        centre, elevation = known.position[hub], float(known.elevation_ft[hub])
    radius = max(float(np.quantile(geo.distance_km(positions, centre), 0.999)) * 1.05, HUB_KM)
    latitude, longitude = geo.to_degrees(centre[None])
    return (
        Site(float(latitude[0]), float(longitude[0]), elevation, radius) if radius < WIDEST_SITE_KM else None
    )
