"""The paper's overview of a data set: where the flights are, and which aircraft fly them."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.scene import details_of
from foretrack.output.report import Map, Section, figure, write_report
from foretrack.tracks.airports import airports
from foretrack.tracks.fixes import Fixes

CELLS = 400
ZOOM_KM = 60
COMMONEST = 20
UNKNOWN = "unknown"


def counts(fixes: Fixes) -> pl.DataFrame:
    """Flights of each aircraft type and each country of registration, commonest first."""
    details = details_of(fixes)
    aircraft = pl.DataFrame([details.table["typecode"], details.country])
    flights: pl.DataFrame = aircraft[details.of_fix[fixes.last]]
    long = flights.unpivot(variable_name="of").with_columns(pl.col("value").fill_null(UNKNOWN))
    return (
        long.group_by("of", "value")
        .len("flights")
        .sort("of", "flights", "value", descending=[True, True, False])
    )


def write_census(fixes: Fixes, path: Path) -> None:
    ends = fixes.position[np.concatenate([fixes.first, fixes.last])]
    hub = int(np.bincount(airports().nearest(ends[:: len(ends) // 4000 + 1])).argmax())
    centre, code = airports().position[hub], airports().icao[hub]
    near = geo.distance_km(fixes.position, centre) < ZOOM_KM * 2**0.5
    text = "Colour counts the flights with a fix in each cell, so gaps in reception show."
    sections = [Section("All flights", text, [_density(fixes, np.ones(len(fixes), bool), centre)])]
    if near.any():
        sections.append(
            Section(
                f"Around {code}, the airport nearest to most ends of tracks",
                "",
                [_density(fixes, near, centre)],
            )
        )
    counted, drawing = counts(fixes), figure(11, 5)
    for place, (of, title) in enumerate(
        {"typecode": "Aircraft type", "country": "Country of registration"}.items(), 1
    ):
        _bars(drawing.add_subplot(1, 2, place, title=title, xlabel="flights"), counted.filter(of=of))
    sections.append(Section("Aircraft", "", [drawing], counted))
    first, last = fixes.tracks.select(first=pl.min("timestamp"), last=pl.max("timestamp")).row(0)
    lead = f"{len(fixes.first):,} flights and {len(fixes):,} fixes, from {first:%Y-%m-%d} to {last:%Y-%m-%d}."
    write_report(path, "Traffic", lead, sections)


def _density(fixes: Fixes, shown: Array, centre: Array) -> Figure:
    drawing = figure(9, 6.5)
    latitude, longitude = geo.to_degrees(centre[None])
    chart = Map(drawing.add_subplot(), float(latitude[0]), float(longitude[0]))
    x, y = chart.xy(fixes.tracks.select("latitude", "longitude").filter(shown))
    edges = [np.histogram_bin_edges(values, CELLS) for values in (x, y)]
    column, row = (np.searchsorted(edge[1:-1], values) for edge, values in zip(edges, (x, y), strict=True))
    visits = pl.DataFrame({"flight": fixes.flight[shown], "cell": row * CELLS + column}).unique()
    flights = np.bincount(visits["cell"], minlength=CELLS**2).reshape(CELLS, CELLS)
    mesh = chart.axes.pcolormesh(*edges, np.ma.masked_equal(flights, 0), norm="log", cmap="magma_r")
    drawing.colorbar(mesh, label="flights", format="%g")
    return drawing


def _bars(axes: Axes, counted: pl.DataFrame) -> None:
    shown = counted.head(COMMONEST).reverse()
    axes.bar_label(axes.barh(shown["value"].to_list(), shown["flights"]), fmt="{:,.0f}", padding=2)
    axes.margins(x=0.12)
