"""Passing over readsb traces before they are parsed, which is most of the cost of cutting an archive.

A search of the text finds the traces that might matter. It lets too many through and never too few, so
the filters proper still decide.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import compress

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.ingest.filters import (
    AIRPORT_REACH_KM,
    KM_PER_DEGREE,
    OTHER_PLACE,
    OTHER_ROUTE,
    OTHER_TYPE,
    Filters,
    centres,
)
from foretrack.readers.content import GZIP
from foretrack.readers.traces import unpacked

Box = tuple[float, ...]
Named = tuple[str, bytes]

# Few enough to stay in the processor's cache.
_BYTES_AT_ONCE = 2**21
_POINT = r"\[[ \t\r\n]*[-0-9]"
_SPACE = r"[ \t\r\n]*"


def sift(
    files: Iterable[Named], filters: Filters, whole_days: bool, dropped: Counter[str]
) -> Iterator[Named]:
    """The files that are worth parsing. The rows of the others are counted in ``dropped``."""
    patterns = _patterns(filters, whole_days)
    if not patterns:
        yield from files
        return
    for group in _unpacked_groups(files):
        text = pl.Series([_text(content) for _, content in group], dtype=pl.String)
        rows = text.str.count_matches(_POINT).to_numpy()
        wanted = np.ones(len(group), bool)
        for reason, pattern in patterns.items():
            # What has no rows goes on to the parser, which reports it if it is damaged.
            fails = wanted & (rows > 0) & ~text.str.contains(pattern).to_numpy()
            dropped[reason] += int(rows[fails].sum())
            wanted &= ~fails
        yield from compress(group, wanted)


def _text(content: bytes) -> str:
    """Empty for what could not be unpacked. Latin-1 never fails, and all that is searched for is ASCII."""
    return "" if content.startswith(GZIP) else content.decode("latin-1")


def _unpacked_groups(files: Iterable[Named]) -> Iterator[list[Named]]:
    group, size = [], 0
    for name, content in files:
        with suppress(ValueError):
            content = unpacked(content)
        group.append((name, content))
        size += len(content)
        if size >= _BYTES_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _patterns(filters: Filters, whole_days: bool) -> dict[str, str]:
    patterns = {}
    if filters.types:
        patterns[OTHER_TYPE] = rf'"t"{_SPACE}:{_SPACE}" *(?i-u:{"|".join(filters.types)}) *"'
    if filters.pairs:
        # Each day of a flight between two airports holds one of its ends. A shorter trace may not.
        if whole_days:
            patterns[OTHER_ROUTE] = _point_in(_boxes_round(filters.pair_airports, AIRPORT_REACH_KM))
    elif filters.around:
        patterns[OTHER_PLACE] = _point_in(_boxes_round(filters.around, filters.radius_km))
    elif filters.box:
        patterns[OTHER_PLACE] = _point_in([filters.box])
    return patterns


def _boxes_round(codes: tuple[str, ...], km: float) -> list[Box]:
    boxes: list[Box] = []
    reach = km / KM_PER_DEGREE
    for latitude, longitude in zip(*geo.to_degrees(centres(codes)), strict=True):
        poleward = min(abs(latitude) + reach, 90)
        sideways = min(reach / np.cos(np.radians(poleward)), 180)
        boxes.append((longitude - sideways, latitude - reach, longitude + sideways, latitude + reach))
    return boxes


def _point_in(boxes: list[Box]) -> str:
    """Matches the start of a point, ``[seconds,latitude,longitude,``, by its whole degrees."""
    places = {
        f"{_degrees(south, north)},{_degrees(west, east + 360 * (west > east))},"
        for west, south, east, north in boxes
    }
    return rf"\[[^,\[]+,(?:{'|'.join(sorted(places))})"


def _degrees(low: float, high: float) -> str:
    steps = (np.append(np.arange(low - 1e-6, high, 0.5), high + 1e-6) + 180) % 360 - 180
    wholes = {f"{'-' * int(step < 0)}{int(abs(step))}" for step in steps} | {"180", "-180"}
    tiny = r"|[-0-9.]+[eE]-[0-9]+" if wholes & {"0", "-0"} else ""
    return rf"{_SPACE}(?:(?:{'|'.join(sorted(wholes))})(?:\.[0-9]*)?{tiny}){_SPACE}"
