"""SADAR's windows, the injections and the metrics, against values worked out by hand."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import OSLO, km_between, on_plane

from foretrack.anomaly.detector import HIGHEST_SCORE, Rarity
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.injections import BENCHES, ONSET, RUN_OUT, Normal
from foretrack.anomaly.labels import went_around
from foretrack.anomaly.metrics import Curve, median_latency
from foretrack.anomaly.windows import STEPS, as_tracks, cut_windows
from foretrack.forecast.spec import Site

SITE = Site(*OSLO, radius_km=300)
FOOT = 0.3048
KNOT = 1852 / 3600


def eastbound(duration=1300, altitude=10_000):
    """At 100 m/s, 5 km north of the airport."""
    time = np.arange(0, duration, 5)
    return on_plane("A", time, time / 10 - 60, 5 + 0 * time, altitude + 0 * time)


def injected(bench, variant, tracks=None):
    windows = cut_windows(Evidence(eastbound() if tracks is None else tracks), SITE)
    normal = Normal(windows[np.zeros(40, int)].values(STEPS + RUN_OUT), OSLO[2] * FOOT)
    convert, inject = BENCHES[bench].convert, BENCHES[bench].variants[variant]
    return convert(normal.copy()), convert(inject(normal, np.random.default_rng(0)))


def heading(values):
    return np.degrees(np.unwrap(np.arctan2(values[..., 4], values[..., 5])))


def test_windows_overlap_by_half_and_are_metric():
    windows = cut_windows(Evidence(eastbound()), SITE)
    values = windows.values()
    assert values.shape == (3, 60, 7)
    assert np.array_equal(values[0, 30:], values[1, :30])
    assert values[0, 9] == pytest.approx([-50_000, 5000, 3048, 100, 1, 0, 0], rel=1e-3, abs=0.02)
    back = as_tracks(values[:1], windows.ms[windows.first[:1]], SITE)
    flown = eastbound().join(back.select("timestamp"), on="timestamp", maintain_order="left")
    assert km_between(back, flown).max() < 0.01


def test_no_window_spans_a_gap():
    assert len(cut_windows(Evidence(pl.concat([eastbound()[:100], eastbound()[140:]])), SITE)) == 1


@pytest.mark.parametrize(("bench", "variant"), [(b, v) for b in BENCHES for v in BENCHES[b].variants])
def test_an_injection_begins_at_step_30(bench, variant):
    normal, values = injected(bench, variant)
    assert np.array_equal(normal[:, :ONSET], values[:, :ONSET])
    assert (normal[:, ONSET] != values[:, ONSET]).any(axis=1).all()


def test_sadars_injections_have_their_stated_size():
    assert [len(bench.variants) for bench in BENCHES.values()] == [12, 8]
    normal, values = injected("sadar", "route 40 km")
    assert (
        pytest.approx(np.tile([2e4, 4e4], (40, 1)), abs=1)
        == np.hypot(*(values - normal)[:, [44, 59], :2].T).T
    )
    change = np.subtract(*injected("sadar", "altitude 1500 m"))[:, -1]
    assert {(round(up), round(rate)) for up, rate in change[:, [2, 6]]} == {(1500, 5), (-1500, -5)}
    assert injected("sadar", "speed x1.6")[1][0, 30:, 3] == pytest.approx(160, abs=0.1)
    circling = injected("sadar", "holding 120 s")[1]
    assert circling[:, 41, :2] == pytest.approx(circling[:, 29, :2], abs=1)
    frozen = injected("sadar", "freeze")[1]
    assert (frozen[:, 30:] == frozen[:, 29:30]).all()


@pytest.mark.parametrize("variant", BENCHES["flyable"].variants)
def test_an_airliner_could_fly_the_flyable_bench(variant):
    values = injected("flyable", variant)[1][:, 2:]
    assert np.abs(np.diff(heading(values))).max() <= 30.1
    assert np.abs(np.diff(values[..., 3])).max() <= 10.1 * KNOT
    assert np.abs(values[..., 6]).max() <= 2001 * FOOT / 60


def test_flyable_injections_have_their_stated_size_to_either_side():
    def ends(variant, measure):
        normal, values = injected("flyable", variant)
        return sorted(set((measure(values) - measure(normal))[:, -1].round()))

    assert ends("turn 60 deg", heading) == [-60, 60]
    assert ends("level 3000 ft", lambda values: values[..., 2] / FOOT) == [-3000, 3000]
    assert ends("pace 35%", lambda values: values[..., 3]) == [-35, 35]
    assert ends("pace 35%", lambda values: values[..., 1] / 10) == [0]


def test_flyable_injections_stay_above_ground_and_on_the_track():
    assert injected("flyable", "level 3000 ft", eastbound(altitude=3000))[1][..., 2].min() > 2999 * FOOT
    assert injected("flyable", "pace 20%", eastbound(duration=620))[1][:, -1, 3] == pytest.approx(80, abs=0.5)


@pytest.mark.parametrize(
    ("lowest", "start_km", "label"), [(500, 50, True), (1800, 50, False), (500, 30, False)]
)
def test_the_go_around_label(lowest, start_km, label):
    north = np.arange(-start_km, 25, 0.4)
    tracks = on_plane(
        "A", np.arange(len(north)) * 5, 0 * north, north, OSLO[2] + lowest + np.abs(north) * 200
    )
    assert went_around(Evidence(tracks), SITE).tolist() == [label]


@given(st.integers(0, 1000))
def test_areas_agree_with_scikit_learn_even_with_ties(seed):
    metrics = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(seed)
    abnormal, normal = rng.integers(2, 12, 15), rng.integers(0, 9, 40)
    truth, scores = np.arange(55) < 15, np.concatenate([abnormal, normal])
    curve = Curve.of(abnormal, normal)
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert curve.pr_auc == pytest.approx(metrics.average_precision_score(truth, scores))


def test_a_miss_is_an_infinite_latency():
    assert median_latency(np.array([10, 30, 50, np.inf, np.inf])) == 50
    assert median_latency(np.array([10, np.inf, np.inf])) == np.inf


def test_a_score_says_how_rare_it_is():
    """A share ``10 ** -x`` of these peaks lies above ``x ln 10``."""
    rarity = Rarity.fit(np.random.default_rng(0).exponential(size=20_000), np.zeros(20_000, int))
    assert rarity(np.log(10) * np.array([1, 2, 3])) == pytest.approx([1, 2, 3], abs=0.15)
    scores = rarity(np.linspace(-50, 500, 5000))
    assert (np.diff(scores) > 0).all()
    assert 0 < scores[0] < scores[-1] < HIGHEST_SCORE


@pytest.mark.parametrize(("winter_flights", "one_in_ten"), [(4000, 2 * np.log(10)), (100, np.log(10))])
def test_a_rough_season_sets_the_scale_if_it_has_enough_flights(winter_flights, one_in_ten):
    """Winter's peaks are twice as high as summer's."""
    winter = np.arange(20_000) < winter_flights
    ms = np.where(winter, *np.array(["2024-01-15", "2024-07-15"], "datetime64[ms]")).astype(int)
    rarity = Rarity.fit(np.random.default_rng(0).exponential(1 + winter), ms)
    assert rarity(np.array([one_in_ten])) == pytest.approx([1], abs=0.05)


def test_balanced_precision_is_that_of_equal_numbers():
    abnormal, normal = np.array([1, 3, 4]), np.array([0, 2, 3])
    balanced = Curve.of(np.tile(abnormal, 12), normal).balanced()
    assert balanced.precision == pytest.approx([1, 1, 2 / 3, 1 / 2, 3 / 5, 1 / 2])
