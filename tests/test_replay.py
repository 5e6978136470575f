from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import START_S, straight

from foretrack.errors import InputError
from foretrack.feeds.replay import Replay
from foretrack.readers import Reading

START_MS = START_S * 1000
TRACKS = pl.concat(
    [
        straight("LONG", step=10, duration=7200),
        straight("EARLY", step=10, duration=600),
        straight("TWICE", step=10, duration=100, delay=1000, altitude=2000),
        straight("TWICE", step=10, duration=100, delay=3500, altitude=2000),
    ]
)


class Clock:
    def __init__(self):
        self.now = 500.0

    def __call__(self):
        return self.now


def player(tracks=TRACKS, **options):
    """A replay, and a function that lets so many seconds pass and takes a batch."""
    clock = Clock()
    replay = Replay(Reading(tracks, repeats_positions=True), clock=clock, **options)

    def after(seconds):
        clock.now += seconds
        return replay.take()

    return replay, after


def elapsed_s(batch):
    return (batch.now_ms - START_MS) / 1000


@settings(max_examples=15)
@given(st.lists(st.floats(0, 900), max_size=12))
def test_each_fix_comes_once_in_the_first_batch_that_its_time_allows(steps):
    replay, after = player()
    batches = [after(step) for step in [0, *steps, 7200]]
    for before, batch in zip([None, *batches], batches, strict=False):
        ms = batch.tracks["timestamp"].dt.epoch("ms")
        assert (ms <= batch.now_ms).all() and (before is None or (ms > before.now_ms).all())
        assert batch.restart == (before is None) and batch.repeats_positions
    played = pl.concat(batch.tracks for batch in batches)
    assert dict(played.group_by("flight_id").len().rows()) == {
        "LONG": 721,
        "EARLY": 61,
        "TWICE": 11,
        "TWICE#2": 11,
    }
    assert replay.status().state == "ended"


def test_time_passes_at_the_speed_of_each_moment():
    replay, after = player(speed=10)
    assert [elapsed_s(after(seconds)) for seconds in (99, 3)] == [0, 30]
    replay.set_speed(2)
    assert elapsed_s(after(5)) == 40
    replay.pause()
    assert (elapsed_s(after(60)), replay.status().state) == (40, "paused")
    replay.play()
    assert (elapsed_s(after(1)), replay.status().state) == (42, "playing")


def test_a_seek_gives_the_whole_past_of_recent_flights_and_no_future():
    replay, after = player()
    after(0)
    replay.seek(START_MS + 3550_000)
    batch = after(7)
    assert batch.restart and elapsed_s(batch) == 3550
    assert dict(batch.tracks.group_by("flight_id").len().rows()) == {"LONG": 356, "TWICE#2": 6}
    replay.seek(START_MS + 3000_000)
    assert set(after(0).tracks["flight_id"]) == {"LONG", "EARLY", "TWICE"}
    assert after(10).tracks.height == 1
    replay.seek(10**30)
    assert elapsed_s(after(0)) == 7200


def test_a_loop_plays_to_its_end_and_starts_again_with_the_past():
    replay, after = player(start=START_S + 100, end="2024-03-04T12:05:00Z", loop=True)
    batches = [after(seconds) for seconds in (0, 999, 1)]
    assert [(elapsed_s(each), each.tracks.height, each.restart) for each in batches] == [
        (100, 22, True),
        (300, 40, False),
        (100, 22, True),
    ]
    assert replay.status().state == "playing"


def test_a_long_silence_is_skipped():
    _, after = player(pl.concat([straight("A", duration=60), straight("B", delay=86400)]))
    assert [elapsed_s(after(seconds)) for seconds in (0, 60, 600, 1, 1)] == [0, 60, 660, 86400, 86401]


def test_seeks_from_other_threads_never_tear_a_batch():
    replay, batches = Replay(Reading(TRACKS), speed=1000), []
    with ThreadPoolExecutor(2) as threads:
        for step in range(200):
            threads.submit(replay.seek, START_MS + step * 7919_000 % 7200_000)
            batches.append(replay.take())
    for before, batch in pairwise(batches):
        ms = batch.tracks["timestamp"].dt.epoch("ms")
        assert (ms <= batch.now_ms).all() and (batch.restart or (ms > before.now_ms).all())


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"speed": 0}, "above 0"),
        ({"speed": float("nan")}, "above 0"),
        ({"start": "2025-01-01"}, "12:00:00Z to"),
    ],
)
def test_bad_settings_are_refused(options, why):
    with pytest.raises(InputError, match=why):
        Replay(Reading(TRACKS), **options)
