"""Named sectors, each a stack of volumes."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from foretrack import geo
from foretrack.airspace import crossing
from foretrack.airspace.formats import Volume, from_geojson, read_volumes
from foretrack.airspace.paths import Paths, at
from foretrack.arrays import Array, previous
from foretrack.tracks.schema import to_times

AirspaceSource = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Volume]


class Airspace:
    """Sectors or areas from a GeoJSON or OpenAir file, or a GeoJSON dict. Volumes of one name are one sector."""

    def __init__(self, source: AirspaceSource) -> None:
        if isinstance(source, str | os.PathLike):
            source = read_volumes(Path(source))
        elif isinstance(source, Mapping):
            source = from_geojson(source, "the airspace")
        self.volumes = list(source)
        self.names = sorted({volume.name for volume in self.volumes})
        index = {name: number for number, name in enumerate(self.names)}
        self.sector_of = np.array([index[volume.name] for volume in self.volumes])
        self.lower_ft = np.array([volume.lower_ft for volume in self.volumes])
        self.upper_ft = np.array([volume.upper_ft for volume in self.volumes])

    def __repr__(self) -> str:
        return f"Airspace({len(self.names)} sectors in {len(self.volumes)} volumes)"

    @classmethod
    def of(cls, source: "Airspace | AirspaceSource") -> "Airspace":
        return source if isinstance(source, Airspace) else cls(source)

    @cached_property
    def footprints(self) -> crossing.Footprints:
        return crossing.Footprints(np.array([volume.footprint for volume in self.volumes]))

    def centres(self) -> dict[str, "Airspace"]:
        """The outline of each centre at all levels. Volumes that name no centre form one called ``all``."""
        members: dict[str, list[shapely.Geometry]] = {}
        for volume in self.volumes:
            members.setdefault(volume.centre or "all", []).append(volume.footprint)
        return {name: Airspace([Volume(name, shapely.union_all(parts))]) for name, parts in members.items()}

    def covers(self, position: Array) -> Array:
        """Whether each position is over any volume."""
        latitude, longitude = geo.to_degrees(position)
        inside: Array = shapely.intersects_xy(self.outline, longitude, latitude)
        return inside

    @cached_property
    def outline(self) -> shapely.Geometry:
        outline = shapely.union_all([volume.footprint for volume in self.volumes])
        shapely.prepare(outline)
        return outline

    def nm_over(self, paths: Paths) -> Array:
        """The length of each path over the footprints, which must not overlap."""
        paths = self.footprints.prepared(Paths(paths.counts, paths.position))
        over = self.footprints.overflown(paths)
        nm = at(paths.along, over.end) - at(paths.along, over.start)
        return np.bincount(paths.owner[over.start.astype(np.int64)], nm, len(paths))

    def stays(self, paths: Paths) -> pl.DataFrame:
        """Each stay of a path in a sector, by the index of both, with times in epoch seconds."""
        altitude = paths.values["altitude"]
        is_high_enough = np.maximum(altitude, previous(altitude)) >= self.lower_ft.min() - 1
        paths, source = paths.stretches(is_high_enough & self.footprints.are_near(paths))
        paths = self.footprints.prepared(paths)
        inside = crossing.between_levels(
            paths, self.footprints.overflown(paths), self.lower_ft, self.upper_ft
        )
        by_sector = crossing.Intervals(self.sector_of[inside.owner], inside.start, inside.end)
        return crossing.merged(crossing.timed(paths, source, by_sector))

    def named(self, stays: pl.DataFrame) -> pl.DataFrame:
        """Stays that have a ``flight_id``, as the table that users see."""
        return stays.select(
            "flight_id",
            sequence=pl.int_range(pl.len()).over("flight_id"),
            sector=pl.Series(self.names)[stays["sector"]],
            entered_at=to_times((stays["entry_s"].to_numpy() * 1000).round()),
            left_at=to_times((stays["exit_s"].to_numpy() * 1000).round()),
            entry_altitude=pl.col("entry_altitude").round(),
            exit_altitude=pl.col("exit_altitude").round(),
        )
