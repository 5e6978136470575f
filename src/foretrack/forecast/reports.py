"""HTML reports of forecasts, and of their evaluation."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foretrack import geo
from foretrack.forecast.evaluation import Evaluation
from foretrack.forecast.forecaster import Forecasts
from foretrack.forecast.tables import last_steps
from foretrack.output.report import Map, Section, figure, write_report
from foretrack.output.tables import rounded
from foretrack.output.text import printable
from foretrack.tracks.schema import positions

ISSUE = ("flight_id", "issued_at")
MOST_DRAWN = 400
MOST_DETAILED = 8
_PAST, _BEST, _OTHER = "#56636f", "#0b6bcb", "#d9730d"


def write_forecast_report(forecasts: Forecasts, path: Path, credit: str = "") -> None:
    ends = last_steps(forecasts.best)
    lead = (
        f"{ends.height:,} forecasts for {ends['flight_id'].n_unique():,} flights, by "
        f"{', '.join(ends['model'].unique(maintain_order=True)) or 'no model'}. Each used only what had been "
        f"received when it was issued. {credit}"
    )
    sections = []
    if ends.height:
        shown = ends.gather_every(-(-ends.height // MOST_DRAWN))
        moving = shown.filter(pl.col("horizon") >= pl.col("horizon").median())
        detailed = moving.gather_every(-(-moving.height // MOST_DETAILED))
        sections = [
            Section(
                "Map",
                f"{shown.height:,} forecasts in blue, after the last ten minutes flown in grey.",
                [_overview(forecasts, shown, detailed)],
            ),
            Section(
                "Some flights in detail",
                "Circles and the shaded band should hold the aircraft nine times in ten. Orange paths are "
                "alternatives, with their weights. Dots are what the flight did later, where the tracks go on.",
                [_detail(forecasts, end) for end in detailed.iter_slices(1)],
            ),
            Section("Where each forecast ends", table=shown),
        ]
    write_report(path, "Forecasts", lead, sections)


def _around(tracks: pl.DataFrame, issues: pl.DataFrame, start_s: float, end_s: float) -> pl.DataFrame:
    """The fixes of each issue's flight within a span, with their ``horizon`` from the time of issue."""
    joined = issues.select(ISSUE).join(tracks, on="flight_id", maintain_order="left_right")
    horizon = (pl.col("timestamp") - pl.col("issued_at")).dt.total_seconds(fractional=True)
    return joined.with_columns(horizon=horizon).filter(pl.col("horizon").is_between(start_s, end_s))


def _map(axes: Axes, points: pl.DataFrame) -> Map:
    middle = positions(points).mean(axis=0)
    latitude, longitude = geo.to_degrees(middle[None])
    return Map(axes, float(latitude[0]), float(longitude[0]))


def _overview(forecasts: Forecasts, shown: pl.DataFrame, detailed: pl.DataFrame) -> Figure:
    drawing = figure(11, 8)
    chart = _map(drawing.subplots(), shown)
    best = forecasts.best.join(shown, on=ISSUE, how="semi", maintain_order="left")
    chart.lines(_around(forecasts.tracks, shown, -600, 0), ISSUE, color=_PAST, linewidth=0.7)
    chart.lines(best, ISSUE, color=_BEST, linewidth=1.1)
    starts = best.unique(ISSUE, keep="first", maintain_order=True)
    chart.axes.plot(*chart.xy(starts), "o", color=_BEST, markersize=3)
    named = starts.join(detailed, on=ISSUE, how="semi")
    for name, x, y in zip(named["flight_id"], *chart.xy(named), strict=True):
        chart.axes.annotate(
            _label(forecasts.tracks, name), (x, y), (4, 4), textcoords="offset points", size=8
        )
    return drawing


def _label(tracks: pl.DataFrame, flight_id: str) -> str:
    callsigns = tracks.filter(flight_id=flight_id).get_column("callsign", default=pl.Series([])).drop_nulls()
    return printable(callsigns[0] if len(callsigns) else flight_id)[:40]


def _detail(forecasts: Forecasts, end: pl.DataFrame) -> Figure:
    best, others = (
        table.join(end, on=ISSUE, how="semi", maintain_order="left")
        for table in (forecasts.best, forecasts.alternatives)
    )
    past, later = (_around(forecasts.tracks, end, *span) for span in ((-300, 0), (0.001, end["horizon"][0])))
    drawing = figure(11, 3.8)
    drawing.suptitle(
        f"{_label(forecasts.tracks, end['flight_id'][0])} at {end['issued_at'][0]:%Y-%m-%d %H:%M:%S} UTC"
    )
    left, profile = drawing.subplots(1, 2)
    chart = _map(left, best)
    for flown, style in ((past, "-"), (later, ":")):
        chart.lines(flown, color=_PAST, linestyle=style)
        profile.plot(flown["horizon"], flown["altitude"], color=_PAST, linestyle=style)
    for other in others.partition_by("alternative"):
        chart.lines(other, color=_OTHER, linewidth=0.9)
        left.annotate(f"{other['weight'][0]:.0%}", tuple(axis[-1] for axis in chart.xy(other)), color=_OTHER)
    chart.lines(best, color=_BEST, linewidth=2)
    for step in best.reverse().gather_every(-(-best.height // 4)).iter_rows(named=True):
        centre = geo.to_vectors(np.full(61, step["latitude"]), np.full(61, step["longitude"]))
        rim = geo.travel(
            centre, geo.direction_of(centre, np.linspace(0, 360, 61)), np.full(61, step["radius_90"])
        )
        circle = pl.DataFrame(geo.to_degrees(rim), schema=["latitude", "longitude"])
        left.fill(*chart.xy(circle), color=_BEST, alpha=0.08)
    profile.fill_between(
        best["horizon"],
        best["altitude_low"].to_numpy(),
        best["altitude_high"].to_numpy(),
        color=_BEST,
        alpha=0.15,
    )
    profile.plot(best["horizon"], best["altitude"], color=_BEST, linewidth=2)
    profile.set(xlabel="seconds from issue", ylabel="altitude, ft")
    return drawing


def write_evaluation_report(evaluation: Evaluation, path: Path) -> None:
    overall = evaluation.errors.filter(phase="all")
    drawing = figure()
    position, altitude, coverage = drawing.subplots(1, 3)
    for (name,), rows in overall.group_by("model", maintain_order=True):
        (line,) = position.plot(rows["horizon"], rows["error_km"], marker="o", label=name)
        low, high = (rows[side].cast(pl.Float64).to_numpy() for side in ("low_km", "high_km"))
        position.fill_between(rows["horizon"], low, high, color=line.get_color(), alpha=0.2)
        altitude.plot(rows["horizon"], rows["altitude_ft"], marker="o")
        coverage.plot(rows["horizon"], rows["radius_holds"], marker="o")
    coverage.axhline(0.9, color=_PAST, linestyle=":")
    for axes, label in (
        (position, "mean error, km"),
        (altitude, "mean altitude error, ft"),
        (coverage, "share within the 90% radius"),
    ):
        axes.set(xlabel="horizon, s", ylabel=label)
    position.legend()
    sections = [
        Section("By horizon", figures=[drawing], table=rounded(overall.drop("phase"))),
        Section(
            "Where the errors arise",
            "Mean error at the longest horizon, by place of issue.",
            [_error_map(evaluation)],
        ),
        Section(
            "By flight phase",
            "The phase is that at the time of issue.",
            table=rounded(evaluation.errors.filter(pl.col("phase") != "all")),
        ),
    ]
    if evaluation.landings.height:
        text = "From the first fix inside 40 NM. Landings are rule-made: tracks that end low and near an airport."
        sections.append(Section("Landing time", text, table=rounded(evaluation.landings)))
    write_report(path, "Forecast evaluation", evaluation.summary(), sections)


def _error_map(evaluation: Evaluation) -> Figure:
    scores = evaluation.scores.filter(pl.col("horizon") == pl.col("horizon").max())
    drawing = figure(11, 5)
    for axes, rows in zip(drawing.subplots(1, 2), scores.partition_by("model"), strict=False):
        cells = axes.hexbin(*_map(axes, rows).xy(rows), rows["error_km"], gridsize=45, vmin=0, cmap="viridis")
        drawing.colorbar(cells, label="km")
        axes.set_title(rows["model"][0])
    return drawing
