"""From what the user writes after ``--feed`` to a feed. No message here quotes it, as it may hold a secret."""

import math
import os
import re
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx

from foretrack import geo
from foretrack.errors import InputError
from foretrack.feeds import opensky, polling, web
from foretrack.feeds.decoders import BeastDecoder, SbsDecoder
from foretrack.feeds.feed import Feed
from foretrack.feeds.listener import Listener, Source
from foretrack.feeds.ports import Port
from foretrack.tracks.airports import airports
from foretrack.units import Duration, seconds

SPELLINGS = (
    "sbs://HOST[:30003], beast://HOST[:30005], the URL or path of an aircraft.json, "
    "adsblol:PLACE[,NM] or opensky:PLACE[,NM], where PLACE is LAT,LON or an airport's code"
)
ADSBLOL = "https://api.adsb.lol"
RADIUS_NM, ADSBLOL_WIDEST_NM = 100, 250
_PORTS = {"sbs": 30003, "beast": 30005}


def open_feed(
    url: str, *, receiver: tuple[float, float] | None = None, every: Duration | None = None
) -> Feed:
    """Start listening. ``receiver`` places Beast's aircraft on the ground, and ``every`` sets the polling."""
    return Listener(source_of(url, receiver, None if every is None else seconds(every)))


def source_of(url: str, receiver: tuple[float, float] | None = None, every_s: float | None = None) -> Source:
    url = url.strip()
    scheme, _, rest = url.partition(":")
    scheme = scheme.lower()
    if scheme in ("http", "https"):
        return _from_web(web.web_address(url, "the feed"), every_s)
    if scheme in ("adsblol", "adsb.lol"):
        return polling.Poller("adsb.lol", _adsblol_url(rest), polling.SERVICE, every_s)
    if scheme == "opensky":
        return opensky.OpenSky(opensky.api().join("states/all").copy_with(params=_box(rest)), every_s)
    if scheme in (*_PORTS, "tcp"):
        return _port(scheme, rest, receiver)
    if re.fullmatch(r"([\w.-]+|\[[\w:]+\]):\d+", url):
        return _port("tcp", url, receiver)
    path = Path(os.path.expanduser(url2pathname(urlsplit(url).path) if scheme == "file" else url))  # noqa: PTH111
    path = path / "aircraft.json" if url and os.path.isdir(path) else path  # noqa: PTH112 (any name, however long)
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"the feed is not a file that exists, nor another of these: {SPELLINGS}")
    return polling.Poller(path.name, path.absolute(), polling.RECEIVER, every_s)


def _from_web(url: httpx.URL, every_s: float | None) -> Source:
    if re.search(r"/states/(all|own)/?$", url.path):
        return opensky.OpenSky(url, every_s)
    if url.path.endswith("/") and not url.query:
        url = url.copy_with(path=url.path.removesuffix("data/") + "data/aircraft.json")
    is_service = url.host.endswith("adsb.lol") or re.search(r"/v\d/", url.path)
    return polling.Poller(web.host_of(url), url, polling.SERVICE if is_service else polling.RECEIVER, every_s)


def _port(scheme: str, rest: str, receiver: tuple[float, float] | None) -> Source:
    try:
        address = urlsplit("//" + rest.removeprefix("//"))
        host, port = address.hostname, address.port or _PORTS.get(scheme)
    except ValueError:
        host = port = None
    kind = scheme if scheme in _PORTS else {usual: name for name, usual in _PORTS.items()}.get(port or 0)
    if not (host and port and kind):
        raise InputError(
            "name the receiver's format and address, as in sbs://HOST:30003 or beast://HOST:30005"
        )
    name = f"{kind}://{f'[{host}]' if ':' in host else host}:{port}"
    return Port(name, (host, port), SbsDecoder if kind == "sbs" else partial(BeastDecoder, receiver=receiver))


def _adsblol_url(area: str) -> httpx.URL:
    latitude, longitude, radius_nm = _circle(area, "adsblol")
    if radius_nm > ADSBLOL_WIDEST_NM:
        raise InputError(f"adsb.lol serves a radius of at most {ADSBLOL_WIDEST_NM} NM")
    base = (os.environ.get("FORETRACK_ADSBLOL_URL") or ADSBLOL).rstrip("/")
    url = f"{base}/v2/point/{latitude:.4f}/{longitude:.4f}/{math.ceil(radius_nm)}"
    return web.web_address(url, "FORETRACK_ADSBLOL_URL")


def _box(area: str) -> dict[str, str]:
    """The box round a circle. OpenSky's boxes cannot cross 180 degrees, so there it goes round the world."""
    latitude, longitude, radius_nm = _circle(area, "opensky")
    high = radius_nm / 60
    wide = high / math.cos(math.radians(min(abs(latitude) + high, 90)))
    west, east = (longitude - wide, longitude + wide) if abs(longitude) + wide <= 180 else (-180, 180)
    sides = {
        "lamin": max(latitude - high, -90),
        "lomin": west,
        "lamax": min(latitude + high, 90),
        "lomax": east,
    }
    return {name: f"{side:.4f}" for name, side in sides.items()}


def _circle(area: str, scheme: str) -> tuple[float, float, float]:
    """``LAT,LON[,NM]`` or ``AIRPORT[,NM]``."""
    parts = re.split(r"\s*[,/]\s*", area.strip("/ ").upper().removesuffix("NM"))
    try:
        if parts[0][:1].isalpha():
            position = airports().position[airports().by_code[parts[0]]]
            parts[:1] = [str(degrees.item()) for degrees in geo.to_degrees(position)]
        latitude, longitude, radius_nm = map(float, parts + [str(RADIUS_NM)] * (len(parts) == 2))
        if abs(latitude) <= 90 and abs(longitude) <= 180 and 0 < radius_nm <= 180 * 60:
            return latitude, longitude, radius_nm
    except (ValueError, KeyError):
        pass
    raise InputError(
        f"give the feed's centre and its radius in NM, as in {scheme}:60.19,11.10,100 or {scheme}:ENGM,100"
    )
