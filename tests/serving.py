"""Servers for tests: in this process with cycles run by hand, in a thread, or as the real command."""

import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
from fastapi.testclient import TestClient
from loopback import until

from foretrack.anomaly.monitor import Monitor
from foretrack.feeds.replay import Replay
from foretrack.forecast.forecaster import Forecaster
from foretrack.live.history import History
from foretrack.live.watch import Watch
from foretrack.readers import read_tracks
from foretrack.server.app import create_app
from foretrack.server.guards import Access
from foretrack.server.running import Address, Server, url_of
from foretrack.server.service import MAIN, Service, Source


def watching(feed, **parts):
    """A service whose watch has run one cycle, and has no thread."""
    watch = Watch(feed, Forecaster(), Monitor(), parts.pop("history", None) or History(), **parts)
    watch.cycle()
    return Service({MAIN: Source(MAIN, "test", "replay" if isinstance(feed, Replay) else "feed", watch)})


def paused_at(tracks, ms):
    replay = Replay(read_tracks(tracks), paused=True)
    replay.seek(ms)
    return watching(replay)


def client_of(service, access=None):
    return TestClient(create_app(service, access), base_url="http://localhost:8000")


@contextmanager
def listening(service):
    """Yields the URL of a real server in a thread."""
    with Address(port=0).listen() as listener:
        server = Server(service, Access())
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join(30)
        assert not thread.is_alive()


@contextmanager
def command(folder, *arguments, **environment):
    """Yields the process and a client. Its data folder and ``serve.log`` are in ``folder``."""
    log = folder / "serve.log"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FORETRACK_")}
    with log.open("w") as errors:
        process = subprocess.Popen(
            [sys.executable, "-m", "foretrack", *map(str, arguments), "--port", "0"],
            stdout=errors,
            stderr=errors,
            env=inherited | {"XDG_DATA_HOME": str(folder)} | environment,
        )

    def announced():
        assert process.poll() is None, log.read_text()
        return re.search(r"Foretrack is at (\S+)\n", log.read_text())

    try:
        with httpx.Client(base_url=until(announced, 120)[1], timeout=60, trust_env=False) as client:
            yield process, client
    finally:
        process.kill()
        process.wait()
