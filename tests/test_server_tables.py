"""Posted tracks give what the commands give."""

import gzip
import io
import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from serving import client_of, paused_at
from simulated import START, START_S, arrivals, straight
from test_server import emergency

from foretrack.server import tables

TRACKS = pl.concat([arrivals(3), emergency()], how="diagonal")


@pytest.fixture(scope="module")
def client():
    with client_of(paused_at(straight(), START_S * 1000)) as client:
        yield client


def as_parquet(table):
    table.write_parquet(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("route", "arguments", "model"),
    [
        ("forecast?every=2m&horizon=5m", "forecast --every 2m --horizon 5m --out", tables.ForecastRow),
        ("alternatives?every=1m", "forecast --every 1m --alternatives", tables.AlternativeRow),
        ("detect?per_thousand=200", "detect --per-thousand 200 --out", tables.AlertRow),
        ("score?", "detect --scores", tables.ScoreRow),
    ],
)
def test_the_results_are_the_commands(client, run, tmp_path, route, arguments, model):
    TRACKS.write_csv(file := tmp_path / "tracks.csv")
    assert run(*arguments.split(), tmp_path / "out.parquet", file).code == 0
    expected = pl.read_parquet(tmp_path / "out.parquet")
    answer = client.post(f"/api/{route}&format=parquet", content=file.read_bytes())
    assert_frame_equal(pl.read_parquet(answer.content), expected, check_exact=True)
    typed = tables.Table[model].model_validate_json(
        client.post(f"/api/{route}", content=file.read_bytes()).content
    )
    assert (
        [row.model_dump() for row in typed.rows] == expected.select(list(model.model_fields)).to_dicts() != []
    )


def test_each_form_of_a_table_gives_the_same(client):
    flight = straight().with_columns(pl.col("timestamp").dt.epoch("s"))
    bodies = [
        {"json": flight.to_dicts()},
        {"json": {"tracks": flight.to_dicts()}},
        {"json": flight.to_dict(as_series=False)},
        {"content": as_parquet(flight)},
        {
            "content": gzip.compress(flight.write_csv(separator=";").encode()),
            "headers": {"Content-Encoding": "gzip"},
        },
        {
            "content": flight.rename({"altitude": "h"}).with_columns(pl.col("h") / 100).write_csv(),
            "params": {"column": "altitude=h", "unit": "altitude=fl"},
        },
    ]
    first, *others = (client.post("/api/forecast", **body).json()["rows"] for body in bodies)
    assert len(first) == 60 and all(other == first for other in others)


def test_notices_go_to_the_client_and_not_to_the_log(client, run, capsys):
    run("--help")
    flight = straight().with_columns(pl.col("latitude").shift(1))
    answer = client.post(
        "/api/forecast", params={"at": START.replace(year=2020).isoformat()}, content=flight.write_csv()
    )
    notices = " ".join(answer.json()["notices"])
    assert "dropped 1 " in notices and "No flight was being tracked" in notices
    assert answer.json()["rows"] == [] and capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("", b"", "the posted file: the file is empty"),
        ("", b"a,b\n1,2\n", "the posted file: "),
        ("", b"PAR1 and no more", "the posted file: is damaged"),
        ("", b"[" * 100_000, "the posted file: "),
        ("", gzip.compress(b"a,b\n" * 1000)[:-20], "cut short"),
        ("horizon=2h", None, "the horizon must be"),
        ("at=yesterday", None, "is not a time"),
        ("timezone=../UTC", None, "not a time zone"),
        ("unit=altitude", None, "NAME=VALUE"),
        ("format=xlsx", None, "query.format"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_with_its_cause(client, query, body, cause):
    answer = client.post(f"/api/forecast?{query}", content=straight().write_csv() if body is None else body)
    assert answer.status_code == 422
    assert cause in answer.json()["detail"] and "foretrack-" not in answer.text


def test_too_many_rows_are_refused(client, monkeypatch):
    monkeypatch.setitem(tables.MOST_ROWS, "json", 100)
    for route in ("forecast?every=10s", "score"):
        answer = client.post(f"/api/{route}", content=straight().write_csv())
        assert answer.status_code == 422 and "over 100 rows" in answer.text


@pytest.mark.parametrize("route", ["forecast", "detect", "sources"])
def test_a_path_that_a_client_names_is_not_opened(client, tmp_path, route):
    straight().write_csv(file := tmp_path / "private.csv")
    name = str(file)
    for body in (name, json.dumps(name), json.dumps([name]), json.dumps({"tracks": name}), file.as_uri(), ""):
        answer = client.post(
            f"/api/{route}", params={"name": name, "model": name, "flights": name}, content=body
        )
        assert answer.status_code == 422
