"""Fixes from a stream of SBS or Beast bytes, with what must be remembered from one read to the next."""

import re
import time
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.feeds.clocks import SourceClock
from foretrack.readers.messages import merge_messages, standing
from foretrack.readers.mode_s import TICKS_PER_SECOND, decode_frames, find_beast, to_frames
from foretrack.readers.reading import Reading, no_tracks
from foretrack.readers.sbs import decode_sbs
from foretrack.readers.times import from_epoch

SBS_LAG_S = 5
LONGEST_LINE = 1024
# A position is decoded from an even and an odd frame, or from the aircraft's last position.
KEPT_PAIRS, KEPT_FRAMES, KEPT_FRAMES_S = 2, 3, 180

# A receiver's own spelling only, so that noise never reaches the lenient reader of files.
_SBS_LINE = re.compile(
    rb"MSG,[1-8],\w*,\w*,~?[0-9A-Fa-f]{6},\w*,(?:(?:19|20)\d\d/\d\d/\d\d)?,(?:\d\d:\d\d:\d\d(?:\.\d{1,6})?)?,[\d/]*,[\d:.]*,"
    rb"[ -+\--~]*,(?:(?:-?\d{1,6}(?:\.\d+)?H?)?,){6}\d{0,4},(?:-?\d*,){3}(?:-1|[01])?(?=,|\r?$)"
)
_SBS_OTHER = re.compile(rb"\r?$|(?:SEL|ID|AIR|STA|CLK),")
_POSITION_FRAME = r"^(8[89a-f]|9[0-7])[0-9a-f]{6}(2[89a-f]|[3-8].|9[0-7]|a.|b[0-7])"


class Chunk(NamedTuple):
    arrived_s: float
    data: bytes


class Decoder(Protocol):
    format: str

    def start(self) -> None:
        """A connection has opened, so half a message from the last one is of no use."""

    def decode(self, chunks: list[Chunk]) -> Reading | None:
        """None if these bytes complete no message and no heartbeat."""


class _Merger:
    """Fills in each position from what its aircraft has said, in this read or an earlier one."""

    def __init__(self) -> None:
        self._standing = pl.DataFrame()

    def fixes(self, messages: pl.DataFrame, damaged: int) -> Reading:
        if messages.is_empty():
            return Reading(no_tracks(), dropped={"damaged messages": damaged})
        messages = pl.concat([self._standing, messages], how="diagonal_relaxed")
        self._standing = standing(messages, time.time())
        return Reading(merge_messages(messages).tracks, dropped={"damaged messages": damaged})


class SbsDecoder:
    """Lines keep their own times, once the receiver's clock is known, so that a late one shows as late."""

    format = "SBS text"

    def __init__(self, name: str) -> None:
        self._clock, self._merger, self._rest = SourceClock(name, SBS_LAG_S), _Merger(), b""

    def start(self) -> None:
        self._rest = b""

    def decode(self, chunks: list[Chunk]) -> Reading | None:
        sound, arrivals, others, damaged = [], [], 0, 0
        for arrived_s, data in chunks:
            *lines, rest = (self._rest + data).split(b"\n")
            self._rest = rest[-LONGEST_LINE:]
            for line in lines:
                if found := _SBS_LINE.search(line[-LONGEST_LINE:]):
                    sound.append(found[0].replace(b'"', b"'") + b"\n")
                    arrivals.append(arrived_s)
                elif _SBS_OTHER.match(line):
                    others += 1
                else:
                    damaged += 1
        if not sound:
            # Noise holds an empty line now and then, and that is no heartbeat.
            return Reading(no_tracks(), dropped={"damaged messages": damaged}) if others > damaged else None
        messages = decode_sbs(b"".join(sound))
        stated_s = messages["timestamp"].dt.epoch("us").to_numpy() / 1e6
        times = from_epoch(pl.lit(self._times_s(stated_s, np.array(arrivals)).round(3)))
        return self._merger.fixes(messages.with_columns(timestamp=times), damaged)

    def _times_s(self, stated_s: Array, arrived_s: Array) -> Array:
        dated = ~np.isnan(stated_s)
        if not dated.any():
            return arrived_s
        lags_s = (arrived_s - stated_s)[dated]
        self._clock.agrees(lags_s, arrived_s[-1])
        offset_s = self._clock.offset_s if self._clock.trusted else lags_s[-1]
        return np.where(dated, stated_s + offset_s, arrived_s)


class BeastDecoder:
    """Frames are timed by their arrival. ``receiver`` places the aircraft that are on the ground."""

    format = "Beast binary"

    def __init__(self, name: str, receiver: tuple[float, float] | None = None) -> None:
        self._receiver, self._merger = receiver, _Merger()
        self._kept = to_frames([]).with_columns(at=pl.lit(0.0))
        self.start()

    def start(self) -> None:
        self._rest, self._last_read_s = b"", time.time()

    def decode(self, chunks: list[Chunk]) -> Reading | None:
        bodies, arrivals = [], []
        for arrived_s, data in chunks:
            found, self._rest = find_beast(self._rest + data)
            bodies += found
            arrivals += [arrived_s] * len(found)
        if not bodies:
            return None
        frames = pl.concat([self._kept, to_frames(bodies).with_columns(at=np.array(arrivals))])
        # A relay can deliver a frame twice.
        is_first = pl.col("counter").is_null() | pl.struct("counter", "frame").is_first_distinct()
        fresh = frames.filter(is_first & (pl.int_range(pl.len()) >= self._kept.height))
        since_s = self._kept["at"].to_numpy().max(initial=0) + 1e-5
        fresh = fresh.with_columns(at=np.maximum(self._times_s(fresh), since_s))
        frames = pl.concat([self._kept, fresh])
        messages, damaged = decode_frames(frames["frame"], frames["at"].to_numpy(), self._receiver)
        messages = messages.filter(pl.col("timestamp").dt.epoch("us") > (since_s - 5e-6) * 1e6)
        is_heard = messages.height or not damaged
        self._keep(frames, arrivals[-1])
        return self._merger.fixes(messages, damaged) if is_heard else None

    def _times_s(self, frames: pl.DataFrame) -> Array:
        """Counters spread out the frames that come in a burst, if they fit the time since the last read."""
        arrived_s, counted_s = frames["at"].to_numpy(), frames["counter"].to_numpy() / TICKS_PER_SECOND
        if not frames["counter"].count():
            return arrived_s
        times_s = np.fmin(counted_s + np.nanmin(arrived_s - counted_s), arrived_s)
        return times_s if times_s.min() >= self._last_read_s - 1 else arrived_s

    def _keep(self, frames: pl.DataFrame, now_s: float) -> None:
        positions = frames.filter(
            pl.col("frame").str.contains(_POSITION_FRAME), pl.col("at") > now_s - KEPT_FRAMES_S
        )
        is_odd = pl.col("frame").str.slice(13, 1).str.contains("[4-7c-f]")
        ends_pair = (is_odd != is_odd.shift()).fill_null(False)
        ends_kept_pair = ends_pair & (ends_pair.cum_sum(reverse=True) <= KEPT_PAIRS)
        is_kept = (
            ends_kept_pair | ends_kept_pair.shift(-1) | (pl.col("at").cum_count(reverse=True) <= KEPT_FRAMES)
        )
        self._kept = positions.filter(is_kept.over(pl.col("frame").str.slice(2, 6)))
        self._last_read_s = now_s
