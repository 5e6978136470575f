"""What the console draws under the traffic."""

import math
from functools import cache
from typing import Annotated

import numpy as np
import polars as pl
import shapely
from fastapi import APIRouter, Query

from foretrack.airspace.formats import Volume
from foretrack.server.service import Chosen, Served, Source
from foretrack.server.wire import Airport, Box, Sectors, SectorVolume
from foretrack.tracks.airports import airport_table

# Bounds leave out this share of fixes on each side, so that a stray one does not shrink the rest to a dot.
STRAY_SHARE = 0.01
SAMPLE_FIXES = 20_000

router = APIRouter(prefix="/api", tags=["map"])


@router.get("/airports")
def airports(
    source: Chosen,
    south: Annotated[float, Query(allow_inf_nan=False)] = -90,
    west: Annotated[float, Query(allow_inf_nan=False)] = -180,
    north: Annotated[float, Query(allow_inf_nan=False)] = 90,
    east: Annotated[float, Query(allow_inf_nan=False)] = 180,
    limit: Annotated[int, Query(ge=1, le=5000)] = 200,
) -> list[Airport]:
    """The airports in a view, the best rank first. The view may span the antimeridian."""
    width = east - west if east >= west else east - west + 360
    in_view = pl.col("latitude").is_between(south, north) & ((pl.col("longitude") - west) % 360 <= width)
    codes = _codes_in_use(source).implode()
    is_used = pl.col("icao").is_in(codes) | pl.col("iata").is_in(codes)
    ranked = _airports().filter(in_view).with_columns(rank=pl.when(is_used).then(0).otherwise("rank"))
    return [Airport(**row) for row in ranked.sort("rank", maintain_order=True).head(limit).to_dicts()]


@router.get("/sectors")
def sectors(service: Served) -> Sectors:
    """The sectors that the server was started with. Volumes of one name are one sector."""
    volumes = service.sectors.volumes if service.sectors else []
    return Sectors(illustrative=service.illustrative, volumes=[drawn(volume) for volume in volumes])


def bounds(source: Source) -> Box | None:
    if source.bounds is not None:
        return source.bounds
    picture = source.watch.snapshot.picture
    fixes = picture.aircraft if source.tracks is None and picture else source.tracks
    if fixes is None or fixes.is_empty():
        return None
    sample = fixes.select("latitude", "longitude").gather_every(fixes.height // SAMPLE_FIXES + 1)
    latitude, longitude = sample.to_numpy().T
    middle = np.angle(np.exp(1j * np.radians(longitude)).sum(), deg=True)
    shares = (STRAY_SHARE, 1 - STRAY_SHARE)
    south, north = np.quantile(latitude, shares)
    west, east = (np.quantile((longitude - middle + 180) % 360, shares) + middle) % 360 - 180
    return Box(south=south, west=west, north=north, east=east)


def _codes_in_use(source: Source) -> pl.Series:
    if (picture := source.watch.snapshot.picture) is None:
        return pl.Series(dtype=pl.String)
    return pl.concat([picture.aircraft[name] for name in ("landing_airport", "origin", "destination")])


@cache
def _airports() -> pl.DataFrame:
    is_international = pl.col("name").str.contains(r"(?i)\b(interna[tcz]|intl)")
    ranked = airport_table("name").select(
        "icao",
        "iata",
        "name",
        latitude="lat",
        longitude="lon",
        rank=pl.when(pl.col("iata").is_null()).then(3).when(is_international).then(1).otherwise(2),
    )
    # Codes run by region, so in their order a limit would leave whole countries empty.
    return ranked.sample(fraction=1, shuffle=True, seed=0)


def drawn(volume: Volume) -> SectorVolume:
    parts = [part for part in shapely.get_parts(volume.footprint) if isinstance(part, shapely.Polygon)]
    return SectorVolume(
        name=volume.name,
        lower_ft=volume.lower_ft if math.isfinite(volume.lower_ft) else None,
        upper_ft=volume.upper_ft if math.isfinite(volume.upper_ft) else None,
        polygons=[
            [shapely.get_coordinates(ring).round(5).tolist() for ring in shapely.get_rings(part)]
            for part in parts
        ],
    )
