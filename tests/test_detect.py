"""The ``detect`` command, with the bundled models."""

import zipfile
from pathlib import Path

import polars as pl
import pytest
from simulated import straight

from foretrack.anomaly.monitor import Monitor
from foretrack.learning.modelfile import BUNDLED

COLUMNS = [
    "flight_id",
    "kind",
    "raised_at",
    "ended_at",
    "score",
    "reason",
    "latitude",
    "longitude",
    "altitude",
]


@pytest.fixture
def tracks(tmp_path):
    odd = straight("<b>odd</b>", start=(48.1, 2)).with_columns(squawk=pl.lit("7700"))
    pl.concat([straight("calm"), odd], how="diagonal").write_csv(tmp_path / "tracks.csv")
    return tmp_path / "tracks.csv"


def test_it_prints_the_alerts_and_counts_the_flights(run, tracks):
    outcome = run("detect", tracks)
    assert outcome.code == 0
    assert len(outcome.out.splitlines()) == 2
    assert "squawked 7700" in outcome.out
    assert "1 of 2 flights have alerts" in outcome.err


def test_it_writes_alerts_a_ranking_and_scores(run, tracks, tmp_path):
    alerts, ranking, scores = (tmp_path / f"{name}.parquet" for name in "abc")
    assert run("detect", tracks, "--out", alerts, "--ranking", ranking, "--scores", scores).code == 0
    assert pl.read_parquet(alerts).columns == COLUMNS
    assert pl.read_parquet(ranking).select("rank", "flight_id", "alerts").rows() == [
        (1, "<b>odd</b>", 1),
        (2, "calm", 0),
    ]
    assert pl.read_parquet(scores)["score"].is_null().to_list() == 2 * ([True] * 4 + [False] * 117)


def test_the_report_draws_flights_and_keeps_text_as_text(run, tracks, tmp_path):
    assert run("detect", tracks, "--out", tmp_path / "a.html").code == 0
    page = (tmp_path / "a.html").read_text()
    assert page.count("<img") == 2
    assert "&lt;b&gt;odd" in page
    assert "<b>" not in page


@pytest.mark.parametrize("extension", ["csv", "geojson", "html"])
@pytest.mark.parametrize("rows", [1, 3, 121])
def test_tracks_without_alerts_or_scores_still_give_output(run, tmp_path, extension, rows):
    straight().head(rows).write_csv(tmp_path / "in.csv")
    outcome = run("detect", tmp_path / "in.csv", "--out", tmp_path / f"out.{extension}")
    assert outcome.code == 0
    assert "0 of 1 flights have alerts" in outcome.err
    assert ("have no score" in outcome.err) == (rows < 121)


@pytest.mark.parametrize("model", ["general", "sfo-terminal"])
def test_no_fixes_give_empty_tables(model):
    detection = Monitor(model).run(straight().clear())
    assert (detection.alerts.columns, detection.alerts.height, detection.ranking().height) == (COLUMNS, 0, 0)


def test_a_site_model_hands_other_airspace_to_general(run, tracks):
    assert "general scores them there" in run("detect", tracks, "--model", "sfo-terminal").err
    assert Monitor("sfo-terminal").score(tracks).equals(Monitor().score(tracks))


def test_plans_add_off_plan_alerts(run, tmp_path):
    pl.concat(
        [straight(name, bearing=way, duration=2400) for name, way in (("on", 90), ("off", 70))]
    ).write_csv(tmp_path / "tracks.csv")
    plans = pl.concat(
        straight(name, duration=4000, step=1000).with_row_index("sequence") for name in ("on", "off")
    )
    plans.drop("timestamp", "altitude").write_csv(tmp_path / "plans.csv")
    outcome = run(
        "detect", tmp_path / "tracks.csv", "--plans", tmp_path / "plans.csv", "--out", tmp_path / "a.csv"
    )
    assert outcome.code == 0, outcome.err
    assert pl.read_csv(tmp_path / "a.csv").select("flight_id", "kind").rows() == [("off", "off_plan")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--per-thousand", "0"], "the budget must be"),
        (["--per-thousand", "nan"], "the budget must be"),
        (["--model", "nowhere"], "general, sfo-terminal"),
        (["--model", BUNDLED / "general.forecast"], "is a model for 'forecast'"),
        (["--out", "a.txt"], "the extension picks the format"),
        (["--route-model", "general"], "need --plans"),
    ],
)
def test_bad_options_get_a_clear_error(run, tracks, options, message):
    outcome = run("detect", tracks, *options)
    assert outcome.code == 1
    assert message in outcome.err


@pytest.mark.parametrize("member", ["density.bin", "graph.onnx", "forecaster/graph.onnx"])
def test_a_model_with_a_part_cut_short_is_called_damaged(run, tracks, tmp_path, member):
    with (
        zipfile.ZipFile(BUNDLED / "sfo-terminal.anomaly") as good,
        zipfile.ZipFile(tmp_path / "m", "w") as bad,
    ):
        for name in good.namelist():
            bad.writestr(name, good.read(name)[: 100 if name == member else None])
    assert "is damaged" in run("detect", tracks, "--model", tmp_path / "m").err


def test_the_bundled_models_are_small():
    assert [path.stat().st_size < 5e6 for path in Path(BUNDLED).glob("*.anomaly")] == [True, True]


def test_the_mu5735_dive_alerts(shared):
    found = Monitor().detect(shared / "samples/fr24/mu5735_granular.csv")
    assert found["kind"].to_list() == ["deviation"]
    assert f"{found['raised_at'][0]:%H:%M}" == "06:21"
    assert found["reason"][0].startswith("descending at")


def test_real_flights_stay_within_the_budget_and_a_wider_one_alerts_more(shared):
    tracks = pl.read_parquet(shared / "data/sfo/test/terminal/2022-12.parquet")
    tracks = tracks.filter(pl.col("flight_id").rank("dense") % 10 == 0)
    narrow, wide = (Monitor("sfo-terminal", budget).rank(tracks)["alerts"] > 0 for budget in (10, 100))
    assert 0 < narrow.mean() <= 0.04 < wide.mean()
