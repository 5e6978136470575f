"""One real flight, changed as the benches change it, and scored beside the flight as it was flown."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.anomaly.course import Course
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.injections import ANOMALIES, BENCHES, ONSET, RUN_OUT, Normal
from foretrack.anomaly.monitor import LOOK_BACK_S, Detection, Monitor
from foretrack.anomaly.windows import STEP_S, STEPS, as_tracks, features
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast.spec import Site
from foretrack.tracks.airports import airports
from foretrack.tracks.resampling import velocity
from foretrack.tracks.schema import COLUMNS, VELOCITY, epoch_ms
from foretrack.units import METRES_PER_FOOT

LEAD_IN_S = 60
LASTS_S = (STEPS - ONSET) * STEP_S
# An alert that the flown track raises no more than this later would have come anyway.
SAME_ALERT_S = 30
_GROUPS = (("latitude", "longitude"), ("altitude",), VELOCITY)
_ANGLES = {"longitude": -180, "track": 0}


@dataclass(frozen=True)
class Outcome:
    """The fixes with their ``score``, and the alerts that were open, from ``LASTS_S`` before the onset.

    An alert is ``caused`` if it comes after the onset, and the flown track does not raise it too.
    """

    track: pl.DataFrame
    alerts: pl.DataFrame


@dataclass(frozen=True)
class Simulation:
    """``latency_s`` runs from the onset to the first alert that the change caused. It is None for a miss."""

    onset_ms: int
    flown: Outcome
    simulated: Outcome
    latency_s: float | None


class Simulator:
    """``track`` is one leg. ``onsets_ms`` are the fixes with enough unbroken flight before and after them."""

    def __init__(self, track: pl.DataFrame, repeats_positions: bool = False) -> None:
        known = track.select(name for name in COLUMNS if name in track.columns)
        self._evidence = Evidence(known, repeats_positions)
        self._onsets = _onsets(self._evidence)
        self.onsets_ms: Array = self._evidence.ms[self._onsets]

    def run(
        self, monitor: Monitor, anomaly: str, strength: float = 0, side: int = 1, at_ms: int | None = None
    ) -> Simulation:
        """The change begins at the onset nearest to ``at_ms``, or else at the middle one."""
        _check(anomaly, strength)
        if not len(self._onsets):
            raise InputError(f"this flight lacks {(LEAD_IN_S + LASTS_S) // 60} unbroken minutes in the air")
        nearest = len(self._onsets) // 2 if at_ms is None else np.abs(self.onsets_ms - at_ms).argmin()
        evidence, onset = self._evidence, int(self._onsets[nearest])
        onset_ms, since_s = int(evidence.ms[onset]), (evidence.ms - evidence.ms[onset]) / 1000
        before = evidence.tracks[:onset].filter(since_s[:onset] >= -LOOK_BACK_S - LASTS_S)
        after = evidence.tracks[onset:].filter(since_s[onset:] <= LASTS_S)
        # A stale or stray position has no place on the new path.
        sound = after.filter(evidence.sound[onset : onset + after.height])
        changed = _changed(sound, *self._inject(onset, anomaly, strength, side))

        flown, simulated = (
            monitor.run(pl.concat([before, ending], how="diagonal"), evidence.repeats_positions)
            for ending in (after, changed)
        )
        outcome = _outcome(simulated, flown.alerts, onset_ms)
        raised_ms = outcome.alerts.filter("caused")["raised_at"].dt.epoch("ms")
        latency_s = (raised_ms[0] - onset_ms) / 1000 if len(raised_ms) else None
        return Simulation(onset_ms, _outcome(flown, flown.alerts, onset_ms), outcome, latency_s)

    def _inject(self, onset: int, name: str, strength: float, side: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The bench's window whose last normal step is the onset, without the anomaly and with it."""
        fixes, anomaly = self._evidence.fixes, ANOMALIES[name]
        row = np.searchsorted(self._evidence.kept, onset)
        place = fixes.position[row][None]
        (latitude,), (longitude,) = geo.to_degrees(place)
        site = Site(latitude, longitude, float(airports().elevation_ft[airports().nearest(place)][0]), np.inf)
        ticks_ms = fixes.ms[row] + (np.arange(STEPS + RUN_OUT) - (ONSET - 1)) * STEP_S * 1000
        aloft = np.flatnonzero(self._evidence.aloft)
        flown = features(site, fixes.position[aloft], fixes.altitude[aloft], velocity(fixes, aloft))
        ms = fixes.ms[aloft]
        steps = [np.interp(ticks_ms, ms[~np.isnan(each)], each[~np.isnan(each)]) for each in flown.T]
        normal = Normal(np.column_stack(steps)[None], site.elevation_ft * METRES_PER_FOOT, side)
        injected = anomaly.at(strength)(normal, np.random.default_rng(0))
        convert = BENCHES[anomaly.bench].convert
        plain, changed = (as_tracks(convert(each), ticks_ms[:1], site) for each in (normal.copy(), injected))
        return plain, changed


def _check(anomaly: str, strength: float) -> None:
    if anomaly not in ANOMALIES:
        raise InputError(f"{anomaly!r} is not an anomaly; choose from {', '.join(ANOMALIES)}")
    span, unit = ANOMALIES[anomaly].span, ANOMALIES[anomaly].unit
    if span and not span[0] <= strength <= span[1]:
        raise InputError(f"the strength of {anomaly} must be from {span[0]:g} to {span[1]:g} {unit}")


def _onsets(evidence: Evidence) -> Array:
    if not evidence.tracks.height or not evidence.aloft.any():
        return np.zeros(0, int)
    course = Course(evidence)
    samples = course.samples
    flying = np.flatnonzero(course.flying)
    stretch, ms = samples.flight[flying], samples.ms[flying]
    # Counted to the last sample in flight, which leaves out a landing roll that the source does not flag.
    left_ms = ms[np.searchsorted(stretch, stretch, side="right") - 1] - ms
    roomy = (ms - samples.ms[samples.first[stretch]] >= LEAD_IN_S * 1000) & (left_ms >= LASTS_S * 1000)
    rows: Array = course.source[flying[roomy]]
    return rows


def _changed(fixes: pl.DataFrame, plain: pl.DataFrame, injected: pl.DataFrame) -> pl.DataFrame:
    """The fixes keep their times, and whatever the anomaly leaves alone."""
    for group in _GROUPS:
        if plain.select(group).equals(injected.select(group)):
            continue
        for name in group:
            steps = injected[name].to_numpy()
            if name in _ANGLES:
                steps = np.unwrap(steps, period=360)
            values = np.interp(epoch_ms(fixes), epoch_ms(injected), steps)
            if name in _ANGLES:
                values = (values - _ANGLES[name]) % 360 + _ANGLES[name]
            fixes = fixes.with_columns(pl.Series(name, values))
    return fixes


def _outcome(detection: Detection, flown_alerts: pl.DataFrame, onset_ms: int) -> Outcome:
    raised, since_ms = pl.col("raised_at").dt.epoch("ms"), onset_ms - LASTS_S * 1000
    anyway = flown_alerts.filter(raised > onset_ms).group_by("kind").agg(anyway=raised.min())
    sooner = (raised < pl.col("anyway") - SAME_ALERT_S * 1000).fill_null(True)
    alerts = detection.alerts.join(anyway, on="kind", how="left", maintain_order="left")
    alerts = alerts.with_columns(caused=(raised > onset_ms) & sooner).drop("anyway")
    evidence = detection.evidence
    # The repeats of a freeze are shown, with the speed of the last fix that moved.
    last_sound = np.maximum(np.cumsum(evidence.sound) - 1, 0)
    speed = pl.Series(velocity(evidence.fixes, last_sound)["groundspeed"], nan_to_null=True)
    spikes = evidence.faults.altitude_spike & ~evidence.plunging
    altitude = evidence.tracks["altitude"].set(pl.Series(spikes), None)
    shown = (evidence.ms >= since_ms) & ~(evidence.faults.position_jump & (evidence.ms <= onset_ms))
    return Outcome(
        detection.tracks.with_columns(altitude, groundspeed=speed).filter(shown),
        alerts.filter(pl.col("ended_at").dt.epoch("ms") >= since_ms),
    )
