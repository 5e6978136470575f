"""The Radar screen in Chromium, on simulated traffic."""

import re
from itertools import combinations

import pytest
from loopback import until
from playwright.sync_api import expect

from .browsing import LAPTOP, PHONE
from .canvas import wait_until_gone, word, words
from .traffic import HOSTILE


def scope_of(page):
    return page.get_by_role("application", name="Radar scope")


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_scope_shows_data_blocks_that_do_not_overlap(visit, size):
    page = visit(size=size)
    written = words(page, "NORTH1", "SOUTH2", "MAYDAY3", "EMERGENCY", "ENGM")
    assert sum(one.text.startswith("350 4") for one in written) == 2
    assert not [(one.text, other.text) for one, other in combinations(written, 2) if one.touches(other)]
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    expect(page.get_by_text("not certified")).to_be_in_viewport()
    expect(page.get_by_text("Simulated for the tests")).to_be_in_viewport()
    expect(page.get_by_text("Sectors are illustrative")).to_be_in_viewport()


def test_click_on_a_data_block_shows_the_flight_and_its_forecast(visit):
    page = visit()
    words(page, "ENGM")
    page.wait_for_timeout(500)
    block = word(page, "NORTH1")
    scope_of(page).click(position={"x": block.left + 10, "y": block.top + 4})
    flight = page.get_by_role("region", name="NORTH1")
    expect(flight).to_contain_text("35,000 ft")
    expect(flight).to_contain_text("9 times in 10")
    expect(flight.get_by_role("img", name="Score over time")).to_contain_text("Threshold")
    # It flies north, which is up.
    assert word(page, "+6").top < word(page, "+4").top < block.top

    flight.get_by_role("img", name="Altitude profile").press("Home")
    expect(flight).to_contain_text("Flown 35,000")
    page.keyboard.press("Escape")
    expect(flight).to_be_hidden()
    wait_until_gone(page, "+6")


def test_search_lists_and_map_work_by_keyboard_alone(visit):
    page = visit()
    words(page, "SOUTH2")
    page.keyboard.press("/")
    page.keyboard.type("b738 th")
    expect(page.get_by_role("table", name="Flights").get_by_role("button")).to_have_text(["NORTH1", "SOUTH2"])
    wait_until_gone(page, "MAYDAY3")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="NORTH1")).to_be_visible()

    for key in ("Tab", "ArrowRight", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    second = page.get_by_role("table", name="Arrivals").get_by_role("button").nth(1)
    expect(second).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name=second.inner_text())).to_contain_text(
        re.compile(r"Lands.*12:\d\d")
    )

    before = word(page, "ENGM").left
    scope_of(page).press("ArrowLeft")
    until(lambda: abs(word(page, "ENGM").left - before - 80) < 25)
    scope_of(page).press("0")
    until(lambda: word(page, "ENGM").left == before)


def test_head_on_flights_are_a_close_pair(visit):
    page = visit()
    page.get_by_role("tab", name="Pairs").click()
    row = page.get_by_role("table", name="Close pairs").get_by_role("row").filter(has_text="NORTH1")
    expect(row).to_contain_text("SOUTH2")
    chance, wait = row.get_by_role("cell").all_inner_texts()[1:3]
    assert int(chance.removesuffix("%")) > 50
    assert "1:40" <= wait <= "2:20"
    words(page, chance)


def test_acknowledgement_is_kept_and_can_be_taken_back(visit, service):
    page = visit()
    row = page.get_by_role("row").filter(has_text="MAYDAY3").filter(has_text="Emergency")
    expect(row).to_contain_text("7700")
    history = service.main.watch.history
    count = len(history.find(acknowledged=False))
    expect(page).to_have_title(f"({count}) Radar · Foretrack")
    row.get_by_role("button", name="Acknowledge").click()
    expect(page).to_have_title(f"({count - 1}) Radar · Foretrack")
    assert [alert.flight_id for alert in history.find(acknowledged=True)] == ["MAYDAY3"]

    page.reload()
    row.get_by_role("button", name="Acknowledge", pressed=True).click()
    expect(page).to_have_title(f"({count}) Radar · Foretrack")


def test_callsign_that_holds_html_stays_text(visit):
    page = visit()
    page.get_by_role("table", name="Alerts").get_by_role("button", name=HOSTILE, exact=True).first.click()
    expect(page.get_by_role("heading", name=HOSTILE)).to_be_visible()
    page.get_by_role("searchbox").fill("<img")
    expect(page.get_by_role("table", name="Flights").get_by_role("button")).to_have_text([HOSTILE])
    words(page, HOSTILE[:12])
    assert page.locator("main img").count() == 0


def test_hidden_layer_stays_hidden(visit):
    page = visit()
    words(page, "EAST")
    page.get_by_role("button", name="Layers").click()
    page.get_by_role("checkbox", name="Sectors").uncheck()
    wait_until_gone(page, "EAST")
    page.reload()
    assert "EAST" not in [one.text for one in words(page, "ENGM", "NORTH1")]


def test_aircraft_glide_between_pictures_and_a_paused_scope_is_not_redrawn(visit):
    page = visit("radar?flight=MAYDAY3")
    words(page, "MAYDAY3", "+2", "ENGM")
    heights_in_two_seconds = """async () => {
        const canvas = document.querySelector('[role=application]'), frames = new Set();
        const end = performance.now() + 2000;
        for (; performance.now() < end; await new Promise(requestAnimationFrame)) frames.add(canvas.written);
        return [...frames].map((frame) => frame.find(([text]) => text === 'MAYDAY3')?.[2]);
    }"""
    until(lambda: len(page.evaluate(heights_in_two_seconds)) == 1, 30)
    page.get_by_label("Speed").select_option("10")
    page.get_by_role("button", name="Play", exact=True).click()
    # Two seconds bring three pictures, or five with the two changes above.
    until(lambda: len(set(page.evaluate(heights_in_two_seconds))) > 6, 30)
