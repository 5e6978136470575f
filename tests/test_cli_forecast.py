import subprocess
import sys

import orjson
import polars as pl
import pytest
from simulated import arrivals, straight


@pytest.fixture
def saved(tmp_path):
    def save(tracks):
        tracks.write_csv(tmp_path / "tracks.csv")
        return tmp_path / "tracks.csv"

    return save


def test_a_short_table_by_default(run, saved):
    outcome = run("forecast", saved(straight("AFR1")))
    header, row = outcome.out.splitlines()
    assert header.split()[:3] == ["flight_id", "issued_at", "horizon"]
    assert row.split()[:4] == ["AFR1", "2024-03-04", "12:10:00", "600"]


def test_files_in_each_format(run, saved, tmp_path):
    tracks = saved(arrivals(count=2))
    for name in ("f.parquet", "f.csv", "f.geojson"):
        assert (
            run(
                "forecast",
                tracks,
                "--every",
                "5m",
                "--out",
                tmp_path / name,
                "--alternatives",
                tmp_path / "a.csv",
            ).code
            == 0
        )
    table = pl.read_parquet(tmp_path / "f.parquet")
    assert pl.read_csv(tmp_path / "f.csv")["latitude"].equals(table["latitude"])
    features = orjson.loads((tmp_path / "f.geojson").read_bytes())["features"]
    assert len(features) == table.n_unique(["flight_id", "issued_at"])
    assert features[0]["geometry"]["coordinates"][0] == list(table.select("longitude", "latitude").row(0))
    assert pl.read_csv(tmp_path / "a.csv")["weight"].is_between(0.05, 1).all()


def test_a_line_over_180_degrees_is_cut_there(run, saved, tmp_path):
    run("forecast", saved(straight(start=(0, 179), duration=200)), "--out", tmp_path / "f.geojson")
    west, east = orjson.loads((tmp_path / "f.geojson").read_bytes())["features"][0]["geometry"]["coordinates"]
    assert (west[-1][0], east[0][0]) == (180, -180)


def test_text_stays_text(run, saved, tmp_path):
    tracks = saved(straight("=1+1<script>$\\x$\x1b[2J"))
    run("forecast", tracks, "--out", tmp_path / "f.csv")
    assert pl.read_csv(tmp_path / "f.csv")["flight_id"][0].startswith("'=1+1")
    run("forecast", tracks, "--out", tmp_path / "f.html")
    page = (tmp_path / "f.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "\x1b" not in run("forecast", tracks).out


def test_evaluation_as_a_table_json_and_report(run, saved, tmp_path):
    tracks = saved(arrivals(count=4))
    assert "constant-turn" in run("evaluate", "forecast", tracks).out
    run("evaluate", "forecast", tracks, "--out", tmp_path / "e.json")
    errors = orjson.loads((tmp_path / "e.json").read_bytes())["errors"]
    assert {row["phase"] for row in errors} == {"all", "descent"}
    run("evaluate", "forecast", tracks, "--out", tmp_path / "e.html")
    assert (tmp_path / "e.html").read_text().count("<img") == 2


def test_an_empty_file(run, tmp_path):
    (tmp_path / "empty.csv").touch()
    outcome = run("forecast", tmp_path / "empty.csv")
    assert outcome.code == 1
    assert "empty.csv: " in outcome.err
    assert "is empty" in outcome.err


def test_a_missing_column(run, saved):
    outcome = run("forecast", saved(straight().drop("longitude")))
    assert outcome.code == 1
    assert "tracks.csv" in outcome.err
    assert "longitude" in outcome.err


def test_flights_of_two_points_and_of_one(run, saved):
    outcome = run("forecast", saved(pl.concat([straight("two")[:2], straight("one")[:1]])))
    assert "(such as two) have too little history" in outcome.err
    assert "(such as one) were not made" in outcome.err
    assert outcome.out.splitlines()[1].endswith("dead-reckoning")


def test_a_damaged_model(run, saved, tmp_path):
    (tmp_path / "bad.model").write_bytes(b"PK\x03\x04 not really")
    outcome = run("forecast", saved(straight()), "--model", tmp_path / "bad.model")
    assert outcome.code == 1
    assert "bad.model: is damaged" in outcome.err


@pytest.mark.parametrize(
    "command",
    [["forecast"], ["detect"], ["route"], ["load", "--sectors", "s.geojson"], ["train", "forecast"]],
)
def test_output_never_replaces_the_input(run, saved, command):
    tracks = saved(straight())
    before = tracks.read_bytes()
    assert "is named twice" in run(*command, tracks, "--out", tracks).err
    assert tracks.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["forecast"], 0, "general"),
        (["train", "forecast", "--out", "model"], 1, 'pip install "foretrack[train]"'),
    ],
)
def test_without_pytorch(saved, tmp_path, arguments, code, said):
    program = "import sys; sys.modules['torch'] = None; from foretrack.cli import main; main()"
    command = [sys.executable, "-c", program, *arguments, saved(straight())]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == code
    assert said in done.stdout + done.stderr
