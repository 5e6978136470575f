"""adsb.lol's daily archives: each day is downloaded, filtered and deleted before the next."""

import logging
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cache
from pathlib import Path

from filelock import FileLock

from foretrack.errors import InputError
from foretrack.ingest.account import Account
from foretrack.ingest.download import GITHUB, checked_base, download
from foretrack.ingest.filters import Filters
from foretrack.ingest.periods import days_of
from foretrack.ingest.runs import Out, Run, running
from foretrack.progress import task

log = logging.getLogger(__name__)

LICENCE = (
    "Data from adsb.lol and its feeders, under the Open Database License 1.0 "
    "(https://opendatacommons.org/licenses/odbl/1-0/). "
    "Credit adsb.lol, and share any database that you derive and publish under the same licence."
)
_INDEX_HOST = "https://raw.githubusercontent.com"
_LARGEST_INDEX = 8 * 2**20
# Only this much of an index's address is used, so an index can name neither another host nor another folder.
_ASSET = re.compile(
    r"/adsblol/globe_history_\d{4}/releases/download/"
    r"(?P<tag>v(?P<day>\d{4}\.\d\d\.\d\d)-planes-readsb-[\w-]+)/(?P=tag)\.tar(?:\.[a-z]{2})?(?=[,\s]|$)"
)


def fetch_adsblol(
    dates: str | Iterable[str],
    out: Out,
    filters: Filters | None = None,
    *,
    base_url: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Account:
    """Add the days to a store or file. ``base_url`` stands in for both of GitHub's hosts."""
    days = days_of([dates] if isinstance(dates, str) else dates)
    base, index_base = (checked_base(base_url or host) for host in (GITHUB, _INDEX_HOST))
    log.info(LICENCE)
    with running(out, filters, workers, scheduler) as run:
        downloads = run.destination.folder / "_downloads"
        downloads.mkdir(parents=True, exist_ok=True)

        @cache
        def index(year: int) -> dict[str, list[str]]:
            with run.destination.scratch() as scratch:
                url = f"{index_base}/adsblol/globe_history_{year}/main/PREFERRED_RELEASES.txt"
                found = download(url, scratch / "index", largest=_LARGEST_INDEX)
                return _assets_by_day((scratch / "index").read_text("ascii", "replace") if found else "")

        for day in days:
            # Two runs that want the same day must not write to the same download.
            with FileLock(downloads / ".lock"):
                key = run.key("adsb.lol", base, day)
                if run.skips(key):
                    continue
                # Late December may have been uploaded to the next year's repository.
                releases = (index(year).get(f"{day:%Y.%m.%d}") for year in (day.year, day.year + 1))
                _fetch_day(run, day, filter(None, releases), base, downloads / str(day), key)
        if len(run.account.missing) == len(days):
            raise InputError("none of these days could be fetched")
    return run.account


def _assets_by_day(index: str) -> dict[str, list[str]]:
    """The paths of each day's parts. A day's ``mlatonly`` release is a small extract, and no substitute."""
    releases = defaultdict(set)
    for asset in _ASSET.finditer(index):
        if "mlatonly" not in asset["tag"]:
            releases[asset["day"], asset["tag"]].add(asset[0])
    return {day: sorted(assets) for (day, _), assets in reversed(releases.items())}


def _fetch_day(run: Run, day: date, releases: Iterable[list[str]], base: str, folder: Path, key: str) -> None:
    missing = "adsb.lol lists no full archive of this day"
    for assets in releases:
        folder.mkdir(exist_ok=True)
        parts = []
        for asset in assets if assets[0].endswith((".tar", ".tar.aa")) else []:
            part = folder / asset.rpartition("/")[2]
            with task(f"Downloading {part.name}") as progress:
                if not download(base + asset, part, progress):
                    break
            parts.append(part)
        if parts:
            log.info("%s: downloaded %s MB", day, f"{sum(part.stat().st_size for part in parts) / 1e6:,.0f}")
            run.add_archive(parts, key, str(day))
        shutil.rmtree(folder)
        if parts:
            return
        missing = "the first part of its archive is not on the server"
    run.account.missing[str(day)] = missing
