"""Chromium, and a server in this process that replays a table."""

import shutil
from contextlib import ExitStack, contextmanager

from playwright.sync_api import sync_playwright

from foretrack.airspace.volumes import Airspace
from foretrack.anomaly.monitor import Monitor
from foretrack.forecast.forecaster import Forecaster
from foretrack.live.flow import Flow, FlowSources
from foretrack.live.history import History
from foretrack.live.watch import Watch
from foretrack.routes.predictor import RoutePredictor
from foretrack.server.service import MAIN, Service, Source

LAPTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def watched(feed, tracks=None, sectors=None, **planned):
    """A service whose cycles run. ``tracks`` is a replay's table, and ``planned`` goes to FlowSources."""
    with ExitStack() as stack:
        airspace = Airspace(sectors) if sectors else None
        watch = stack.enter_context(Watch(feed, Forecaster(), Monitor(), History()))
        flow = stack.enter_context(Flow(FlowSources(airspace, **planned), RoutePredictor()))
        source = Source(MAIN, "Simulated traffic", "feed" if tracks is None else "replay", watch, tracks)
        source.credit = "Simulated for the tests"
        yield Service({MAIN: source}, airspace, True, flow=flow)
