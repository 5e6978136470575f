"""When, and between which levels, military areas are reserved."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
import shapely

from foretrack import geo
from foretrack.airspace.columns import Columns
from foretrack.airspace.formats import LOWER_KEYS, UPPER_KEYS, level_ft
from foretrack.airspace.paths import Paths
from foretrack.airspace.region import GRID_CELLS, Region
from foretrack.airspace.volumes import Airspace, AirspaceSource
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.readers import ReadOptions, Source

HIGHEST_FT = 66_000
AREA_KEYS = ("area", "name", "area_name", "airspace", "designator", "rsa")


class Reservations:
    """A table of area, start, end and optional levels. Rows that overlap all hold.

    A row without levels reserves the area between its own limits.
    """

    def __init__(
        self, table: Source, areas: Airspace | AirspaceSource, options: ReadOptions | None = None
    ) -> None:
        self.areas = Airspace.of(areas)
        given = Columns.read(table, "the reservations", options)
        names = given.text(*AREA_KEYS)
        start, end = given.period()
        by_name: dict[str, list[int]] = {}
        for number, volume in enumerate(self.areas.volumes):
            by_name.setdefault(volume.name.upper(), []).append(number)
        if unknown := sorted({name for name in names if name.upper() not in by_name}):
            raise InputError(f"{given.where}: no area is called {', '.join(unknown[:10])}")
        lower, upper = (given.text(*keys, required=False) for keys in (LOWER_KEYS, UPPER_KEYS))
        rows = []
        for row, (name, floor, ceiling) in enumerate(zip(names, lower, upper, strict=True)):
            where = f"{given.where}, row {row + 1}"
            for number in by_name[name.upper()]:
                volume = self.areas.volumes[number]
                low, high = level_ft(floor, where, volume.lower_ft), level_ft(ceiling, where, volume.upper_ft)
                if low >= high and floor is not None and ceiling is not None:
                    raise InputError(f"{where}: the lower level is not below the upper one")
                rows.append((number, max(low, -2000), min(high, HIGHEST_FT), start[row], end[row]))
        schema = {"volume": pl.Int64} | dict.fromkeys(("lower", "upper", "start", "end"), pl.Float64)
        self.table = (
            pl.DataFrame(rows, schema, orient="row").filter(pl.col("lower") < pl.col("upper")).unique()
        )
        self._covers: dict[Region, Array] = {}

    def grids(self, region: Region, start_s: Array, end_s: Array) -> Array:
        """For each period, the lowest and highest reserved altitude in each cell of the region; 0 if free."""
        volume, lower, upper, start, end = (column.to_numpy() for column in self.table)
        cover = self._cover(region)
        relevant = np.flatnonzero(cover.sum(axis=1)[volume])
        grids = np.zeros((len(start_s), 2, GRID_CELLS**2), np.float32)
        grids[:, 0] = np.inf
        for row in relevant:
            periods = np.flatnonzero((start[row] <= end_s) & (end[row] > start_s))[:, None]
            if len(periods):
                cells = np.flatnonzero(cover[volume[row]])
                grids[periods, 0, cells] = np.minimum(grids[periods, 0, cells], lower[row])
                grids[periods, 1, cells] = np.maximum(grids[periods, 1, cells], upper[row])
        return np.nan_to_num(grids, posinf=0, copy=False)

    def _cover(self, region: Region) -> Array:
        """The cells whose centres each volume covers. One too small to cover any has the cell it lies in."""
        if region not in self._covers:
            ticks = (np.arange(GRID_CELLS) + 0.5) * 2 / GRID_CELLS - 1
            centres = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2) * region.half_size_nm
            latitude, longitude = geo.to_degrees(region.round(centres))
            polygons = self.areas.footprints.polygons
            cover = shapely.intersects_xy(polygons[:, None], longitude, latitude)
            longitude, latitude = shapely.get_coordinates(shapely.point_on_surface(polygons)).T
            own = region.cell_of(region.flat(geo.to_vectors(latitude, longitude)))
            cover[own >= 0, own[own >= 0]] = True
            self._covers[region] = cover
        return self._covers[region]

    @cached_property
    def _blocks(self) -> tuple[Airspace, pl.DataFrame]:
        """Each footprint and pair of levels as a sector of its own, and the times of each."""
        table = self.table.with_columns(
            sector=pl.struct("volume", "lower", "upper").rank("dense").cast(int) - 1
        )
        blocks = table.unique("sector").select("sector", "volume", "lower", "upper")
        volumes = [
            replace(self.areas.volumes[volume], name=f"{sector:09}", lower_ft=lower, upper_ft=upper)
            for sector, volume, lower, upper in blocks.iter_rows()
        ]
        return Airspace(volumes), table

    def infringed(self, paths: Paths) -> pl.DataFrame:
        """Each ``path`` that is in an ``area`` while it is reserved."""
        if self.table.is_empty():
            return pl.DataFrame(schema={"path": pl.Int64, "area": pl.String})
        blocks, times = self._blocks
        met = blocks.stays(paths).lazy().join(times.lazy(), on="sector")
        met = met.filter(pl.col("start") < pl.col("exit_s"), pl.col("end") > pl.col("entry_s"))
        found = met.select("path", "volume").collect()
        names = pl.Series([volume.name for volume in self.areas.volumes])
        return found.select("path", area=names[found["volume"]]).unique().sort("path", "area")

    def changes_from(self, other: "Reservations | None") -> tuple[Array, Array]:
        """The starts and ends of the rows that only one of the two has."""
        rows = [each._rows() for each in (self, other) if each is not None]
        changed = rows[0] ^ rows[1] if len(rows) == 2 else rows[0]
        start, end = np.array([row[-2:] for row in changed], float).reshape(-1, 2).T
        return start, end

    def _rows(self) -> set[tuple[object, ...]]:
        shapes = [volume.footprint.wkb for volume in self.areas.volumes]
        return {(shapes[volume], *rest) for volume, *rest in self.table.iter_rows()}
