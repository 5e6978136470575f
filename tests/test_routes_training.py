"""Training, on simulated traffic round a military area. Run with ``-s`` to see the figures."""

import json

import numpy as np
import polars as pl
import pytest

from foretrack.airspace.volumes import Airspace
from foretrack.cli import main
from foretrack.flow.stays import as_given
from foretrack.flow.whatif import WhatIf
from foretrack.routes import training
from foretrack.routes.predictor import RoutePredictor
from foretrack.tracks.schema import to_times

START = 1714521600
SLOT_S = 3 * 3600
DRAWN = [[2.5, 50.6], [3.5, 50.6], [3.5, 51.3], [2.5, 51.3]]
REDRAWN = [[2.44, 50.55], [3.56, 50.64], [3.45, 51.34], [3.0, 51.27], [2.55, 51.33]]


def area(name, ring):
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "properties": {"name": name, "lower": 0, "upper": 660}, "geometry": geometry}


def simulated(count, slots, seed, start=START):
    """Eastbound flights. Half file through the area and half round it; all go round only if it is in their way."""
    rng = np.random.default_rng(seed)
    upper = rng.choice([0, 0, 245, 305, 345, 405], slots)
    slot, level = rng.integers(slots, size=count), rng.choice([270, 290, 320, 330, 360, 380], count)
    must_avoid, files_round = level < upper[slot], rng.random(count) < 0.5
    ends, leaves = rng.uniform(50.75, 51.1, (count, 2)), start + slot * SLOT_S + rng.uniform(0, 7000, count)
    ids = np.array([f"F{seed}-{number}" for number in range(count)])

    def table(goes_round, points):
        share = np.linspace(0, 1, points)
        direct = ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * share
        detour = (51.85 - ends.mean(axis=1, keepdims=True)) * (1 - np.abs(2 * share - 1))
        return pl.DataFrame(
            {
                "flight_id": ids.repeat(points),
                "timestamp": to_times(1000 * (leaves[:, None] + 1800 * share).ravel()),
                "latitude": (direct + detour * goes_round[:, None]).ravel(),
                "longitude": np.tile(6 * share, count),
                "altitude": 100.0 * level.repeat(points),
            }
        )

    active = np.flatnonzero(upper)
    reservations = pl.DataFrame(
        {
            "area": "TRA 1",
            "start": start + active * SLOT_S,
            "end": start + (active + 1) * SLOT_S,
            "upper": upper[active],
        }
    )
    case = np.where(must_avoid, "active", np.where(upper[slot] > 0, "above", "idle"))
    plans = table(files_round, 3).with_columns(sequence=np.tile([0, 1, 2], count))
    return plans, table(must_avoid, 31), reservations, pl.DataFrame({"flight_id": ids, "case": case})


def saved(folder, plans, tracks, reservations):
    plans.write_parquet(folder / "plans.parquet")
    tracks.write_parquet(folder / "tracks.parquet")
    reservations.write_csv(folder / "reserved.csv")
    (folder / "areas.geojson").write_text(json.dumps(area("TRA 1", DRAWN)))
    options = {"--plans": "plans.parquet", "--reservations": "reserved.csv", "--areas": "areas.geojson"}
    return [
        folder / "tracks.parquet",
        *(part for name, file in options.items() for part in (name, folder / file)),
    ]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    data = saved(folder, *simulated(1200, 120, 1)[:3])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "FEWEST_STEPS", 240)
        patch.setattr(training, "EPOCHS", {"foretrack": 1, "muac": 60})
        patch.setattr(training, "_fit_weigher", lambda *_: {})
        for architecture in ("foretrack", "muac"):
            arguments = ["train", "route", *data, "--region", "49,-1,53,7", "--architecture", architecture]
            with pytest.raises(SystemExit, match="0"):
                main([*map(str, arguments), "--out", str(folder / architecture)])
    return folder


@pytest.mark.parametrize("architecture", ["foretrack", "muac"])
@pytest.mark.parametrize(
    ("name", "ring"), [("TRA 1", DRAWN), ("EAGLE NORTH", REDRAWN)], ids=["drawn", "redrawn"]
)
def test_simulated_flights_avoid_only_an_area_that_is_in_their_way(trained, architecture, name, ring):
    plans, _, reservations, cases = simulated(300, 60, 2, START + 40 * 86400)
    reservations = reservations.with_columns(area=pl.lit(name))
    predictor = RoutePredictor(trained / architecture, reservations=reservations, areas=area(name, ring))
    routes = as_given(predictor.predict(plans))
    crossed = Airspace(area(name, ring)).stays(routes.paths)["path"].to_numpy()
    shares = cases.group_by("case").agg(
        pl.col("flight_id").is_in(routes.about["flight_id"][crossed].implode()).mean()
    )
    shares = dict(shares.rows())
    print(f"\nsimulated, {architecture}, {name}: share that crosses the area {shares}")
    assert shares["active"] <= 0.05
    assert min(shares["idle"], shares["above"]) >= 0.95


def test_the_papers_network_has_its_shape_and_size(trained):
    from foretrack.routes.networks import Maastricht

    network = Maastricht()
    widths = [layer.out_features for layer in network.modules() if hasattr(layer, "out_features")]
    assert widths == [170, 170, 170, 8]
    assert (trained / "muac").stat().st_size < 1_000_000


def test_a_changed_reservation_recomputes_the_flights_it_touches(trained):
    plans, _, reservations, _ = simulated(80, 8, 3)
    predictor = RoutePredictor(
        trained / "foretrack", reservations=reservations.clear(), areas=area("TRA 1", DRAWN)
    )
    what_if = WhatIf(plans, area("UNDER", DRAWN), predictor=predictor, every="3h")
    assert what_if.counts()["entries"].sum() > 70
    first_slot = pl.DataFrame({"area": ["TRA 1"], "start": START, "end": START + SLOT_S, "upper": 405})
    what_if.change_reservations(first_slot)
    changes = what_if.differences()
    leaves = plans.group_by("flight_id").agg(pl.col("timestamp").min().dt.epoch("s") - START)
    assert set(leaves.filter(pl.col("timestamp") < SLOT_S)["flight_id"]) <= set(what_if.recomputed)
    assert set(leaves.filter(pl.col("timestamp") < SLOT_S + 1800)["flight_id"]) >= set(what_if.recomputed)
    assert changes["entries"][0] < 0.3 * changes["entries_before"][0]
    what_if.keep_plans = True
    assert 25 < what_if.counts()["entries"].sum() < 55


def test_training_from_a_model_says_how_the_new_one_compares(trained, run, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "EPOCHS", {"muac": 20})
    monkeypatch.setattr(training, "FEWEST_STEPS", 100)
    plans, tracks, reservations, _ = simulated(600, 60, 4, START + 90 * 86400)
    # Controllers now send everyone 9 NM further south.
    data = saved(tmp_path, plans, tracks.with_columns(pl.col("latitude") - 0.15), reservations)
    outcome = run("train", "route", *data, "--from", trained / "muac", "--out", tmp_path / "new")
    assert "Current plan: the new model beats the old one" in outcome.out
    refused = run(
        "train", "route", *data, "--from", trained / "muac", "--region", "0,0,1,1", "--out", tmp_path / "new"
    )
    assert "which --from keeps" in refused.err


def test_the_report(trained, run, tmp_path):
    data = saved(tmp_path, *simulated(60, 16, 5, START + 90 * 86400)[:3])
    outcome = run(
        "evaluate", "route", *data, "--model", trained / "foretrack", "--out", tmp_path / "report.html"
    )
    page = (tmp_path / "report.html").read_text()
    assert outcome.code == 0
    assert "within_6_nm" in page
    assert page.count("<img") == 2
