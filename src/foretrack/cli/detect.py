"""``detect`` and ``train anomaly``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.app import Budget, Flights, From, Model, ModelOut, Out, Seed, Tracks, app, train
from foretrack.cli.extras import require
from foretrack.cli.forecast import Optimiser, Settings, parse_settings
from foretrack.cli.reading import with_read_options
from foretrack.cli.route_options import Fixes, Plans
from foretrack.files import check_apart, check_writable
from foretrack.progress import task

if TYPE_CHECKING:
    import polars as pl

    from foretrack.readers import ReadOptions


@app.command()
@with_read_options
def detect(
    tracks: Tracks,
    model: Model = "general",
    per_thousand: Annotated[
        float, typer.Option(help="How many of 1,000 normal flights may get a deviation alert.")
    ] = 10,
    flights: Flights = None,
    plans: Plans = None,
    route_model: Annotated[
        str | None, typer.Option(help="With --plans: the routes that this model predicts are not off plan.")
    ] = None,
    fixes: Fixes = None,
    out: Out = None,
    ranking: Annotated[
        Path | None, typer.Option(help="Write all flights here, the least usual first.")
    ] = None,
    scores: Annotated[Path | None, typer.Option(help="Write every fix here, with its score.")] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Flag the flights that depart from the pattern, and say how."""
    import polars as pl

    from foretrack.anomaly.monitor import Monitor
    from foretrack.anomaly.tables import in_order
    from foretrack.cli.terminal import show
    from foretrack.errors import InputError
    from foretrack.output.tables import TABLE_FORMATS, check_output, write_table
    from foretrack.readers import read_tracks

    check_apart([out, ranking, scores], tracks, flights, plans, fixes, model)
    check_output(out, (*TABLE_FORMATS, ".html"))
    check_output(ranking, (".parquet", ".csv", ".json"))
    check_output(scores)
    if (route_model or fixes) and not plans:
        raise InputError("--route-model and --fixes need --plans")
    monitor = Monitor(model, per_thousand)
    with task("Detecting"):
        detection = monitor.review(read_tracks(tracks, flights, reading))
    alerts = detection.alerts
    if plans:
        off_plan = _off_plan(detection.evidence.fixes.tracks, plans, flights, fixes, route_model, reading)
        alerts = in_order(pl.concat([alerts, off_plan], how="vertical_relaxed"))
    ranked = detection.ranking(alerts)
    typer.echo(_summary(ranked, monitor.threshold), err=True)
    if ranking:
        write_table(ranked, ranking)
    if scores:
        write_table(detection.tracks, scores)
    if out is None:
        by_rank = ranked.select("flight_id").join(alerts, on="flight_id", maintain_order="left_right")
        if by_rank.height:
            show(by_rank.select("flight_id", "kind", "raised_at", "score", "reason"))
    elif out.suffix.lower() == ".html":
        from foretrack.anomaly.reports import write_detection_report

        with task("Drawing"):
            write_detection_report(detection, alerts, out)
    else:
        write_table(alerts, out)


def _summary(ranked: "pl.DataFrame", threshold: float) -> str:
    alerted, scores = (ranked["alerts"] > 0).sum(), ranked["score"].drop_nulls()
    count = f"{alerted:,} of {ranked.height:,} flights have alerts."
    if alerted or scores.is_empty():
        return count
    return f"{count} The highest score is {max(scores):.2f}, and a deviation starts at {threshold:.3g}."


def _off_plan(
    tracks: "pl.DataFrame",
    plans: list[str],
    flights: list[str] | None,
    fixes: list[str] | None,
    model: str | None,
    reading: "ReadOptions",
) -> "pl.DataFrame":
    from foretrack.routes.conformance import off_plan_alerts
    from foretrack.routes.predictor import RoutePredictor
    from foretrack.tracks.legs import source_ids

    predictor = RoutePredictor(model or "general", fixes=fixes, options=reading)
    read = predictor.read(plans, flights)
    filed = predictor.predict(read, keep_plans=True)
    ids = source_ids(tracks["flight_id"].unique())
    if unplanned := (~ids.is_in(filed["flight_id"].implode())).sum():
        typer.echo(f"{unplanned:,} of {len(ids):,} flights have no plan with their flight_id.", err=True)
    return off_plan_alerts(tracks, filed, predictor.predict(read, alternatives=True) if model else None)


@train.command("anomaly")
@with_read_options
def train_anomaly(
    tracks: Tracks,
    out: ModelOut,
    flights: Flights = None,
    validation: Annotated[
        list[str] | None, typer.Option(help="Tracks to choose and calibrate on. May be repeated.")
    ] = None,
    architecture: Annotated[
        str | None,
        typer.Option(
            help="foretrack (the default), or one of SADAR's: isolation-forest, lstm, transformer, vae-lstm, "
            "convolutional, ensemble-mean or ensemble-max."
        ),
    ] = None,
    budget: Budget = "20m",
    start_from: From = None,
    forecaster: Annotated[
        str | None, typer.Option(help="The forecast model to build on. By default, general.")
    ] = None,
    members: Annotated[
        list[str] | None,
        typer.Option("--member", help="A trained model for an ensemble to join. May be repeated."),
    ] = None,
    anywhere: Annotated[
        bool, typer.Option("--anywhere", help="Learn motion alone, and no place, for use in any airspace.")
    ] = False,
    seed: Seed = 0,
    settings: Settings = None,
    optimiser: Optimiser = None,
    credit: Annotated[str, typer.Option(help="Whose data it is. Stored in the model.")] = "",
    *,
    reading: "ReadOptions",
) -> None:
    """Learn what normal flights look like, and calibrate on held-out days."""
    require("train")
    from foretrack.anomaly.training import Recipe, train
    from foretrack.cli.terminal import show_check
    from foretrack.readers import read_tracks
    from foretrack.units import seconds

    check_apart([out], tracks, flights, validation, forecaster, members)
    check_writable(out)
    recipe = Recipe(
        architecture,
        seconds(budget),
        seed,
        start_from,
        forecaster,
        members or (),
        anywhere,
        credit,
        parse_settings(settings),
        optimiser,
    )
    held = read_tracks(validation, flights, reading).tracks if validation else None
    table = read_tracks(tracks, flights, reading).tracks
    with task("Training"):
        train(table, held, recipe, show_check).save(out)
    typer.echo(f"Wrote {out}.", err=True)
