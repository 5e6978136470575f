"""``sweep``, and the reports that redraw the papers' figures."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.app import Flights, Out, Tracks, app
from foretrack.cli.extras import require
from foretrack.cli.help import Commands
from foretrack.cli.reading import with_read_options
from foretrack.files import check_apart
from foretrack.progress import task

if TYPE_CHECKING:
    import polars as pl

    from foretrack.readers import ReadOptions

report = Commands("Draw the papers' figures for your own flights.")
app.add_typer(report, name="report")

Airports = Annotated[
    str,
    typer.Option(metavar="OSL,BGO", help="Only the flights whose origin and destination are among these."),
]
_FORMATS = (".html", ".csv", ".parquet", ".json")


@app.command()
@with_read_options
def sweep(
    config: Annotated[
        str,
        typer.Argument(
            help="A YAML file, or the name of a shipped config such as bogner-cells.", show_default=False
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The sweep's folder. By default, NAME.sweep.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Trials at once. By default one a core, up to 4.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Dask scheduler.")
    ] = None,
    show_config: Annotated[
        bool, typer.Option("--print", help="Print the config, to copy it, and run nothing.")
    ] = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Train and score many models, by grid or with Optuna. Run it again to resume."""
    require("experiments", "cluster" if scheduler else None)
    from foretrack.cli.terminal import show
    from foretrack.experiments.config import config_path
    from foretrack.experiments.sweep import sweep
    from foretrack.experiments.sweep_report import short, summary

    if show_config:
        typer.echo(config_path(config).read_bytes(), nl=False)
        return
    records = sweep(config, out, workers=workers, scheduler=scheduler, reading=reading)
    typer.echo(summary(records, records.objective), err=True)
    show(short(records.ranking(records.objective).head(10)))
    typer.echo(f"Wrote {records.folder / 'report.html'}.", err=True)


@report.command("sweep")
def report_sweep(
    folder: Annotated[Path, typer.Argument(help="A sweep's folder. The sweep may still be running.")],
    measure: Annotated[
        str | None, typer.Option(help="A column of trials.csv. By default, the objective.")
    ] = None,
    out: Out = None,
) -> None:
    """Map the best result for each pair of choices."""
    from foretrack.experiments.records import Records
    from foretrack.experiments.sweep_report import write_sweep_report
    from foretrack.output.tables import check_output

    check_output(out, _FORMATS)
    records = Records(folder)
    check_apart([out], [folder / "sweep.json", *folder.glob("trials/*")])
    _deliver(
        records.ranking(measure or records.objective),
        out,
        lambda path: write_sweep_report(records, path, measure),
    )


@report.command("horizons")
@with_read_options
def report_horizons(
    tracks: Tracks,
    model: Annotated[str, typer.Option(help="A model of the paper's family, such as an lstm.")],
    flights: Flights = None,
    airports: Airports = "",
    out: Out = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Draw one model's loss over the length of its history and of its prediction."""
    require("train")
    from foretrack.experiments.horizons import horizon_losses, write_horizon_report

    table = _read(tracks, flights, airports, reading, out, model)
    with task("Scoring") as advance:
        losses = horizon_losses(model, table, advance)
    _deliver(losses, out, lambda path: write_horizon_report(losses, Path(model).name, path))


@report.command("traffic")
@with_read_options
def report_traffic(
    tracks: Tracks,
    flights: Flights = None,
    airports: Airports = "",
    out: Out = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Map the density of flights, and count their aircraft types and countries."""
    from foretrack.experiments.census import counts, write_census
    from foretrack.tracks.cleaning import clean
    from foretrack.tracks.fixes import Fixes

    fixes = Fixes(clean(_read(tracks, flights, airports, reading, out)).tracks)
    _deliver(counts(fixes), out, lambda path: write_census(fixes, path))


def _read(
    tracks: list[str],
    flights: list[str] | None,
    airports: str,
    reading: "ReadOptions",
    out: Path | None,
    model: str | None = None,
) -> "pl.DataFrame":
    from foretrack.experiments.data import flown_between
    from foretrack.output.tables import check_output
    from foretrack.readers import read_tracks

    check_apart([out], tracks, flights, model)
    check_output(out, _FORMATS)
    return flown_between(read_tracks(tracks, flights, reading).tracks, airports.replace(",", " ").split())


def _deliver(table: "pl.DataFrame", out: Path | None, write_page: Callable[[Path], None]) -> None:
    from foretrack.cli.terminal import show
    from foretrack.experiments.sweep_report import short
    from foretrack.output.tables import write_table

    if out is None:
        show(short(table), most=60)
    elif out.suffix.lower() == ".html":
        with task("Drawing"):
            write_page(out)
    else:
        write_table(table, out)
