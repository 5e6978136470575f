"""The HTML reports of ``detect`` and ``evaluate anomaly``."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from foretrack import geo
from foretrack.anomaly.monitor import Detection
from foretrack.arrays import Array, run_starts
from foretrack.output.report import Map, Section, figure, write_report
from foretrack.output.tables import rounded
from foretrack.tracks.schema import numbers, positions
from foretrack.units import KM_PER_NM

if TYPE_CHECKING:
    from foretrack.anomaly.evaluation import Evaluation

MOST_DRAWN = 30
FEWEST_DRAWN = 5
MOST_LISTED = 500
NEIGHBOURS = 80
# A flight is drawn this far around its first alert, and beside the flights that came this near.
SHOWN_KM, NEAR_KM = 150, 25
_FLIGHT, _ALERT, _TRAFFIC = "#14508c", "#d1361b", "#9aa5af"


def write_detection_report(detection: Detection, alerts: pl.DataFrame, path: Path) -> None:
    ranked = detection.ranking(alerts)
    alerted = alerts["flight_id"].n_unique()
    drawings = Drawings(detection, alerts)
    cut = f"The first {MOST_LISTED} of {ranked.height:,} flights." if ranked.height > MOST_LISTED else ""
    sections = [Section("Ranking", cut, table=ranked.head(MOST_LISTED))]
    for rank, name in (
        ranked.select("rank", "flight_id").head(min(max(alerted, FEWEST_DRAWN), MOST_DRAWN)).rows()
    ):
        own = alerts.filter(flight_id=name).drop("flight_id", "latitude", "longitude")
        table, text = (own.head(MOST_LISTED), "") if own.height else (None, "No alert.")
        sections.append(Section(f"{rank}. {name}", text, [drawings.of(name)], table))
    lead = (
        f"{alerted:,} of {ranked.height:,} flights depart from the pattern. That does not make any of them an "
        "incident. A score of 2 is reached by one normal flight in 100, and 3 by one in 1,000. "
        "The drawings show a flight in blue, its alerts in red, and nearby flights without alerts in grey."
    )
    write_report(path, "Flights that depart from the pattern", lead, sections)


class Drawings:
    def __init__(self, detection: Detection, alerts: pl.DataFrame) -> None:
        self._tracks, self._alerts = detection.tracks, alerts
        fixes = detection.evidence.fixes
        thinned = fixes.starts | run_starts(fixes.ms // 15_000)
        normal = ~pl.col("flight_id").is_in(alerts["flight_id"].implode())
        self._traffic = fixes.tracks.filter(thinned).filter(normal)
        self._traffic_at = positions(self._traffic)

    def of(self, name: str) -> Figure:
        """A map, a profile against distance from the flight's lowest point, and the score over time."""
        flight, alerts = self._tracks.filter(flight_id=name), self._alerts.filter(flight_id=name)
        focus = alerts.head(1) if alerts.height else flight[flight["score"].arg_max() or 0]
        centre = positions(focus)[0]
        shown = flight.filter(geo.distance_km(positions(flight), centre) <= SHOWN_KM)
        lowest = positions(shown[shown["altitude"].arg_min() or 0])[0]
        traffic = self._neighbours(name, centre, lowest)

        drawing = figure(12, 3.8)
        plan, profile, timeline = drawing.subplots(1, 3)
        chart = Map(plan, focus["latitude"][0], focus["longitude"][0])
        layers = [(traffic, _TRAFFIC, 0.4, ""), (shown, _FLIGHT, 1.4, "")]
        for began, ended in alerts.select("raised_at", "ended_at").head(MOST_LISTED).rows():
            ended = ended or flight["timestamp"][-1]
            layers.append((shown.filter(pl.col("timestamp").is_between(began, ended)), _ALERT, 2, "."))
        for table, colour, width, marker in layers:
            if table.height:
                chart.lines(table, color=colour, linewidth=width, marker=marker, markersize=4)
                miles = geo.distance_km(positions(table), lowest) / KM_PER_NM
                breaks = np.flatnonzero(run_starts(table["flight_id"].rle_id().to_numpy()))
                points = (np.insert(values, breaks, np.nan) for values in (miles, numbers(table, "altitude")))
                profile.plot(*points, color=colour, linewidth=width, marker=marker, markersize=4)
        plan.locator_params(nbins=5)
        profile.set(xlabel="NM from its lowest point", ylabel="altitude, ft")
        start = flight["timestamp"][0]
        minutes = (flight["timestamp"] - start).dt.total_milliseconds() / 60_000
        timeline.plot(minutes, flight["score"].to_numpy(), color=_FLIGHT)
        for raised in alerts["raised_at"].head(MOST_LISTED):
            timeline.axvline((raised - start).total_seconds() / 60, color=_ALERT, linewidth=1)
        timeline.set(xlabel=f"minutes from {start:%Y-%m-%d %H:%M} UTC", ylabel="score")
        return drawing

    def _neighbours(self, name: str, centre: Array, lowest: Array) -> pl.DataFrame:
        def within(place: Array, km: float) -> Array:
            near: Array = self._traffic_at @ place >= np.cos(km / geo.EARTH_RADIUS_KM)
            return near

        ids = self._traffic["flight_id"]
        near = ids.filter(within(centre, NEAR_KM) | within(lowest, NEAR_KM)).unique(maintain_order=True)
        near = near.filter(near != name).gather_every(len(near) // NEIGHBOURS + 1)
        return self._traffic.filter(ids.is_in(near.implode()) & pl.Series(within(centre, SHOWN_KM)))


def write_evaluation_report(evaluation: "Evaluation", path: Path) -> None:
    benches = rounded(evaluation.benches)
    text = "Means over the variants, and the median latency of all. A miss counts as an infinite latency."
    sections = [Section("Both benches", text, table=benches.filter(variant="all").drop("variant"))]
    pooled = "The curves pool all variants. Precision is for equal numbers of injected and normal windows."
    for bench, curves in evaluation.curves.items():
        drawing = figure()
        roc, precision = drawing.subplots(1, 2)
        for name, curve in curves.items():
            roc.plot(curve.false_alarms, curve.found, label=name)
            precision.plot(curve.found, curve.precision)
        roc.set(xscale="log", xlim=(1e-3, 1), xlabel="false alarms", ylabel="found", title="ROC")
        precision.set(xlabel="found", ylabel="precision", title="Precision and recall")
        drawing.legend(loc="outside right upper")
        sections += [
            Section(f"The {bench} bench", pooled, [drawing]),
            Section(
                f"Confusion matrices: {bench}", table=evaluation.confusion.filter(bench=bench).drop("bench")
            ),
            Section(f"Each variant: {bench}", table=benches.filter(bench=bench).drop("bench")),
        ]
    for title, table in (("Real go-arounds", evaluation.go_arounds), ("Alerts", evaluation.alert_rates)):
        if table.height:
            sections.append(Section(title, table=rounded(table)))
    write_report(path, "Anomaly detectors compared", evaluation.summary, sections)
