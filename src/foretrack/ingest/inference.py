"""Columns that no source reports. The airports know a flight's future: they are for filters and labels."""

from functools import cache

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.countries import country_of_address
from foretrack.ingest.filters import AIRPORT_REACH_KM, HIGHEST_END_FT, KM_PER_DEGREE
from foretrack.tracks.airports import airports
from foretrack.tracks.endings import HIGHEST_AIRPORT_FT
from foretrack.tracks.faults import flight_starts
from foretrack.tracks.schema import numbers, on_ground

# An end this near to a field and this low is at that field, however small it is.
AT_FIELD_KM, AT_FIELD_FT = 3, 500
CLIMB_FT_PER_KM, GLIDE_FT_PER_KM = 450, 172


def with_inferred(tracks: pl.DataFrame, preferred: tuple[str, ...] = ()) -> pl.DataFrame:
    """Add the airports and the country to flights as ``split_legs`` sorts them."""
    starts = flight_starts(tracks)
    flight = np.cumsum(starts) - 1
    first = np.flatnonzero(starts)
    last = np.append(first, len(starts))[1:] - 1
    levelled = np.flatnonzero(on_ground(tracks) | ~np.isnan(numbers(tracks, "altitude")))
    # A fix may lack its altitude, so each end is the outermost fix that has one.
    padded = np.concatenate([[-1], levelled, [len(starts)]])
    first_known = np.minimum(padded[np.searchsorted(levelled, first) + 1], last)
    last_known = np.maximum(padded[np.searchsorted(levelled, last, side="right")], first)
    ends = tracks[np.concatenate([first_known, last_known])]
    found = _airports_at(ends, np.repeat([CLIMB_FT_PER_KM, GLIDE_FT_PER_KM], len(first)), preferred)
    codes = airports().codes(found)
    addresses = tracks["icao24"].unique().drop_nulls()
    countries = pl.Series([country_of_address(address) for address in addresses], dtype=pl.String)
    return tracks.with_columns(
        inferred_origin=codes[flight],
        inferred_destination=codes[flight + len(first)],
        registration_country=pl.col("icao24").replace_strict(addresses, countries, default=None),
    )


def _airports_at(ends: pl.DataFrame, ft_per_km: Array, preferred: tuple[str, ...]) -> Array:
    """For each end, the index of an airport within reach and not far below it, or -1.

    Airliners pass low over airstrips, so the nearest is not always the likeliest. In order, the choice is a
    preferred airport, the field that the aircraft is at, one with an IATA code, or any. Among equals it is
    the one whose distance best fits the height, at the usual slope of a climb or an approach.
    """
    known, grounded = airports(), on_ground(ends)
    latitude, altitude = numbers(ends, "latitude"), numbers(ends, "altitude")
    low = grounded | (altitude < HIGHEST_AIRPORT_FT + HIGHEST_END_FT)
    rows = np.flatnonzero(low & ~ends["at_filter_edge"].to_numpy())
    rows = rows[np.argsort(latitude[rows])]
    position = geo.to_vectors(latitude, numbers(ends, "longitude"))
    by_latitude, latitudes = _by_latitude()
    has_iata, is_preferred = known.iata.is_not_null().to_numpy(), known.icao.is_in(preferred).to_numpy()
    found = np.full(len(latitude), -1)
    reach = AIRPORT_REACH_KM / KM_PER_DEGREE
    for start in range(0, len(rows), 64):
        chunk = rows[start : start + 64]
        band = by_latitude[slice(*np.searchsorted(latitudes, latitude[chunk[[0, -1]]] + [-reach, reach]))]
        end, field = np.nonzero(position[chunk] @ known.position[band].T >= np.cos(np.radians(reach)))
        end, field = chunk[end], band[field]
        km = geo.distance_km(position[end], known.position[field])
        height = np.where(grounded[end], 0, altitude[end] - known.elevation_ft[field])
        at_field = (km <= AT_FIELD_KM) & (height < AT_FIELD_FT)
        rank = np.select([is_preferred[field], at_field, has_iata[field]], [0, 1, 2], 3)
        misfit_km = np.abs(km - np.maximum(height, 0) / ft_per_km[end])
        order = np.lexsort((misfit_km, rank, end))
        order = order[height[order] < HIGHEST_END_FT]
        settled, best = np.unique(end[order], return_index=True)
        found[settled] = field[order[best]]
    return found


@cache
def _by_latitude() -> tuple[Array, Array]:
    latitudes = geo.to_degrees(airports().position)[0]
    order = np.argsort(latitudes, kind="stable")
    return order, latitudes[order]
