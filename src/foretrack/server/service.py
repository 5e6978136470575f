"""What a running server holds, and the dependencies through which routes get it."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Literal

import polars as pl
from fastapi import Depends, HTTPException, Query, Request

from foretrack.airspace.volumes import Airspace
from foretrack.live.watch import Watch
from foretrack.readers import ReadOptions
from foretrack.server.frames import Frames
from foretrack.server.wire import Box

if TYPE_CHECKING:
    from foretrack.live.flow import Flow
    from foretrack.live.picture import Picture

MAIN = "main"


@dataclass
class Source:
    """A feed or replay that is being watched. ``tracks`` is all of a replay's table."""

    id: str
    name: str
    kind: Literal["feed", "replay", "upload"]
    watch: Watch
    tracks: pl.DataFrame | None = None
    credit: str = ""
    bounds: Box | None = None
    notices: list[str] = field(default_factory=list)
    used_at: float = field(default_factory=time.monotonic)
    frames: Frames = field(init=False)

    def __post_init__(self) -> None:
        self.frames = Frames(self.id, self.watch)


@dataclass
class Service:
    """``sources`` begins with the main one. ``flights`` and ``reading`` are those of the command line."""

    sources: dict[str, Source]
    sectors: Airspace | None = None
    illustrative: bool = False
    flights: list[str] = field(default_factory=list)
    reading: ReadOptions = field(default_factory=ReadOptions)
    flow: "Flow | None" = None
    streams: int = 0
    closing: bool = False

    @property
    def main(self) -> Source:
        return self.sources[MAIN]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]


async def _source(
    service: Served, source: Annotated[str, Query(description="An `id` from `/api/sources`.")] = MAIN
) -> Source:
    if (found := service.sources.get(source)) is None:
        raise HTTPException(404, "there is no such source")
    found.used_at = time.monotonic()
    return found


Chosen = Annotated[Source, Depends(_source)]


async def _picture(source: Chosen) -> "Picture":
    if (picture := source.watch.snapshot.picture) is None:
        raise HTTPException(503, "the first cycle has not ended yet", {"Retry-After": "1"})
    return picture


Current = Annotated["Picture", Depends(_picture)]
