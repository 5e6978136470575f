"""The live picture, once or as a stream."""

import asyncio
import time
from collections.abc import AsyncIterator

import anyio
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from foretrack.server.service import Chosen, Served, Service, Source
from foretrack.server.wire import LivePicture

MOST_STREAMS = 64
STALLED_S = 60
POLL_S = 0.04
# A stalled client then holds copies of a piece or two, and not of whole pictures.
PIECE_BYTES = 128 << 10
# Proxies end a stream that stays silent, as it would through a long cycle.
LONGEST_SILENCE_S = 15

router = APIRouter(prefix="/api", tags=["live"])


class PictureStream(StreamingResponse):
    """Has no queue: once a client has taken a picture, it gets whichever is newest then."""

    media_type = "text/event-stream"

    def __init__(self, service: Service, source: Source, status_code: int = 200) -> None:
        super().__init__(self._events(), status_code, {"X-Accel-Buffering": "no"})
        self._service, self._source = service, source

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._service.streams >= MOST_STREAMS:
            raise HTTPException(429, f"{MOST_STREAMS} streams are open, the limit", {"Retry-After": "10"})

        async def send_unless_stalled(message: Message) -> None:
            waiting.deadline = anyio.current_time() + STALLED_S
            await send(message)
            waiting.deadline = float("inf")

        self._service.streams += 1
        try:
            with anyio.CancelScope() as waiting:
                await super().__call__(scope, receive, send_unless_stalled)
        finally:
            self._service.streams -= 1

    async def _events(self) -> AsyncIterator[bytes]:
        service, source = self._service, self._source
        cycle, sent_at = -1, time.monotonic()
        yield b"retry: 2000\n\n"
        while not service.closing and source.id in service.sources:
            now = source.used_at = time.monotonic()
            if source.watch.snapshot.cycle != cycle:
                (cycle, frame), sent_at = await source.frames.newest(), now
                for at in range(0, len(frame), PIECE_BYTES):
                    yield (b"" if at else b"data: ") + frame[at : at + PIECE_BYTES]
                yield b"\n\n"
            elif now - sent_at > LONGEST_SILENCE_S:
                sent_at = now
                yield b":\n\n"
            await asyncio.sleep(POLL_S)


@router.get("/picture", response_model=LivePicture)
async def picture(source: Chosen) -> Response:
    """The newest picture."""
    _, frame = await source.frames.newest()
    return Response(frame, media_type="application/json")


@router.get("/stream", response_class=PictureStream, responses={200: {"model": LivePicture}})
async def stream(service: Served, source: Chosen) -> Response:
    """Server-sent events, each the newest picture, about once a second. A slow client misses pictures."""
    return PictureStream(service, source)
