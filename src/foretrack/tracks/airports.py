"""Where airports are, from the ``airportsdata`` package."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array, spread_out

# No place on Earth is farther from an airport than the last.
_SEARCHES_KM = (5, 30, 300, 4000)
_CHUNK = 128
# The package has these tens of kilometres out: minutes of arc read as decimals, or a former site. From OurAirports.
_CORRECTED = {
    "EBAW": (51.1894, 4.4603),
    "EBBR": (50.9014, 4.4844),
    "EBCI": (50.4592, 4.4538),
    "EBKT": (50.8172, 3.2047),
    "EBLG": (50.6374, 5.4432),
    "EBOS": (51.1998, 2.8747),
    "ELLX": (49.6233, 6.2044),
    "ZGOW": (23.5520, 116.5033),
    "ZPPP": (25.1103, 102.9367),
}


@dataclass(frozen=True)
class Airports:
    icao: pl.Series
    iata: pl.Series
    position: Array
    elevation_ft: Array

    @cached_property
    def by_code(self) -> dict[str, int]:
        return {
            code: row for codes in (self.iata, self.icao) for row, code in enumerate(codes.to_list()) if code
        }

    def find(self, codes: pl.Series) -> Array:
        """The index of each ICAO or IATA code, or -1."""
        return np.array(
            [self.by_code.get((code or "").strip().upper(), -1) for code in codes.to_list()], np.int64
        )

    def codes(self, indexes: Array) -> pl.Series:
        """The ICAO code at each index, and null for -1."""
        return self.icao.gather(pl.Series(indexes).replace(-1, None))

    @cached_property
    def _south_to_north(self) -> tuple[Array, Array]:
        order = np.argsort(self.position[:, 2])
        return order, self.position[order, 2]

    def within(self, position: Array, km: float) -> tuple[Array, Array]:
        """Each pair of a position and an airport this near it, as two arrays of indexes."""
        order, north = self._south_to_north
        angle, pairs = km / geo.EARTH_RADIUS_KM, [np.zeros((2, 0), int)]
        for start in range(0, len(position), _CHUNK):
            part = position[start : start + _CHUNK]
            first, end = (np.searchsorted(north, part[:, 2] + side * angle) for side in (-1, 1))
            own, rank = spread_out(end - first)
            airport = order[first[own] + rank]
            near = geo.dot(part.take(own, axis=0), self.position.take(airport, axis=0)) > np.cos(angle)
            pairs.append(np.stack([own[near] + start, airport[near]]))
        own, airport = np.hstack(pairs)
        return own, airport

    def nearest(self, position: Array) -> Array:
        """The index of the airport nearest to each position."""
        found = np.full(len(position), -1)
        for km in _SEARCHES_KM:
            rows = np.flatnonzero(found < 0)
            own, airport = self.within(position[rows], km)
            nearest_last = np.argsort(geo.dot(position[rows[own]], self.position[airport]))
            found[rows[own[nearest_last]]] = airport[nearest_last]
        return found


def airport_table(*extra: str) -> pl.DataFrame:
    """``icao``, ``iata``, ``elevation``, ``lat`` and ``lon``, with any other columns of the package."""
    # The package's own loader builds 28,000 dicts, which would double the start-up time.
    table = pl.read_csv(
        (files("airportsdata") / "airports.csv").read_bytes(),
        columns=["icao", "iata", "elevation", "lat", "lon", *extra],
        schema_overrides={"icao": pl.String, "iata": pl.String, "elevation": pl.Float64},
    )
    corrected = pl.DataFrame(
        [(icao, *place) for icao, place in _CORRECTED.items()], ["icao", "lat", "lon"], orient="row"
    )
    return table.update(corrected, on="icao").with_columns(pl.col("iata").replace("", None))


@cache
def airports() -> Airports:
    table = airport_table()
    position = geo.to_vectors(table["lat"].to_numpy(), table["lon"].to_numpy())
    return Airports(table["icao"], table["iata"], position, table["elevation"].to_numpy())
