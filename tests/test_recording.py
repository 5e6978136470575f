import errno
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from loopback import Receiver, position, until
from polars.testing import assert_frame_equal
from simulated import straight

from foretrack import Monitor
from foretrack.errors import InputError
from foretrack.feeds.feed import Batch
from foretrack.ingest import Filters, Store, ingest, journal
from foretrack.ingest.journal import Journal
from foretrack.live import recording
from foretrack.live.recording import Recorder
from foretrack.readers import Reading, ReadOptions, gathering, read, read_tracks

# Two simulated flights over midnight, as a feed gives them. One squawks 7700, and the other's position freezes.
TRACKS = (
    pl.concat(
        [
            straight("4780a1", delay=42900).with_columns(squawk=pl.lit("7700")),
            straight("4780b2", (50, 3), delay=42900).with_columns(
                pl.when(pl.int_range(pl.len()) < 100).then(pl.col("latitude", "longitude")).forward_fill()
            ),
        ],
        how="diagonal",
    )
    .rename({"flight_id": "icao24"})
    .with_columns(callsign=pl.lit("SAS1"))
    .sort("timestamp", "icao24")
)


def as_fed(tracks):
    return tracks.select(TRACKS.columns).sort("timestamp", "icao24")


def parts_in(folder):
    return sorted(folder.glob("recording-*"))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recording, "WRITE_EVERY_S", 0.01)
    monkeypatch.setattr(journal, "PART_ROWS", 60)
    monkeypatch.setattr(journal, "PARTS_IN_A_PIECE", 2)


def test_a_recording_ends_as_the_store_that_ingest_makes(tmp_path):
    with closing(Recorder(tmp_path / "recorded")) as recorder:
        for part in (TRACKS[:100], TRACKS[:100], TRACKS[150:], TRACKS.clear(), TRACKS[90:150]):
            recorder.add(Batch(part, 0))
    ingest(TRACKS, tmp_path / "ingested", options=ReadOptions(repeats_positions=False))
    recorded, ingested = (
        Store(tmp_path / name).scan().drop("polled").collect() for name in ("recorded", "ingested")
    )
    assert_frame_equal(recorded, ingested)
    assert not parts_in(tmp_path / "recorded")


def test_a_store_gives_the_same_alerts_at_every_stage_of_recording(tmp_path):
    monitor = Monitor()
    expected = monitor.detect(TRACKS, repeats_positions=False)
    assert {"emergency", "frozen"} <= set(expected["kind"])
    with closing(Journal(Store(tmp_path))) as notes:
        notes.append(Reading(TRACKS[:80]))
        notes.file(notes.seal())
        for part in TRACKS[70:].iter_slices(40):
            notes.append(Reading(part))
        assert len(parts_in(tmp_path)) > 1
        assert as_fed(read(tmp_path)).equals(TRACKS)
        assert_frame_equal(monitor.detect(tmp_path), expected)
        notes.file(notes.seal())
    assert_frame_equal(monitor.detect(tmp_path), expected)


@pytest.mark.parametrize("out", ["store", "tracks.csv"])
@pytest.mark.parametrize("repeats", [True, False])
def test_what_is_ingested_remembers_whether_positions_repeat(tmp_path, out, repeats):
    TRACKS.write_parquet(tmp_path / "source.parquet")
    ingest(tmp_path / "source.parquet", tmp_path / out, options=ReadOptions(repeats_positions=repeats))
    assert read_tracks(tmp_path / out).repeats_positions == repeats


def test_writing_touches_only_one_small_file(tmp_path):
    Store(tmp_path).add(TRACKS[:20])
    with closing(Journal(Store(tmp_path))) as notes:
        for part in TRACKS[20:].iter_slices(25):
            before = {(path, path.stat().st_ino) for path in tmp_path.glob("*.parquet")}
            notes.append(Reading(part))
            [(changed, _)] = {(path, path.stat().st_ino) for path in tmp_path.glob("*.parquet")} - before
            assert changed in parts_in(tmp_path) and pl.read_parquet(changed).height <= 75


def test_a_reader_outlasts_the_filing_of_what_it_listed(tmp_path, monkeypatch):
    with closing(Journal(Store(tmp_path))) as notes:
        notes.append(Reading(TRACKS))
        read_file = gathering.read_file
        monkeypatch.setattr(
            gathering, "read_file", lambda *given: notes.file(notes.seal()) or read_file(*given)
        )
        assert as_fed(read(tmp_path)).equals(TRACKS)


def test_each_day_is_filed_while_recording_goes_on(tmp_path, monkeypatch):
    with closing(Recorder(tmp_path)) as recorder:
        recorder.add(Batch(TRACKS[:120], 0, repeats_positions=True))
        until(lambda: recorder.fixes == 120)
        monkeypatch.setattr(recording, "today", lambda: date(2099, 1, 1))
        until(lambda: not parts_in(tmp_path))
        recorder.add(Batch(TRACKS[120:], 0, repeats_positions=True))
        until(lambda: recorder.fixes == TRACKS.height)
        reading = read_tracks(tmp_path)
        assert as_fed(reading.tracks).equals(TRACKS) and reading.repeats_positions


def no_room(_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_is_reported_and_survived(tmp_path, monkeypatch, caplog):
    with closing(Recorder(tmp_path)) as recorder:
        with monkeypatch.context() as disk:
            disk.setattr(os, "fsync", no_room)
            recorder.add(Batch(TRACKS[:100], 0))
            until(lambda: "No space left on device" in recorder.problem)
            recorder.add(Batch(TRACKS[100:], 0))
        until(lambda: recorder.fixes == TRACKS.height and not recorder.problem)
    assert as_fed(read(tmp_path)).equals(TRACKS)
    assert caplog.text.count("No space left") == 1


def test_what_waits_for_a_full_disk_is_bounded(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recording, "MOST_WAITING_FIXES", 150)
    with closing(Recorder(tmp_path)) as recorder:
        monkeypatch.setattr(os, "fsync", no_room)
        recorder.add(Batch(TRACKS[:100], 0))
        until(lambda: recorder.problem)
        for _ in range(4):
            recorder.add(Batch(TRACKS[:100], 0))
        assert recorder.lost == 400
    assert "500 fixes could not be recorded" in caplog.text


def test_places_that_cannot_be_recorded_to_are_refused(tmp_path):
    with closing(Recorder(tmp_path / "busy")), pytest.raises(InputError, match="another run is recording"):
        Recorder(tmp_path / "busy")
    Store(tmp_path / "routes", Filters.of(pairs="OSL-ARN"))
    with pytest.raises(InputError, match="only some routes"):
        Recorder(tmp_path / "routes")


RECORDING_FOR_EVER = """
import sys, time
from foretrack.feeds import opening, ports
from foretrack.live import recording
recording.WRITE_EVERY_S = ports.DECODE_EVERY_S = 0.01
feed, recorder = opening.open_feed(sys.argv[1]), recording.Recorder(sys.argv[2])
while True:
    recorder.add(feed.take())
    print(recorder.fixes, flush=True)
    time.sleep(0.01)
"""


def test_a_killed_recording_is_valid_and_goes_on(tmp_path):
    sent = 0
    with closing(Receiver()) as receiver:
        command = [sys.executable, "-c", RECORDING_FOR_EVER, f"sbs://{receiver.address}", tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                line = receiver.accept()
                while (written := int(process.stdout.readline())) < 20:
                    line.sendall(position(sent / 1000))
                    sent += 1
                    time.sleep(0.002)
            finally:
                process.kill()
    survived = read(tmp_path)
    assert survived.height >= written and survived["flight_id"].n_unique() == 1
    assert survived["latitude"].to_list() == [step / 1000 for step in range(survived.height)]
    with closing(Recorder(tmp_path)) as recorder:
        recorder.add(Batch(survived.drop("flight_id")[-3:], 0))
    assert_frame_equal(read(tmp_path), survived)
    assert not parts_in(tmp_path) and not [*tmp_path.glob(".*.partial")]


def test_a_store_of_format_1_opens_whole_and_can_be_added_to(tmp_path):
    """It has two days and a part that was never filed. Never regenerate it: it stands for those that users have."""
    folder = shutil.copytree(Path(__file__).parent / "stored/store-1", tmp_path / "store")
    reading = read_tracks(folder)
    assert_frame_equal(as_fed(reading.tracks), TRACKS)
    assert set(reading.tracks["flight_id"]) == {"4780a1-20240304T235500", "4780b2-20240304T235500"}
    assert reading.repeats_positions
    Recorder(folder).close()
    assert not parts_in(folder)
    assert Store(folder).add(straight("A")).kept == 121
    assert read(folder).height == TRACKS.height + 121
