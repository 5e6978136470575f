"""Downloads that outlast a cut connection, a busy server and a killed run."""

import logging
import re
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import httpx

from foretrack.errors import ForetrackError, InputError

log = logging.getLogger(__name__)

Progress = Callable[[float], None]

GITHUB = "https://github.com"
ATTEMPTS = 7
FIRST_WAIT_S = 1.0
LONGEST_WAIT_S = 900
# GitHub's release files end at 2 GiB.
LARGEST_DOWNLOAD = 8 * 2**30
# GitHub answers 403 as well as 429 when it limits the rate.
_WORTH_RETRYING = {403, 408, 416, 429, 500, 502, 503, 504}


class DownloadError(ForetrackError):
    """A server kept failing. What had arrived is kept for the next run."""


class _Refused(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"HTTP {response.status_code} {response.reason_phrase}")
        asked = response.headers.get("Retry-After", "")
        self.wait_s = int(asked) if re.fullmatch(r"\d{1,9}", asked) else None


def checked_base(url: str) -> str:
    try:
        if httpx.URL(url).scheme in ("http", "https") and httpx.URL(url).host:
            return url.rstrip("/")
    except httpx.InvalidURL:
        pass
    raise InputError(f"{url!r} is not a web address: it must start with http:// or https://")


def download(
    url: str, path: Path, progress: Progress = lambda _: None, largest: int = LARGEST_DOWNLOAD
) -> bool:
    """Fetch ``url`` to ``path``, unless it is there already. False if the server has no such file."""
    if path.exists():
        return True
    partial = path.with_name(f"{path.name}.partial")
    partial.touch()
    # Byte ranges count the bytes as sent, so these must not be compressed on the way.
    headers = {"User-Agent": f"foretrack/{version('foretrack')}", "Accept-Encoding": "identity"}
    failures, furthest = 0, partial.stat().st_size
    with httpx.Client(headers=headers, follow_redirects=True, timeout=60) as client:
        while True:
            try:
                found = _continue(client, url, partial, progress, largest)
                break
            except (httpx.HTTPError, _Refused) as error:
                size = partial.stat().st_size
                failures, furthest = (1, size) if size > furthest else (failures + 1, furthest)
                asked = error.wait_s if isinstance(error, _Refused) else None
                wait_s = max(FIRST_WAIT_S * 2 ** (failures - 1), asked or 0)
                if failures == ATTEMPTS or wait_s > LONGEST_WAIT_S:
                    raise DownloadError(
                        f"{url}: {error}. Run the command again later, and it resumes"
                    ) from None
                log.warning("%s: %s; trying again in %.0f s", path.name, error, wait_s)
                time.sleep(wait_s)
    if found:
        partial.replace(path)
    partial.unlink(missing_ok=True)
    _version_file(partial).unlink(missing_ok=True)
    return found


def _version_file(partial: Path) -> Path:
    return partial.with_suffix(".version")


def _continue(client: httpx.Client, url: str, partial: Path, progress: Progress, largest: int) -> bool:
    have = partial.stat().st_size
    headers = {b"Range": b"bytes=%d-" % have} if have else {}
    # With If-Range, a file that has changed since is sent whole, and not spliced on to the old one.
    if have and _version_file(partial).exists() and (validator := _version_file(partial).read_bytes()):
        headers[b"If-Range"] = validator
    with client.stream("GET", url, headers=headers) as response:
        status = response.status_code
        if status in (404, 410):
            return False
        continues = status == 206 and response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
        if status in (206, 416) and not continues:
            partial.write_bytes(b"")
            raise _Refused(response)
        if status in _WORTH_RETRYING:
            raise _Refused(response)
        if status not in (200, 206):
            raise DownloadError(f"{url}: HTTP {status} {response.reason_phrase}")
        with partial.open("ab" if continues else "wb") as file:
            if not continues:
                validator = (
                    response.headers.get("ETag") or response.headers.get("Last-Modified", "")
                ).encode()
                _version_file(partial).write_bytes(validator)
            length = response.headers.get("Content-Length")
            total = file.tell() + int(length) if length else None
            for chunk in response.iter_raw():
                file.write(chunk)
                if max(file.tell(), total or 0) > largest:
                    file.truncate(0)
                    raise DownloadError(f"{url}: is larger than {largest >> 20:,} MB, which no such file is")
                if total:
                    progress(file.tell() / total)
    return True
