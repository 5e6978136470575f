"""A receiver's TCP ports."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from foretrack.feeds.decoders import Chunk, Decoder
from foretrack.feeds.listener import Outage
from foretrack.readers.reading import Reading

CONNECT_S = 10
# An idle dump1090 or readsb sends a heartbeat every 60 s.
SILENCE_S = 75
DECODE_EVERY_S = 0.5
MOST_BYTES_AT_ONCE = 2**20
WAITS_S = (1.0, 30.0)


class Port:
    def __init__(self, name: str, address: tuple[str, int], decoder: Callable[[str], Decoder]) -> None:
        self.name, self.waits_s = name, WAITS_S
        self._address, self._decoder = address, decoder(name)

    def listen(self, stop: threading.Event) -> Iterator[Reading]:
        try:
            with socket.create_connection(self._address, CONNECT_S) as connection:
                yield from self._readings(connection, stop)
        except OSError as error:
            raise Outage(f"cannot connect ({error.strerror or 'no answer'})") from None

    def _readings(self, connection: socket.socket, stop: threading.Event) -> Iterator[Reading]:
        self._decoder.start()
        heard_at, unread = time.monotonic(), 0
        while not stop.is_set():
            chunks, is_open = _receive(connection)
            if chunks and (reading := self._decoder.decode(chunks)) is not None:
                heard_at, unread = time.monotonic(), 0
                yield reading
            else:
                unread += sum(len(chunk.data) for chunk in chunks)
            is_silent = time.monotonic() - heard_at > SILENCE_S
            if unread > 4096 or (unread and is_silent):
                raise Outage(f"what it sends is not {self._decoder.format}")
            if not is_open:
                raise Outage("the receiver closed the connection")
            if is_silent:
                raise Outage(f"nothing has come for {SILENCE_S:g} s, not even a heartbeat")


def _receive(connection: socket.socket) -> tuple[list[Chunk], bool]:
    """What comes in a short while, and whether more may come. Decoding costs by the call, not by the byte."""
    chunks, size = [], 0
    until = time.monotonic() + DECODE_EVERY_S
    with suppress(ConnectionError):
        while (left_s := until - time.monotonic()) > 0 and size < MOST_BYTES_AT_ONCE:
            connection.settimeout(left_s)
            try:
                data = connection.recv(2**16)
            except TimeoutError:
                continue
            if not data:
                break
            chunks.append(Chunk(time.time(), data))
            size += len(data)
        else:
            return chunks, True
    return chunks, False
