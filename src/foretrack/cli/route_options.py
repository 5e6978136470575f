"""The options of the commands that predict routes."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.options import option_group

if TYPE_CHECKING:
    from foretrack.readers import ReadOptions
    from foretrack.routes.predictor import RoutePredictor

History = Annotated[
    list[str] | None, typer.Option(help="Recent flown tracks; --flights describes them too. May be repeated.")
]
HistoryAge = Annotated[
    str | None,
    typer.Option(
        help="A flight knows only of those that ended this long before its take-off: 3h by default."
    ),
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


@dataclass(frozen=True)
class PredictorOptions:
    """What a prediction may know beside the plans."""

    history: History = None
    history_age: HistoryAge = None
    fixes: Fixes = None
    reservations: Reservations = None
    areas: Areas = None

    @property
    def files(self) -> list[str | Path]:
        named = (*(self.history or ()), *(self.fixes or ()), self.reservations, self.areas)
        return [each for each in named if each]

    def predictor(self, model: str, flights: list[str] | None, reading: "ReadOptions") -> "RoutePredictor":
        from foretrack.routes.predictor import RoutePredictor

        given = {name: value for name, value in vars(self).items() if value is not None}
        return RoutePredictor(model, history_flights=flights, options=reading, **given)


with_predictor_options = option_group("predicting", PredictorOptions.__annotations__, PredictorOptions)
