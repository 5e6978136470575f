"""HTML reports on route errors and on sector load."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely
from matplotlib.figure import Figure

from foretrack import geo
from foretrack.airspace.paths import Paths
from foretrack.airspace.volumes import Airspace
from foretrack.output.report import Map, Section, figure, write_report
from foretrack.routes.evaluation import BEFORE, CURRENT, Bench, Method, route_table

MAPPED_QUANTILES = (0.25, 0.5, 0.75, 0.9, 0.97, 0.995)
MOST_SECTORS_DRAWN = 12
MOST_ROWS = 500


def write_evaluation(
    path: Path,
    name: str,
    bench: Bench,
    methods: Sequence[Method],
    outlines: Mapping[str, Airspace],
    errors: pl.DataFrame,
    count_errors: pl.DataFrame,
) -> None:
    sections = [
        Section(
            "Distance from the flown track",
            "The percentage of flights whose every fix in the centre is within 6, 15 and 30 NM of the route, "
            "the mean distance, and how far that is below the baseline's, in percent.",
            table=route_table(errors),
        ),
        Section(
            "Lateral error by look-ahead",
            "Each flight's mean distance. Before filing, the look-ahead is the age of the history. "
            "Boxes hold the middle half, and whiskers 5% to 95%.",
            [_boxes(errors, centre) for centre in errors["centre"].unique(maintain_order=True)],
        ),
    ]
    centre = errors["centre"][0]
    for setting in (CURRENT, BEFORE):
        own = [method for method in methods if method.setting == setting]
        ours = next(
            (method for method in own if method.name.split(",")[0].split(" on the ")[0] == name), None
        )
        scored = errors.filter(setting=setting, centre=centre, method=ours.name if ours else "")
        if ours and scored.height:
            text = f"Flights in {centre}, from a good prediction to one of the worst."
            sections.append(
                Section(f"Maps: {setting}", text, [_maps(bench, own[0], ours, scored, outlines[centre])])
            )
    if count_errors.height:
        text = "Mean absolute errors over all sectors and periods, and how often the flown count is in the range."
        sections.append(Section("Sector counts", text, table=count_errors))
    write_report(path, f"Routes: {name}", f"{len(bench.filed):,} flights.", sections)


def _boxes(errors: pl.DataFrame, centre: str) -> Figure:
    drawing = figure(height=3.6)
    settings = errors.filter(centre=centre).partition_by("setting")
    for axes, part in zip(drawing.subplots(1, len(settings), squeeze=False)[0], settings, strict=True):
        groups = part.partition_by("method")[::-1]
        labels = [group["method"][0] for group in groups]
        axes.boxplot(
            [group["mean_nm"].to_numpy() for group in groups],
            tick_labels=labels,
            whis=(5, 95),
            showfliers=False,
            orientation="horizontal",
        )
        axes.set(title=f"{centre}, {part['setting'][0]}", xlabel="NM")
    return drawing


def _line(paths: Paths, row: int) -> pl.DataFrame:
    latitude, longitude = geo.to_degrees(paths.take(np.array([row])).densified(30).position)
    return pl.DataFrame({"flight_id": "", "latitude": latitude, "longitude": longitude})


def _maps(bench: Bench, baseline: Method, ours: Method, scored: pl.DataFrame, outline: Airspace) -> Figure:
    drawing = figure(height=7)
    picked = scored.sort("mean_nm")[[int(share * scored.height) for share in MAPPED_QUANTILES]]
    xy, ring = shapely.get_coordinates(
        shapely.get_rings(shapely.get_parts(outline.outline)), return_index=True
    )
    border = pl.DataFrame({"flight_id": ring, "longitude": xy[:, 0], "latitude": xy[:, 1]})
    for axes, (flight_id, nm) in zip(
        drawing.subplots(2, 3).ravel(), picked.select("flight_id", "mean_nm").rows(), strict=True
    ):
        chart = Map(axes, xy[:, 1].mean(), xy[0, 0])
        chart.lines(border, color="0.6", linewidth=0.7)
        axes.autoscale_view()
        view: dict[str, Any] = {"scalex": False, "scaley": False}
        row = ours.ids.index_of(flight_id) or 0
        flown = bench.history.rows_of(pl.Series([flight_id]))[0]
        chart.lines(_line(baseline.routes, row), color="#e0a800", label=baseline.name, linewidth=2.5, **view)
        chart.lines(_line(bench.history.paths, flown), color="#1f6fd0", label="flown", **view)
        chart.lines(_line(ours.routes, row), color="#d62728", label="predicted", linewidth=1, **view)
        axes.set_adjustable("box")
        axes.set_title(f"{flight_id}: {nm:.1f} NM")
    drawing.axes[0].legend()
    return drawing


def write_load(
    path: Path, counts: pl.DataFrame, totals: pl.DataFrame, others: Mapping[str, pl.DataFrame]
) -> None:
    busiest = totals["sector"][:MOST_SECTORS_DRAWN]
    drawing = figure(height=0.6 + 1.2 * max(len(busiest), 1))
    for axes, sector in zip(
        drawing.subplots(max(len(busiest), 1), sharex=True, squeeze=False)[:, 0], busiest, strict=False
    ):
        own = counts.filter(sector=sector)
        start = own["start"].to_numpy()
        axes.fill_between(
            start, own["occupancy_low"], own["occupancy_high"], step="post", alpha=0.25, linewidth=0
        )
        axes.step(start, own["occupancy"], where="post", linewidth=1)
        axes.set_ylabel(sector)
    sections = [
        Section("Occupancy", "The busiest sectors, with the 80% range. Times are UTC.", [drawing], totals)
    ]
    for title, table in others.items():
        text = (
            f"The first {MOST_ROWS} of {table.height:,} rows."
            if table.height > MOST_ROWS
            else "None." * table.is_empty()
        )
        sections.append(Section(title, text, table=table.head(MOST_ROWS)))
    write_report(
        path, "Sector load", "Occupancy is the most flights in a sector at once during a period.", sections
    )
