"""``foretrack fetch``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.app import app
from foretrack.cli.filters import Destination, Scheduler, WorkerCount, with_filters
from foretrack.cli.help import Commands

if TYPE_CHECKING:
    from foretrack.ingest import Filters

fetch = Commands("Download public flights.")
app.add_typer(fetch, name="fetch")

BaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="Download from this mirror, which has GitHub's paths.")
]


@fetch.command()
@with_filters
def adsblol(
    dates: Annotated[
        list[str],
        typer.Argument(help="2024-03-01, 2024-03, 2024 or 2024-03-01..2024-03-07.", show_default=False),
    ],
    out: Destination = "adsblol/",
    base_url: BaseUrl = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    *,
    filters: "Filters",
) -> None:
    """Worldwide ADS-B from adsb.lol, about 3 GB a day, filtered as it arrives (ODbL)."""
    from foretrack.ingest.adsblol import fetch_adsblol

    fetch_adsblol(dates, out, filters, base_url=base_url, workers=workers, scheduler=scheduler)


@fetch.command()
def sfo(
    months: Annotated[
        list[str], typer.Argument(help="2022-07, 2022 or 2022-07..2022-09.", show_default=False)
    ],
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The folder for terminal/, enroute/, plans/ and flights/.")
    ] = Path("sfo"),
    base_url: BaseUrl = None,
) -> None:
    """San Francisco's tracks, plans and flight details, from SFO Museum (CDLA-Permissive-1.0)."""
    from foretrack.ingest.sfo import fetch_sfo

    fetch_sfo(months, out, base_url=base_url)
