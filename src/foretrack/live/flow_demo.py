"""Made-up capacities and areas, for the demos."""

import polars as pl
import shapely

from foretrack.airspace.formats import Volume
from foretrack.airspace.volumes import Airspace
from foretrack.live.flow import FlowSources, Part
from foretrack.readers import Source

_PARTS: tuple[Part, ...] = ("sectors", "capacities", "areas")


def paris(sectors: Airspace) -> FlowSources:
    areas = [
        _area("DEMO-SOUTH", 5_000, (2.35, 48.2), (2.75, 48.2), (2.75, 48.42), (2.35, 48.45)),
        _area("DEMO-WEST", 5_000, (1.8, 49.0), (2.15, 49.0), (2.2, 49.25), (1.8, 49.25)),
    ]
    return FlowSources(
        sectors,
        areas=areas,
        capacities=_capacities(sectors, 30, 5),
        illustrative=_PARTS,
    )


def sfo(sectors: Airspace, plans: Source, flights: Source, illustrative_sectors: bool = False) -> FlowSources:
    """The capacities are low, as the data holds San Francisco's flights only."""
    areas = [
        _area("DEMO-BASIN", 24_000, (-118.2, 38.4), (-116.9, 38.4), (-116.9, 39.6), (-118.2, 39.4)),
        _area("DEMO-COAST", 24_000, (-121.6, 35.2), (-120.7, 35.0), (-120.4, 35.7), (-121.3, 36.0)),
    ]
    made_up = _PARTS if illustrative_sectors else _PARTS[1:]
    return FlowSources(
        sectors, plans, flights, areas=areas, capacities=_capacities(sectors, 18, 5), illustrative=made_up
    )


def _area(name: str, lower_ft: float, *corners: tuple[float, float]) -> Volume:
    return Volume(name, shapely.Polygon(corners), lower_ft, 66_000)


def _capacities(sectors: Airspace, entries: int, occupancy: int) -> pl.DataFrame:
    return pl.DataFrame({"sector": sectors.names, "entries": entries, "occupancy": occupancy})
