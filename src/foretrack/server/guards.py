"""Who may talk to the server, and how much they may send."""

import hmac
import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress

import anyio
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foretrack.errors import InputError
from foretrack.server.wire import Login

SHORTEST_TOKEN = 16
LARGEST_BODY_BYTES = 32 << 20
LARGEST_STRANGERS_BODY_BYTES = 4096
BODY_PATIENCE_S = 30
SESSION_S = 30 * 86400
LOGIN = "/api/login"
POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?")
_SET_BY_PROXIES = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return False


def _host_name(host: str) -> str:
    """Without port or brackets. Empty if it is no host."""
    match = _HOST.fullmatch(host)
    return (match["ipv6"] or match["name"]) if match else ""


class Access:
    """``hosts`` are the names, beside its addresses, under which a server with a token is reached."""

    def __init__(self, token: str | None = None, hosts: Iterable[str] = ()) -> None:
        if token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},1024}}", token):
            raise InputError(f"the token must be {SHORTEST_TOKEN} to 1,024 ASCII characters, with no spaces")
        self._token = token
        self.hosts = {host.lower() for host in hosts}
        for host in self.hosts:
            if not _host_name(host):
                raise InputError(f"{host}: write a host as radar.example.org or radar.example.org:8443")
        # Browsers send a cookie to every port of a host, so it does not hold the token itself.
        self.session = hmac.new((token or "").encode(), b"foretrack session", "sha256").hexdigest()
        self.cookie = f"foretrack_{self.session[:8]}"

    @property
    def has_token(self) -> bool:
        return self._token is not None

    def is_token(self, offered: str) -> bool:
        return self._token is None or _same(offered, self._token)

    def admits(self, request: Request) -> bool:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        by_header = self.is_token(offered.strip() if scheme.lower() == "bearer" else "")
        return by_header or _same(request.cookies.get(self.cookie, ""), self.session)

    def check_host(self, request: Request) -> None:
        """A page can point its own name at this machine, but it cannot make its name an address."""
        name = _host_name(request.headers.get("host", "").lower())
        if self.has_token:
            if not (is_loopback(name) or _is_address(name) or name in set(map(_host_name, self.hosts))):
                raise HTTPException(
                    400, "this server does not go by that name; start it with --allow-host NAME"
                )
        elif not is_loopback(name):
            raise HTTPException(400, "without a token, this server answers only at localhost")
        elif any(header in request.headers for header in _SET_BY_PROXIES):
            raise HTTPException(403, "behind a proxy, this server needs a token; set FORETRACK_TOKEN")

    def check_origin(self, request: Request) -> None:
        """Another port of the same host is another origin, though browsers send it the same cookies."""
        headers = request.headers
        if "origin" in headers:
            scheme, _, origin = headers["origin"].lower().partition("://")
            is_own = scheme in ("http", "https") and origin in (headers["host"].lower(), *self.hosts)
        else:
            is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
            is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
            is_own = is_link or not is_foreign
        if not is_own:
            raise HTTPException(
                403, "requests from other sites are refused; behind a proxy, use --allow-host"
            )


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _is_private(path: str) -> bool:
    """The console's files, the API's description and the health check hold no flights."""
    return path.startswith(("/api/", "/metrics")) and path != LOGIN


class Guard:
    """Stands before every route. A route may raise ``request.state.body_limit`` before it reads the body."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        try:
            self._check(request)
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, send_with_headers)
        return await self._app(scope, _limited(request, receive), send_with_headers)

    def _check(self, request: Request) -> None:
        self._access.check_host(request)
        self._access.check_origin(request)
        admitted = request.state.admitted = self._access.admits(request)
        if not admitted and _is_private(request.scope["path"]):
            raise HTTPException(401, "this needs the server's token", {"WWW-Authenticate": "Bearer"})
        request.state.body_limit = LARGEST_BODY_BYTES if admitted else LARGEST_STRANGERS_BODY_BYTES


def _limited(request: Request, receive: Receive) -> Receive:
    """Counts what arrives, since a chunked body states no length."""
    stated = request.headers.get("content-length", "")
    size, is_whole = 0, False

    def check(size: int) -> None:
        if size > (limit := request.state.body_limit):
            raise HTTPException(413, f"the request is over {limit:,} bytes, the limit")

    async def receive_within_limit() -> Message:
        nonlocal size, is_whole
        if is_whole or request.method == "GET":
            return await receive()
        check(int(stated) if stated.isdecimal() else 0)
        with anyio.move_on_after(BODY_PATIENCE_S):
            message = await receive()
            size += len(message.get("body", b""))
            is_whole = not message.get("more_body")
            check(size)
            return message
        raise HTTPException(408, f"nothing more of the request came for {BODY_PATIENCE_S} s")

    return receive_within_limit


router = APIRouter(tags=["access"])


@router.post(LOGIN, status_code=204)
async def log_in(login: Login, request: Request, response: Response) -> None:
    """Trade the token for a cookie. Programs send `Authorization: Bearer TOKEN` with each request instead."""
    access: Access = request.app.state.access
    if not access.is_token(login.token.strip()):
        raise HTTPException(401, "that is not the server's token")
    is_secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        access.cookie, access.session, SESSION_S, secure=is_secure, httponly=True, samesite="strict"
    )
