"""How each flight ends. This looks ahead, so it serves labels and scoring only."""

from dataclasses import dataclass

import numpy as np

from foretrack import geo
from foretrack.arrays import Array, latest
from foretrack.tracks.airports import airports
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import on_ground
from foretrack.units import KM_PER_NM

LANDING_RADIUS_KM = 2.5 * KM_PER_NM
LANDING_HEIGHT_FT = 1500
HIGHEST_AIRPORT_FT = 15_000
FLYING_ON_ABOVE_FT = 5000
FLYING_ON_FT_PER_S = -3


@dataclass(frozen=True)
class Endings:
    """One value a flight. A flight that neither ``landed`` nor ``flew_on`` was lost while descending."""

    row: Array
    landed: Array
    flew_on: Array
    airport: Array


def endings(fixes: Fixes) -> Endings:
    """Rule-made labels. A flight landed if it ends, not climbing, low and near an airport."""
    row = np.maximum(latest(~on_ground(fixes.tracks))[fixes.last], fixes.first)
    altitude, climb = fixes.altitude[row], fixes.motion(row, 60).ft_per_s
    low = np.flatnonzero((altitude < HIGHEST_AIRPORT_FT + LANDING_HEIGHT_FT) & (climb < 3))
    known = airports()
    airport = np.full(len(row), -1)
    # Flights end in few places; rounding to about 600 m makes the search small.
    places, place_of = np.unique(fixes.position[row[low]].round(4), axis=0, return_inverse=True)
    airport[low] = known.nearest(geo.normalised(places))[place_of]
    near = geo.distance_km(fixes.position[row], known.position[airport]) <= LANDING_RADIUS_KM
    landed = (airport >= 0) & near & (altitude - known.elevation_ft[airport] < LANDING_HEIGHT_FT)
    flew_on = ~landed & (altitude > FLYING_ON_ABOVE_FT) & (climb > FLYING_ON_FT_PER_S)
    return Endings(row, landed, flew_on, np.where(landed, airport, -1))
