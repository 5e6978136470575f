"""The cheap cases of benchmarks/limits.py, and damage that would end the process."""

import csv
import gzip
import io
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from serving import client_of, paused_at
from simulated import START, straight

from foretrack import InputError, read
from foretrack.ingest import Store
from foretrack.output import tables
from foretrack.readers import documents, parquet
from foretrack.server import posted

FLIGHT = straight(duration=200, step=10)
# A page header's count of 21 values, in Thrift. Its lowest bit is the sign.
COUNT, NEGATIVE = b"\x2c\x15\x2a", b"\x2c\x15\x2b"
FUZZ = """
import sys
from foretrack.errors import InputError
from foretrack.readers.content import naming
from foretrack.readers.tables import parse_table
sound, refused = sys.stdin.buffer.read(), 0
for at in range(4, len(sound)):
    try:
        with naming("file"):
            parse_table(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
    except InputError:
        refused += 1
print(refused)
"""


def as_parquet(table):
    table.write_parquet(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture(scope="module")
def client():
    return client_of(paused_at(FLIGHT, int(START.timestamp() * 1000) + 100_000))


def test_no_flipped_bit_in_parquet_ends_the_process():
    done = subprocess.run([sys.executable, "-c", FUZZ], input=as_parquet(FLIGHT), capture_output=True)
    assert done.returncode == 0, done.stderr[-300:]
    assert int(done.stdout) > 100


def test_a_negative_count_is_named_wherever_parquet_is_read(run, tmp_path, client):
    damaged = as_parquet(FLIGHT).replace(COUNT, NEGATIVE)
    for name, content in {"plain": damaged, "packed": gzip.compress(damaged)}.items():
        (path := tmp_path / name).write_bytes(content)
        assert f"{path}: is damaged" in run("detect", path).err
        assert "the posted file: is damaged" in client.post("/api/detect", content=content).json()["detail"]
    store = Store(tmp_path / "store")
    store.add(FLIGHT)
    (day,) = store.folder.glob("*.parquet")
    day.write_bytes(day.read_bytes().replace(COUNT, NEGATIVE))
    with pytest.raises(InputError, match=f"{day.name}: this part of the store is damaged"):
        store.add(straight("B"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_version": "2.0"},
        {"write_page_checksum": True, "write_page_index": True, "row_group_size": 4},
    ],
)
def test_another_writers_parquet_is_measured(options):
    table = FLIGHT.with_columns(pair=pl.concat_list("latitude", "longitude"), note=pl.lit("x" * 2000))
    pq.write_table(table.to_arrow(), content := io.BytesIO(), **options)
    extent = parquet.checked_extent(content)
    assert (extent.rows, extent.cells) == (21, 21 * (FLIGHT.width + 3))


def test_parquet_may_not_expand_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "ANY_EXPANSION_BYTES", 2**20)
    pl.select(latitude=pl.repeat(1, 10**6)).write_parquet(path := tmp_path / "bomb", row_group_size=10**6)
    with pytest.raises(InputError, match="bomb: expands to over 1 MiB"):
        read(path)


@pytest.mark.parametrize(
    ("start", "piece"), [(b"[", b"{},"), (b"<kml>", b"<a>"), (b"x", b"\n"), (b'{"a":1}', b"\r")]
)
def test_a_flood_of_empty_pieces_is_refused(tmp_path, start, piece):
    (path := tmp_path / "flood").write_bytes(start + piece * 4_100_000)
    with pytest.raises(InputError, match=r"flood: is millions of .* next to nothing"):
        read(path)


@pytest.mark.parametrize("name", ["A", "A},{B"])
def test_json_is_the_same_when_parsed_in_parts(tmp_path, monkeypatch, name):
    straight(name).write_json(path := tmp_path / "rows.json")
    whole = read(path)
    for size in (1, 500):
        monkeypatch.setattr(documents, "_BYTES_AT_ONCE", size)
        assert read(path).equals(whole)
    assert whole["flight_id"].to_list() == [name] * 121


def test_a_header_must_be_near_the_top(tmp_path):
    (path := tmp_path / "low.csv").write_text("title\n" * 49 + FLIGHT.write_csv())
    assert read(path).height == 21
    path.write_text("title\n" * 50 + FLIGHT.write_csv())
    with pytest.raises(InputError, match="no header in its first 50 lines"):
        read(path)


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs a file without an end")
def test_a_file_that_states_no_size_has_a_limit_too(run):
    outcome = run("serve", "--replay", os.devnull, "--token-file", "/dev/zero")
    assert outcome.err == "error: /dev/zero: is over 4 KiB, the limit for a token\n"


@pytest.mark.parametrize(
    ("limit", "body", "cause"),
    [
        ("MOST_FIXES", as_parquet(FLIGHT), "over 20 fixes"),
        ("MOST_FIXES", FLIGHT.write_csv(), "over 20 fixes"),
        ("MOST_PIECES", FLIGHT.write_json(), "over 20 objects"),
    ],
    ids=["parquet", "csv", "json"],
)
def test_posted_tracks_have_limits(client, monkeypatch, limit, body, cause):
    monkeypatch.setattr(posted, limit, 20)
    for route in ("detect", "sources"):
        answer = client.post(f"/api/{route}", content=body)
        assert (answer.status_code, cause in answer.text) == (413, True)


def test_formulas_stay_text_in_headers_and_in_every_kind_of_text(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 3)
    texts = ["=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", "plain"]
    table = pl.DataFrame({"=head": texts, "number": -1}).with_columns(
        category=pl.col("=head").cast(pl.Categorical), choice=pl.col("=head").cast(pl.Enum(texts))
    )
    tables.write_table(table, path := tmp_path / "out.csv")
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=head", "number", "category", "choice"]
    assert rows == [[text, "-1", text, text] for text in [f"'{text}" for text in texts[:-1]] + ["plain"]]
    for part in (table, table.clear()):
        tables.write_table(part.select("=head"), path := tmp_path / "out.json")
        assert path.read_text() == part.select("=head").write_json()


@pytest.mark.parametrize("suffix", tables.TABLE_FORMATS)
def test_a_write_without_room_names_the_file_and_keeps_the_old_one(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    FLIGHT.write_parquet(tmp_path / "in.parquet")
    (out := tmp_path / f"out{suffix}").write_text("old")
    done = subprocess.run(
        [sys.executable, "-m", "foretrack", "forecast", tmp_path / "in.parquet", "--out", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stderr.endswith(f"error: {out}: File too large\n")
    assert out.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"in.parquet", out.name}


def test_formulas_stay_text_in_a_served_csv(client):
    body = FLIGHT.with_columns(flight_id=pl.lit("=1+1")).write_json()
    for route in ("forecast", "score"):
        answer = pl.read_csv(client.post(f"/api/{route}?format=csv", content=body).content)
        assert answer["flight_id"].unique().to_list() == ["'=1+1"]


def test_a_sky_with_no_known_airport_and_no_landing_is_forecast():
    """Polars cannot index with ``[]`` by 64-bit numbers that are all null."""
    flight = FLIGHT.with_columns(origin=pl.lit("ZZZZ"), destination=pl.lit("ZZZZ"))
    client = client_of(paused_at(flight, int(START.timestamp() * 1000) + 100_000))
    assert client.get("/health").json()["status"] == "ok"
    assert len(client.post("/api/forecast", content=flight.write_csv()).json()["rows"]) == 60
