"""What is being watched, and track files that users drop to replay beside it."""

import secrets
import threading
import time
from contextlib import ExitStack, closing
from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from foretrack.feeds.replay import Replay
from foretrack.live.history import History
from foretrack.live.watch import Watch
from foretrack.output.text import printable
from foretrack.readers import Reading
from foretrack.server.maps import bounds
from foretrack.server.posted import TRACKS_BODY, UNNAMED, Body, Options, collected, posted_tracks
from foretrack.server.service import Served, Service, Source
from foretrack.server.wire import SourceInfo

MOST_UPLOADS = 4
UNWATCHED_S = 600

router = APIRouter(prefix="/api/sources", tags=["sources"])


class Uploads:
    """Each has its own thread, sky and history in memory, so the main source never notices it."""

    def __init__(self, service: Service) -> None:
        self._service, self._lock = service, threading.RLock()
        self._open: dict[str, ExitStack] = {}

    def add(self, reading: Reading, name: str) -> Source:
        """Past the limit, the one that has gone unwatched for longest makes room."""
        main, replay = self._service.main.watch, Replay(reading, name=name)
        with self._lock, ExitStack() as stack:
            if len(self._open) >= MOST_UPLOADS:
                self.remove(min(self._open, key=lambda each: self._service.sources[each].used_at))
            history = stack.enter_context(closing(History()))
            watch = stack.enter_context(Watch(replay, main.forecaster, main.monitor, history))
            source = Source(secrets.token_hex(4), name, "upload", watch, replay.tracks)
            # A new dict, since other threads may be going through the old one.
            self._service.sources = self._service.sources | {source.id: source}
            self._open[source.id] = stack.pop_all()
        return source

    def remove(self, source_id: str) -> bool:
        with self._lock:
            if (stack := self._open.pop(source_id, None)) is None:
                return False
            self._service.sources = {
                key: one for key, one in self._service.sources.items() if key != source_id
            }
        stack.close()
        return True

    def remove_unwatched(self, for_s: float = UNWATCHED_S) -> None:
        for source in self._service.sources.values():
            if time.monotonic() - source.used_at >= for_s:
                self.remove(source.id)


@router.get("")
def sources(service: Served) -> list[SourceInfo]:
    """The main source comes first."""
    return [_described(source) for source in service.sources.values()]


@router.post("", status_code=201, openapi_extra=TRACKS_BODY)
def upload(
    request: Request,
    options: Options,
    body: Body,
    name: Annotated[
        str, Query(max_length=1000, description="Only a label: the content tells the format.")
    ] = "",
) -> SourceInfo:
    """Replay a track file beside the other sources. Its alerts stay in memory, and go to no webhook."""
    label = printable(PureWindowsPath(name).name)[:100] or UNNAMED
    with collected() as notices:
        source = request.app.state.uploads.add(posted_tracks(body, options, label), label)
    source.notices = notices
    return _described(source)


@router.delete("/{source_id}", status_code=204)
def remove(request: Request, source_id: str) -> None:
    """End the replay of a posted file."""
    if not request.app.state.uploads.remove(source_id):
        raise HTTPException(404, "no posted file has that id")


def _described(source: Source) -> SourceInfo:
    watch = source.watch
    return SourceInfo(
        id=source.id,
        name=source.name,
        kind=source.kind,
        forecast_model=watch.forecaster.method.name,
        anomaly_model=watch.monitor.detector.name,
        threshold=watch.monitor.threshold,
        credit=source.credit,
        notices=source.notices,
        bounds=bounds(source),
    )
