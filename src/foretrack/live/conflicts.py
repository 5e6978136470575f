"""Pairs of aircraft that are predicted to come close, and how likely that is. This separates no aircraft."""

import numpy as np
import polars as pl
from scipy import special
from scipy.spatial import KDTree

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.paths import ABOVE, AHEAD, ALTITUDE, BELOW, COVERAGE, RADIUS, RIGHT, STEP_S, Paths
from foretrack.forecast.tables import Issues
from foretrack.tracks.schema import TIME, to_times
from foretrack.units import KM_PER_NM

AHEAD_S = 240
# Close is under 5 NM, or 3 NM where both are low, and less than a flight level's 1,000 ft with its tolerance.
CLOSE_NM, CLOSE_LOW_NM, LOW_FT, CLOSE_FT = 5, 3, 18_000, 800
# Parallel runways and circuits are close by design.
LOWEST_FT, FINAL_APPROACH_S = 4000, 240
LEAST_PROBABILITY = 0.2
# Pairs are looked for at every third step, with room for how far they move in between.
SEARCH_STEPS, SEARCH_KM, SEARCH_FT = 3, 15, 1800
MOST_NEIGHBOURS = 6

CONFLICTS = pl.Schema(
    {"flight_id": pl.String(), "other_id": pl.String(), "at": TIME}
    | dict.fromkeys(("distance_nm", "vertical_ft", "probability", "latitude", "longitude"), pl.Float64())
)


def close_pairs(issues: Issues, paths: Paths) -> pl.DataFrame:
    """One row for each pair, at the instant when it is likeliest to be close. The likeliest pair comes first."""
    if len(issues.ms) < 2:
        return CONFLICTS.to_frame()
    horizons_s = np.arange(0, AHEAD_S + 1, STEP_S, dtype=np.float32)
    points = paths.at(issues.age_s, horizons_s)
    position = geo.normalised(paths.frames.place(points[..., AHEAD], points[..., RIGHT]))
    counts = (points[..., ALTITUDE] >= LOWEST_FT) & (
        horizons_s + FINAL_APPROACH_S < (paths.landing_s - issues.age_s)[:, None]
    )
    one, other = _candidates(position, points[..., ALTITUDE], counts)
    km = geo.distance_km(position[one], position[other])
    feet = points[one, :, ALTITUDE] - points[other, :, ALTITUDE]
    pair, step = np.nonzero(counts[one] & counts[other] & (km < SEARCH_KM) & (np.abs(feet) < SEARCH_FT))
    chance = np.zeros(km.shape)
    chance[pair, step] = probability(points[one[pair], step], points[other[pair], step], km[pair, step])
    # Among instants that are all but equally likely, the nearest approach is the one to show.
    step = (chance - km / 1000).argmax(axis=1) if len(one) else one
    pair = np.flatnonzero(chance[np.arange(len(one)), step] >= LEAST_PROBABILITY)
    one, other, step = one[pair], other[pair], step[pair]
    latitude, longitude = geo.to_degrees(position[one, step] + position[other, step])
    columns = {
        "flight_id": issues.flight_id[one],
        "other_id": issues.flight_id[other],
        "at": to_times(issues.ms[one] + 1000 * horizons_s[step].astype(np.int64)),
        "distance_nm": km[pair, step] / KM_PER_NM,
        "vertical_ft": np.abs(feet[pair, step]).round(),
        "probability": chance[pair, step],
        "latitude": latitude,
        "longitude": longitude,
    }
    return pl.DataFrame(columns).cast(CONFLICTS).sort("probability", descending=True)


def _candidates(position: Array, altitude: Array, counts: Array) -> tuple[Array, Array]:
    """Each pair once. An aircraft's few nearest neighbours bound the work, however crowded the sky."""
    found = [np.zeros(0, np.int64)]
    for step in range(0, position.shape[1], SEARCH_STEPS):
        rows = np.flatnonzero(counts[:, step])
        where = np.column_stack(
            [position[rows, step] * (geo.EARTH_RADIUS_KM / SEARCH_KM), altitude[rows, step] / SEARCH_FT]
        )
        tree = KDTree(where, balanced_tree=False)
        nearest = tree.query(where, MOST_NEIGHBOURS + 1, p=np.inf, distance_upper_bound=1)[1]
        own, rank = np.nonzero((nearest < len(rows)) & (nearest != np.arange(len(rows))[:, None]))
        ends = np.sort([rows[own], rows[nearest[own, rank]]], axis=0)
        found.append(ends[0] * len(position) + ends[1])
    return np.divmod(np.unique(np.concatenate(found)), len(position))


def probability(one: Array, other: Array, km: Array) -> Array:
    """That two predicted points, ``km`` apart, are close, if their errors are normal and independent.

    The squared distance over its variance is then noncentral chi-squared with two degrees of freedom.
    """
    variance = (one[:, RADIUS] ** 2 + other[:, RADIUS] ** 2) / special.chdtri(2, 1 - COVERAGE) + 1e-3
    low = np.maximum(one[:, ALTITUDE], other[:, ALTITUDE]) < LOW_FT
    limit_km = np.where(low, CLOSE_LOW_NM, CLOSE_NM) * KM_PER_NM
    level = special.chndtr(limit_km**2 / variance, 2, km**2 / variance)
    feet = one[:, ALTITUDE] - other[:, ALTITUDE]

    def reaches(excess_ft: Array) -> Array:
        """That the first is at most so much higher above the other than predicted. The bands are lopsided."""
        rising = np.hypot(one[:, ABOVE], other[:, BELOW])
        sinking = np.hypot(one[:, BELOW], other[:, ABOVE])
        deviation = np.where(excess_ft > 0, rising, sinking) / special.ndtri((1 + COVERAGE) / 2) + 1
        share: Array = special.ndtr(excess_ft / deviation)
        return share

    chance: Array = level * (reaches(CLOSE_FT - feet) - reaches(-CLOSE_FT - feet))
    return chance
