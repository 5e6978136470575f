"""``route`` and ``train route``."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli import route_options as shared
from foretrack.cli.app import Budget, Flights, From, Model, ModelOut, Out, Seed, app, train
from foretrack.cli.extras import require
from foretrack.cli.forecast import Settings, parse_settings
from foretrack.cli.reading import with_read_options
from foretrack.files import check_apart, check_writable
from foretrack.progress import task

if TYPE_CHECKING:
    from foretrack.readers import ReadOptions

log = logging.getLogger(__name__)


@app.command()
@with_read_options
@shared.with_predictor_options
def route(
    plans: Annotated[list[str], typer.Argument(help="Plans, or a schedule of flights.", show_default=False)],
    flights: Flights = None,
    model: Model = "general",
    keep_plans: shared.KeepPlans = False,
    out: Out = None,
    alternatives: Annotated[
        Path | None, typer.Option(help="Write all routes, with probabilities, here.")
    ] = None,
    planned: Annotated[Path | None, typer.Option(help="Write the plans' own trajectories here.")] = None,
    *,
    predicting: shared.PredictorOptions,
    reading: "ReadOptions",
) -> None:
    """Predict the route that each flight will fly. It takes plans, or a schedule and history."""
    import polars as pl

    from foretrack.cli.terminal import show
    from foretrack.output.tables import check_output, write_table

    check_apart([out, alternatives, planned], plans, flights, model, predicting.files)
    for path in (out, alternatives, planned):
        check_output(path)
    predictor = predicting.predictor(model, flights, reading)
    read = predictor.read(plans, flights)
    best = predictor.predict(read, alternatives=alternatives is not None, keep_plans=keep_plans)
    if alternatives:
        write_table(best, alternatives, lines=("flight_id", "alternative", "probability", "source", "note"))
        best = best.filter(alternative=0).drop("alternative", "probability")
    lines = ("flight_id", "source", "note")
    if planned:
        write_table(predictor.predict(read, keep_plans=True), planned, lines)
    if out:
        write_table(best, out, lines)
    else:
        times = pl.col("timestamp")
        about = best.group_by("flight_id", maintain_order=True).agg(
            points=pl.len(),
            start=times.first(),
            end=times.last(),
            highest=pl.col("altitude").max(),
            source=pl.first("source"),
            note=pl.first("note"),
        )
        show(about)


@train.command("route")
@with_read_options
def train_route(
    data: shared.Data,
    out: ModelOut,
    plans: shared.Plans = None,
    flights: Flights = None,
    architecture: Annotated[
        str | None, typer.Option(help="foretrack (the default), or muac for the paper's network.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(help="SOUTH,WEST,NORTH,EAST, or an airspace file to put a box round.")
    ] = None,
    fixes: shared.Fixes = None,
    reservations: shared.Reservations = None,
    areas: shared.Areas = None,
    budget: Budget = "20m",
    start_from: From = None,
    seed: Seed = 0,
    settings: Settings = None,
    credit: Annotated[str, typer.Option(help="Whose data it is. Stored in the model.")] = "",
    *,
    reading: "ReadOptions",
) -> None:
    """Learn how plans are changed in an airspace, and what is flown before there is a plan."""
    require("train")
    from foretrack.airspace.region import Region
    from foretrack.cli.terminal import show, show_check
    from foretrack.routes import training
    from foretrack.routes.model import RouteModel
    from foretrack.routes.plans import read_recorded
    from foretrack.routes.predictor import read_reservations
    from foretrack.units import seconds

    check_apart([out], data, plans, flights, region, fixes, reservations, areas)
    check_writable(out)
    earlier = RouteModel.load(start_from) if start_from else None
    architecture = architecture or (earlier.architecture if earlier else "foretrack")
    box = Region.parse(region) if region else None
    recipe = training.Recipe(
        architecture, box, earlier, seconds(budget), seed, show_check, parse_settings(settings), credit
    )
    reserved = read_reservations(reservations, areas, reading)
    recorded = read_recorded(data, plans, flights, fixes, reading)
    with task("Training"):
        model = training.train(recorded.history, recorded.filed, reserved, recipe)
    # Saved before it is judged, so that nothing can lose the work.
    model.save(out)
    with task("Evaluating"):
        table, verdicts = training.judge(model, earlier, recorded, reserved)
    replace(model, manifest=model.manifest | {"calibration": table.to_dicts()}).save(out)
    if table.height:
        show(table, None)
    print(*verdicts, sep="\n")
    log.info("wrote %s", out)
