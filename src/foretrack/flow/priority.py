"""Long work on plans stands still while a live cycle runs.

Threads share the interpreter, so a busy one would slow a cycle many times over, however many cores there are.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from foretrack.routes.flights import Flights
from foretrack.routes.prediction import Setting
from foretrack.routes.trajectories import Trajectories

# Cycles that follow one another without a break still let the work advance.
LONGEST_WAIT_S = 1.0

_changed, _cycles = threading.Condition(), set[int]()


@contextmanager
def right_of_way() -> Iterator[None]:
    _cycles.add(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _cycles.discard(threading.get_ident())
            _changed.notify_all()


def give_way() -> None:
    if _cycles:
        with _changed:
            _changed.wait_for(lambda: not _cycles, LONGEST_WAIT_S)


@dataclass(frozen=True)
class YieldingSetting(Setting):
    def predict(self, flights: Flights) -> Trajectories:
        give_way()
        predicted = super().predict(flights)
        give_way()
        return predicted
