from playwright.sync_api import expect
from serving import listening
from simulated import straight

from foretrack.feeds.replay import Replay
from foretrack.readers import Reading

from .browsing import PHONE, watched
from .traffic import HOSTILE


def verdict(page):
    return page.get_by_role("region", name="Result").get_by_role("status")


def test_it_opens_with_a_result_and_keeps_it_out_of_the_history(visit, service):
    page = visit("simulator")
    expect(verdict(page)).to_contain_text("Detected after")
    expect(verdict(page)).to_contain_text("Simulated orbit anomaly of 3°/s on NORTH1")
    expect(page.get_by_role("region", name="Alerts")).to_contain_text("Holding")
    score = page.get_by_role("img", name="The score")
    expect(score).to_contain_text("threshold")
    expect(score.locator("path.chart-line[d*='L']")).to_have_count(2)
    assert service.main.watch.history.find(flight_id="NORTH1") == []


def test_the_keyboard_chooses_flight_anomaly_strength_and_time(visit):
    page = visit("simulator")
    expect(verdict(page)).to_contain_text("NORTH1")
    page.get_by_role("searchbox").focus()
    page.keyboard.type("south")
    expect(verdict(page)).to_contain_text("SOUTH2")
    for key in ("Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(verdict(page)).to_contain_text("pace anomaly of 35% on SOUTH2")
    page.get_by_role("slider", name="Strength").press("Home")
    page.get_by_role("slider", name="Onset").press("Home")
    expect(verdict(page)).to_have_text("MissedSimulated pace anomaly of 5% on SOUTH2, from 12:01:00 UTC")
    page.get_by_role("radio", name="Freeze").press("Space")
    expect(verdict(page)).to_have_text("Detected after 25 sSimulated freeze on SOUTH2, from 12:01:00 UTC")
    expect(page.get_by_role("region", name="Alerts")).to_contain_text("the same position for 300 s")


def test_on_a_phone_the_selected_flight_opens_and_the_result_stays_in_sight(visit):
    page = visit("simulator?flight=HTML4", size=PHONE)
    expect(verdict(page)).to_contain_text(HOSTILE)
    strength = page.get_by_role("slider", name="Strength")
    strength.evaluate("slider => slider.scrollIntoView()")
    for part in (verdict(page), strength, page.get_by_role("img", name="The score")):
        expect(part).to_be_in_viewport(ratio=0.95)
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")


def test_with_a_fix_a_minute_it_opens_on_an_anomaly_that_shows(visit):
    tracks = straight(step=60, duration=1200)
    with watched(Replay(Reading(tracks), paused=True), tracks) as service, listening(service) as url:
        # The page outlives its server by a moment.
        page = visit("simulator", url=url, expected="net::ERR_")
        expect(verdict(page)).to_contain_text("Detected after 60 sSimulated freeze")


def test_a_selected_flight_that_is_gone_gives_way_to_another(visit):
    page = visit("simulator?flight=nobody", expected="404")
    expect(verdict(page)).to_contain_text("NORTH1")
    expect(page.get_by_text("The selected flight cannot be used")).to_be_visible()
