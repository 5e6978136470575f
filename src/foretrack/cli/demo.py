"""``demo``."""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from foretrack.cli.app import app

# A busy minute, late enough for the flights ahead to be known.
PARIS_AT = "2021-10-07T13:50:00Z"


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The report to write.")] = Path("foretrack-demo.html"),
    browser: Annotated[bool, typer.Option(help="Open the report.")] = True,
) -> None:
    """Forecast real traffic over Paris, and open the report. The recording is downloaded once."""
    from foretrack.forecast.forecaster import Forecaster
    from foretrack.forecast.reports import write_forecast_report
    from foretrack.output.tables import check_output
    from foretrack.readers import read
    from foretrack.samples import CREDIT, sample

    check_output(out, (".html",))
    forecasts = Forecaster().run(read(sample("paris")), at=PARIS_AT, forks=True)
    write_forecast_report(forecasts, out, CREDIT)
    typer.echo(f"Wrote {out}.", err=True)
    if browser and typer.get_text_stream("stdout").isatty():
        webbrowser.open(out.resolve().as_uri())
