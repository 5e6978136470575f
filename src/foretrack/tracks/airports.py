"""Where airports are, from the ``airportsdata`` package."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array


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

    def nearest(self, position: Array) -> Array:
        """The index of the airport nearest to each position."""
        chunks = np.array_split(position, len(position) // 256 + 1)
        return np.concatenate([(chunk @ self.position.T).argmax(axis=1) for chunk in chunks])


@cache
def airports() -> Airports:
    # The package's own loader builds 28,000 dicts, which would double the start-up time.
    table = pl.read_csv(
        (files("airportsdata") / "airports.csv").read_bytes(),
        columns=["icao", "iata", "elevation", "lat", "lon"],
        schema_overrides={"icao": pl.String, "iata": pl.String, "elevation": pl.Float64},
    )
    position = geo.to_vectors(table["lat"].to_numpy(), table["lon"].to_numpy())
    return Airports(table["icao"], table["iata"].replace("", None), position, table["elevation"].to_numpy())
