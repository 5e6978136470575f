"""Detectors compared under one protocol: two benches of injected anomalies, and real go-arounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.anomaly.detector import HIGHEST_SCORE
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.injections import BENCHES, ONSET, RUN_OUT, Normal
from foretrack.anomaly.labels import abnormal, went_around
from foretrack.anomaly.metrics import Curve, median_latency
from foretrack.anomaly.monitor import Monitor
from foretrack.anomaly.sadar import WindowDetector
from foretrack.anomaly.windows import STEP_S, STEPS, Windows, as_tracks, cut_windows, site_of
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast.spec import Site
from foretrack.readers import Reading
from foretrack.units import METRES_PER_FOOT

FALSE_ALARMS = 0.01
FEWEST_WINDOWS = 10
ALL = "all"
GO_AROUNDS = "go-arounds"
ALONE = " (score alone)"
OWN, VALIDATION = "same data", "validation"
_DATA_FAULTS = ("frozen", "bad_position")

# For each detector, a score for each window and one for each of its steps.
Scores = dict[str, tuple[Array, Array]]


@dataclass(frozen=True)
class Evaluation:
    """``curves`` has one for each bench, all variants together, and each detector.

    ``go_around_curves`` has one for each detector, by flight.
    """

    summary: str
    benches: pl.DataFrame
    confusion: pl.DataFrame
    go_arounds: pl.DataFrame
    alert_rates: pl.DataFrame
    curves: dict[str, dict[str, Curve]]
    go_around_curves: dict[str, Curve]

    def to_dict(self) -> dict[str, Any]:
        """An infinite latency is null in JSON."""
        tables = ("benches", "confusion", "go_arounds", "alert_rates")
        curves = [
            {"bench": bench, "detector": name, **_thinned(curve)}
            for bench, detectors in (self.curves | {GO_AROUNDS: self.go_around_curves}).items()
            for name, curve in detectors.items()
        ]
        return {"summary": self.summary, **{t: getattr(self, t).to_dicts() for t in tables}, "curves": curves}


def _thinned(curve: Curve) -> dict[str, list[float]]:
    """About 60 points, evenly spaced along the ROC and precision-recall curves together."""
    along = np.cumsum(sum(np.abs(np.diff(values, prepend=values[0])) for values in vars(curve).values()))
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], 60)))
    return {name: values[kept].round(4).tolist() for name, values in vars(curve).items()}


def evaluate(
    monitors: Sequence[Monitor],
    reading: Reading,
    validation: Reading | None = None,
    windows: int = 2000,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Evaluation:
    """Inject into so many normal ``windows``. A threshold passes 1% of them, or of the ``validation`` ones."""
    named = _named(monitors)
    evidence = Evidence(reading.tracks, reading.repeats_positions)
    site = _shared_site(monitors, evidence)
    every = cut_windows(evidence, site)
    normal = _normal(every, evidence, site, "tracks")
    rng = np.random.default_rng(seed)
    chosen = normal[np.sort(rng.permutation(len(normal))[:windows])]
    references = {OWN: chosen}
    if validation is not None:
        held = Evidence(validation.tracks)
        references[VALIDATION] = _normal(cut_windows(held, site), held, site, "validation tracks")
    source = Normal(chosen.values(STEPS + RUN_OUT), site.elevation_ft * METRES_PER_FOOT)

    def scores(values: Array, of: Windows) -> Scores:
        return _score_windows(named, values, of.ms[of.first], site)

    rows, confusion = [], []
    curves: dict[str, dict[str, Curve]] = {}
    done, total = 0, sum(len(bench.variants) for bench in BENCHES.values())
    for title, bench in BENCHES.items():
        usual = {name: scores(bench.convert(some.values()), some) for name, some in references.items()}
        injected = {}
        for variant, inject in bench.variants.items():
            injected[variant] = scores(bench.convert(inject(source, rng)), chosen)
            progress((done := done + 1) / (total + 4))
        curves[title] = {}
        for detector, (plain, _) in usual[OWN].items():
            own = {variant: found[detector] for variant, found in injected.items()}
            pooled = np.concatenate([whole for whole, _ in own.values()])
            curves[title][detector] = Curve.of(pooled, plain).balanced()
            for origin, reference in usual.items():
                threshold = float(np.quantile(reference[detector][0], 1 - FALSE_ALARMS))
                key = {"bench": title, "detector": detector, "threshold_from": origin}
                rows += [key | row for row in _variant_rows(own, plain, threshold)]
                for truth, values in (("injected", pooled), ("normal", plain)):
                    flagged = int((values > threshold).sum())
                    confusion.append(
                        key | {"truth": truth, "flagged": flagged, "passed": len(values) - flagged}
                    )

    around = went_around(evidence, site)
    go_arounds, rates, real = _on_real_flights(named, evidence, site, every, around)
    summary = (
        f"{len(evidence.first):,} flights, {around.sum():,} of them go-arounds by rule-made labels. "
        f"Each simulated variant is injected into {len(chosen):,} of {len(normal):,} normal windows."
    )
    return Evaluation(summary, pl.DataFrame(rows), pl.DataFrame(confusion), go_arounds, rates, curves, real)


def _named(monitors: Sequence[Monitor]) -> dict[str, Monitor]:
    names = [monitor.detector.name for monitor in monitors]
    return {
        name + f" ({place + 1})" * (names.count(name) > 1): monitor
        for place, (name, monitor) in enumerate(zip(names, monitors, strict=True))
    }


def _shared_site(monitors: Sequence[Monitor], evidence: Evidence) -> Site:
    sites = [monitor.detector.site for monitor in monitors if monitor.detector.site]
    if any(geo.distance_km(site.centre, sites[0].centre) > 0.01 for site in sites):
        raise InputError("these models are centred on different places, so they cannot share a bench")
    if not len(evidence.first):
        raise InputError("there are no tracks to evaluate on")
    return sites[0] if sites else site_of(evidence)


def _normal(windows: Windows, evidence: Evidence, site: Site, what: str) -> Windows:
    normal = windows[~abnormal(evidence, site)[windows.flights]]
    if len(normal) < FEWEST_WINDOWS:
        raise InputError(
            f"the {what} hold {len(normal)} normal windows (10 unbroken minutes in the air, within "
            f"{site.radius_km:.0f} km of {site.latitude:.2f}, {site.longitude:.2f}), and it takes {FEWEST_WINDOWS}"
        )
    return normal


def _score_windows(monitors: dict[str, Monitor], values: Array, first_ms: Array, site: Site) -> Scores:
    """Foretrack's detector sees each window as a whole flight, so it knows no more than the others.

    It is scored with its checks for frozen and bad positions, and also without.
    """
    scores: Scores = {}
    known: dict[bytes, tuple[Array, Array]] = {}
    for name, monitor in monitors.items():
        if isinstance(monitor.detector, WindowDetector):
            scores[name] = monitor.detector.score_windows(values, known)
            continue
        detection = monitor.run(as_tracks(values, first_ms, site))
        alone = np.nan_to_num(detection.score)
        checked = alone.copy()
        checked[np.concatenate([detection.episodes[kind].marked for kind in _DATA_FAULTS])] = HIGHEST_SCORE
        for title, steps in ((name, checked), (name + ALONE, alone)):
            scores[title] = steps.reshape(-1, STEPS).max(axis=1), steps.reshape(-1, STEPS)
    return scores


def _variant_rows(injected: Scores, normal: Array, threshold: float) -> list[dict[str, Any]]:
    """A row for each variant, and one for all: the mean of the shares and areas, and the pooled median latency."""
    figures, latencies = {}, {}
    for variant, (whole, steps) in injected.items():
        curve, found = Curve.of(whole, normal), whole > threshold
        figures[variant] = np.array([curve.roc_auc, curve.pr_auc, found.mean()])
        crossed = (steps[:, ONSET:] > threshold) & found[:, None]
        latencies[variant] = np.where(crossed.any(axis=1), (crossed.argmax(axis=1) + 1) * STEP_S, np.inf)
    figures[ALL] = np.mean(list(figures.values()), axis=0)
    latencies[ALL] = np.concatenate(list(latencies.values()))
    return [
        {
            "variant": variant,
            **dict(zip(("roc_auc", "pr_auc", "found"), values.tolist(), strict=True)),
            "false_alarms": float((normal > threshold).mean()),
            "latency_s": median_latency(latencies[variant]),
        }
        for variant, values in figures.items()
    ]


def _on_real_flights(
    monitors: dict[str, Monitor], evidence: Evidence, site: Site, windows: Windows, around: Array
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, Curve]]:
    """Go-arounds by the score alone, among the flights that have a window, and our detectors' alert rates.

    As in SADAR, every window of a flight that goes around counts as abnormal.
    """
    positive, windowed = around[windows.flights], np.unique(windows.flights)
    labelled = positive.any()
    by_window = (
        _score_windows(monitors, windows.values(), windows.ms[windows.first], site) if labelled else {}
    )
    rows, rates, curves = [], [], {}
    for name, monitor in monitors.items():
        peaks = None
        if not isinstance(monitor.detector, WindowDetector):
            detection = monitor.run(evidence.tracks, evidence.repeats_positions)
            peaks = evidence.by_flight(np.arange(len(evidence.ms)), np.nan_to_num(detection.score))
            alerted = {kind: set(evidence.flight[one.first]) for kind, one in detection.episodes.items()}
            alerted["any"] = set().union(*alerted.values())
            shares = {kind: round(1000 * len(flights) / len(peaks), 1) for kind, flights in alerted.items()}
            rates.append({"detector": name, "per": "1,000 flights", **shares})
            name += ALONE
        if labelled:
            whole = by_window[name][0]
            if peaks is None:
                peaks = evidence.by_flight(windows.source[windows.first], whole)
            for unit, values, truth in (
                ("window", whole, positive),
                ("flight", peaks[windowed], around[windowed]),
            ):
                curve = Curve.of(values[truth], values[~truth])
                counts = {"go_arounds": int(truth.sum()), "others": int((~truth).sum())}
                rows.append(
                    {"detector": name, "by": unit, **counts, "roc_auc": curve.roc_auc, "pr_auc": curve.pr_auc}
                )
            curves[name] = curve
    return pl.DataFrame(rows), pl.DataFrame(rates), curves
