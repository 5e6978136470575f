"""Simulated flights, as track tables, readsb traces and archives."""

import gzip
import io
import json
import tarfile
from datetime import UTC, datetime

import numpy as np
import polars as pl

MIDNIGHT = int(datetime(2024, 3, 2, tzinfo=UTC).timestamp())
DAY = 86_400
OSLO, STOCKHOLM, BERGEN, COPENHAGEN = (
    (60.1939, 11.1004),
    (59.6519, 17.9186),
    (60.2934, 5.2181),
    (55.6179, 12.656),
)


def fly(origin, destination, start, address="4780a1", typecode="B738", fixes=101, step=30):
    """A straight flight that starts and ends at 1,000 ft."""
    share = np.linspace(0, 1, fixes)
    return pl.DataFrame(
        {
            "timestamp": pl.from_epoch(pl.Series(start + step * np.arange(fixes))).dt.replace_time_zone(
                "UTC"
            ),
            "latitude": (origin[0] + share * (destination[0] - origin[0])).round(6),
            "longitude": (origin[1] + share * (destination[1] - origin[1])).round(6),
            "altitude": np.minimum(1000 + 100_000 * np.minimum(share, 1 - share), 31_000).round(),
            "icao24": address,
            "typecode": typecode,
        }
    )


def trace(points, address="4780a1", base=MIDNIGHT, **header):
    return json.dumps({"icao": address, **header, "timestamp": base, "trace": points}).encode()


def traces_of(tracks, day):
    """The gzipped traces of the UTC day that starts at epoch second ``day``, by their names in an archive."""
    tracks = tracks.with_columns(pl.col("timestamp").dt.epoch("s") - day).sort("timestamp")
    tracks = tracks.filter(pl.col("timestamp").is_between(0, DAY, closed="left"))
    files = {}
    for (address, typecode), rows in tracks.group_by("icao24", "typecode", maintain_order=True):
        points = [[*row[:4], 400.0, 90.0, 0, 0, None] for row in rows.iter_rows()]
        content = gzip.compress(trace(points, address, day, t=typecode))
        files[f"./traces/{address[-2:]}/trace_full_{address}.json"] = content
    return files


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def fleet(start, aircraft=256, fixes=11):
    """One flight from Oslo to Stockholm for each aircraft. 256 of them fill a day's folders."""
    one = fly(OSLO, STOCKHOLM, start, fixes=fixes, step=3000 // (fixes - 1))
    return pl.concat(one.with_columns(icao24=pl.lit(f"{0x478000 + n:06x}")) for n in range(aircraft))


def days_in(store):
    """Each day file, read without Foretrack."""
    return {path.name: pl.read_parquet(path) for path in sorted(store.glob("*.parquet"))}


def assert_same_store(one, other):
    ones, others = days_in(one), days_in(other)
    assert list(ones) == list(others)
    assert all(ones[day].equals(others[day]) for day in ones)
