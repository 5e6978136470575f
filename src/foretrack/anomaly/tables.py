"""The table of alerts, and the ranking of flights."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foretrack.anomaly.episodes import Episodes
from foretrack.anomaly.evidence import Evidence
from foretrack.arrays import Array


def alerts_table(evidence: Evidence, score: Array, found: Sequence[Episodes]) -> pl.DataFrame:
    """The position is where the alert was raised, and ``score`` is the highest from then until it ended."""
    first, last = (np.concatenate([getattr(one, end) for one in found]) for end in ("first", "last"))
    peaks = [np.fmax.reduce(score[begin : end + 1]) for begin, end in zip(first, last, strict=True)]
    alerts = evidence.tracks[first].select(
        "flight_id",
        kind=pl.Series([one.kind for one in found for _ in one.first], dtype=pl.String),
        raised_at="timestamp",
        ended_at=evidence.tracks["timestamp"][last],
        score=pl.Series(np.array(peaks, float), nan_to_null=True).round(2),
        reason=pl.Series([text for one in found for text in one.reasons], dtype=pl.String),
        latitude="latitude",
        longitude="longitude",
        altitude="altitude",
    )
    return in_order(alerts)


def in_order(alerts: pl.DataFrame) -> pl.DataFrame:
    return alerts.sort("raised_at", "flight_id", "kind")


def ranking(evidence: Evidence, score: Array, alerts: pl.DataFrame) -> pl.DataFrame:
    """Flights with alerts come first, and then the higher scores."""
    peak = evidence.by_flight(np.arange(len(score)), np.nan_to_num(score, nan=-np.inf))
    flights = evidence.tracks[evidence.first].select(
        "flight_id",
        began="timestamp",
        score=pl.Series(np.where(peak > -np.inf, peak, np.nan), nan_to_null=True),
    )
    alerted = alerts.group_by("flight_id").agg(
        alerts=pl.len(),
        kinds=pl.col("kind").unique(maintain_order=True).str.join(", "),
        reason=pl.col("reason").first(),
    )
    ranked = flights.join(alerted, on="flight_id", how="left").sort(
        pl.col("alerts").is_null(), -pl.col("score"), "flight_id", nulls_last=True
    )
    return ranked.with_columns(pl.col("alerts").fill_null(0), pl.col("score").round(2)).with_row_index(
        "rank", 1
    )
