"""ASTERIX categories 021 and 062, raw or in a packet capture. The ``libasterix`` package decodes records."""

import io
import logging
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.readers import asterix_legacy
from foretrack.readers.content import UnrelatedFileError
from foretrack.readers.documents import from_records
from foretrack.readers.flights import speed_and_track
from foretrack.readers.messages import merge_messages
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times
from foretrack.tracks.schema import COLUMNS

log = logging.getLogger(__name__)

# When its packet was captured, if it was, and its bytes.
Block = tuple[float | None, bytes]
Record = dict[str, Any]

# The editions to try, since the data does not name its own.
EDITIONS = {21: ("2.6", "0.26"), 62: ("1.20", asterix_legacy.EDITION)}
DAY_S = 86400
# A wrong edition still parses some blocks, into nonsense. Past this share of failures, none is trusted.
MOST_FAILURES = 0.1
_CAPTURES = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\n\r\r\n")

# The items that may hold each value, best first. Item 030 is the time in editions 0.2x of category 021.
_ITEMS = {
    21: {
        "time_of_day": "071 073 030",
        "latitude": "131/LAT 130/LAT",
        "longitude": "131/LON 130/LON",
        "level": "145",
        "height": "140",
        "nm_per_s": "160/GS",
        "track": "160/TA",
        "vertical_rate": "155/BVR 157/GVR",
        "grounded": "040/GBS",
        "squawk": "070/MODE3A",
        "address": "080",
        "callsign": "170",
        "selected_altitude": "146/ALT",
        "simulated": "040/SIM",
        "test": "040/TST",
    },
    62: {
        "time_of_day": "070",
        "latitude": "105/LAT",
        "longitude": "105/LON",
        "level": "136 135/CTB",
        "height": "130",
        "east": "185/VX",
        "north": "185/VY",
        "vertical_rate": "220",
        "squawk": "060/MODE3A",
        "address": "380/ADR",
        "callsign": "380/ID 245/CHR 390/CS",
        "typecode": "390/TAC",
        "origin": "390/DEP",
        "destination": "390/DST",
        "selected_altitude": "380/FSS/ALT 380/SAL/ALT",
        "simulated": "080/SIM",
        "area": "010/SAC",
        "system": "010/SIC",
        "number": "040",
    },
}
_PATHS = {
    category: {name: [path.split("/") for path in paths.split()] for name, paths in items.items()}
    for category, items in _ITEMS.items()
}
_TEXT = ("icao24", "squawk", "callsign", "typecode", "origin", "destination")


def is_asterix(data: bytes) -> bool:
    """A raw file opens with a category and a length, whose high byte is too small to be text."""
    is_block = len(data) > 3 and (data[0] == 21 or data[1] < 9) and 3 < _length(data, 0) <= len(data)
    return is_block or data.startswith(_CAPTURES)


def read_asterix(data: bytes, options: ReadOptions = DEFAULTS) -> Reading:
    dropped = Counter[str]()
    is_capture = data.startswith(_CAPTURES)
    datagrams = _datagrams(data, dropped) if is_capture else [(None, data)]
    blocks = [(seen_s, block) for seen_s, payload in datagrams for block in _blocks(payload, dropped)]
    if not blocks:
        raise UnrelatedFileError(
            "is not in a format that Foretrack reads: it has no ASTERIX category 021 or 062"
        )
    began_s = None if is_capture else options.start_s("ASTERIX has times of day, but no date")
    records = []
    for category in EDITIONS:
        if own := [block for block in blocks if block[1][0] == category]:
            records += _records(own, category, options, dropped)
    for record in records:
        record["icao24"] = f"{record['address']:06x}" if record["address"] else None
    names = dict.fromkeys(["seen_s", "icao24", *_ITEMS[21], *_ITEMS[62]])
    table = from_records(records, names).cast({n: pl.String if n in _TEXT else pl.Float64 for n in names})
    kept = Reading(table).without(pl.any_horizontal(pl.col("simulated", "test") == 1), "test targets")
    kept = kept.without(pl.col("time_of_day").is_null(), "records without a time")
    messages = _messages(kept.tracks, _epoch_s(kept.tracks, began_s))
    return merge_messages(messages).counting(kept.dropped).counting(dropped)


def _length(data: bytes, at: int) -> int:
    return int.from_bytes(data[at + 1 : at + 3])


def _blocks(data: bytes, dropped: Counter[str]) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        end = at + _length(data, at)
        if not at + 3 <= end <= len(data):
            dropped["bytes that are no whole ASTERIX block"] += len(data) - at
            return
        if data[at] in EDITIONS:
            yield data[at:end]
        else:
            dropped["blocks of other categories"] += 1
        at = end


def _datagrams(capture: bytes, dropped: Counter[str]) -> Iterator[Block]:
    """The time and payload of each UDP packet."""
    import dpkt

    links = {0: dpkt.loopback.Loopback, 1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}
    faults = (dpkt.Error, ValueError, IndexError, AttributeError, struct.error, RecursionError, OverflowError)
    try:
        packets = dpkt.pcap.UniversalReader(io.BytesIO(capture))
    except faults:
        raise InputError("the packet capture's header is damaged") from None
    link = links.get(packets.datalink(), dpkt.ip.IP)
    try:
        for seen_s, packet in packets:
            try:
                layer = link(packet)
            except faults:
                layer = None
            while isinstance(layer, dpkt.Packet) and not isinstance(layer, dpkt.udp.UDP):
                layer = layer.data
            if isinstance(layer, dpkt.udp.UDP):
                yield float(seen_s), bytes(layer.data)
            else:
                dropped["packets that are not UDP"] += 1
    except faults:
        dropped["damaged ends of a capture"] += 1


def _records(blocks: list[Block], category: int, options: ReadOptions, dropped: Counter[str]) -> list[Record]:
    """The records of one category, under the first edition that its blocks fit."""
    given = options.asterix_editions.get(category)
    editions = (given,) if given else EDITIONS[category]
    for edition in editions:
        parse, records, failures = _parser(category, edition), list[Record](), 0
        for seen_s, block in blocks:
            try:
                records += (record | {"seen_s": seen_s} for record in parse(block[3:]))
            except ValueError:
                failures += 1
                if failures > MOST_FAILURES * len(blocks):
                    break
        else:
            if edition != editions[0]:
                log.info("ASTERIX category %03d fits edition %s, not %s", category, edition, editions[0])
            dropped["damaged blocks"] += failures
            return records
    raise InputError(
        f"its category {category:03} blocks do not fit edition {' or '.join(editions)}, so it is damaged, "
        f"or of another edition: name that as in --asterix-edition {category}=EDITION"
    )


def _parser(category: int, edition: str) -> Callable[[bytes], list[Record]]:
    if (category, edition) == (62, asterix_legacy.EDITION):
        return asterix_legacy.parse_records
    from asterix import base, generated

    specs: Any = generated.manifest
    known = {"{}.{}".format(*spec.cv_edition): spec for spec in specs["CATS"][category]}
    if edition not in known:
        names = [asterix_legacy.EDITION] * (category == 62) + list(known)
        raise InputError(f"category {category:03} has no edition {edition}: use one of {', '.join(names)}")

    def parse(data: bytes) -> list[Record]:
        records = known[edition].cv_uap.parse(base.Bits.from_bytes(data))
        if isinstance(records, ValueError):
            raise records
        return [{name: _value(each, paths) for name, paths in _PATHS[category].items()} for each in records]

    return parse


def _value(record: Any, paths: list[list[str]]) -> Any:
    for first, *inner in paths:
        item = record.items_regular.get(first)
        for name in inner:
            try:
                item = item and item.variation.get_item(name)
            except KeyError:  # This edition has no such part.
                item = None
        if item is not None and hasattr(item.variation, "content"):
            content = item.variation.content
            return getattr(content, "as_quantity", getattr(content, "as_string", content.as_uint))()
    return None


def _epoch_s(records: pl.DataFrame, began_s: float | None) -> Array:
    """Date each time of day by its packet, or count the midnights since the recording began."""
    clock_s = records["time_of_day"].to_numpy(writable=True)
    if began_s is None:
        near_s = records["seen_s"].to_numpy()
        days = np.round((near_s - clock_s) / DAY_S)
    else:
        # Each category runs through the recording from its start.
        for rows in (is_tracked := records["number"].is_not_null().to_numpy(), ~is_tracked):
            clock_s[rows] = np.unwrap(clock_s[rows], period=DAY_S)
        is_date_only = began_s % DAY_S == 0
        days = began_s / DAY_S if is_date_only else np.round((began_s - clock_s[:1]) / DAY_S)
    epoch_s: Array = days * DAY_S + clock_s
    return epoch_s


def _messages(records: pl.DataFrame, epoch_s: Array) -> pl.DataFrame:
    speed, track = speed_and_track(pl.col("east"), pl.col("north"))
    messages = records.with_columns(
        pl.col(_TEXT).str.strip_chars(),
        timestamp=parse_times(pl.Series("timestamp", epoch_s)),
        # A tracker names its targets by number, since some have no address.
        flight_id=pl.concat_str(
            pl.col("area", "system").fill_null(0).cast(pl.Int64),
            pl.col("number").cast(pl.Int64),
            separator="-",
        ),
        altitude=pl.coalesce(pl.col("level") * 100, "height"),
        groundspeed=pl.coalesce(pl.col("nm_per_s") * 3600, speed),
        track=pl.coalesce("track", track),
        onground=pl.col("grounded") == 1,
    )
    return messages.select(name for name in COLUMNS if name in messages)
