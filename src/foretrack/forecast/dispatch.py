"""Choosing, for each fix, the best method that can be trusted there."""

from collections.abc import Callable, Sequence

import numpy as np

from foretrack.arrays import Array
from foretrack.forecast.learned import Learned
from foretrack.forecast.paths import RADIUS, Paths
from foretrack.forecast.physics import DeadReckoning
from foretrack.forecast.scene import Scene
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.resampling import velocity
from foretrack.tracks.schema import on_ground

Method = Learned | DeadReckoning
ON_GROUND = "on-ground"
FASTEST_TAXI_KT = 50


def taxiing(fixes: Fixes, rows: Array) -> Array:
    """Mark the fixes that are on the ground. Some sources set the flag in flight, so speed must agree."""
    marked: Array = on_ground(fixes.tracks)[rows]
    marked[marked] = ~(velocity(fixes, rows[marked])["groundspeed"] > FASTEST_TAXI_KT)
    return marked


class Dispatch:
    """Gives each of ``rows`` to the first of the methods that covers it. The last must be physics.

    ``names[chosen[i]]`` says which one forecasts ``rows[i]``.
    """

    def __init__(
        self, methods: Sequence[Callable[[], Method]], fixes: Fixes, rows: Array, forks: bool = False
    ) -> None:
        self.rows = rows
        self.names = [ON_GROUND]
        self.chosen = np.where(taxiing(fixes, rows), 0, -1)
        self._paths: list[Callable[[Array], Paths]] = [lambda rows: _standing(fixes, rows)]
        for load in methods:
            waiting = np.flatnonzero(self.chosen < 0)
            if not len(waiting):
                break
            method = load()
            if isinstance(method, Learned):
                scene = Scene(fixes, method.spec)
                waiting = waiting[method.covers(scene, rows[waiting])]
                if not len(waiting):
                    continue
                self._paths.append(method.prepare(scene, forks))
            else:
                self._paths.append(method.prepare(fixes))
            self.chosen[waiting] = len(self.names)
            self.names.append(method.name)

    def paths(self, part: slice) -> Paths:
        rows, chosen = self.rows[part], self.chosen[part]
        used: list[int] = np.unique(chosen).tolist()
        if len(used) == 1:
            return self._paths[used[0]](rows)
        by_method = Paths.joined([self._paths[index](rows[chosen == index]) for index in used])
        return by_method[np.argsort(np.argsort(chosen, kind="stable"))]


def _standing(fixes: Fixes, rows: Array) -> Paths:
    """Taxiing is not forecast: the path ends at its first step."""
    paths = DeadReckoning().paths(fixes, rows)
    paths.points[..., :RADIUS] = paths.points[:, :1, :RADIUS]
    paths.landing_s[:] = -np.inf
    return paths
