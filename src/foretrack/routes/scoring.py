"""How far flown tracks are from predicted routes."""

import numpy as np
import polars as pl

from foretrack.airspace.paths import Paths
from foretrack.airspace.volumes import Airspace
from foretrack.arrays import Array
from foretrack.tracks.legs import source_ids

FEWEST_FIXES = 10
WITHIN_NM = (6, 15, 30)
LONGEST_RATIO = 1.2


class Judge:
    """Scores routes against the fixes inside one outline, for flights that have ten or more there."""

    def __init__(self, tracks: pl.DataFrame, outline: Airspace) -> None:
        self.outline = outline
        fixes = tracks.select(source_ids(tracks["flight_id"]), "latitude", "longitude", "timestamp")
        paths, firsts = Paths.of(fixes.sort("flight_id", maintain_order=True))
        inside = outline.covers(paths.position)
        scored = np.flatnonzero(np.bincount(paths.owner[inside], minlength=len(paths)) >= FEWEST_FIXES)
        self.ids = firsts["flight_id"][scored]
        self._flown_nm = outline.nm_over(paths.take(scored)) if len(scored) else np.zeros(0)
        counts = np.bincount(paths.owner[inside], minlength=len(paths))
        self._fixes = Paths(counts, paths.position[inside]).take(scored)

    def errors(self, routes: Paths, ids: pl.Series, planned_nm: Array) -> pl.DataFrame:
        """Each flight's mean and largest distance. A route far longer than both plan and track is a miss."""
        flight = ids.replace_strict(self.ids, np.arange(len(self.ids)), default=-1).to_numpy()
        rows = np.flatnonzero(flight >= 0)
        if not len(rows):
            schema = {
                "flight_id": pl.String,
                "mean_nm": pl.Float64,
                "largest_nm": pl.Float64,
                "miss": pl.Boolean,
            }
            return pl.DataFrame(schema=schema)
        fixes, routes = self._fixes.take(flight[rows]), routes.take(rows)
        off = routes.distance_from(fixes.owner, fixes.position)
        longest_nm = LONGEST_RATIO * np.maximum(planned_nm[rows], self._flown_nm[flight[rows]])
        return pl.DataFrame(
            {
                "flight_id": ids[rows],
                "mean_nm": np.add.reduceat(off, fixes.first) / fixes.counts,
                "largest_nm": np.maximum.reduceat(off, fixes.first),
                "miss": self.outline.nm_over(routes) > longest_nm,
            }
        )


def summary() -> list[pl.Expr]:
    """The columns of the 6 / 15 / 30 NM table, over rows of ``Judge.errors``."""
    shares = [
        (100 * ((pl.col("largest_nm") <= nm) & ~pl.col("miss")).mean()).round(1).alias(f"within_{nm}_nm")
        for nm in WITHIN_NM
    ]
    return [pl.len().alias("flights"), *shares, pl.col("mean_nm").mean().round(2)]
