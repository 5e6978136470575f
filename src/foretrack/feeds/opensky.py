"""OpenSky's REST API: signing in, and making a day's credits last the day."""

import logging
import os
import time
from bisect import bisect_left
from pathlib import Path

import httpx
import msgspec

from foretrack.errors import InputError
from foretrack.feeds import polling, web
from foretrack.feeds.listener import Outage
from foretrack.files import read_within

log = logging.getLogger(__name__)

API = "https://opensky-network.org/api"
TOKEN_URL = "https://auth.opensky-network.org/auth/realms/opensky-network/protocol/openid-connect/token"
ANONYMOUS_CREDITS, ACCOUNT_CREDITS = 400, 4000
# A request costs one credit, and one more for each of these square degrees that its box exceeds.
PRICE_STEPS = (25, 100, 400)
DAY_S = 86400
RENEW_EARLY_S = 30
_ADVICE = (
    " Forecasts and scores need a fix a minute or more: set OPENSKY_CLIENT_ID and OPENSKY_CLIENT_SECRET "
    "for ten times the credits, or spend them sooner with --poll."
)


class _Credentials(msgspec.Struct, rename="camel"):
    client_id: str
    client_secret: str


class _Token(msgspec.Struct):
    access_token: str
    expires_in: float = 1800


def api() -> httpx.URL:
    base = os.environ.get("FORETRACK_OPENSKY_URL") or API
    return web.web_address(base.rstrip("/") + "/", "FORETRACK_OPENSKY_URL")


class OpenSky(polling.Poller):
    """Unless ``every_s`` is given, it polls as often as it can keep up all day."""

    def __init__(self, url: httpx.URL, every_s: float | None = None) -> None:
        super().__init__("OpenSky", url, polling.SERVICE, every_s)
        # A server that only speaks OpenSky's format gets no token.
        is_opensky = (url.scheme, url.netloc) == (api().scheme, api().netloc)
        self._credentials = _credentials() if is_opensky else None
        token_url = os.environ.get("FORETRACK_OPENSKY_TOKEN_URL") or TOKEN_URL
        self._token_url = web.web_address(token_url, "FORETRACK_OPENSKY_TOKEN_URL")
        self._token, self._token_until = "", 0.0
        self._price, self._credits, self._is_paced = _price(url.params), 0, every_s is None
        self._allow(ACCOUNT_CREDITS if self._credentials else ANONYMOUS_CREDITS)
        hours = self._credits / self._price * self.every_s / 3600
        log.log(
            logging.INFO if self._credentials else logging.WARNING,
            "OpenSky is polled every %.0f s, at which its %s credits a day last %.1f hours.%s",
            *(self.every_s, f"{self._credits:,}", hours),
            "" if self._credentials else _ADVICE,
        )

    def fetch(self, client: httpx.Client, url: httpx.URL) -> bytes:
        try:
            return self._states(client, url)
        except web.Refusal as refusal:
            if refusal.status != 401 or not self._credentials:
                raise
        self._token_until = 0
        return self._states(client, url)

    def _states(self, client: httpx.Client, url: httpx.URL) -> bytes:
        if self._credentials and time.monotonic() >= self._token_until:
            self._sign_in(client, self._credentials)
        headers = {"Authorization": f"Bearer {self._token}"} if self._credentials else {}
        with web.request(client, "GET", url, headers=headers) as response:
            # Feeders and licensed users have more credits, which only this header tells.
            remaining = response.headers.get("X-Rate-Limit-Remaining", "")
            self._allow(int(remaining[:9]) if remaining.isdecimal() else 0)
            return web.body_of(response)

    def _allow(self, credits: int) -> None:
        self._credits = max(self._credits, credits)
        if self._is_paced:
            self.every_s = max(DAY_S * self._price / self._credits, polling.SERVICE.shortest_s)

    def _sign_in(self, client: httpx.Client, credentials: _Credentials) -> None:
        form = {"grant_type": "client_credentials", **msgspec.structs.asdict(credentials)}
        try:
            with web.request(client, "POST", self._token_url, data=form) as response:
                token = msgspec.json.decode(web.body_of(response), type=_Token, strict=False)
        except Outage as outage:
            is_rejected = isinstance(outage, web.Refusal) and outage.status in (400, 401)
            why = "the client id or secret is wrong" if is_rejected else outage
            raise Outage(f"cannot sign in: {why}", outage.wait_s) from None
        except msgspec.DecodeError:
            raise Outage("cannot sign in: the reply holds no token") from None
        self._token, self._token_until = (
            token.access_token,
            time.monotonic() + token.expires_in - RENEW_EARLY_S,
        )


def _credentials() -> _Credentials | None:
    client_id, secret = (os.environ.get(f"OPENSKY_CLIENT_{part}", "").strip() for part in ("ID", "SECRET"))
    if client_id and secret:
        return _Credentials(client_id, secret)
    if client_id or secret:
        raise InputError("set both OPENSKY_CLIENT_ID and OPENSKY_CLIENT_SECRET, or neither")
    if not (path := os.environ.get("OPENSKY_CREDENTIALS")):
        return None
    # The messages leave the variable's value out, in case it is the secret itself.
    try:
        content = read_within(Path(path).expanduser(), 4096, "credentials")
        return msgspec.json.decode(content.decode("utf-8-sig"), type=_Credentials)
    except OSError as error:
        raise InputError(f"cannot read the file that OPENSKY_CREDENTIALS names: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError, InputError):
        raise InputError(
            "the file that OPENSKY_CREDENTIALS names is not JSON with clientId and clientSecret"
        ) from None


def _price(query: httpx.QueryParams) -> int:
    try:
        south, west, north, east = (float(query[name]) for name in ("lamin", "lomin", "lamax", "lomax"))
    except (KeyError, ValueError):
        return len(PRICE_STEPS) + 1
    return 1 + bisect_left(PRICE_STEPS, round(abs((north - south) * (east - west)), 6))
