"""Raw Mode S frames, as Beast binary or AVR text. The ``rs1090`` package decodes them."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from foretrack.arrays import Array, latest
from foretrack.errors import InputError
from foretrack.readers.documents import dig, from_records, to_series
from foretrack.readers.messages import merge_messages
from foretrack.readers.numbers import parse_numbers
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times
from foretrack.units import seconds

log = logging.getLogger(__name__)

TICKS_PER_SECOND = 12e6
DAY_S = 86400
_BYTE = rb"(?:[^\x1a]|\x1a\x1a)"
# A doubled 0x1a is matched too, so that its second half cannot open a frame.
_BEAST = re.compile(rb"\x1a(?:\x1a|(1%b{9}|2%b{14}|3%b{21}))" % (_BYTE, _BYTE, _BYTE))
_BEAST_LONGEST = 44
_AVR = re.compile(
    rb"(?:[*:]|[@%]([0-9a-f]{12})|<([0-9a-f]{12})[0-9a-f]{2})([0-9a-f]{28}|[0-9a-f]{14}|[0-9a-f]{4});"
)
# Counters from here up are marks, such as that of a multilateration result.
_FIRST_MARK = 0xFF004D4C4154
# Downlink formats 17 and 18 (ADS-B), 5 and 21 (squawk), and 20 with a callsign. A fix needs no other.
_USEFUL = r"^(8[89a-f]|9[0-7]|a[89a-f])[0-9a-f]{26}$|^2[89a-f][0-9a-f]{12}$|^a[0-7][0-9a-f]{6}20[0-9a-f]{18}$"
_FRAMES_AT_ONCE, _OVERLAP = 200_000, 30_000
_REFERENCE_LIFE_S = 10
_NUMBERS = (
    *("latitude", "longitude", "altitude", "groundspeed", "track", "vertical_rate"),
    *("selected_altitude", "selected_heading"),
)


def is_beast(head: bytes) -> bool:
    return any(_BEAST.findall(head[: 4 * _BEAST_LONGEST]))


def is_avr(head: bytes) -> bool:
    return re.search(rb"(?:^|[\r\n]) *" + _AVR.pattern, head.lower()) is not None


def find_beast(data: bytes) -> tuple[list[bytes], bytes]:
    """The whole frames, for ``to_frames``, and the bytes to put before a stream's next read."""
    bodies, end = [], 0
    for found in _BEAST.finditer(data):
        if found[1]:
            bodies.append(found[1].replace(b"\x1a\x1a", b"\x1a"))
            end = found.end()
    return bodies, data[max(end, len(data) - _BEAST_LONGEST) :]


def to_frames(bodies: list[bytes]) -> pl.DataFrame:
    """Each Beast frame's ``counter`` and hex ``frame``."""
    digits = pl.Series(bodies, dtype=pl.Binary).bin.encode("hex")
    return _frames(digits.str.slice(2, 12), digits.str.slice(16))


def split_avr(data: bytes) -> pl.DataFrame:
    """Each whole line's ``counter``, null if it has none, and hex ``frame``."""
    found = _AVR.findall(data.lower())
    counters = pl.Series([plain + signalled for plain, signalled, _ in found], dtype=pl.Binary)
    frames = pl.Series([frame for _, _, frame in found], dtype=pl.Binary)
    return _frames(counters.cast(pl.String), frames.cast(pl.String))


def read_beast(data: bytes, options: ReadOptions = DEFAULTS, where: str = "") -> Reading:
    return _read_frames(to_frames(find_beast(data)[0]), options, where)


def read_avr(data: bytes, options: ReadOptions = DEFAULTS, where: str = "") -> Reading:
    frames = split_avr(data)
    return _read_frames(frames, options, where).counting(
        {"damaged frames": len(data.split()) - frames.height}
    )


def decode_frames(
    frames: pl.Series, epoch_s: Array, receiver: tuple[float, float] | None = None
) -> tuple[pl.DataFrame, int]:
    """Messages for ``merge_messages``, and how many frames failed their checksum.

    A position needs an earlier frame of the same call, so a live feed overlaps its calls.
    """
    import rs1090

    # rs1090 panics on text that is not hex.
    useful = frames.str.contains(_USEFUL).fill_null(False)
    # It also passes over a position that arrives out of order.
    order = useful.arg_true().to_numpy()
    order = order[np.argsort(epoch_s[order], kind="stable")]
    frames, epoch_s = frames[order], epoch_s[order]
    tables, damaged = [], 0
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        rows = slice(max(start - _OVERLAP, 0), start + _FRAMES_AT_ONCE)
        decoded: Any = rs1090.decode(frames[rows].to_list(), epoch_s[rows].tolist(), reference=receiver)
        _place_by_last_position(decoded)
        if start:
            decoded = [message for message in decoded if message["timestamp"] >= epoch_s[start]]
        tables.append(from_decoded(decoded))
        damaged += max(min(len(frames) - start, _FRAMES_AT_ONCE) - len(decoded), 0)
    return pl.concat(tables or [from_decoded([])]), damaged


def from_decoded(decoded: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Messages for ``merge_messages``, from what ``rs1090`` or its ``jet1090`` program decoded."""
    text = ("frame", "bds", "icao24", "callsign", "squawk")
    table = from_records(decoded, ("timestamp", *text, *_NUMBERS)).cast(dict.fromkeys(text, pl.String))
    replied = to_series(
        "", [dig(message, "bds20", "callsign") if "bds20" in message else None for message in decoded]
    )
    # These control fields of format 18 mark an address that is not an ICAO one.
    is_other_address = pl.col("frame").str.contains("^9[15]")
    return table.select(
        parse_times(table["timestamp"]),
        *(parse_numbers(table[name]) for name in _NUMBERS),
        pl.when(is_other_address).then("~" + pl.col("icao24")).otherwise("icao24").alias("icao24"),
        pl.coalesce("callsign", replied.cast(pl.String)),
        "squawk",
        onground=pl.col("bds") == "06",
    )


def _place_by_last_position(decoded: list[dict[str, Any]]) -> None:
    """rs1090 withholds a position that implies too high a speed, and jitter gives 4% of a jet's that look."""
    import rs1090

    placed: dict[str, dict[str, Any]] = {}
    for message in decoded:
        if message.get("bds") != "05":
            continue
        last = placed.get(message["icao24"])
        if "latitude" in message:
            placed[message["icao24"]] = message
        elif last and message["timestamp"] - last["timestamp"] <= _REFERENCE_LIFE_S:
            alone: Any = rs1090.decode(message["frame"], reference=(last["latitude"], last["longitude"]))
            message.update(latitude=alone.get("latitude"), longitude=alone.get("longitude"))


def _frames(counters: pl.Series, frames: pl.Series) -> pl.DataFrame:
    table = pl.DataFrame({"counter": counters.str.to_integer(base=16, strict=False), "frame": frames})
    return table.with_columns(pl.when(pl.col("counter").is_between(1, _FIRST_MARK - 1)).then("counter"))


def _read_frames(frames: pl.DataFrame, options: ReadOptions, where: str) -> Reading:
    frames = frames.filter(pl.col("frame").str.len_bytes() > 4)
    # A relay can deliver a frame twice, and its late copy would upset the pairing of positions.
    is_copy = pl.col("counter").is_not_null() & ~pl.struct("counter", "frame").is_first_distinct()
    distinct = Reading(frames).without(is_copy, "repeated frames")
    frames = distinct.tracks
    began_s = options.start_s("a recording of raw frames has no date or time")
    elapsed_s = _elapsed_s(frames["counter"], options, where)
    timed = ~np.isnan(elapsed_s)
    messages, damaged = decode_frames(
        frames["frame"].filter(timed), began_s + elapsed_s[timed], options.receiver
    )
    unplaced = messages.filter("onground", pl.col("latitude").is_null()).height
    if unplaced and options.receiver is None:
        log.warning("%s: %s positions on the ground need --receiver LAT,LON to be decoded", where, unplaced)
    dropped = {
        "damaged frames": damaged,
        "frames after the receiver's counter restarted": int((~timed).sum()),
    }
    return merge_messages(messages).counting(distinct.dropped).counting(dropped)


def _elapsed_s(counters: pl.Series, options: ReadOptions, where: str) -> Array:
    """Seconds since the first frame. NaN where the counter has lost its meaning."""
    if not counters.count():
        if options.recorded_for is None:
            raise InputError(
                "its frames carry no times. Say how long the recording lasted, as in --recorded-for 5m, "
                "to have them spread evenly; or record Beast, or AVR with counters"
            )
        log.warning("%s: the frames carry no times, so were spread evenly; times are approximate", where)
        return np.linspace(0, seconds(options.recorded_for), len(counters))
    ticks = counters.forward_fill().fill_null(counters.drop_nulls()[0]).to_numpy()
    if options.clock == "gps" or (options.clock is None and _is_time_of_day(ticks)):
        clock_s = np.unwrap((ticks >> 30) + (ticks & 2**30 - 1) / 1e9, period=DAY_S)
    else:
        clock_s = ticks / TICKS_PER_SECOND
    elapsed_s: Array = clock_s - clock_s[0]
    # One damaged counter must not pass for a restart, so the clock is the median of the last three.
    steady_s = pl.Series(elapsed_s).rolling_median(3).fill_null(0).to_numpy()
    restarted = latest(np.diff(steady_s, prepend=0) < -10) > 0
    return np.where(restarted | (elapsed_s < steady_s - 10), np.nan, elapsed_s)


def _is_time_of_day(ticks: Array) -> bool:
    """GPS receivers count nanoseconds in the low 30 bits, so skip the 7% of values from a billion up."""
    turns, low = ticks >> 30, ticks & 2**30 - 1
    return bool(len(ticks) >= 200 and np.ptp(turns) >= 3 and turns.max() <= DAY_S and low.max() < 10**9)
