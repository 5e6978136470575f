"""Stand-ins for a receiver and a web service, on this machine's loopback address."""

import json
import queue
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl


def until(condition, patience_s=30):
    """The condition's first true value."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def gather(feed, count):
    """Take batches until they hold this many fixes."""
    tables = []

    def has_enough():
        batch = feed.take()
        assert (batch.tracks["timestamp"].dt.epoch("ms") <= batch.now_ms).all()
        tables.append(batch.tracks)
        return sum(table.height for table in tables) >= count

    until(has_enough)
    return pl.concat(tables, how="diagonal")


def sbs(kind=3, address="4CA7B3", at_s=None, **values):
    names = ("callsign", "altitude", "speed", "track", "latitude", "longitude", "rate", "squawk")
    at = datetime.fromtimestamp(time.time() if at_s is None else at_s, UTC).strftime("%Y/%m/%d,%H:%M:%S.%f")[
        :-3
    ]
    fields = ",".join(str(values.get(name, "")) for name in names)
    return f"MSG,{kind},1,1,{address},1,{at},{at},{fields},0,0,0,0\r\n".encode()


def position(latitude, at_s=None, address="4CA7B3"):
    return sbs(3, address, at_s, altitude=35000, latitude=latitude, longitude=2.5)


class Receiver:
    """A TCP port. ``accept`` gives each client's connection in turn."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.settimeout(30)
        self.address = "{}:{}".format(*self._socket.getsockname())
        self._connections = []

    def accept(self):
        self._connections.append(self._socket.accept()[0])
        return self._connections[-1]

    def close(self):
        for each in (self._socket, *self._connections):
            each.close()


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    at: float


class Service:
    """Gives the ``scripted`` replies first, and then what ``answer(request)`` returns.

    A reply is a JSON value, bytes, a status, a (status, headers, body) triple, or None to hang up.
    """

    def __init__(self):
        self.requests, self.scripted, self.answer = [], queue.SimpleQueue(), lambda request: 200
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with suppress(ConnectionError):
                    service._reply(self, Request(self.path, dict(self.headers), body, time.monotonic()))

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = "{}:{}".format(*self._server.server_address)
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *replies):
        for reply in replies:
            self.scripted.put(reply)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _reply(self, handler, request):
        reply = self.answer(request) if self.scripted.empty() else self.scripted.get()
        self.requests.append(request)
        if reply is None:
            return
        if not isinstance(reply, tuple):
            reply = (reply, {}, b"") if isinstance(reply, int) else (200, {}, reply)
        status, headers, body = reply
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        handler.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)
