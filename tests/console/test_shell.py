"""What surrounds every screen: replay controls, dropped files, outages and the log-in."""

import re

import polars as pl
from playwright.sync_api import expect
from serving import listening
from simulated import straight

from foretrack.feeds.feed import Batch, FeedStatus
from foretrack.readers.reading import no_tracks
from foretrack.server.guards import Access

from .browsing import watched
from .canvas import word, words
from .traffic import NOW_MS

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }));
}"""


def feed_state(page):
    return page.get_by_role("status", name="Feed")


def test_replay_seeks_plays_and_pauses(visit, service):
    page = visit()
    replay, clock = service.main.watch.feed, page.get_by_role("banner").locator("time")
    expect(clock).to_contain_text("2024-03-04 12:15:00")
    for _ in range(3):
        page.get_by_role("slider", name="Replay time").press("ArrowLeft")
    expect(clock).to_contain_text("12:12:00")
    assert replay.playback().now_ms == NOW_MS - 180_000
    # The squawks begin at 12:13.
    expect(page.get_by_role("tabpanel", name="Alerts")).not_to_contain_text("7700")

    page.get_by_label("Speed").select_option("30")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(feed_state(page)).to_have_text("Replay")
    expect(page.get_by_role("tabpanel", name="Alerts")).to_contain_text("7700")
    page.get_by_role("button", name="Pause").click()
    expect(feed_state(page)).to_have_text("Paused")
    assert (replay.playback().speed, replay.playback().paused) == (30, True)


def test_dropped_file_across_180_degrees_is_replayed_and_closed(visit, service):
    page = visit()
    words(page, "NORTH1")
    flights = [straight("ASIA", (-17, 179.4), 90), straight("AMERICA", (-17.3, -179.4), 270, altitude=20000)]
    page.evaluate(DROP, ["fiji.csv", pl.concat(flights).write_csv()])
    asia, america = word(page, "ASIA"), word(page, "AMERICA")
    # The map fits the 1.2 degrees between them, not the 358.8 the other way round.
    assert america.left - asia.left > 400
    expect(page.get_by_text(re.compile(r"^(2|5|10) NM$"))).to_be_visible()

    page.reload()
    expect(page.get_by_label("Source").locator(":checked")).to_have_text("fiji.csv")
    page.get_by_role("button", name="Close file").click()
    words(page, "NORTH1")
    expect(page.get_by_label("Source")).to_be_hidden()
    assert list(service.sources) == ["main"]


def test_picked_file_that_holds_no_tracks_is_refused_with_the_reason(visit):
    page = visit(expected="422")
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name="Replay a file").press("Enter")
    choosing.value.set_files({"name": "<b>x.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n"})
    expect(page.get_by_role("alert")).to_contain_text(re.compile("<b>x.csv.*latitude"))
    words(page, "NORTH1")


class QuietFeed:
    """A live feed with no aircraft, whose state the test sets."""

    state = FeedStatus("the receiver", "live", heard_ms=NOW_MS)

    def take(self):
        return Batch(no_tracks(), NOW_MS)

    def status(self):
        return self.state


def test_empty_sky_dead_feed_and_lost_server_are_told_apart(visit):
    feed = QuietFeed()
    with watched(feed) as service, listening(service) as url:
        page = visit(url=url, expected="net::ERR_")
        expect(page.get_by_text("The feed is working, and reports none")).to_be_visible()
        expect(page.get_by_role("group", name="Replay")).to_be_hidden()

        feed.state = FeedStatus("the receiver", "dead", "HTTP 429", NOW_MS)
        banner = page.get_by_role("alert")
        expect(banner).to_contain_text("the receiver: HTTP 429. It was last heard at 2024-03-04 12:15")
        expect(page.get_by_text("No aircraft")).to_be_hidden()
        expect(page).to_have_title("Feed dead · Foretrack")

        # This ends every stream, as a server that is stopping does.
        service.closing = True
        expect(feed_state(page)).to_have_text("Server lost")
        expect(page.get_by_text("This is not the present traffic")).to_be_visible()

        feed.state, service.closing = QuietFeed.state, False
        expect(feed_state(page)).to_have_text("Live")
        expect(banner).to_be_hidden()
    expect(feed_state(page)).to_have_text("Server lost")


def test_token_is_asked_for_once(visit, monkeypatch):
    token = "a-token-for-this-test"
    monkeypatch.setattr("serving.Access", lambda: Access(token))
    with watched(QuietFeed()) as service, listening(service) as url:
        page = visit(url=url, expected="401|net::ERR_")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not the server's token")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(feed_state(page)).to_have_text("Live")
        page.reload()
        expect(feed_state(page)).to_have_text("Live")
        assert token not in page.evaluate(
            "JSON.stringify([localStorage, sessionStorage, document.cookie, location])"
        )


def test_licence_notices_are_shipped(visit):
    page = visit()
    link = page.get_by_role("link", name="Licences").evaluate("link => link.href")
    notices = page.request.get(link).text()
    for name in ("react-dom", "d3-scale", "SIL Open Font License", "world-atlas", "Natural Earth"):
        assert name in notices
