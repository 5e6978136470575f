"""All named events. They need no training, and hold anywhere."""

import numpy as np

from foretrack.anomaly.course import Course
from foretrack.anomaly.episodes import soon_after
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.manoeuvres import CIRCUIT_S, go_arounds, holds
from foretrack.anomaly.signal_events import bad_positions, emergencies, freezes
from foretrack.arrays import Array

# How long after an event it still accounts for a high score. An emergency code says nothing of the flying.
ACCOUNTS_FOR_S = {"frozen": 450, "bad_position": 450, "go_around": CIRCUIT_S, "holding": 600}
UNDECIDED_S = 20


class Events:
    def __init__(self, evidence: Evidence, course: Course) -> None:
        self._evidence = evidence
        around, self._climbing_away = go_arounds(evidence, course)
        holding, self._circuits = holds(evidence, course, around.marked)
        found = [emergencies(evidence), freezes(evidence), bad_positions(evidence, course), around, holding]
        self.by_kind = {episodes.kind: episodes for episodes in found}

    def account_for(self, rows: Array) -> Array:
        """Mark the rows whose oddness has a name already, or is about to get one."""
        named = soon_after(self._evidence, rows, self._climbing_away, UNDECIDED_S)
        for kind, seconds in ACCOUNTS_FOR_S.items():
            named |= soon_after(self._evidence, rows, self.by_kind[kind].marked, seconds)
        return named

    @property
    def marked(self) -> Array:
        """The rows that bear on later alerts."""
        named = (episodes.marked for episodes in self.by_kind.values())
        return np.concatenate([self._climbing_away, self._circuits, *named])

    def flights(self) -> Array:
        """Mark the flights that have any."""
        marked = np.zeros(len(self._evidence.first), bool)
        for episodes in self.by_kind.values():
            marked[self._evidence.flight[episodes.first]] = True
        return marked
