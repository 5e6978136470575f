"""HTTP for feeds and webhooks: bounded in size and time, with no redirects, and errors that quote nothing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import httpx

from foretrack.errors import InputError
from foretrack.feeds.listener import Outage

TIMEOUT_S = 10
LONGEST_REPLY_S = 60
# OpenSky's whole world is under 3 MB.
LARGEST_REPLY = 32 * 2**20
LONGEST_ASKED_WAIT_S = 86400


class Refusal(Outage):
    """A reply that is not a success."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = status = response.status_code
        why = f"HTTP {status} {next((known.phrase for known in HTTPStatus if known == status), '')}".strip()
        if response.is_redirect:
            why += "; redirects are not followed, so give the final address"
        if wait_s := _asked_wait_s(response.headers):
            why += f"; it asks for a pause of {wait_s:,.0f} s"
        super().__init__(why, wait_s)


def web_address(text: str, what: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise InputError(f"{what} is not a web address such as https://HOST/PATH")


def host_of(url: httpx.URL) -> str:
    """All of a URL that is safe to show. Some services put a key in the path."""
    return url.netloc.decode()


def new_client() -> httpx.Client:
    return httpx.Client(headers={"User-Agent": f"foretrack/{version('foretrack')}"}, timeout=TIMEOUT_S)


@contextmanager
def request(client: httpx.Client, method: str, url: httpx.URL, **options: Any) -> Iterator[httpx.Response]:
    """A successful response whose body is not yet read."""
    try:
        with client.stream(method, url, **options) as response:
            if not response.is_success:
                raise Refusal(response)
            yield response
    except httpx.ConnectError as error:
        raise Outage(f"cannot connect ({error})") from None
    except UnicodeError:
        raise Outage("cannot connect (the host's name is not valid)") from None
    except httpx.TimeoutException:
        raise Outage(f"no answer in {TIMEOUT_S:g} s") from None
    except httpx.HTTPError:
        raise Outage("the reply was cut short or is not HTTP") from None


def body_of(response: httpx.Response) -> bytes:
    body, until = bytearray(), time.monotonic() + LONGEST_REPLY_S
    # Each layer of compression could multiply a chunk's size by a thousand.
    if "," in response.headers.get("Content-Encoding", ""):
        raise Outage("the reply is compressed more than once")
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > LARGEST_REPLY:
            raise Outage(f"the reply is larger than {LARGEST_REPLY >> 20} MB")
        if time.monotonic() > until:
            raise Outage(f"the reply takes longer than {LONGEST_REPLY_S:g} s")
    return bytes(body)


def _asked_wait_s(headers: httpx.Headers) -> float:
    asked = headers.get("X-Rate-Limit-Retry-After-Seconds") or headers.get("Retry-After", "0")
    try:
        wait_s = (
            float(asked) if asked[:1].isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0
    return min(max(wait_s, 0), LONGEST_ASKED_WAIT_S)
