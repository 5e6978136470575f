"""The options that ``ingest`` and ``fetch`` share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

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
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster instead.")
]


def _option(kind: Any, metavar: str, help: str, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=help)]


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


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the filters, in place of its parameter ``filters``."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "filters"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _FILTERS.items()
    ]

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        from foretrack.ingest import Filters

        given = {name: value for name in _FILTERS if (value := arguments.pop(name)) is not None}
        command(**arguments, filters=Filters.of(**given))

    with_options.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_options
