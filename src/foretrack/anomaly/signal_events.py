"""Named events in what an aircraft transmits: emergency codes, frozen positions and bad positions."""

import numpy as np

from foretrack import geo
from foretrack.anomaly.course import BASELINE_S, Course
from foretrack.anomaly.episodes import QUIET_S, Episodes, about, runs, soon_after
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.labels import EMERGENCY_CODES, declares_emergency
from foretrack.arrays import Array, latest, previous, run_starts
from foretrack.tracks.airports import airports
from foretrack.tracks.faults import too_far
from foretrack.tracks.schema import column, numbers, on_ground, positions
from foretrack.units import KM_PER_NM, KM_PER_SECOND_PER_KNOT

GLITCH_FIXES = 4
GLITCH_S = (10, 60)

FROZEN_AFTER_S = 25
# A single repeat after a longer silence is an old position sent again.
LONGEST_STEP_S = 75
AIRBORNE_KT = 50
CLEAR_OF_FIELD_FT = 1000
# No older fix is evidence. A freeze that lasts longer goes on while its own fixes show the aircraft aloft.
MEMORY_S = 600

# Where two trackers hand a flight over, its position may shift by a few miles.
HANDOVER_KM = 3

# Over the first, a disagreement must last. Over the second it must add up, which jitter in the times does not.
DRIFT_BASELINES_S = (10, 40)
DRIFT_SLACK_KM = 0.2
DRIFT_SHARE = 0.15
# Reported velocity may be this much older than the position beside it.
VELOCITY_LAG_S = 12
# Longer than one misplaced fix can account for.
DRIFT_LASTS_S, DRIFT_FIXES = 25, 3
DRIFT_STEP_S = 30

# A spoofed receiver often reports a slow circle, with a velocity to match, while the barometer stays true.
JET_LEVELS_FT = (28_000, 46_000)
CRAWL_KT = 80


def emergencies(evidence: Evidence) -> Episodes:
    squawk = column(evidence.tracks, "squawk")
    marked = np.flatnonzero(declares_emergency(evidence))
    first, last = runs(evidence, marked)
    reported = np.flatnonzero(squawk.is_not_null().to_numpy()) if len(marked) else marked
    reasons = []
    for begin, end in zip(first, last, strict=True):
        rows = marked[begin : end + 1]
        codes = " and ".join(f"{c} ({EMERGENCY_CODES[c]})" for c in squawk[rows].unique(maintain_order=True))
        seconds = (evidence.ms[rows[-1]] - evidence.ms[rows[0]]) / 1000
        following = reported[np.searchsorted(reported, rows[-1], side="right") :][:1]
        withdrawn = soon_after(evidence, following, rows, QUIET_S).any()
        brief = seconds < GLITCH_S[0] or (len(rows) <= GLITCH_FIXES and seconds < GLITCH_S[1])
        reason = f"squawked {codes} for {len(rows):,} fix{'es' * (len(rows) > 1)} over {seconds:,.0f} s"
        reasons.append(reason + ", then another code: likely a glitch" * bool(brief and withdrawn))
    return Episodes("emergency", marked, marked[first], marked[last], reasons)


def _positions(evidence: Evidence, rows: Array) -> Array:
    return positions(evidence.tracks.select("latitude", "longitude")[rows])


def freezes(evidence: Evidence) -> Episodes:
    """An airborne position that repeats. A parked aircraft repeats too, and not every source flags it."""
    faults, ms = evidence.faults, evidence.ms
    rows = np.flatnonzero(faults.stale_position & (not evidence.repeats_positions))
    moved = latest(~(faults.stale_position | faults.repeated_time))[rows] if len(rows) else rows
    lasted_s = (ms[rows] - ms[moved]) / 1000
    due = (lasted_s >= FROZEN_AFTER_S) & ((rows - moved > 1) | (lasted_s <= LONGEST_STEP_S))
    rows, moved, lasted_s = rows[due], moved[due], lasted_s[due]
    airborne = _clear_of_ground(evidence, rows, moved)
    airborne |= (lasted_s <= MEMORY_S) & _was_fast(evidence, moved)
    marked, moved, lasted_s = rows[airborne], moved[airborne], lasted_s[airborne]
    first, last = runs(evidence, marked)
    reasons = [
        f"reported the same position for {lasted_s[begin : end + 1].max():,.0f} s while airborne"
        for begin, end in zip(first, last, strict=True)
    ]
    return Episodes("frozen", marked, marked[first], marked[last], reasons)


def _was_fast(evidence: Evidence, moved: Array) -> Array:
    """Whether it came to each of these fixes too fast to have stopped since."""
    if not len(moved):
        return np.zeros(0, bool)
    motion = evidence.fixes.motion(np.searchsorted(evidence.kept, moved, side="right") - 1, 5)
    fast: Array = (motion.km_per_s >= AIRBORNE_KT * KM_PER_SECOND_PER_KNOT) & (motion.span_s <= 20)
    return fast & ~on_ground(evidence.tracks)[moved]


def _clear_of_ground(evidence: Evidence, rows: Array, moved: Array) -> Array:
    """Whether the fix reports a flying speed or, reporting none, is well above the nearest field."""
    if not len(rows):
        return np.zeros(0, bool)
    speed = numbers(evidence.tracks, "groundspeed")[rows]
    places, place_of = np.unique(moved, return_inverse=True)
    field_ft = airports().elevation_ft[airports().nearest(_positions(evidence, places))][place_of]
    high = numbers(evidence.tracks, "altitude")[rows] - field_ft > CLEAR_OF_FIELD_FT
    clear: Array = high & ~(speed < AIRBORNE_KT)
    return clear


def bad_positions(evidence: Evidence, course: Course) -> Episodes:
    """Jumps, positions that keep disagreeing with the reported velocity, and ones that crawl at a jet's level."""
    fixes, kept = evidence.fixes, evidence.kept
    jumps = np.union1d(np.flatnonzero(evidence.faults.position_jump), kept[fixes.shifted])
    origins = kept[np.searchsorted(kept, jumps) - 1]
    jump_km = geo.distance_km(_positions(evidence, origins), _positions(evidence, jumps))
    elapsed_ms, grounded = evidence.ms[jumps] - evidence.ms[origins], on_ground(evidence.tracks)
    chosen = too_far(jump_km - HANDOVER_KM, elapsed_ms, numbers(evidence.tracks, "groundspeed")[jumps])
    chosen &= (elapsed_ms <= MEMORY_S * 1000) & ~(grounded[jumps] & grounded[origins])
    jumps, jump_km, jump_s = jumps[chosen], jump_km[chosen], elapsed_ms[chosen] / 1000
    drifting, drift_kt = _drifts(evidence)
    high = (course.samples.altitude >= JET_LEVELS_FT[0]) & (course.samples.altitude <= JET_LEVELS_FT[1])
    slow = high & (course.span_s >= BASELINE_S) & (course.knots < CRAWL_KT)
    crawls = np.flatnonzero(slow & previous(slow) & previous(previous(slow)))
    marked = np.unique(np.concatenate([jumps, drifting, course.source[crawls]]))
    first, last = runs(evidence, marked)
    reasons = []
    for begin, end in zip(marked[first], marked[last], strict=True):
        own, parts = slice(*np.searchsorted(jumps, [begin, end + 1])), []
        if len(jump_km[own]):
            worst = own.start + (jump_km[own] / np.maximum(jump_s[own], 1)).argmax()
            parts.append(
                f"position jumped {about(jump_km[worst] / KM_PER_NM, 1)} NM in {about(jump_s[worst], 1)} s"
            )
        if len(knots := drift_kt[slice(*np.searchsorted(drifting, [begin, end + 1]))]):
            parts.append(f"positions disagree with the reported velocity by {about(np.median(knots), 10)} kt")
        if len(crawl := crawls[slice(*np.searchsorted(course.source[crawls], [begin, end + 1]))]):
            speed, level = np.median(course.knots[crawl]), course.samples.altitude[crawl[0]]
            parts.append(
                f"positions move at {about(speed, 10)} kt at {about(level, 100)} ft, too slow to fly"
            )
        reasons.append("; ".join(parts))
    return Episodes("bad_position", marked, marked[first], marked[last], reasons)


def _drifts(evidence: Evidence) -> tuple[Array, Array]:
    """The rows at which the flown and the reported displacement have differed for a while, and by what speed."""
    fixes = evidence.fixes
    if not {"groundspeed", "track"} <= set(fixes.tracks.columns):
        return np.zeros(0, int), np.zeros(0)
    knots, track = numbers(fixes.tracks, "groundspeed"), numbers(fixes.tracks, "track")
    rows = np.flatnonzero(~np.isnan(knots + track) & ~on_ground(fixes.tracks))
    ms, position = fixes.ms[rows], fixes.position.take(rows, axis=0)
    velocity = geo.direction_of(position, track[rows]) * (knots[rows] * KM_PER_SECOND_PER_KNOT)[:, None]
    step_s = (ms - previous(ms)) / 1000
    # Over a long step, the velocities at its ends say too little about the path between.
    starts = run_starts(fixes.flight[rows]) | (step_s > DRIFT_STEP_S)
    step_s[starts] = 0
    reckoned = np.cumsum((velocity + previous(velocity)) * (step_s / 2)[:, None], axis=0)
    clock = np.cumsum(np.where(starts, 10**6, ms - previous(ms)))
    error, first = position * geo.EARTH_RADIUS_KM - reckoned, latest(starts)

    def excess_kt(at: Array, baseline_s: int) -> Array:
        """The speed of the disagreement, or zero where it is within what is allowed."""
        earlier = np.maximum(np.searchsorted(clock, clock[at] - baseline_s * 1000, "right") - 1, first[at])
        km, flown, change = (
            geo.length(values.take(at, axis=0) - values.take(earlier, axis=0))
            for values in (error, position, velocity)
        )
        allowed = DRIFT_SLACK_KM + DRIFT_SHARE * flown * geo.EARTH_RADIUS_KM + VELOCITY_LAG_S * change
        excess: Array = km * (km > allowed) * 1000 / np.maximum(ms[at] - ms[earlier], 1)
        return excess / KM_PER_SECOND_PER_KNOT

    every = np.arange(len(ms))
    off = excess_kt(every, DRIFT_BASELINES_S[0]) > 0
    began = np.minimum(latest(~off) + 1, len(ms) - 1)
    lasting = every[off & (ms - ms[began] >= DRIFT_LASTS_S * 1000) & (every - began + 1 >= DRIFT_FIXES)]
    drift = excess_kt(lasting, DRIFT_BASELINES_S[1])
    return evidence.kept[rows[lasting[drift > 0]]], drift[drift > 0]
