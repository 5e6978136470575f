"""ASTERIX categories 021 and 062, raw or in a packet capture. The ``libasterix`` package decodes records."""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.readers.content import UnrelatedFileError
from foretrack.readers.documents import from_records
from foretrack.readers.flights import speed_and_track
from foretrack.readers.messages import merge_messages
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times
from foretrack.tracks.schema import COLUMNS

EDITIONS = {21: "2.6", 62: "1.20"}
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
    records = _records(blocks, options, dropped)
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


def _datagrams(capture: bytes, dropped: Counter[str]) -> Iterator[tuple[float | None, bytes]]:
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


def _records(
    blocks: list[tuple[float | None, bytes]], options: ReadOptions, dropped: Counter[str]
) -> list[dict[str, Any]]:
    from asterix import base, generated

    editions = EDITIONS | dict(options.asterix_editions)
    layouts = {}
    for category, edition in editions.items():
        known = {"{}.{}".format(*each.cv_edition): each for each in generated.manifest["CATS"][category]}
        if edition not in known:
            raise InputError(
                f"category {category:03} has no edition {edition}: use one of {', '.join(known)}"
            )
        layouts[category] = known[edition].cv_uap
    records, failures = [], Counter[int]()
    totals = Counter(block[0] for _, block in blocks)
    for seen_s, block in blocks:
        category = block[0]
        parsed = layouts[category].parse(base.Bits.from_bytes(block[3:]))
        if isinstance(parsed, ValueError):
            failures[category] += 1
            if failures[category] > MOST_FAILURES * totals[category]:
                raise InputError(
                    f"its category {category:03} blocks do not fit edition {editions[category]}, so it is damaged "
                    f"or of another edition. Name that as in --asterix-edition {category}=EDITION; "
                    "Foretrack reads 0.23 to 2.7 of category 021, and 1.16 to 1.21 of category 062"
                )
            continue
        for record in parsed:
            values = {name: _value(record, paths) for name, paths in _PATHS[category].items()}
            address = values["address"]
            records.append(values | {"seen_s": seen_s, "icao24": f"{address:06x}" if address else None})
    dropped["damaged blocks"] += failures.total()
    return records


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
    clock_s = records["time_of_day"].to_numpy()
    if began_s is None:
        near_s = records["seen_s"].to_numpy()
        days = np.round((near_s - clock_s) / DAY_S)
    else:
        clock_s = np.unwrap(clock_s, period=DAY_S)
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
