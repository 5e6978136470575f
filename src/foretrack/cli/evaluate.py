"""``evaluate forecast``, ``evaluate anomaly`` and ``evaluate route``."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli import route_options as shared
from foretrack.cli.app import Flights, Model, Out, Seed, Tracks
from foretrack.cli.app import evaluate as group
from foretrack.cli.reading import with_read_options
from foretrack.errors import InputError
from foretrack.files import check_apart
from foretrack.progress import task

if TYPE_CHECKING:
    import polars as pl

    from foretrack.learning.results import Results
    from foretrack.readers import ReadOptions

FORMATS = (".html", ".json", ".csv", ".parquet")
Models = Annotated[
    list[str] | None,
    typer.Option("--model", help="A model file or bundled name. Repeat it to compare models."),
]
About = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT",
        help="What the data is, for JSON results. The console shows a NAME.results.json beside the model.",
    ),
]


@group.command("forecast")
@with_read_options
def evaluate_forecast(
    tracks: Tracks,
    models: Models = None,
    flights: Flights = None,
    protocol: Annotated[
        str | None, typer.Option(help="terminal or enroute. By default it follows the sampling rate.")
    ] = None,
    out: Out = None,
    about: About = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Forecast at each whole minute, and compare with what was flown."""
    from foretrack.forecast.evaluation import evaluate
    from foretrack.forecast.forecaster import GENERAL, Forecaster
    from foretrack.forecast.learned import KIND, Learned
    from foretrack.learning.results import Results
    from foretrack.output.tables import check_output, rounded
    from foretrack.readers import read_tracks

    check_apart([out], tracks, flights, models)
    check_output(out, FORMATS)
    forecasters = [Forecaster(model) for model in models or [GENERAL]]
    table = read_tracks(tracks, flights, reading).tracks
    with task("Evaluating") as advance:
        evaluation = evaluate(forecasters, table, protocol, advance)
    typer.echo(evaluation.summary(), err=True)

    def report(path: Path) -> None:
        from foretrack.forecast.reports import write_evaluation_report

        write_evaluation_report(evaluation, path)

    files = [each.method.file for each in forecasters if isinstance(each.method, Learned)]
    _deliver(
        out,
        shown=[rounded(evaluation.errors.filter(phase="all").drop("phase")), rounded(evaluation.landings)],
        table=evaluation.errors,
        report=report,
        results=Results(KIND, files, about or _names(tracks), table, evaluation.to_dict()),
    )


@group.command("anomaly")
@with_read_options
def evaluate_anomaly(
    tracks: Tracks,
    models: Models = None,
    validation: Annotated[
        list[str] | None, typer.Option(help="Also take the threshold from these tracks. May be repeated.")
    ] = None,
    flights: Flights = None,
    windows: Annotated[int, typer.Option(min=10, max=50_000, help="Normal windows to inject into.")] = 2000,
    seed: Seed = 0,
    out: Out = None,
    about: About = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Run SADAR's bench and the flyable bench, and score real go-arounds."""
    from foretrack.anomaly.detector import KIND
    from foretrack.anomaly.evaluation import evaluate
    from foretrack.anomaly.monitor import GENERAL, Monitor
    from foretrack.learning.results import Results
    from foretrack.output.tables import check_output, rounded
    from foretrack.readers import read_tracks

    check_apart([out], tracks, flights, validation, models)
    check_output(out, FORMATS)
    monitors = [Monitor(model) for model in models or [GENERAL]]
    read = read_tracks(tracks, flights, reading)
    held = read_tracks(validation, flights, reading) if validation else None
    with task("Evaluating") as advance:
        evaluation = evaluate(monitors, read, held, windows, seed, advance)
    typer.echo(evaluation.summary, err=True)

    def report(path: Path) -> None:
        from foretrack.anomaly.reports import write_evaluation_report

        write_evaluation_report(evaluation, path)

    files = [each.detector.file for each in monitors]
    _deliver(
        out,
        shown=[rounded(each) for each in (evaluation.benches, evaluation.go_arounds, evaluation.alert_rates)],
        table=evaluation.benches,
        report=report,
        results=Results(KIND, files, about or _names(tracks), read.tracks, evaluation.to_dict()),
    )


@group.command("route")
@with_read_options
def evaluate_route(
    data: shared.Data,
    plans: shared.Plans = None,
    flights: Flights = None,
    model: Model = "general",
    history: Annotated[
        list[str] | None, typer.Option(help="Older tracks, as further history. Not scored.")
    ] = None,
    beside: Annotated[
        list[str] | None, typer.Option(help="Another model for the same table. May be repeated.")
    ] = None,
    sectors: Annotated[
        Path | None, typer.Option(help="Score each centre of this airspace, and its counts.")
    ] = None,
    fixes: shared.Fixes = None,
    reservations: shared.Reservations = None,
    areas: shared.Areas = None,
    out: Out = None,
    about: About = None,
    counts: Annotated[Path | None, typer.Option(help="Write the count errors here.")] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Measure routes and sector counts against what was flown, beside the plan and other baselines."""
    from foretrack.airspace.volumes import Airspace
    from foretrack.flow.evaluation import count_errors
    from foretrack.learning.results import Results
    from foretrack.output.tables import check_output, write_table
    from foretrack.routes.evaluation import Bench, route_table
    from foretrack.routes.model import KIND, RouteModel
    from foretrack.routes.plans import read_recorded
    from foretrack.routes.predictor import RoutePredictor

    check_apart(
        [out, counts], data, plans, flights, model, history, beside, sectors, fixes, reservations, areas
    )
    check_output(out, FORMATS)
    check_output(counts, (".parquet", ".csv", ".json"))
    if counts and not sectors:
        raise InputError("--counts needs --sectors")
    base = RoutePredictor(model, reservations=reservations, areas=areas, options=reading).setting
    others = [RouteModel.load(each) for each in beside or []]
    airspace = Airspace(sectors) if sectors else None
    bench = Bench(read_recorded(data, plans, flights, fixes, reading, history))
    bench.warn_if_trained_on(base.model)
    region = base.model.region or bench.history.region
    outlines = airspace.centres() if airspace else {"region": region.outline}
    with task("Evaluating"):
        methods = list(bench.methods(base, others))
        errors = bench.errors(methods, outlines)
        counted = count_errors(bench, base, airspace) if airspace else errors.clear()
    if counts:
        write_table(counted, counts)

    def report(path: Path) -> None:
        from foretrack.flow.reports import write_evaluation

        write_evaluation(path, base.model.file.name, bench, methods, outlines, errors, counted)

    table, files = route_table(errors), [each.file for each in (base.model, *others)]
    summary = f"{errors['flight_id'].n_unique():,} flights are scored."
    figures = {"summary": summary, "routes": table.to_dicts(), "counts": counted.to_dicts()}
    _deliver(
        out,
        shown=[table, counted],
        table=table,
        report=report,
        results=Results(KIND, files, about or _names(data), bench.tracks, figures),
    )


def _names(sources: Sequence[str]) -> str:
    """Without their folders, since results get passed on."""
    return ", ".join(Path(source).resolve().name for source in sources[:3]) + " and more" * (len(sources) > 3)


def _deliver(
    out: Path | None,
    *,
    shown: Sequence["pl.DataFrame"],
    table: "pl.DataFrame",
    report: Callable[[Path], None],
    results: "Results",
) -> None:
    """Print the ``shown`` tables, or write what the extension of ``out`` asks for."""
    from foretrack.cli.terminal import show
    from foretrack.output.tables import write_table

    if out is None:
        for place, each in enumerate(each for each in shown if each.height):
            if place:
                typer.echo()
            show(each, most=None)
    elif out.suffix.lower() == ".html":
        with task("Drawing"):
            report(out)
    elif out.suffix.lower() == ".json":
        results.save(out)
    else:
        write_table(table, out)
