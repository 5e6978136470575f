"""Following alerts from cycle to cycle, while their ends, scores and reasons change."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foretrack.anomaly.episodes import QUIET_S
from foretrack.anomaly.events import ACCOUNTS_FOR_S
from foretrack.arrays import Array
from foretrack.tracks.schema import TIME

SCHEMA = pl.Schema(
    {"flight_id": pl.Int64(), "kind": pl.String(), "raised_at": TIME, "ended_at": TIME, "score": pl.Float64()}
    | {"reason": pl.String()}
    | dict.fromkeys(("latitude", "longitude", "altitude"), pl.Float64())
)
# So long after its last marked fix, an alert may still change or bear on another.
MATTERS_FOR_S = max(QUIET_S, *ACCOUNTS_FOR_S.values())
_KEY = ("flight_id", "kind")


def _before(name: str) -> pl.Expr:
    return pl.col(f"{name}_before")


class Alerts:
    """``latest`` has each flight's last alert of each kind, and ``changed`` those that the last cycle touched."""

    def __init__(self) -> None:
        self.latest = self.changed = SCHEMA.to_frame()

    def update(self, parts: Sequence[pl.DataFrame]) -> None:
        """Each part holds alerts found in flights' recent fixes, and when the flight's fresh fixes ``came``."""
        parts = [part for part in parts if part.height]
        if not parts:
            self.changed = SCHEMA.to_frame()
            return
        found = pl.concat(parts).join(self.latest, on=_KEY, how="left", suffix="_before")
        same = (pl.col("raised_at") <= _before("ended_at")) & (pl.col("ended_at") >= _before("ended_at"))
        # An older one may be cut by the start of what the detector was shown.
        recent = pl.col("came") - _before("ended_at") <= pl.duration(seconds=MATTERS_FOR_S)
        continued = found.filter(same, recent).with_columns(
            *(_before(name).alias(name) for name in ("raised_at", "latitude", "longitude", "altitude")),
            score=pl.max_horizontal("score", _before("score")),
            reason=pl.coalesce("reason", _before("reason")),
        )
        differs = pl.any_horizontal(
            pl.col(name).ne_missing(_before(name)) for name in ("ended_at", "score", "reason")
        )
        raised = found.filter(~same.fill_null(False), pl.col("ended_at") >= pl.col("came"))
        self.changed = pl.concat([continued.filter(differs), raised]).select(SCHEMA.names()).sort("raised_at")
        self.latest = pl.concat([self.latest, self.changed]).unique(_KEY, keep="last", maintain_order=True)

    def keep(self, numbers: Array) -> None:
        self.latest = self.latest.filter(np.isin(self.latest["flight_id"].to_numpy(), numbers))

    def open_since(self, numbers: Array, ms: Array) -> Array:
        """When the earliest alert that may still change was raised, for these rising flights at these times."""
        since = ms.copy()
        flight = np.searchsorted(numbers, self.latest["flight_id"].to_numpy())
        raised, ended = (self.latest[name].dt.epoch("ms").to_numpy() for name in ("raised_at", "ended_at"))
        recent = ms[flight] - ended <= MATTERS_FOR_S * 1000
        np.minimum.at(since, flight[recent], raised[recent])
        return since

    def open_kinds(self, now_ms: int) -> pl.DataFrame:
        """``flight_id`` and the kind of its newest ``alert`` that is not over."""
        going_on = self.latest.filter(pl.col("ended_at").dt.epoch("ms") >= now_ms - QUIET_S * 1000)
        return going_on.group_by("flight_id").agg(alert=pl.col("kind").sort_by("raised_at", "kind").last())
