"""``load``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foretrack.cli import route_options as shared
from foretrack.cli.app import Flights, Model, Out, app
from foretrack.cli.reading import with_read_options
from foretrack.errors import InputError
from foretrack.files import check_apart
from foretrack.progress import task

if TYPE_CHECKING:
    from foretrack.readers import ReadOptions


def _writes(what: str) -> Any:
    return typer.Option(help=f"Write {what} here.")


@app.command()
@with_read_options
@shared.with_predictor_options
def load(
    plans: Annotated[
        list[str],
        typer.Argument(
            help="Plans, a schedule, predicted routes, forecasts or flown tracks.", show_default=False
        ),
    ],
    sectors: Annotated[Path, typer.Option(help="The sectors, as GeoJSON or OpenAir.", show_default=False)],
    flights: Flights = None,
    model: Model = "general",
    keep_plans: shared.KeepPlans = False,
    flown: Annotated[
        bool, typer.Option("--flown", help="Of plans and tracks together, count the tracks.")
    ] = False,
    every: Annotated[str, typer.Option(help="The length of a period.")] = "15m",
    clock_spread: Annotated[
        str | None, typer.Option(help="Standard deviation of take-off times, such as 10m.")
    ] = None,
    capacities: Annotated[
        str | None, typer.Option(help="Table of sector, entries an hour, occupancy.")
    ] = None,
    configurations: Annotated[
        str | None, typer.Option(help="Table of configuration, position, sectors.")
    ] = None,
    staffing: Annotated[str | None, typer.Option(help="Table of start, end, positions.")] = None,
    close_nm: Annotated[
        float, typer.Option(min=0.1, max=100, help="Flights cluster under this distance.")
    ] = 10,
    close_ft: Annotated[float, typer.Option(min=2, help="Flights cluster under this height apart.")] = 800,
    out: Out = None,
    sequences: Annotated[Path | None, _writes("each flight's sectors")] = None,
    hotspots: Annotated[Path | None, _writes("the hotspots")] = None,
    clusters: Annotated[Path | None, _writes("the clusters of close flights")] = None,
    comparison: Annotated[Path | None, _writes("each configuration's overload")] = None,
    scheme: Annotated[Path | None, _writes("the opening scheme")] = None,
    *,
    predicting: shared.PredictorOptions,
    reading: "ReadOptions",
) -> None:
    """Count the traffic in each sector, and find hotspots. It can propose which sectors to open."""
    import polars as pl

    from foretrack.cli.terminal import show
    from foretrack.flow.load import SectorLoad
    from foretrack.output.tables import check_output, write_table

    inputs = (plans, flights, sectors, model, predicting.files, capacities, configurations, staffing)
    check_apart([out, sequences, hotspots, clusters, comparison, scheme], *inputs)
    plain = (".parquet", ".csv", ".json")
    check_output(out, (*plain, ".html"))
    check_output(clusters)
    for path in (sequences, hotspots, comparison, scheme):
        check_output(path, plain)
    if (hotspots or configurations) and not capacities:
        raise InputError("--hotspots and --configurations need --capacities")
    if (comparison or scheme or staffing) and not configurations:
        raise InputError("--comparison, --scheme and --staffing need --configurations")
    found = SectorLoad(
        plans,
        sectors,
        flights,
        predictor=predicting.predictor(model, flights, reading),
        every=every,
        clock_spread=clock_spread,
        keep_plans=keep_plans,
        flown=flown,
        options=reading,
    )
    is_report = out is not None and out.suffix.lower() == ".html"
    results: dict[str, tuple[pl.DataFrame, Path | None]] = {}
    if capacities:
        results["Hotspots"] = found.hotspots(capacities), hotspots
    if configurations:
        compared = found.compare(configurations, capacities, staffing)
        results["Configurations"] = found.summary_of(compared), None
        results["Opening scheme"] = found.opening_scheme(compared), scheme
        if comparison:
            write_table(compared, comparison)
    if clusters or is_report:
        results["Clusters"] = found.clusters(close_nm, close_ft), clusters
    if sequences:
        write_table(found.sequences(), sequences)

    if out is None:
        show(found.totals())
    elif is_report:
        from foretrack.flow.reports import write_load

        tables = {title: table for title, (table, _) in results.items()}
        with task("Drawing"):
            write_load(out, found.counts(), found.totals(), tables)
    else:
        write_table(found.counts(), out)
    for title, (table, path) in results.items():
        if path:
            write_table(table, path)
        elif not is_report:
            print(f"\n{title}" + ": none" * table.is_empty())
            if table.height:
                show(table)
