"""``forecast`` and ``train forecast``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.app import Budget, Flights, From, Model, ModelOut, Out, Seed, Tracks, app, train
from foretrack.cli.extras import require
from foretrack.cli.reading import with_read_options
from foretrack.errors import InputError
from foretrack.files import check_apart, check_writable
from foretrack.progress import task

if TYPE_CHECKING:
    from foretrack.readers import ReadOptions

Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=NUMBER", help="Change a setting. May be repeated.")
]
Optimiser = Annotated[
    str | None, typer.Option(help="adam or rmsprop. By default Adam, with Muon where a network asks for it.")
]


@app.command()
@with_read_options
def forecast(
    tracks: Tracks,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Issue at this time (UTC unless it says).")
    ] = None,
    every: Annotated[str | None, typer.Option(help="Issue at whole multiples of this, such as 60s.")] = None,
    horizon: Annotated[str, typer.Option(help="How far ahead, up to 30m.")] = "600s",
    model: Model = "general",
    flights: Flights = None,
    out: Out = None,
    alternatives: Annotated[Path | None, typer.Option(help="Write the weighted other paths here.")] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Forecast where each flight will be. Without --at or --every, from its last fix."""
    from foretrack.cli.terminal import show
    from foretrack.forecast.forecaster import Forecaster
    from foretrack.forecast.tables import last_steps
    from foretrack.output.tables import TABLE_FORMATS, check_output, write_table
    from foretrack.readers import read_tracks

    check_apart([out, alternatives], tracks, flights, model)
    check_output(out, (*TABLE_FORMATS, ".html"))
    check_output(alternatives)
    as_report = out is not None and out.suffix.lower() == ".html"
    forecaster = Forecaster(model)
    table = read_tracks(tracks, flights, reading).tracks
    with task("Forecasting") as advance:
        forks = as_report or alternatives is not None
        forecasts = forecaster.run(table, at=at, every=every, horizon=horizon, forks=forks, progress=advance)
    if alternatives:
        write_table(forecasts.alternatives, alternatives, ("flight_id", "issued_at", "alternative", "weight"))
    if out is None:
        show(last_steps(forecasts.best).drop("altitude_low", "altitude_high"))
    elif as_report:
        from foretrack.forecast.reports import write_forecast_report

        with task("Drawing"):
            write_forecast_report(forecasts, out)
    else:
        write_table(forecasts.best, out, ("flight_id", "issued_at", "landing_at"))


@train.command("forecast")
@with_read_options
def train_forecast(
    tracks: Tracks,
    out: ModelOut,
    flights: Flights = None,
    validation: Annotated[
        list[str] | None, typer.Option(help="Tracks to choose and calibrate on. May be repeated.")
    ] = None,
    architecture: Annotated[
        str | None,
        typer.Option(
            help="foretrack (the default); rnn, lstm, gru, attention or transformer, after Bogner's paper; "
            "or FILE.py:Class for your own."
        ),
    ] = None,
    budget: Budget = "20m",
    start_from: From = None,
    seed: Seed = 0,
    without: Annotated[
        list[str] | None,
        typer.Option(help="Inputs to leave out: place, details, traffic or wind. May be repeated."),
    ] = None,
    settings: Settings = None,
    optimiser: Optimiser = None,
    credit: Annotated[str, typer.Option(help="Whose data it is. Stored in the model.")] = "",
    *,
    reading: "ReadOptions",
) -> None:
    """Train a forecaster, and calibrate it on held-out days."""
    require("train")
    from foretrack.cli.terminal import show_check
    from foretrack.forecast.learned import KIND, Learned
    from foretrack.forecast.training import Recipe, train
    from foretrack.learning.modelfile import ModelFile
    from foretrack.readers import read_tracks
    from foretrack.units import seconds

    check_apart([out], tracks, flights, validation)
    check_writable(out)
    recipe = Recipe(
        architecture, seconds(budget), seed, without or (), parse_settings(settings), credit, optimiser
    )
    start = Learned(ModelFile.load(start_from, KIND)) if start_from else None
    table = read_tracks(tracks, flights, reading).tracks
    held = read_tracks(validation, flights, reading).tracks if validation else None
    with task("Training"):
        train(table, held, recipe, start, show_check).save(out)
    typer.echo(f"Wrote {out}.", err=True)


def parse_settings(texts: list[str] | None) -> dict[str, float]:
    return dict(map(_setting, texts or []))


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--set {text}: write it as NAME=NUMBER, such as width=128") from None
