"""How a model-free agent finds moves by itself: it tries a random split, and keeps the few that help."""

import numpy as np
from grid2op.Observation import BaseObservation
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from tercet_coach.grid.moves import Move, arrangements, present
from tercet_coach.grid.wiring import Wiring

LEAST_ELEMENTS = 4  # with fewer, a split is no more than an open line
NEARER = 2  # times likelier for each line that a substation is nearer to the overload
RELIEF = 0.1  # of the highest loading, that a trial must bring


class Trials:
    def __init__(self, wiring: Wiring) -> None:
        graph = coo_array((np.ones(wiring.n_lines), wiring.joins.T), (wiring.n_substations,) * 2)
        hops = shortest_path(graph.tocsr(), directed=False, unweighted=True)[wiring.joins].min(axis=1)
        self._wiring, self._odds = wiring, NEARER**-hops * (np.diff(wiring.first) >= LEAST_ELEMENTS)

    def draw(self, obs: BaseObservation, random: np.random.Generator) -> Move | None:
        odds = self._odds[obs.rho.argmax()] * (obs.time_before_cooldown_sub == 0)
        if not odds.any():
            return None
        substation = int(random.choice(len(odds), p=odds / odds.sum()))
        rows = arrangements(self._wiring, obs, substation)
        move = Move.of(self._wiring, obs, substation, rows[random.integers(len(rows))])
        return None if move == present(self._wiring, obs, substation) else move


def has_helped(before: BaseObservation, after: BaseObservation | None) -> bool:
    """A line's trip may lower the highest loading too, and is no help."""
    if after is None or (before.line_status & ~after.line_status).any():
        return False
    return bool(after.rho.max() <= before.rho.max() - RELIEF)
