"""Rule-made labels for whole flights. They look ahead, so they serve training and scoring only."""

import numpy as np

from foretrack import geo
from foretrack.anomaly.evidence import Evidence
from foretrack.arrays import Array, latest
from foretrack.forecast.spec import Site
from foretrack.tracks.schema import column
from foretrack.units import KM_PER_NM

EMERGENCY_CODES = {"7500": "unlawful interference", "7600": "radio failure", "7700": "general emergency"}


def went_around(evidence: Evidence, site: Site) -> Array:
    """Mark the flights that start beyond 20 NM, come below 1,500 ft within 5 NM, and then spend 50 s above
    2,300 ft beyond 5 NM. Heights are above the field."""
    fixes = evidence.fixes
    miles = geo.distance_km(fixes.position, site.centre) / KM_PER_NM
    height = fixes.altitude - site.elevation_ft
    low = (miles < 5) & (height < 1500)
    away_again = low[latest(low | fixes.starts)] & (miles > 5) & (height > 2300)
    spent_ms = np.bincount(fixes.flight, np.minimum(fixes.step_ms, 10_000) * away_again, len(fixes.first))
    marked: Array = (miles[fixes.first] > 20) & (spent_ms >= 50_000)
    return marked


def declares_emergency(evidence: Evidence) -> Array:
    """Mark the fixes that squawk an emergency code."""
    return column(evidence.tracks, "squawk").is_in(list(EMERGENCY_CODES)).fill_null(False).to_numpy()


def abnormal(evidence: Evidence, site: Site | None) -> Array:
    """The flights that SADAR keeps out of training."""
    marked = np.bincount(evidence.flight, declares_emergency(evidence), len(evidence.first)) > 0
    return marked | went_around(evidence, site) if site else marked
