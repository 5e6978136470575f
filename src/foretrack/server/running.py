"""Listening on a port until told to stop."""

import asyncio
import errno
import logging
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import uvicorn

from foretrack.errors import InputError
from foretrack.server.app import create_app
from foretrack.server.guards import Access, is_loopback
from foretrack.server.service import Service
from foretrack.server.streaming import STALLED_S

log = logging.getLogger(__name__)

USUAL_PORT = 8000
CLOSING_GRACE_S = 1
# Where the system has them: queue little for a slow client, and drop one that takes nothing.
_TCP_OPTIONS = {"TCP_NOTSENT_LOWAT": 64 << 10, "TCP_USER_TIMEOUT": STALLED_S * 1000, "TCP_NODELAY": 1}


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int | None = None
    access: Access = field(default_factory=Access)

    def listen(self, or_any_port: bool = False) -> socket.socket:
        """With ``or_any_port``, a free port stands in for the usual one, but never for one that was asked for."""
        host, port = self.host.strip("[]"), USUAL_PORT if self.port is None else self.port
        if not self.access.has_token and (self.access.hosts or not is_loopback(host)):
            raise InputError(
                f"{'--allow-host' if is_loopback(host) else f'--host {host}'} lets other machines in, so it needs "
                "a token: set FORETRACK_TOKEN or give --token-file. 'openssl rand -hex 24' makes one"
            )
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, backlog=1024)
        except (OSError, TypeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
            if or_any_port and self.port is None:
                return replace(self, port=0).listen()
            raise InputError(f"port {port} is taken; choose another with --port") from None
        for name, value in _TCP_OPTIONS.items():
            with suppress(AttributeError, OSError):
                listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        return listener


def run(service: Service, listener: socket.socket, access: Access, browser: bool = False) -> None:
    url = url_of(listener)

    def announce() -> None:
        log.info("Foretrack is at %s", url)
        log.info("Its API is described at /docs. Ctrl-C stops it.")
        if browser:
            webbrowser.open(url)

    Server(service, access, announce).run([listener])


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    def __init__(self, service: Service, access: Access, ready: Callable[[], object] = lambda: None) -> None:
        app = create_app(service, access)
        # No access log: a URL may hold anything.
        super().__init__(
            uvicorn.Config(app, access_log=False, log_level="error", ws="none", proxy_headers=False)
        )
        self._service, self._ready = service, ready
        logging.getLogger("uvicorn.error").addFilter(_is_news)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # A browser's launcher may not return until the browser is closed.
        threading.Thread(target=self._ready, daemon=True).start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn would wait for ever on a client that reads nothing."""
        self._service.closing = True
        asyncio.get_running_loop().call_later(CLOSING_GRACE_S, self._cut_connections)
        await super().shutdown(sockets)

    def _cut_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _is_news(record: logging.LogRecord) -> bool:
    """A stalled stream is cut short on purpose."""
    return "without completing response" not in record.getMessage()
