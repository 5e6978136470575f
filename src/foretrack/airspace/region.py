"""A box of latitude and longitude, with a flat map of it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import shapely

from foretrack import geo
from foretrack.airspace.crossing import wrapped
from foretrack.airspace.formats import Volume
from foretrack.airspace.paths import EARTH_RADIUS_NM, Paths, at
from foretrack.airspace.volumes import Airspace
from foretrack.arrays import Array
from foretrack.errors import InputError

GRID_CELLS = 32
WIDEST_DEGREES = 160


@dataclass(frozen=True)
class Region:
    """It crosses 180° where ``east`` is less than ``west``."""

    south: float
    west: float
    north: float
    east: float

    def __post_init__(self) -> None:
        on_earth = -90 <= self.south < self.north <= 90 and max(abs(self.west), abs(self.east)) <= 180
        if not (on_earth and 0 < self.width <= WIDEST_DEGREES):
            raise InputError(
                f"{self} is not a region: give SOUTH,WEST,NORTH,EAST, at most {WIDEST_DEGREES}° wide"
            )

    def __str__(self) -> str:
        return f"{self.south:g},{self.west:g},{self.north:g},{self.east:g}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """``SOUTH,WEST,NORTH,EAST``, or an airspace file to put a box round."""
        if Path(text).is_file():
            longitude, latitude = shapely.get_coordinates(Airspace(text).outline).T
            return cls.around(geo.to_vectors(latitude, longitude))
        try:
            south, west, north, east = map(float, text.split(","))
        except ValueError:
            raise InputError(f"{text}: is neither an airspace file nor SOUTH,WEST,NORTH,EAST") from None
        return cls(south, west, north, east)

    @classmethod
    def around(cls, position: Array, outliers: float = 0) -> Self:
        """Whole degrees round the positions, less a share of outliers on each side."""
        latitude, longitude = geo.to_degrees(position)
        middle = float(geo.to_degrees(position.mean(axis=0))[1].item())
        shares = (outliers, 1 - outliers)
        reach = WIDEST_DEGREES / 2 - 2
        west, east = middle + np.quantile(wrapped(longitude - middle), shares).clip(-reach, reach)
        south, north = np.quantile(latitude, shares)
        low = np.floor([max(south - 0.25, -90), west - 0.25])
        high = np.ceil([min(north + 0.25, 90), east + 0.25])
        return cls(float(low[0]), float(wrapped(low[1])), float(high[0]), float(-wrapped(-high[1])))

    @property
    def width(self) -> float:
        return (self.east - self.west) % 360

    @cached_property
    def _axes(self) -> Array:
        centre = geo.to_vectors(np.array((self.south + self.north) / 2), np.array(self.west + self.width / 2))
        return np.stack([*geo.east_and_north(centre), centre])

    @cached_property
    def half_size_nm(self) -> Array:
        latitude, longitude = np.meshgrid([self.south, self.north], self.west + self.width * np.arange(3) / 2)
        half: Array = np.abs(self.flat(geo.to_vectors(latitude, longitude))).max(axis=(0, 1))
        return half

    def flat(self, position: Array) -> Array:
        """Nautical miles east and north of the centre, on an azimuthal equidistant map."""
        local = position @ self._axes.T
        xy: Array = local[..., :2] / np.sinc(np.arccos(local[..., 2:].clip(-0.99, 1)) / np.pi)
        return xy * EARTH_RADIUS_NM

    def round(self, xy: Array) -> Array:
        """The inverse of ``flat``."""
        angle = geo.length(xy)[..., None] / EARTH_RADIUS_NM
        local = np.concatenate([xy / EARTH_RADIUS_NM * np.sinc(angle / np.pi), np.cos(angle)], axis=-1)
        position: Array = local @ self._axes
        return position

    def cell_of(self, xy: Array) -> Array:
        """The cell of a square grid over the flat map, or -1 off it."""
        cell = np.floor((xy / self.half_size_nm + 1) * GRID_CELLS / 2).astype(np.int64)
        on_grid = ((cell >= 0) & (cell < GRID_CELLS)).all(axis=-1)
        return np.where(on_grid, cell[..., 1] * GRID_CELLS + cell[..., 0], -1)

    @cached_property
    def outline(self) -> Airspace:
        east = self.west + self.width
        boxes = [shapely.box(self.west, self.south, min(east, 180), self.north)]
        boxes += [shapely.box(-180, self.south, east - 360, self.north)] * (east > 180)
        return Airspace([Volume("region", box) for box in boxes])

    def spans(self, paths: Paths) -> tuple[Array, Array]:
        """How far along each path it first enters and last leaves. NaN for one that stays outside."""
        paths = self.outline.footprints.prepared(Paths(paths.counts, paths.position))
        over = self.outline.footprints.overflown(paths)
        path = paths.owner[over.start.astype(np.int64)]
        enters, leaves = np.full((2, len(paths)), np.nan)
        np.fmin.at(enters, path, at(paths.along, over.start))
        np.fmax.at(leaves, path, at(paths.along, over.end))
        return enters, leaves
