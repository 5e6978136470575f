"""``foretrack ingest``."""

from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.app import Flights, app
from foretrack.cli.filters import Destination, Scheduler, WorkerCount, with_filters
from foretrack.cli.reading import with_read_options

if TYPE_CHECKING:
    from foretrack.ingest import Filters
    from foretrack.readers import ReadOptions


@app.command("ingest")
@with_read_options
@with_filters
def ingest_command(
    sources: Annotated[
        list[str], typer.Argument(help="Files, folders, globs or archives.", show_default=False)
    ],
    out: Destination,
    flights: Flights = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    *,
    filters: "Filters",
    reading: "ReadOptions",
) -> None:
    """Gather tracks from any sources into one file or a store."""
    from foretrack.ingest import ingest

    ingest(sources, out, filters, flights=flights, options=reading, workers=workers, scheduler=scheduler)
