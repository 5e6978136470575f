"""Checking a trained network against held-out flights, and scaling its bands to hold 90% of them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.labels import flown
from foretrack.forecast.learned import Calibration, Learned
from foretrack.forecast.paths import ABOVE, AHEAD, ALTITUDE, BELOW, COVERAGE, KNOTS_S, RADIUS, RIGHT, Paths
from foretrack.forecast.physics import DeadReckoning
from foretrack.forecast.scene import Scene
from foretrack.learning.runtime import in_parallel
from foretrack.learning.splits import seasons

FEWEST_FLIGHTS = 5
# A horizon that fewer of the forecasts reach is reached only by odd flights.
SMALLEST_SHARE = 0.02
# Less than an aircraft's length. Over the first seconds, dead reckoning on exact positions is hard to match.
NEGLIGIBLE_KM = 0.02
TRUSTS = (1, 0.5, 0.25)


def calibrate(model: Learned, scene: Scene, rows: Array, guarded: bool) -> Calibration:
    """Leaves the result in ``model.calibration`` too."""
    position, altitude, lasted = flown(scene.fixes, rows, (KNOTS_S * 1000).astype(np.int64))
    flight = np.unique(scene.fixes.flight[rows], return_inverse=True)[1]
    flights = np.array([len(np.unique(flight[reached])) for reached in lasted.T])
    checked = (flights >= FEWEST_FLIGHTS) & (lasted.mean(axis=0) >= SMALLEST_SHARE)
    checked &= scene.spec.options.get("horizon_s", np.inf) >= KNOTS_S
    if not checked[1]:
        model.calibration = replace(Calibration.none(), trust=0 if guarded else 1)
        return model.calibration
    lasted &= checked

    def misses(paths_at: Callable[[Array], Paths]) -> tuple[Array, Array, Array]:
        """Distance and height from each guess to the truth, and the guesses."""

        def part(chunk: Array) -> tuple[Array, Array]:
            paths = paths_at(rows[chunk])
            points = paths.at(np.zeros(len(chunk)), KNOTS_S)
            guess = geo.normalised(paths.frames.place(points[..., AHEAD], points[..., RIGHT]))
            return geo.distance_km(guess, position[chunk]), points

        parts = in_parallel(part, np.array_split(np.arange(len(rows)), len(rows) // 1024 + 1))
        km, points = (np.concatenate(values) for values in zip(*parts, strict=True))
        return km, altitude - points[..., ALTITUDE], points

    last_knot = int(np.flatnonzero(checked)[-1])
    model.calibration = replace(Calibration.none(), last_knot=last_knot)
    paths_at = model.prepare(scene)
    if guarded:
        reckoned = misses(DeadReckoning(scene.spec.baseline_s).prepare(scene.fixes))[0]
        for trust in (*TRUSTS, 0):
            model.calibration = replace(model.calibration, trust=trust)
            if trust == 0 or _surely_better(misses(paths_at)[0], reckoned, lasted, flight):
                break
    if model.calibration.trust == 0:
        model.calibration = replace(model.calibration, last_knot=len(KNOTS_S) - 1)

    marks = seasons(scene.fixes.ms[rows], flight)
    # A path that has landed keeps the bands of an earlier knot, so the scales need a second pass.
    for _ in range(2):
        km, height, points = misses(paths_at)
        needed = np.stack(
            [km / points[..., RADIUS], -height / points[..., BELOW], height / points[..., ABOVE]], 2
        )
        factors = np.ones((len(KNOTS_S), 3), np.float32)
        for knot in range(1, last_knot + 1):
            samples = [needed[lasted[:, knot] & season, knot] for season in marks]
            factors[knot:] = np.max([_quantiles(seen) for seen in samples if len(seen)], axis=0)
        model.calibration = replace(
            model.calibration, scales=model.calibration.scales * np.maximum(factors, 0.1)
        )
    return model.calibration


def _quantiles(needed: Array) -> Array:
    """The factors at which the radius, and the two margins together, hold their share."""
    return np.append(
        np.quantile(needed[:, 0], COVERAGE), np.quantile(needed[:, 1:], (1 + COVERAGE) / 2, axis=0)
    )


def _surely_better(km: Array, reckoned: Array, lasted: Array, flight: Array) -> bool:
    """No worse at any horizon, and better overall by three standard errors, taking each flight as one trial."""
    used = lasted.any(axis=0) & (KNOTS_S > 0)
    gain = ((reckoned - km) * lasted)[:, used] / np.maximum((reckoned * lasted)[:, used].sum(axis=0), 1e-9)
    by_flight = np.bincount(flight, gain.sum(axis=1))
    margin = 3 * by_flight.std(ddof=1) / np.sqrt(len(by_flight))
    never_worse = (((reckoned - km + NEGLIGIBLE_KM) * lasted)[:, used].sum(axis=0) >= 0).all()
    return bool(never_worse and by_flight.mean() > margin)
