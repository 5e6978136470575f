"""One flight in detail, the alerts, and the controls of a replay."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import polars as pl
from fastapi import APIRouter, HTTPException, Query

from foretrack.feeds.replay import Replay
from foretrack.live import history
from foretrack.server.service import Chosen, Current
from foretrack.server.wire import Acknowledgement, Alert, FlightDetail, ReplayChange, ReplayState

router = APIRouter(prefix="/api", tags=["live"])

Milliseconds = Annotated[int | None, Query(ge=0, le=10**13)]


@router.get("/flight")
def flight(flight_id: str, picture: Current) -> FlightDetail:
    """A flight that is being tracked: its fixes and scores, its forecast and the other paths it may take."""
    row = picture.aircraft.filter(flight_id=flight_id).with_columns(
        landing_ms=pl.col("landing_at").dt.epoch("ms")
    )
    if row.is_empty() or (found := picture.flight(flight_id)) is None:
        raise HTTPException(404, "that flight is not being tracked")
    track = found.track.filter("sound").select(
        "latitude",
        "longitude",
        "altitude",
        pl.col("score").round(2),
        time_ms=pl.col("timestamp").dt.epoch("ms"),
    )
    alternatives = found.alternatives.group_by("alternative", maintain_order=True).agg(
        pl.col("weight").first(), points=pl.struct("horizon", "latitude", "longitude", "altitude")
    )
    paths = {"track": track, "forecast": found.forecast, "alternatives": alternatives}
    rows = {name: table.to_dicts() for name, table in paths.items()}
    return FlightDetail.model_validate(row.row(0, named=True) | rows | {"now_ms": picture.now_ms})


@router.get("/alerts")
def alerts(
    source: Chosen,
    since_ms: Milliseconds = None,
    until_ms: Milliseconds = None,
    acknowledged: bool | None = None,
    kind: str | None = None,
    flight_id: str | None = None,
    limit: Annotated[int, Query(ge=0, le=history.LARGEST_PAGE)] = 200,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> list[Alert]:
    """The stored alerts, the newest first. For a replay, `until_ms` is its clock by default."""
    if until_ms is None and (playback := source.watch.snapshot.playback):
        # Times are stored to the microsecond.
        until_ms = playback.now_ms + 1
    found = source.watch.history.find(
        since=None if since_ms is None else since_ms / 1000,
        until=None if until_ms is None else until_ms / 1000,
        acknowledged=acknowledged,
        kind=kind,
        flight_id=flight_id,
        limit=limit,
        offset=offset,
    )
    return [_on_the_wire(alert) for alert in found]


@router.put("/alerts/{alert_id}/acknowledgement")
def acknowledge(alert_id: int, change: Acknowledgement, source: Chosen) -> Alert:
    """Acknowledge an alert, or take that back."""
    if (alert := source.watch.history.acknowledge(alert_id, change.acknowledged)) is None:
        raise HTTPException(404, "there is no such alert")
    source.watch.alerts_version += 1
    source.watch.wake()
    return _on_the_wire(alert)


@router.patch("/replay")
def steer_replay(change: ReplayChange, source: Chosen) -> ReplayState:
    """Pause, play, change speed or seek. Every client of this source sees the change."""
    replay = source.watch.feed
    if not isinstance(replay, Replay):
        raise HTTPException(409, "this source is a live feed")
    if change.speed is not None:
        replay.set_speed(change.speed)
    if change.seek_ms is not None:
        replay.seek(change.seek_ms)
    if change.paused is not None:
        (replay.pause if change.paused else replay.play)()
    source.watch.wake()
    return ReplayState(**asdict(replay.playback()))


def _on_the_wire(alert: history.Alert) -> Alert:
    times = {f"{name}_ms": _ms(getattr(alert, f"{name}_at")) for name in ("raised", "ended", "acknowledged")}
    return Alert.model_validate(vars(alert) | times)


def _ms(time: datetime | None) -> int | None:
    return None if time is None else round(time.timestamp() * 1000)
