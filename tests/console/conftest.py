"""One Chromium and one server for all tests of the console.

FORETRACK_CONSOLE names a build to test in place of the committed one.
"""

import os
import re
from pathlib import Path

import pytest
from loopback import until
from playwright.sync_api import expect
from serving import listening

from foretrack.feeds.replay import Replay
from foretrack.readers import read_tracks
from foretrack.server import app

from . import canvas, traffic
from .browsing import CHROMIUM, LAPTOP, chromium, watched

PATIENCE_MS = 30_000
expect.set_options(PATIENCE_MS)


# Not for the session: Playwright keeps an event loop running in this thread, which other tests would meet.
@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with pytest.MonkeyPatch.context() as patch, chromium() as opened:
        patch.setattr(app, "CONSOLE", Path(os.environ.get("FORETRACK_CONSOLE", app.CONSOLE)))
        yield opened


@pytest.fixture(scope="package")
def _shared(browser):
    reading = read_tracks(traffic.tracks())
    replay = Replay(reading, paused=True)
    replay.seek(traffic.NOW_MS)
    with watched(replay, reading.tracks, traffic.SECTORS) as service, listening(service) as url:
        yield service, url


@pytest.fixture
def service(_shared):
    """The shared server's state, with its replay paused at traffic.NOW_MS."""
    service, _ = _shared
    watch = service.main.watch
    watch.feed.pause()
    watch.feed.set_speed(1)
    if watch.feed.playback().now_ms != traffic.NOW_MS:
        watch.feed.seek(traffic.NOW_MS)
    watch.wake()
    cycle = watch.snapshot.cycle
    until(
        lambda: (
            (now := watch.snapshot).cycle > cycle and now.picture and now.picture.now_ms == traffic.NOW_MS
        ),
        60,
    )
    return service


@pytest.fixture
def visit(browser, _shared, service):
    """``visit("flow")`` opens a screen of the shared server, or of the one at ``url``, and returns the page.

    The test fails on a script error, a dialog, a request to another origin, or an error in the browser's
    console that the pattern ``expected`` does not match.
    """
    contexts, faults = [], []

    def open_page(screen="radar", *, size=LAPTOP, url=_shared[1], expected=None):
        def on_message(message):
            text = f"{message.text} {message.location['url']}"
            if message.type == "error" and not (expected and re.search(expected, text)):
                faults.append(text)

        def on_request(request):
            if not request.url.startswith((f"{url}/", f"blob:{url}/", "data:")):
                faults.append(f"asked for {request.url}")

        contexts.append(browser.new_context(viewport=size))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(canvas.SPY)
        page.on("console", on_message)
        page.on("request", on_request)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.goto(f"{url}/#/{screen}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
