"""The simulator and its routes, against geometry and times worked out by hand."""

import numpy as np
import polars as pl
import pytest
from serving import client_of, watching
from simulated import SPHERE, START_S, km_between, straight

from foretrack import InputError, Monitor
from foretrack.anomaly.injections import ANOMALIES
from foretrack.anomaly.simulation import Simulator
from foretrack.feeds.feed import Batch, FeedStatus
from foretrack.feeds.replay import Replay
from foretrack.readers import Reading

ONSET_MS = (START_S + 400) * 1000
KM_PER_S = 450 * 1.852 / 3600


def cruise(name="A", **changes):
    return straight(name, **{"duration": 1000, "start": (45.0, -20.0)} | changes)


def simulate(anomaly, strength=0, side=1, track=None, repeats_positions=False):
    simulator = Simulator(cruise() if track is None else track, repeats_positions)
    return simulator.run(Monitor(), anomaly, strength, side, ONSET_MS)


def bearing(one, other):
    return SPHERE.inv(one["longitude"][0], one["latitude"][0], other["longitude"][0], other["latitude"][0])[0]


@pytest.mark.parametrize("name", ANOMALIES)
def test_an_anomaly_changes_what_follows_the_onset_and_nothing_before(name):
    result = simulate(name, ANOMALIES[name].benched[-1])
    columns = ("latitude", "longitude", "altitude", "groundspeed")
    flown, simulated = (
        each.track.select(*columns, "score").to_numpy() for each in (result.flown, result.simulated)
    )
    assert flown.shape == simulated.shape == (121, 5)
    assert simulated[:60] == pytest.approx(flown[:60], abs=1e-4)
    assert np.abs(simulated - flown)[-1, :4].max() > 0.1


@pytest.mark.parametrize("start", [(45.0, -20.0), (-30.0, 178.8)])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_slide_has_its_size_and_side_even_across_the_antimeridian(start, side):
    result = simulate("route", 33, side, cruise(start=start))
    flown, simulated = result.flown.track, result.simulated.track
    assert km_between(flown[60:], simulated[60:]) == pytest.approx(np.linspace(0, 33, 61), abs=0.02)
    assert (
        bearing(flown[-1], simulated[-1]) - bearing(flown[-2], flown[-1]) + 180
    ) % 360 - 180 == pytest.approx(90 * side, abs=2)


def test_a_level_change_climbs_at_its_rate_and_leaves_the_positions():
    result = simulate("level", 4000)
    assert result.simulated.track["altitude"][60::12].to_list() == pytest.approx(
        [35e3, 37e3, 39e3, 39e3, 39e3, 39e3]
    )
    assert result.simulated.track["latitude"].equals(result.flown.track["latitude"])


def test_an_orbit_closes_after_a_lap_and_is_named():
    result = simulate("orbit", 3)
    track = result.simulated.track
    assert km_between(track[60], track[84]) < 0.05
    assert km_between(track[60], track[72]) == pytest.approx(120 * KM_PER_S / np.pi, rel=0.02)
    raised = dict(result.simulated.alerts.filter("caused").select("kind", "raised_at").rows())
    assert 110 <= raised["holding"].timestamp() - ONSET_MS / 1000 <= 150
    assert result.latency_s == min(raised.values()).timestamp() - ONSET_MS / 1000
    assert result.flown.alerts.is_empty()


def test_a_freeze_is_named_after_25_s_unless_the_source_repeats():
    assert simulate("freeze").latency_s == 25
    assert simulate("freeze", repeats_positions=True).latency_s is None


def test_an_alert_that_the_flight_raises_anyway_is_no_detection():
    seconds = pl.int_range(pl.len()) * 5
    track = cruise().with_columns(squawk=pl.when(seconds >= 500).then(pl.lit("7700")))
    result = simulate("turn", 5, track=track)
    assert result.simulated.alerts.select("kind", "caused").rows() == [("emergency", False)]
    assert result.latency_s is None


def test_the_flown_scores_are_those_of_detect():
    track = cruise(duration=4000, step=10)
    flown = Simulator(track).run(Monitor(), "freeze", at_ms=(START_S + 3500) * 1000).flown.track
    scores = Monitor().score(track).join(flown, on="timestamp", how="semi")["score"]
    assert flown["score"].to_numpy() == pytest.approx(scores.to_numpy(), abs=1e-3)


def test_onsets_keep_clear_of_the_ends_and_of_gaps():
    track = cruise(duration=1500).filter(~(pl.int_range(pl.len()) * 5).is_between(505, 695))
    onsets_s = Simulator(track).onsets_ms / 1000 - START_S
    assert onsets_s.tolist() == [*range(60, 201, 10), *range(760, 1201, 10)]


@pytest.mark.parametrize(
    "track", [cruise(duration=350), cruise()[:1], cruise().with_columns(onground=True), cruise(knots=10)]
)
def test_a_flight_without_room_is_refused(track):
    with pytest.raises(InputError, match="6 unbroken minutes"):
        simulate("freeze", track=track)


def served(feed):
    service = watching(feed)
    return client_of(service), service.main.watch


@pytest.fixture(scope="module")
def replayed():
    flights = [cruise("later", delay=5000), cruise("short", duration=200), cruise("now", start=(50.0, -30.0))]
    return served(Replay(Reading(pl.concat(flights))))


def test_a_replay_offers_its_long_flights_from_the_first_second(replayed):
    choices = replayed[0].get("/api/simulator").json()
    assert [flight["flight_id"] for flight in choices["flights"]] == ["now", "later"]
    assert sum(len(kind["benched"]) for kind in choices["anomalies"]) == 12 + 8


def test_a_simulated_alert_stays_out_of_the_history(replayed):
    client, watch = replayed
    result = client.get(
        "/api/simulator/simulation", params={"anomaly": "freeze", "at_ms": ONSET_MS + 3000}
    ).json()
    assert (result["flight"]["flight_id"], result["onset_ms"], result["latency_s"]) == ("now", ONSET_MS, 25)
    assert [(each["kind"], each["caused"]) for each in result["simulated"]["alerts"]] == [("frozen", True)]
    watch.cycle()
    assert client.get("/api/alerts").json() == []


@pytest.mark.parametrize(
    ("asked", "status", "words"),
    [
        ({"anomaly": "wobble"}, 422, "choose from route"),
        ({"anomaly": "pace", "strength": 41}, 422, "from 5 to 40 %"),
        ({"anomaly": "pace", "strength": "nan"}, 422, "from 5 to 40 %"),
        ({"anomaly": "freeze", "at_ms": 10**30}, 422, "at_ms"),
        ({"anomaly": "freeze", "flight_id": "short"}, 422, "6 unbroken minutes"),
        ({"anomaly": "freeze", "flight_id": "nobody"}, 404, "no such flight"),
    ],
)
def test_bad_requests_are_explained(replayed, asked, status, words):
    answer = replayed[0].get("/api/simulator/simulation", params=asked)
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True)


def test_every_end_of_every_span_runs(replayed):
    for name, anomaly in ANOMALIES.items():
        for side, strength in enumerate((anomaly.span or (0, 0))[:2]):
            asked = {"anomaly": name, "strength": strength, "side": side, "at_ms": side * 2 * ONSET_MS}
            result = replayed[0].get("/api/simulator/simulation", params=asked).raise_for_status().json()
            assert result["onset_ms"] == (START_S + (60, 700)[side]) * 1000


class Heard:
    def __init__(self, *batches):
        self.take = iter(batches).__next__

    def status(self):
        return FeedStatus("test", "live")


def test_a_live_flight_can_be_simulated_once_it_is_long_enough_and_after_it_has_gone():
    track = cruise()
    parts = ((track[:41], 200), (track[41:], 1000), (track[:0], 9000))
    client, watch = served(Heard(*(Batch(fixes, (START_S + at) * 1000) for fixes, at in parts)))
    assert client.get("/api/simulator").json()["flights"] == []
    assert client.get("/api/simulator/simulation?anomaly=freeze").status_code == 404
    for listed in (["A"], []):
        watch.cycle()
        assert [each["flight_id"] for each in client.get("/api/simulator").json()["flights"]] == listed
        assert client.get("/api/simulator/simulation?anomaly=freeze&flight_id=A").json()["latency_s"] == 25
