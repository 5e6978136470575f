import json
import shutil

from playwright.sync_api import expect

from foretrack import Monitor
from foretrack.learning.modelfile import BUNDLED

from .browsing import PHONE


def stored(name, table, **wanted):
    rows = json.loads((BUNDLED / f"{name}.results.json").read_text())[table]
    return next(row for row in rows if wanted.items() <= row.items())


def row_of(page, table, name):
    header = page.get_by_role("rowheader", name=name, exact=True)
    return page.get_by_role("table", name=table, exact=True).get_by_role("row").filter(has=header)


def test_anomaly_results_are_the_stored_ones_and_say_what_they_are(visit):
    page = visit("metrics")
    expect(page.get_by_role("region", name="Loaded model")).to_contain_text("SFO arrivals and departures")
    for bench, variant in (("sadar", "freeze"), ("flyable", "orbit 3 deg/s")):
        key = {"bench": bench, "detector": "general", "threshold_from": "same data"}
        overall, one = (
            stored("anomaly-terminal", "benches", **key, variant=name) for name in ("all", variant)
        )
        expect(row_of(page, "Detectors compared", "general")).to_contain_text(f"{overall['roc_auc']:.3f}")
        found = row_of(page, "Results by anomaly type", variant.capitalize()).get_by_role("cell").first
        assert abs(float(found.inner_text().rstrip("%")) - 100 * one["found"]) <= 0.5
        flagged = stored("anomaly-terminal", "confusion", **key, truth="injected")["flagged"]
        expect(row_of(page, "general", "Injected").get_by_role("cell").first).to_contain_text(f"{flagged:,}")
        expect(page.get_by_role("region", name="ROC curves")).to_contain_text("simulated")
        page.get_by_role("group", name="Test").locator(":checked").press("ArrowRight")
    for curves in ("ROC curves", "Precision-recall curves"):
        expect(page.get_by_role("img", name=curves).locator("path.chart-line[d*='L']")).to_have_count(6)
    expect(page.get_by_role("region", name="ROC curves")).to_contain_text("rule-made")


def test_forecast_and_route_results_by_keyboard_on_a_phone(visit):
    page = visit("metrics", size=PHONE)
    fits = "main => main.scrollWidth <= main.clientWidth"
    page.get_by_role("radio", name="Anomalies").focus()
    assert page.locator("main").evaluate(fits)
    for key in ("ArrowRight", "Tab", "ArrowRight", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    error = stored("forecast-terminal", "errors", model="general", phase="climb", horizon=600)["error_km"]
    shown = row_of(page, "Forecasters compared", "general").get_by_role("cell").last
    assert abs(float(shown.inner_text()) - error) <= 0.0051
    expect(page.get_by_role("img", name="Mean position error").locator("circle")).to_have_count(5 * 4)
    assert page.locator("main").evaluate(fits)
    page.get_by_role("radio", name="Forecasts").press("ArrowRight")
    plan = stored("route-general", "routes", method="plan")
    expect(row_of(page, "Route accuracy: Current plan", "plan")).to_contain_text(
        f"{plan['within_6_nm']:.1f}%"
    )


def test_stale_results_give_way_to_the_manifest_and_the_command(visit, service, tmp_path, monkeypatch):
    model = shutil.copy(BUNDLED / "general.anomaly", tmp_path / "home.model")
    old = {"format_version": 1, "kind": "anomaly", "models": [{"name": "home.model", "digest": "0" * 64}]}
    (tmp_path / "old.results.json").write_text(json.dumps(old))
    monkeypatch.setattr(service.main.watch, "monitor", Monitor(model))
    page = visit("metrics")
    expect(page.get_by_text("foretrack evaluate anomaly TRACKS --model home.model")).to_be_visible()
    expect(page.get_by_role("region", name="Loaded model")).to_contain_text("2021-12-01")
    expect(page.get_by_text("measured another build of home.model")).to_be_visible()
    expect(page.get_by_role("table")).to_have_count(0)
    shutil.copy(BUNDLED / "anomaly-terminal.results.json", tmp_path)
    page.get_by_role("button", name="Look again").click()
    expect(page.get_by_role("table", name="Detectors compared")).to_be_visible()
