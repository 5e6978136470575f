"""Speed and memory of reading traces and cutting archives.

    python benchmarks/ingest.py [--peer PYTHON_WITH_TRAFFIC] [--gigabytes 1] [--unfiltered] [TRACE...]

The archives are built from the sample traces, each copied under new addresses to 24 longitudes, in a
temporary folder. Peak memory is the resident memory of the command and its workers together.
"""

import argparse
import gzip
import io
import json
import os
import resource
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

SAMPLES = sorted((Path(__file__).resolve().parents[2] / "shared/samples/readsb/traces").glob("*/*.json"))
CORES = min(len(os.sched_getaffinity(0)), 4)
FIRST_DAY = datetime(2023, 8, 30, tzinfo=UTC)

# Runs under each library's own Python. Prints points a second of CPU time, the best of five.
READ_TRACES = """
import sys, time
library, *paths = sys.argv[1:]
if library == "traffic":
    from traffic.core import Flight
    count = lambda: sum(len(Flight.from_readsb(path).data) for path in paths)
else:
    from foretrack.readers import read
    count = lambda: read(paths).height
rates = []
for _ in range(5):
    began, points = time.process_time(), 0
    while time.process_time() - began < 0.3:
        points += count()
    rates.append(points / (time.process_time() - began))
print(max(rates))
"""


def compare_trace_reading(label: str, traces: list[Path], peer: str | None, folder: Path) -> None:
    # traffic cannot read the gzipped originals.
    plain = [folder / trace.name for trace in traces]
    for trace, copy in zip(traces, plain, strict=True):
        content = trace.read_bytes()
        copy.write_bytes(gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)

    def rate(python: str, library: str) -> float:
        return float(subprocess.check_output([python, "-W", "ignore", "-c", READ_TRACES, library, *plain]))

    ours = rate(sys.executable, "foretrack")
    theirs = rate(peer, "traffic") if peer else None
    beside = f", traffic {theirs:,.0f}: {ours / theirs:.1f} times" if theirs else ""
    print(f"{label}: {ours:,.0f} points/s{beside}")


def bodies() -> list[tuple[dict, bytes, bytes]]:
    """Each sample's header, and its points moved east, as text and deflated."""
    made = []
    for path in SAMPLES:
        header = json.loads(gzip.decompress(path.read_bytes()))
        points = header.pop("trace")
        for east in range(0, 360, 15):
            moved = ([*p[:2], round((p[2] + east + 180) % 360 - 180, 6), *p[3:]] for p in points)
            rows = ",\n".join(json.dumps(point, separators=(",", ":")) for point in moved)
            text = f'"trace":[\n{rows}]}}'.encode()
            made.append((header, text, zlib.compress(text, 6, wbits=-15)))
    return made


def build_day(folder: Path, number: int, size: float, copies: list) -> tuple[Path, list[tuple[int, int]]]:
    """Returns the archive and where each trace lies in it. Its points are deflated once, for all copies."""
    day = FIRST_DAY + timedelta(number)
    path, places = folder / f"v{day:%Y.%m.%d}-planes-readsb-prod-0.tar", []
    count = int(size * len(copies) / sum(len(packed) for *_, packed in copies)) + 1
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
        for index in sorted(range(count), key=lambda index: index % 256):
            header, text, packed = copies[index % len(copies)]
            address = f"{0x400000 + index:06x}"
            start = (json.dumps(header | {"icao": address, "timestamp": day.timestamp()})[:-1] + ",").encode()
            stored_block = struct.pack("<BHH", 0, len(start), len(start) ^ 0xFFFF) + start
            trailer = struct.pack("<II", zlib.crc32(text, zlib.crc32(start)), len(start) + len(text))
            content = gzip.compress(b"")[:10] + stored_block + packed + trailer
            member = tarfile.TarInfo(f"./traces/{address[-2:]}/trace_full_{address}.json")
            member.size = len(content)
            places.append((tar.offset + tarfile.BLOCKSIZE, len(content)))
            tar.addfile(member, io.BytesIO(content))
    return path, places


def gunzip_all(path: Path, places: list[tuple[int, int]]) -> None:
    with path.open("rb") as file:
        for offset, size in places:
            file.seek(offset)
            gzip.decompress(file.read(size))


def children_cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def gzip_alone(path: Path, places: list[tuple[int, int]]) -> tuple[float, float]:
    """Seconds and CPU seconds, given where the traces lie: not even the tar headers are read."""
    began, cpu = time.perf_counter(), children_cpu_s()
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(gunzip_all, [path] * CORES, [places[core::CORES] for core in range(CORES)]))
    return time.perf_counter() - began, children_cpu_s() - cpu


def ingest(folder: Path, *arguments: object) -> tuple[float, float, str]:
    """Seconds, CPU seconds, and a line on the peak memory and the rows."""
    with tempfile.TemporaryDirectory(dir=folder) as store:
        began, cpu, peak = time.perf_counter(), children_cpu_s(), 0
        command = [sys.executable, "-m", "foretrack", "ingest", *map(str, arguments), "--out", store]
        run = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [run, *run.children(recursive=True)]))
            time.sleep(0.1)
        seconds, account = time.perf_counter() - began, run.stderr.read()
    if run.returncode:
        raise SystemExit(account)
    return seconds, children_cpu_s() - cpu, f"peak {peak / 1e9:.2f} GB. {' '.join(account.splitlines()[:2])}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", nargs="*", type=Path, help="further traces to time, each alone")
    parser.add_argument("--peer", help="a Python that has traffic 2.13")
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--unfiltered", action="store_true", help="also store the whole large archive")
    parser.add_argument("--days", type=int, nargs="*", default=[3, 9], help="numbers of small days to store")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, copies = Path(name), bodies()
        compare_trace_reading(f"{len(SAMPLES)} sample traces", SAMPLES, asked.peer, folder)
        for trace in asked.traces:
            compare_trace_reading(trace.name, [trace], asked.peer, folder)

        path, places = build_day(folder, 0, asked.gigabytes * 1e9, copies)
        gzip_s, gzip_cpu_s = gzip_alone(path, places)
        print(f"Archive of {path.stat().st_size / 1e9:.2f} GB and {len(places):,} traces, on {CORES} cores")
        print(f"  gzip alone: {gzip_s:.1f} s, {gzip_cpu_s:.1f} s of CPU")
        cuts = [["--box=-122,35,-107,50"], ["--around", "BOI", "--radius", "100km"], ["--types", "A332"]]
        for cut in cuts + [[]] * asked.unfiltered:
            seconds, cpu_s, remark = ingest(folder, path, *cut)
            print(
                f"  {' '.join(cut) or 'unfiltered'}: {seconds:.1f} s ({seconds / gzip_s:.2f} times gzip), "
                f"{cpu_s:.1f} s of CPU ({cpu_s / gzip_cpu_s:.2f} times), {remark}"
            )

        days = [
            build_day(folder, number, asked.gigabytes * 2e7, copies)[0]
            for number in range(max(asked.days, default=0))
        ]
        for count in asked.days:
            seconds, _, remark = ingest(folder, *days[:count])
            print(f"{count} days, unfiltered: {seconds:.1f} s, {remark}")


if __name__ == "__main__":
    main()
