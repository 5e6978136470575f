import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_traces import (
    BERGEN,
    COPENHAGEN,
    DAY,
    MIDNIGHT,
    OSLO,
    STOCKHOLM,
    assert_same_store,
    days_in,
    fleet,
    fly,
    tar_of,
    traces_of,
)

from foretrack.errors import InputError
from foretrack.ingest import Filters, Store, ingest, pieces
from foretrack.readers import read

OVER_MIDNIGHT = fly(OSLO, STOCKHOLM, MIDNIGHT - 1500)
BEFORE, AFTER = OVER_MIDNIGHT[:50], OVER_MIDNIGHT[50:]
AWKWARD = pl.concat(
    [
        OVER_MIDNIGHT,
        fly(STOCKHOLM, COPENHAGEN, MIDNIGHT + 9000),
        # Copies that each know something else, and that disagree.
        OVER_MIDNIGHT[::7].with_columns(callsign=pl.lit("SAS1"), altitude=pl.col("altitude") + 25),
        # A balloon that stays up for five days.
        fly(BERGEN, OSLO, MIDNIGHT - 2 * DAY, "4780b2", fixes=720, step=590),
        # One id of the source's, used on three days far apart.
        *(fly(OSLO, BERGEN, MIDNIGHT + n * DAY).with_columns(flight_id=pl.lit("SK1")) for n in (-9, 0, 30)),
    ],
    how="diagonal",
)


def test_a_flight_over_midnight_is_one_flight_in_either_order(tmp_path):
    for name, halves in {"forward": (BEFORE, AFTER), "backward": (AFTER, BEFORE)}.items():
        assert [Store(tmp_path / name).add(half).flights for half in halves] == [1, 0]
        assert list(days_in(tmp_path / name)) == ["2024-03-01.parquet", "2024-03-02.parquet"]
        tracks = Store(tmp_path / name).scan().collect()
        flights = tracks.group_by("flight_id", "inferred_origin", "inferred_destination").len()
        assert flights.rows() == [("4780a1-20240301T233500", "ENGM", "ESSA", 101)]


@pytest.mark.parametrize("filters", [Filters(), Filters.of(between="OSL,ARN,BGO", min_altitude=5000)])
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_the_order_and_grouping_of_inputs_make_no_difference(tmp_path_factory, filters, seed):
    folder, random = tmp_path_factory.mktemp("order"), np.random.default_rng(seed)
    Store(folder / "at once", filters).add(AWKWARD)
    by_time = AWKWARD.sort("timestamp")
    cuts = np.sort(random.choice(by_time.height, 5))
    parts = np.split(np.arange(by_time.height) if seed % 3 else random.permutation(by_time.height), cuts)
    for part in random.permutation(len(parts)):
        Store(folder / "in parts", filters).add(by_time[parts[part]])
    assert_same_store(folder / "at once", folder / "in parts")
    ids = read(folder / "in parts")["flight_id"].unique()
    assert {"SK1", "SK1#2", "SK1#3", "4780b2-20240229T000000"} < set(ids)
    assert len(ids) == (5 if filters.pairs else 6)


def test_working_in_ranges_of_shards_makes_no_difference(tmp_path, monkeypatch):
    inputs = [fleet(MIDNIGHT - 1500, 40), AWKWARD, fleet(MIDNIGHT + 9000, 3)]
    ingest(inputs, tmp_path / "whole", workers=1)
    monkeypatch.setattr(pieces, "ROWS_AT_ONCE", 200)
    ingest(inputs, tmp_path / "ranges", workers=1)
    ingest(inputs, tmp_path / "ranges.parquet", workers=1)
    assert_same_store(tmp_path / "whole", tmp_path / "ranges")
    file = pl.read_parquet(tmp_path / "ranges.parquet").sort("flight_id", "timestamp")
    assert file.equals(
        Store(tmp_path / "whole").scan().select(file.columns).sort("flight_id", "timestamp").collect()
    )


def test_adding_again_adds_nothing_even_from_foretracks_own_output(tmp_path):
    store = Store(tmp_path / "store")
    store.add(OVER_MIDNIGHT)
    written = {path: path.stat().st_mtime_ns for path in store.folder.glob("*.parquet")}
    ingest(OVER_MIDNIGHT, tmp_path / "copy.csv")
    for account in store.add(OVER_MIDNIGHT.to_pandas()), ingest(tmp_path / "copy.csv", store.folder):
        assert (account.kept, +account.dropped) == (0, {"rows already in the store": 101})
    assert written == {path: path.stat().st_mtime_ns for path in store.folder.glob("*.parquet")}


def test_pairs_wait_for_the_other_half_of_a_flight(tmp_path):
    filters, accounts = Filters.of(between="ENGM,ESSA"), []
    traffic = pl.concat([OVER_MIDNIGHT, fly(OSLO, COPENHAGEN, MIDNIGHT - 1500, "4780b2")])
    for day in (MIDNIGHT, MIDNIGHT - DAY):
        (tmp_path / f"{day}.tar").write_bytes(tar_of(traces_of(traffic, day)))
        accounts.append(ingest(tmp_path / f"{day}.tar", tmp_path / "store", filters))
    assert [(account.kept, account.released) for account in accounts] == [(0, 0), (50, 51)]
    assert read(tmp_path / "store").select(OVER_MIDNIGHT.columns).equals(OVER_MIDNIGHT)
    with pytest.raises(InputError, match="holds only the flights ENGM-ESSA, ESSA-ENGM"):
        Store(tmp_path / "store", Filters())


def test_other_tools_read_a_store_even_while_it_is_written(tmp_path):
    store = Store(tmp_path, Filters.of(pairs="OSL-ARN"))
    store.add(AWKWARD)
    assert json.loads((tmp_path / "_foretrack_store.json").read_text())["format_version"] == 1
    with store.scratch() as scratch:
        pieces.write_piece(store.scan().collect(), scratch / "piece")
        assert len(pd.read_parquet(tmp_path)) == pl.read_parquet(tmp_path / "**/*.parquet").height == 101
        assert read(tmp_path).height == 101
        duckdb = pytest.importorskip("duckdb")
        assert duckdb.sql(f"select count(*) from '{tmp_path}/*.parquet'").fetchall() == [(101,)]


def test_runs_at_once_lose_nothing(tmp_path):
    parts = [OVER_MIDNIGHT[start::6] for start in range(6)]
    with ThreadPoolExecutor(6) as threads:
        kept = sum(threads.map(lambda part: Store(tmp_path / "shared").add(part).kept, parts))
    Store(tmp_path / "alone").add(OVER_MIDNIGHT)
    assert kept == 101
    assert_same_store(tmp_path / "shared", tmp_path / "alone")


# Dies, with no clean-up, just before the rename whose target has the given name and number.
KILLED_RUN = """
import os, pathlib, sys
from foretrack.ingest import ingest
target, left = sys.argv[1], int(sys.argv[2])
def rename(self, to):
    global left
    left -= pathlib.Path(to).name == target
    if not left:
        os._exit(9)
    os.replace(self, to)
pathlib.Path.rename = pathlib.Path.replace = rename
ingest(sys.argv[4:], sys.argv[3])
"""


@pytest.mark.parametrize(("target", "number"), [("_commit", 2), ("2024-03-02.parquet", 1)])
def test_a_killed_run_leaves_a_valid_store_and_resumes(tmp_path, target, number):
    archives = [tmp_path / "1.tar", tmp_path / "2.tar"]
    for archive, day in zip(archives, (MIDNIGHT - DAY, MIDNIGHT), strict=True):
        archive.write_bytes(tar_of(traces_of(OVER_MIDNIGHT, day)))
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_RUN, target, str(number), tmp_path / "store", *archives]
    )
    assert killed.returncode == 9
    assert read(tmp_path / "store").height == 50
    assert ingest(archives, tmp_path / "store").skipped_files == (1 if target == "_commit" else 2)
    ingest(archives, tmp_path / "unbroken")
    assert_same_store(tmp_path / "store", tmp_path / "unbroken")
    assert not [*(tmp_path / "store/_work").iterdir()]


def test_a_finished_input_is_read_again_when_that_could_add_something(tmp_path):
    source, store = tmp_path / "in.parquet", tmp_path / "store"
    OVER_MIDNIGHT.write_parquet(source)
    assert ingest(tmp_path, store, Filters.of(until=MIDNIGHT)).kept == 50
    assert ingest(tmp_path, store).kept == 51
    assert ingest(tmp_path, store).skipped_files == 1
    (store / "2024-03-02.parquet").unlink()
    assert ingest(tmp_path, store).kept == 51
    fly(OSLO, BERGEN, MIDNIGHT, "4780b2").write_parquet(source)
    assert ingest(tmp_path, store).kept == 101


def test_what_is_no_usable_store_is_refused_and_left_alone(tmp_path):
    Path(tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a store"):
        Store(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]

    store = Store(tmp_path / "store")
    store.add(BEFORE)
    (store.folder / "2024-03-01.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match=r"2024-03-01\.parquet: this part of the store is damaged"):
        store.add(AFTER)
    (store.folder / "_foretrack_store.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format 2"):
        Store(store.folder)
