"""Each cycle's picture as JSON, encoded once for all clients, and only if there is any."""

import asyncio
from dataclasses import asdict
from typing import Any

import numpy as np
import orjson
import polars as pl

from foretrack.live.failures import FAILURES, report
from foretrack.live.picture import Picture
from foretrack.live.watch import Snapshot, Watch
from foretrack.server.wire import (
    OFFSET_DEGREES,
    TRAIL_POINTS,
    TRAIL_STEP_S,
    VECTOR_HORIZONS_S,
    Aircraft,
    Conflict,
    ReplayState,
)

MOST_CONFLICTS = 200
_NO_TRAFFIC: dict[str, Any] = {"aircraft": {name: [] for name in Aircraft.model_fields}, "conflicts": []}


class Frames:
    def __init__(self, source: str, watch: Watch) -> None:
        self._source, self._watch, self._turn = source, watch, asyncio.Lock()
        self._cycle, self._frame = -1, b""
        self._picture: Picture | None = None
        self._traffic = _NO_TRAFFIC
        self._error: str | None = None

    async def newest(self) -> tuple[int, bytes]:
        """The cycle's number and its ``LivePicture``."""
        async with self._turn:
            snapshot = self._watch.snapshot
            if snapshot.cycle != self._cycle:
                # Not in the pool that routes use, where long requests could keep it waiting.
                self._frame, self._cycle = await asyncio.to_thread(self.encode, snapshot), snapshot.cycle
            return self._cycle, self._frame

    def encode(self, snapshot: Snapshot) -> bytes:
        picture, playback = snapshot.picture, snapshot.playback
        if picture is not None and picture is not self._picture:
            try:
                self._traffic, self._picture, self._error = _traffic(picture), picture, None
            except FAILURES as error:
                self._error = report("forecasting", error, self._error)
        state = {
            "source": self._source,
            "cycle": snapshot.cycle,
            "run": snapshot.run,
            "now_ms": picture and picture.now_ms,
            "feed": snapshot.status,
            "replay": playback and ReplayState(**asdict(playback)).model_dump(),
            "error": snapshot.error or self._error,
            "alerts_version": self._watch.alerts_version,
        }
        return orjson.dumps(state | self._traffic)


def _traffic(picture: Picture) -> dict[str, Any]:
    aircraft = picture.aircraft
    forecasts = picture.forecasts(np.array(VECTOR_HORIZONS_S, np.int32))
    trails = picture.trails(TRAIL_POINTS, TRAIL_STEP_S)
    for name, points, order in (("trail", trails, "timestamp"), ("vector", forecasts, "horizon")):
        offsets = _offsets(picture.aircraft, points.sort(order), name)
        aircraft = aircraft.join(offsets, on="flight_id", how="left", maintain_order="left")
    columns = aircraft.with_columns(
        pl.col("latitude", "longitude").cast(pl.Float64).round(5),
        pl.col("altitude", "groundspeed", "track", "vertical_rate").round().cast(pl.Int32, strict=False),
        pl.col("score").cast(pl.Float64).round(2),
        pl.col("trail", "vector").fill_null([]),
        fix_ms=pl.col("timestamp").dt.epoch("ms"),
        landing_ms=pl.col("landing_at").dt.epoch("ms"),
    )
    conflicts = picture.conflicts.head(MOST_CONFLICTS).with_columns(at_ms=pl.col("at").dt.epoch("ms"))
    # As one row of lists, so that Polars writes it all and holds no lock meanwhile.
    as_columns = columns.select(pl.col(list(Aircraft.model_fields)).implode()).write_ndjson().rstrip()
    return {
        "aircraft": orjson.Fragment(as_columns),
        "conflicts": orjson.Fragment(conflicts.select(list(Conflict.model_fields)).write_json()),
    }


def _offsets(aircraft: pl.DataFrame, points: pl.DataFrame, name: str) -> pl.DataFrame:
    """For each flight, its points as flat pairs of offsets from its last fix."""
    fixes = aircraft.select("flight_id", fix_latitude="latitude", fix_longitude="longitude")
    joined = points.join(fixes, on="flight_id", maintain_order="left").drop_nans(["latitude", "longitude"])
    north = pl.col("latitude") - pl.col("fix_latitude")
    east = (pl.col("longitude") - pl.col("fix_longitude") + 180) % 360 - 180
    pair = pl.concat_list((each / OFFSET_DEGREES).round().cast(pl.Int32) for each in (north, east))
    flat = joined.select("flight_id", pair.alias(name)).explode(name)
    return flat.group_by("flight_id").agg(name)
