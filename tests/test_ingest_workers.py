import logging
import os
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from simulated_traces import DAY, MIDNIGHT, assert_same_store, days_in, fleet, tar_of, traces_of

from foretrack.errors import ForetrackError
from foretrack.ingest import ingest, pieces
from foretrack.ingest.workers import Workers
from foretrack.progress import shown_on
from foretrack.readers import archives


@pytest.fixture
def days(tmp_path, monkeypatch):
    """Two archives that make many jobs, and the store that one process makes of them."""
    monkeypatch.setattr(archives, "BATCH_BYTES", 5000)
    monkeypatch.setattr(pieces, "ROWS_AT_ONCE", 300)
    paths = [tmp_path / "1.tar", tmp_path / "2.tar"]
    for path, day in zip(paths, (MIDNIGHT - DAY, MIDNIGHT), strict=True):
        path.write_bytes(tar_of(traces_of(fleet(MIDNIGHT - 1500, 128), day)))
    assert ingest(paths, tmp_path / "alone", workers=1).kept == 128 * 11
    assert len(days_in(tmp_path / "alone")) == 2
    return paths


def test_local_processes_give_the_same_store(days, tmp_path):
    ingest(days, tmp_path / "two", workers=2)
    assert_same_store(tmp_path / "alone", tmp_path / "two")


def test_a_workers_notices_and_death_reach_the_user(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("foretrack"), "propagate", True)
    with Workers(2) as workers:
        jobs = [os.getpid, lambda: logging.getLogger("foretrack.readers").warning("take note")]
        assert next(iter([*workers.run(jobs)])) != os.getpid()
        assert "take note" in caplog.text
        with pytest.raises(ForetrackError, match="a worker died"):
            [*workers.run([os.getpid, lambda: os._exit(1)])]


def test_two_dask_workers_give_the_same_store_even_if_one_is_killed(days, tmp_path):
    distributed = pytest.importorskip("distributed")
    scheduler = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    address = scheduler.scheduler_address
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
    command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--local-directory", tmp_path]
    command += ["--dashboard-address", "127.0.0.1:0"]
    processes = [psutil.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]

    @contextmanager
    def kill_part_way(_task):
        def progress(_share):
            if processes[0].poll() is None:
                processes[0].kill()

        yield progress

    try:
        with scheduler, distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            ingest(days, tmp_path / "dask", scheduler=address)
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert len(done) == 2
            assert min(done.values()) > 0
            with shown_on(kill_part_way):
                ingest(days, tmp_path / "killed", scheduler=address)
            assert processes[0].wait(60) == -9
    finally:
        for process in processes:
            if process.poll() is None:
                process.kill()
                process.wait()
    assert_same_store(tmp_path / "alone", tmp_path / "dask")
    assert_same_store(tmp_path / "alone", tmp_path / "killed")
