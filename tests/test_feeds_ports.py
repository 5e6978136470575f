"""A receiver's SBS and Beast ports, played by a server on loopback."""

import random
import time
from contextlib import ExitStack, closing

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import Receiver, gather, position, sbs, until
from pytest import approx

from foretrack.feeds import clocks, listener, ports
from foretrack.feeds.decoders import BeastDecoder, Chunk, SbsDecoder
from foretrack.feeds.opening import open_feed
from foretrack.readers import read
from foretrack.readers.mode_s import find_beast, to_frames
from foretrack.readers.reading import combine

# Published examples: a pair that decodes to 52.26578, 3.93891 at 38,000 ft, and a position on the ground.
EVEN, ODD = "8D40621D58C382D690C8AC2863A7", "8D40621D58C386435CC412692AD6"
SURFACE = "903a23ff426a4e65f7487a775d17"
BEAST_HEARTBEAT = b"\x1a1" + bytes(9)
NOISE = random.Random(0).randbytes(20_000)


def beast(frame, counter=0):
    body = counter.to_bytes(6) + b"\x1a" + bytes.fromhex(frame)
    return b"\x1a" + {4: b"1", 14: b"2", 28: b"3"}[len(frame)] + body.replace(b"\x1a", b"\x1a\x1a")


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(ports, "DECODE_EVERY_S", 0.02)
    monkeypatch.setattr(ports, "WAITS_S", (0.05, 0.2))
    with closing(Receiver()) as receiver:
        yield receiver


@pytest.fixture
def connect(receiver):
    with ExitStack() as feeds:

        def connect(scheme, **options):
            feed = feeds.enter_context(closing(open_feed(f"{scheme}://{receiver.address}", **options)))
            return feed, receiver.accept()

        yield connect


def test_a_position_takes_what_earlier_reads_told(connect):
    feed, line = connect("sbs")
    assert feed.status().state == "connecting"
    line.sendall(
        sbs(1, callsign="<b>SAS1</b>") + sbs(4, speed=450, track=90, rate=-64) + sbs(6, squawk="0416")
    )
    until(lambda: feed.status().state == "live")
    line.sendall(position(48.5))
    fix = gather(feed, 1).row(0, named=True)
    assert (fix["icao24"], fix["callsign"], fix["squawk"]) == ("4ca7b3", "<B>SAS1</B>", "0416")
    assert (fix["latitude"], fix["groundspeed"], fix["vertical_rate"]) == (48.5, 450, -64)
    assert not feed.take().repeats_positions


def test_a_cut_connection_is_dead_until_it_is_made_again(receiver, connect, caplog):
    feed, line = connect("sbs")
    now = time.time()
    cut = position(48.12345, now - 2)
    line.sendall(sbs(1, at_s=now - 4, callsign="SAS1") + position(48.0, now - 3) + cut[:-20])
    line.close()
    again = receiver.accept()
    assert (feed.status().state, feed.status().detail) == ("dead", "the receiver closed the connection")
    assert "is dead" in caplog.text
    again.sendall(cut[-20:] + position(48.2, now - 1))
    assert gather(feed, 2).select("latitude", "callsign").rows() == [(48.0, "SAS1"), (48.2, "SAS1")]
    until(lambda: feed.status().state == "live")


def test_a_port_that_refuses_is_dead(receiver):
    receiver.close()
    with closing(open_feed(f"sbs://someone:hunter2@{receiver.address}")) as feed:
        until(lambda: feed.status().state == "dead")
        assert "refused" in feed.status().detail
        assert feed.status().name == f"sbs://{receiver.address}"


@pytest.mark.parametrize(
    ("scheme", "sent"),
    [("sbs", NOISE), ("sbs", beast(EVEN) * 500), ("sbs", b"x" * 10**4), ("beast", position(48) * 100)],
    ids=["noise", "beast", "endless line", "sbs"],
)
def test_garbage_is_no_sign_of_life(connect, scheme, sent):
    feed, line = connect(scheme)
    line.sendall(sent)
    until(lambda: feed.status().state == "dead")
    assert "is not" in feed.status().detail and feed.status().heard_ms is None


def test_fixes_amid_garbage_are_kept(connect):
    feed, line = connect("sbs")
    now = time.time()
    damaged = position("4x.0") + position(95) + position(48).replace(b"/", b"?") + b'MSG,3,"\xff\n'
    line.sendall(
        position(48.0, now - 2) + NOISE[:2000] + position(48.1, now - 1) + damaged + position(48.2, now)
    )
    assert gather(feed, 3)["latitude"].to_list() == [48.0, 48.1, 48.2]
    until(lambda: feed.status().dropped >= 3)


@pytest.mark.parametrize(("scheme", "heartbeat"), [("sbs", b"\r\n"), ("beast", BEAST_HEARTBEAT)])
def test_heartbeats_are_life_and_silence_is_not(connect, monkeypatch, scheme, heartbeat):
    feed, line = connect(scheme)
    line.sendall(heartbeat)
    until(lambda: feed.status().state == "live")
    assert feed.take().tracks.is_empty()
    monkeypatch.setattr(ports, "SILENCE_S", 0.1)
    until(lambda: "not even a heartbeat" in feed.status().detail)


def test_late_repeated_and_future_fixes_are_dropped(connect):
    feed, line = connect("sbs")
    now = time.time()
    line.sendall(position(48.0, now - 1))
    gather(feed, 1)
    line.sendall(
        position(48.0, now - 1) + position(47.9, now - 3) + position(49, now + 3600) + position(48.1, now)
    )
    assert gather(feed, 1)["latitude"].to_list() == [48.1]
    until(lambda: (feed.status().fixes, feed.status().dropped) == (2, 3))


def test_a_feed_that_nobody_takes_from_keeps_only_the_newest(connect, monkeypatch):
    monkeypatch.setattr(listener, "MOST_WAITING_FIXES", 2)
    feed, line = connect("sbs")
    for step in range(4):
        line.sendall(position(48 + step))
        until(lambda: feed.status().fixes > step)  # noqa: B023
    assert gather(feed, 2)["latitude"].to_list() == [50, 51]
    assert feed.status().dropped == 2


def sbs_times(arrivals, stated):
    decoder = SbsDecoder("receiver")
    readings = [
        decoder.decode([Chunk(arrived, position(48 + step / 100, at))])
        for step, (arrived, at) in enumerate(zip(arrivals, stated, strict=True))
    ]
    return combine(readings).tracks["timestamp"].dt.epoch("ms").to_numpy() / 1000


@pytest.mark.parametrize("wrong_s", [0, 3600, -8 * 3600, -45, -3e8])
def test_a_wrong_clock_is_corrected_and_a_late_line_stays_late(wrong_s):
    true = time.time() + np.array([*range(10), 2, 11])
    arrivals = true[0] + np.arange(12)
    assert sbs_times(arrivals, true + wrong_s) == approx(true, abs=0.002, rel=0)


def test_a_clock_that_is_put_back_is_followed():
    true = time.time() + np.arange(20)
    times = sbs_times(true, true - 3600 * (np.arange(20) >= 5))
    settled = 5 + clocks.PATIENCE_S
    assert times[settled:] == approx(true[settled:], abs=0.002, rel=0)


def test_lines_with_a_stopped_clock_take_their_arrival():
    arrivals = time.time() + np.arange(12)
    assert sbs_times(arrivals, [1.5e9] * 12) == approx(arrivals, abs=0.002, rel=0)


def test_lines_without_a_time_take_their_arrival():
    line = b"MSG,3,,,4CA7B3,,,,,,,35000,,,48.00000,2.50000,,,0,0,0,0\n"
    fixes = SbsDecoder("receiver").decode([Chunk(1.7e9, line)]).tracks
    assert (fixes["timestamp"][0].timestamp(), fixes["latitude"][0]) == (1.7e9, 48)


@settings(max_examples=15)
@given(st.integers(1, len(position(48.123)) - 1))
def test_an_sbs_line_may_be_cut_anywhere(cut):
    decoder, line = SbsDecoder("receiver"), position(48.123)
    assert decoder.decode([Chunk(time.time(), line[:cut])]) is None
    assert decoder.decode([Chunk(time.time(), line[cut:])]).tracks["latitude"].to_list() == [48.123]


def test_a_pair_of_beast_frames_may_span_reads(connect):
    feed, line = connect("beast")
    line.sendall(beast(EVEN) + beast(ODD)[:9])
    until(lambda: feed.status().state == "live")
    line.sendall(beast(ODD)[9:] + NOISE[:200].replace(b"\x1a", b""))
    fixes = gather(feed, 1)
    assert fixes.select("icao24", "latitude", "longitude", "altitude").rows() == [
        ("40621d", approx(52.26578, abs=1e-5), approx(3.93891, abs=1e-5), 38000)
    ]
    assert fixes["timestamp"][0].timestamp() == approx(time.time(), abs=30)


def test_the_receivers_place_locates_aircraft_on_the_ground(connect):
    feed, line = connect("beast", receiver=(43.63, 1.37))
    line.sendall(beast(SURFACE))
    assert gather(feed, 1).select("latitude", "onground").row(0) == (approx(43.62646), True)


def test_a_beast_frame_that_comes_twice_counts_once():
    decoder, now = BeastDecoder("receiver"), time.time()
    frames = [beast(EVEN, 1), beast(ODD, 6_000_001), beast(ODD, 6_000_001)]
    heights = [decoder.decode([Chunk(now + at, frame)]).tracks.height for at, frame in enumerate(frames)]
    assert heights == [0, 1, 0]


def with_parity(bits):
    remainder = bits << 24
    for shift in range(87, -1, -1):
        remainder ^= (0x1FFF409 << shift) * (remainder >> shift + 24 & 1)
    return f"{bits << 24 | remainder:028X}"


def test_frames_with_a_sound_checksum_and_any_content_are_survived():
    assert with_parity(int(EVEN[:22], 16)) == EVEN
    chance, decoder, fixes = random.Random(1), BeastDecoder("receiver", (52, 4)), 0
    for step in range(10):
        heads = chance.choices([0x8D40621D, 0x8C4CA7B3, 0x9140621D, 0x92000000, 0x9640621D], k=500)
        frames = [with_parity(head << 56 | chance.getrandbits(56)) for head in heads]
        data = b"".join(beast(frame, chance.getrandbits(48)) for frame in frames)
        fixes += decoder.decode([Chunk(time.time() + step, data)]).tracks.height
    assert fixes


@pytest.mark.parametrize("read_s", [2, 20])
def test_a_real_beast_capture_decodes_live_as_it_does_from_a_file(shared, read_s):
    path, began = shared / "samples/beast/capture.beast", time.time()
    frames = to_frames(find_beast(path.read_bytes())[0]).drop_nulls()
    frames = frames.with_columns(
        read=(pl.col("counter") - pl.col("counter").first()) // (12_000_000 * read_s)
    )
    decoder, readings = BeastDecoder("receiver"), []
    for part in frames.partition_by("read"):
        arrived = began + (part["counter"].max() - frames["counter"][0]) / 12e6
        data = b"".join(beast(frame, counter) for counter, frame, _ in part.iter_rows())
        readings.append(decoder.decode([Chunk(arrived, data)]))
    live, whole = (
        tracks.sort("icao24", "timestamp")
        for tracks in (combine(readings).tracks, read(path, recorded_at=began))
    )
    assert live.height == whole.height > 700
    assert live.drop("timestamp").equals(whole.drop("timestamp"))
    assert (live["timestamp"] - whole["timestamp"]).abs().max().total_seconds() < 0.1


def test_real_sbs_lines_pass_the_live_filter(shared):
    # The second ends in two lines of remarks.
    for name, damaged in {"sbs/1-aircraft.sbs": 0, "beast/capture_decoded.sbs": 2}.items():
        path = shared / "samples" / name
        reading = SbsDecoder("receiver").decode([Chunk(time.time(), path.read_bytes() + b"\n")])
        assert sum(reading.dropped.values()) == damaged
        assert reading.tracks["latitude"].equals(read(path)["latitude"])
