"""A signal at one sample, in flight terms."""

import numpy as np

from foretrack import geo
from foretrack.anomaly.course import Course
from foretrack.anomaly.episodes import about
from foretrack.anomaly.questions import FEET, FEET_PER_MINUTE, LOG_SPEED, NAMES, RADIANS
from foretrack.arrays import Array
from foretrack.units import KM_PER_NM

LEVEL_FT_PER_MIN = 250
# No airliner is meant to climb or descend this fast, so it is said first.
EXTREME_FT_PER_MIN = 8000


def topic(signal: str) -> str:
    """Signals of one topic would say the same thing twice."""
    word = signal.split()[0]
    return {"level": "height", "acceleration": "speed"}.get(word, word)


def reason(
    signal: str, course: Course, row: int, answers: Array, usual: Array, misses: Array, sited: bool
) -> str:
    """``answers`` and ``usual`` have a value for each question, and ``misses`` is the sample's residuals."""
    here = " here" if sited else ""
    if signal == "place":
        heading = geo.bearing(course.samples.position[row], course.direction[row])
        return f"on a path that few flights take, heading {round(float(heading) / 5) * 5 % 360:03d}"
    if "forecast" in signal:
        km, _, feet, _ = misses[int(signal[-1])]
        if topic(signal) == "off":
            return f"{about(km / KM_PER_NM, 1)} NM from its forecast position"
        return f"{about(feet, 100)} ft {'above' if feet > 0 else 'below'} its forecast altitude"
    question = NAMES.index(signal)
    excess = float(answers[question] - usual[question])
    if topic(signal) == "height":
        against = "what is usual here" if sited else "where its last minutes pointed"
        return f"{about(excess * FEET, 100)} ft {'above' if excess > 0 else 'below'} {against}"
    if topic(signal) == "climb":
        now, expected = (_climb(values[question] * FEET_PER_MINUTE) for values in (answers, usual))
        if abs(answers[question] * FEET_PER_MINUTE) > EXTREME_FT_PER_MIN:
            return f"{now}, far steeper than airliners fly"
        return f"{now}, where {expected} is usual"
    if topic(signal) == "speed":
        knots = course.knots[row]
        more = knots * (1 - np.exp(-excess * LOG_SPEED))
        pace = "faster" if more > 0 else "slower"
        return f"{about(knots, 5)} kt over the ground, {about(more, 5)} kt {pace} than is usual{here}"
    degrees = np.degrees(answers[question] * RADIANS)
    seconds = (
        course.samples.ms[row] - course.samples.ms[course.before(np.array(row), int(signal.split()[-1]))]
    ) / 1000
    side = "right" if degrees > 0 else "left"
    turn = f"turned {about(degrees, 10)}° to the {side}" if abs(degrees) >= 10 else "made no net turn"
    return f"{turn} in {about(seconds / 60, 1)} min, which is rare{here or ' at this height'}"


def _climb(ft_per_min: float) -> str:
    if abs(ft_per_min) < LEVEL_FT_PER_MIN:
        return "flying level"
    return f"{'climbing' if ft_per_min > 0 else 'descending'} at {about(ft_per_min, 100)} ft/min"
