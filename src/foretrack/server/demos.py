"""The two demonstrations: real recordings, with made-up capacities and areas, and sectors where there are none."""

import math
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl
import shapely

from foretrack.airspace.formats import Volume
from foretrack.airspace.volumes import Airspace
from foretrack.anomaly.monitor import Monitor
from foretrack.errors import InputError
from foretrack.feeds.replay import Replay
from foretrack.forecast.forecaster import Forecaster
from foretrack.ingest.sfo import TABLES
from foretrack.live.flow import Flow, FlowSources, Part
from foretrack.live.history import History
from foretrack.live.watch import Watch
from foretrack.readers import read_tracks
from foretrack.routes.predictor import RoutePredictor
from foretrack.samples import CREDIT, sample
from foretrack.server.models import models_by_kind
from foretrack.server.service import MAIN, Service, Source
from foretrack.server.wire import Box
from foretrack.units import instant

# From the loop's start every flight has some history. The opening leads into the peak, and a go-around.
PARIS_LOOPS_FROM, PARIS_OPENS_AT = "2021-10-07T12:15:00Z", "2021-10-07T13:59:40Z"
PARIS_SPEED = 2
# No bundled model has trained on this month.
SFO_MONTH = "2022-12"
SFO_CREDIT = (
    "San Francisco International Airport / SFO Museum, from FAA SWIM (CDLA-Permissive-1.0), repacked."
)
SFO_SHOWN_S = 6 * 3600
SFO_VIEW = Box(south=35.0, west=-125.5, north=41.5, east=-114.5)
MADE_UP: tuple[Part, ...] = ("sectors", "capacities", "areas")


def paris(stack: ExitStack) -> Service:
    """``stack`` stops what this starts."""
    reading = read_tracks(sample("paris"))
    replay = Replay(reading, speed=PARIS_SPEED, start=PARIS_LOOPS_FROM, loop=True, name="Paris")
    replay.seek(round(instant(PARIS_OPENS_AT).timestamp() * 1000))
    main = _source(stack, MAIN, replay, "general", CREDIT)
    sectors = plain_sectors(48.87, 2.45, 64, (0, 115, 295))
    flow = stack.enter_context(Flow(_paris_flow(sectors), RoutePredictor()))
    return Service({MAIN: main}, sectors, illustrative=True, flow=flow)


def san_francisco(stack: ExitStack, folder: Path) -> Service:
    """The en-route and terminal tracks are two sources, each with its own site model."""
    files = _newest_month(folder)
    readings = {name: read_tracks(files[name], files["flights"]) for name in ("enroute", "terminal")}
    start_s = _busiest_s(readings["terminal"].tracks, readings["enroute"].tracks)
    sources = {}
    for source_id, table, name, speed in (
        (MAIN, "enroute", "San Francisco en route", 10),
        ("terminal", "terminal", "San Francisco terminal", 4),
    ):
        replay = Replay(
            readings[table], speed=speed, start=start_s, end=start_s + SFO_SHOWN_S, loop=True, name=name
        )
        sources[source_id] = _source(stack, source_id, replay, f"sfo-{table}", SFO_CREDIT)
    sources[MAIN].bounds = SFO_VIEW
    places = (files["plans"].parents[1], folder, folder.resolve().parent)
    drawn = next(filter(Path.is_file, (place / "sectors.geojson" for place in places)), None)
    sectors = Airspace(drawn) if drawn else plain_sectors(38.0, -120.5, 190, (240, 340, 600))
    planned = sfo_flow(sectors, files["plans"], files["flights"], drawn is None)
    flow = stack.enter_context(Flow(planned, RoutePredictor("sfo-zoa")))
    return Service(sources, sectors, drawn is None, [str(files["flights"])], flow=flow)


def _paris_flow(sectors: Airspace) -> FlowSources:
    areas = [
        _area("DEMO-SOUTH", 5_000, (2.35, 48.2), (2.75, 48.2), (2.75, 48.42), (2.35, 48.45)),
        _area("DEMO-WEST", 5_000, (1.8, 49.0), (2.15, 49.0), (2.2, 49.25), (1.8, 49.25)),
    ]
    return FlowSources(sectors, areas=areas, capacities=_capacities(sectors, 30, 5), illustrative=MADE_UP)


def sfo_flow(
    sectors: Airspace, plans: Path, flights: Path, illustrative_sectors: bool = False
) -> FlowSources:
    """The capacities are low, as the data holds San Francisco's flights only."""
    areas = [
        _area("DEMO-BASIN", 24_000, (-118.2, 38.4), (-116.9, 38.4), (-116.9, 39.6), (-118.2, 39.4)),
        _area("DEMO-COAST", 24_000, (-121.6, 35.2), (-120.7, 35.0), (-120.4, 35.7), (-121.3, 36.0)),
    ]
    made_up = MADE_UP if illustrative_sectors else MADE_UP[1:]
    return FlowSources(
        sectors, plans, flights, areas=areas, capacities=_capacities(sectors, 18, 5), illustrative=made_up
    )


def _area(name: str, lower_ft: float, *corners: tuple[float, float]) -> Volume:
    return Volume(name, shapely.Polygon(corners), lower_ft, 66_000)


def _capacities(sectors: Airspace, entries: int, occupancy: int) -> pl.DataFrame:
    return pl.DataFrame({"sector": sectors.names, "entries": entries, "occupancy": occupancy})


def plain_sectors(
    latitude: float, longitude: float, radius_nm: float, levels: tuple[int, int, int]
) -> Airspace:
    """The four quarters of a twelve-sided figure, in two layers between these flight levels."""

    def corner(bearing: int) -> tuple[float, float]:
        north, east = (radius_nm / 60 * along(math.radians(bearing)) for along in (math.cos, math.sin))
        return longitude + east / math.cos(math.radians(latitude)), latitude + north

    volumes = []
    for name, first in (("NORTH", -45), ("EAST", 45), ("SOUTH", 135), ("WEST", 225)):
        footprint = shapely.Polygon([(longitude, latitude), *map(corner, range(first, first + 91, 30))])
        for layer, lower, upper in zip(("LO", "HI"), levels, levels[1:], strict=False):
            volumes.append(Volume(f"{name}-{layer}", footprint, lower * 100 or -math.inf, upper * 100))
    return Airspace(volumes)


def _source(stack: ExitStack, source_id: str, replay: Replay, model: str, credit: str) -> Source:
    models, history = models_by_kind([model]), stack.enter_context(closing(History()))
    watch = Watch(replay, Forecaster(models["forecast"]), Monitor(models["anomaly"]), history)
    # So that the console opens on traffic.
    watch.cycle()
    return Source(
        source_id, replay.status().name, "replay", stack.enter_context(watch), replay.tracks, credit
    )


def _newest_month(folder: Path) -> dict[str, Path]:
    """Of the months that have all four tables, in the folder itself or in its splits."""
    found = [path for pattern in ("plans/*.parquet", "*/plans/*.parquet") for path in folder.glob(pattern)]
    for plans in sorted(found, key=lambda path: path.name, reverse=True):
        files = {table: plans.parents[1] / table / plans.name for table in TABLES}
        if all(map(Path.is_file, files.values())):
            return files
    raise InputError(
        f"{folder}: holds no month of {', '.join(f'{table}/' for table in TABLES)} as 'foretrack fetch sfo' writes them"
    )


def _busiest_s(terminal: pl.DataFrame, enroute: pl.DataFrame) -> int:
    """The middle of the hour with the most flights, in epoch seconds. Either table may lack whole days."""
    counts = [
        tracks.group_by(hour=pl.col("timestamp").dt.epoch("s") // 3600).agg(
            flights=pl.col("flight_id").n_unique()
        )
        for tracks in (terminal, enroute)
    ]
    hours = counts[0].join(counts[1], on="hour").sort(pl.col("flights") * pl.col("flights_right"), "hour")
    if hours.is_empty():
        raise InputError("the terminal and en-route tracks share no hour")
    return int(hours["hour"][-1]) * 3600 + 1800
