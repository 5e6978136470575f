"""The options that the commands for routes and load share."""

from pathlib import Path
from typing import Annotated

import typer

History = Annotated[
    list[str] | None, typer.Option(help="Recent flown tracks; --flights describes them too. May be repeated.")
]
HistoryAge = Annotated[
    str, typer.Option(help="A flight knows only of the flights that ended this long before its take-off.")
]
Fixes = Annotated[
    list[str] | None, typer.Option(help="Table of fixes and airways, for FPL and ADEXP. May be repeated.")
]
Reservations = Annotated[str | None, typer.Option(help="Table of area, start, end, lower and upper level.")]
Areas = Annotated[Path | None, typer.Option(help="The areas that reservations name, as GeoJSON or OpenAir.")]
KeepPlans = Annotated[bool, typer.Option("--keep-plans", help="Predict nothing: fly the plans as filed.")]
Data = Annotated[
    list[str],
    typer.Argument(help="Flown tracks, with any plans and tables of flights.", show_default=False),
]
Plans = Annotated[list[str] | None, typer.Option(help="The plans of those flights. May be repeated.")]
