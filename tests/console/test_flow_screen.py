"""The Flow screen in Chromium, on plans whose counts are known by hand, and on live forecasts."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect
from serving import listening
from simulated import straight
from test_flow import NOON, SECTORS, THREE, plan
from test_flow_live import AREAS, booking

from foretrack.feeds.replay import Replay
from foretrack.readers import read_tracks

from .browsing import PHONE, watched
from .traffic import HOSTILE


@pytest.fixture(scope="module")
def desk(browser, tmp_path_factory):
    """W holds A 12:10-12:20, B 12:14-12:24 and C 12:21-12:31. E holds each ten minutes later. It is 12:00."""
    path = tmp_path_factory.mktemp("flow") / "plans.csv"
    THREE.write_csv(path)
    tracks = straight(duration=60)
    tracks = tracks.with_columns(pl.col("timestamp") + (NOON - tracks["timestamp"][0]))
    planned = {
        "plans": path,
        "flights": pl.DataFrame({"flight_id": ["B"], "callsign": [HOSTILE]}),
        "areas": AREAS,
        "reservations": booking("FAR"),
        "capacities": pl.DataFrame({"sector": ["W", "E"], "occupancy": [1, 2]}),
        "illustrative": ("capacities", "areas"),
    }
    replay = Replay(read_tracks(tracks), paused=True)
    with watched(replay, tracks, SECTORS, **planned) as service, listening(service) as url:
        yield url, path


def cell(page, name):
    return page.get_by_role("gridcell", name=name)


def panel(page, name):
    return page.get_by_role("region", name=name)


def effect(page, name):
    return panel(page, "Effect").get_by_role("row", name=name).get_by_role("cell")


def test_hotspots_and_their_flights_by_keyboard(visit, desk):
    page = visit("flow", url=desk[0])
    expect(cell(page, "W 12:00: 2 of 1, over capacity")).to_have_attribute("aria-selected", "true")
    expect(panel(page, "Hotspots")).to_contain_text("12:00–12:30")  # noqa: RUF001
    expect(page.get_by_text("Illustrative capacities and areas")).to_be_visible()
    page.get_by_label("Hours shown").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(panel(page, "W 12:30").get_by_role("rowheader")).to_have_text(["C"])
    page.keyboard.press("ArrowUp")
    expect(cell(page, "E 12:30: 2 of 2, near capacity")).to_be_focused()
    expect(panel(page, "E 12:30").get_by_role("rowheader")).to_have_text([HOSTILE, "C"])
    expect(page.get_by_text("Predicted · counted")).to_be_visible()
    page.get_by_role("button", name="Plans", exact=True).press("Enter")
    expect(page.get_by_text("Planned · counted")).to_be_visible()
    expect(page.get_by_text("3 flights, as filed.")).to_be_visible()


def test_a_what_if_shows_before_and_after_to_its_user_only(visit, desk):
    page, other = visit("flow", url=desk[0]), visit("flow", url=desk[0])
    page.get_by_role("button", name="Merge", exact=True).press("Enter")
    expect(cell(page, "E+W 12:15: 3 of 1, over capacity")).to_be_visible()
    expect(effect(page, "Highest load")).to_have_text(["200%", "300%"])
    page.get_by_label("Capacity at once").fill("3")
    expect(effect(page, "Expected hotspots")).to_have_text(["1", "0"])
    page.get_by_role("button", name="Before").press("Enter")
    expect(cell(page, "W 12:00: 2 of 1")).to_be_visible()
    page.get_by_role("button", name="Undo E+W").press("Enter")

    # TRA covers all of W, so the way round it misses W.
    page.get_by_label("Area", exact=True).select_option("TRA")
    page.get_by_role("button", name="Switch on").press("Enter")
    expect(effect(page, "Flights in the area")).to_have_text(["3", "0"])
    expect(cell(page, "W 12:00: 0 of 1, no traffic, 2 before")).to_be_visible()
    expect(panel(page, "Flights concerned").get_by_text("moved")).to_have_count(3)
    other.reload()
    expect(cell(other, "W 12:00: 2 of 1")).to_be_visible()
    page.get_by_label("Send flights the shorter way round").uncheck()
    expect(effect(page, "Flights in the area")).to_have_text(["3", "3"])
    page.get_by_role("button", name="Reset").press("Enter")
    expect(panel(page, "Effect")).to_have_count(0)
    page.get_by_label("FAR is reserved").uncheck()
    expect(effect(page, "Highest load")).to_have_text(["200%", "200%"])
    expect(other.get_by_label("FAR is reserved")).to_be_checked()


def test_the_screen_follows_the_file_and_shows_a_bad_one(visit, desk):
    url, path = desk
    page = visit("flow", url=url)
    expect(cell(page, "W 12:00: 2 of 1")).to_be_visible()
    more = pl.concat([THREE, plan("D", 2)]).write_csv()
    try:
        path.write_text(more[:-20])
        expect(page.get_by_role("alert")).to_contain_text("half-written")
        expect(cell(page, "W 12:00: 2 of 1")).to_be_visible()
        path.write_text(more)
        expect(cell(page, "W 12:00: 3 of 1")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
    finally:
        THREE.write_csv(path)


def test_without_plans_a_phone_shows_the_load_from_forecasts(visit):
    page = visit("flow", size=PHONE)
    expect(page.get_by_text("No plans: counted from live forecasts")).to_be_visible()
    first = [cell(page, re.compile(f"^{name} 12:14:")) for name in ("WEST", "EAST")]
    apart = [int(each.inner_text()) for each in first]
    assert min(apart) > 0
    expect(panel(page, "EAST 12:").get_by_role("rowheader", name="NORTH1")).to_be_visible()
    page.get_by_role("button", name="Merge", exact=True).click()
    assert max(apart) < int(cell(page, "EAST+WEST 12:14:").inner_text()) <= sum(apart)
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
