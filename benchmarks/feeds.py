"""What listening, recording and keeping alerts cost, in CPU time. All but the Beast frames are simulated."""

import argparse
import tempfile
import threading
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from foretrack.feeds.decoders import BeastDecoder, Chunk, SbsDecoder
from foretrack.feeds.opening import source_of
from foretrack.ingest import Store
from foretrack.ingest.journal import Journal
from foretrack.live.history import History
from foretrack.live.recording import WRITE_EVERY_S
from foretrack.readers import Reading, read

CAPTURE = Path(__file__).resolve().parents[2] / "shared/samples/beast/capture.beast"
START_S = 1_709_510_400


def cpu_s(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def sbs(aircraft):
    """A position and a velocity from each aircraft twice a second."""
    decoder, costs = SbsDecoder("receiver"), []
    for step in range(10):
        now = time.time()
        at = datetime.fromtimestamp(now, UTC).strftime("%Y/%m/%d,%H:%M:%S.%f")[:-3]
        lines = "".join(
            f"MSG,3,1,1,{n:06X},1,{at},{at},,35000,,,{48 + step / 1000},2.5,,,0,0,0,0\r\n"
            f"MSG,4,1,1,{n:06X},1,{at},{at},,,450,0,,,0,,,,,0\r\n"
            for n in range(aircraft)
        )
        costs.append(cpu_s(decoder.decode, [Chunk(now, lines.encode())]))
    print(f"SBS, {4 * aircraft:,} lines a second: {2 * np.median(costs):.1%} of a core")


def beast(frames_a_second):
    data, decoder = CAPTURE.read_bytes(), BeastDecoder("receiver")
    size = len(data) * frames_a_second // 2 // 13_954
    costs = [
        cpu_s(decoder.decode, [Chunk(time.time(), data[at : at + size])]) for at in range(0, len(data), size)
    ]
    print(f"Beast, {frames_a_second:,} frames a second: {2 * np.median(costs):.1%} of a core")


def polling(folder, aircraft):
    one = {
        "flight": "SAS1",
        "lat": 48.0,
        "lon": 2.5,
        "alt_baro": 35000,
        "gs": 450,
        "track": 0,
        "seen_pos": 0.3,
    }
    path, costs = folder / "aircraft.json", []
    for _ in range(5):
        listed = [one | {"hex": f"{n:06x}"} for n in range(aircraft)]
        path.write_bytes(orjson.dumps({"now": time.time(), "aircraft": listed}))
        costs.append(cpu_s(next, source_of(str(path)).listen(threading.Event())))
    print(f"aircraft.json, {aircraft:,} aircraft: {1000 * np.median(costs):.0f} ms a poll")


def fixes(first_s, seconds, aircraft=200):
    """One fix a second from each aircraft. Each is in range for 20 minutes."""
    second, slot = np.divmod(np.arange(seconds * aircraft), aircraft)
    visit, flown_s = np.divmod(first_s + second + slot * 6, 1200)
    return pl.DataFrame(
        {
            "timestamp": pl.Series((START_S + first_s + second) * 10**6).cast(pl.Datetime("us", "UTC")),
            "latitude": 47 + flown_s / 480 + slot / 1e5,
            "longitude": slot / 50 + flown_s / 1e4,
            "altitude": 30_000.0 + 1000 * (slot % 10),
            "icao24": pl.Series(400_000 + visit * aircraft + slot).cast(pl.String),
        }
    )


def recording(folder, hours):
    def write_s(first_s):
        starts = range(first_s, first_s + 300, WRITE_EVERY_S)
        return np.mean([cpu_s(journal.append, Reading(fixes(at, WRITE_EVERY_S))) for at in starts])

    with closing(Journal(Store(folder))) as journal:
        early, last_s = write_s(0), hours * 3600 - 300
        for at in range(300, last_s, 100):
            journal.append(Reading(fixes(at, 100)))
        print(f"Recording 200 fixes a second: {1000 * early:.0f} ms a write at first, ", end="")
        print(f"{1000 * write_s(last_s):.0f} ms after {hours} h")
        print(f"  reading it unfiled: {cpu_s(read, folder):.1f} s")
        print(f"  filing its {hours * 720_000:,} fixes: {cpu_s(journal.file, journal.seal()):.1f} s")
        print(f"  reading it filed: {cpu_s(read, folder):.1f} s")


def alerts(path):
    def table(first, count):
        rows = fixes(first, count, 1).rename({"icao24": "flight_id", "timestamp": "raised_at"})
        return rows.with_columns(
            ended_at="raised_at", kind=pl.lit("deviation"), score=3, reason=pl.lit("why")
        )

    with closing(History(path)) as history:
        history.save(table(0, 100_000))
        saving, finding = cpu_s(history.save, table(99_950, 100)), cpu_s(history.find)
    print(f"Among 100,000 alerts: {1000 * saving:.0f} ms to save 100, {1000 * finding:.1f} ms to find 100")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=6, help="how long a recording to simulate")
    hours = parser.parse_args().hours
    with tempfile.TemporaryDirectory() as scratch:
        for scale in (1, 10):
            sbs(500 * scale)
            if CAPTURE.exists():
                beast(500 * scale)
            polling(Path(scratch), 1000 * scale)
        recording(Path(scratch, "store"), hours)
        alerts(Path(scratch, "alerts.sqlite"))
