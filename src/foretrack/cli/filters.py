"""The options that ``ingest`` and ``fetch`` share."""

from typing import Annotated, Any

import typer

from foretrack.cli.extras import require
from foretrack.cli.options import option_group


def _with_dask(address: str | None) -> str | None:
    require("cluster" if address else None)
    return address


Destination = Annotated[
    str,
    typer.Option(
        metavar="STORE/|FILE", help="A store to make or add to, or a .parquet, .csv or .geojson file."
    ),
]
WorkerCount = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Local processes. By default one for each core, up to 4.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", callback=_with_dask, help="Work on this Dask scheduler's cluster instead."
    ),
]


def _option(kind: Any, metavar: str, help: str, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Filters")]


_FILTERS = {
    "since": _option(str, "TIME", "Keep fixes from this time on, such as 2024-03-01T06:00Z."),
    "until": _option(str, "TIME", "Keep fixes before this time."),
    "box": _option(str, "W,S,E,N", "Keep fixes within these longitudes and latitudes."),
    "around": _option(list[str], "AIRPORTS", "Keep fixes within --radius of any of these airports."),
    "radius": _option(str, "DISTANCE", "With its unit, as in 100km or 54NM."),
    "min_altitude": _option(float, "FT", "Keep fixes at or above this altitude."),
    "max_altitude": _option(float, "FT", "Keep fixes at or below this altitude."),
    "types": _option(list[str], "TYPES", "Keep these ICAO types or groups: B789,A320-family,737,E-Jets."),
    "between": _option(
        list[str], "AIRPORTS", "Keep flights from one of these airports to another: OSL,ARN,BGO."
    ),
    "pairs": _option(list[str], "FROM-TO", "Keep flights on these routes, one way: ENGM-ESSA,ENGM-ENBR."),
}


def _filters(**options: Any) -> object:
    from foretrack.ingest import Filters

    return Filters.of(**{name: value for name, value in options.items() if value is not None})


with_filters = option_group("filters", _FILTERS, _filters)
