"""The expert rules, which every agent shares. They leave only overloads to decide, and simulate nothing."""

from dataclasses import dataclass

import numpy as np
from grid2op.Action import ActionSpace, BaseAction
from grid2op.Observation import BaseObservation

from tercet_coach.config import DANGER
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import Move, split_substations
from tercet_coach.grid.screening import Screen

MERGE_MARGIN = 0.05  # a merge must leave the grid this far from danger, or no worse than it is


@dataclass(frozen=True)
class Rules:
    layout: Layout
    danger: float = DANGER

    def must_decide(self, obs: BaseObservation) -> bool:
        return bool(obs.rho.max() >= self.danger) and not _reconnectable(obs).size

    def routine(self, obs: BaseObservation, space: ActionSpace) -> BaseAction:
        """Reconnect a line, or else return a substation to one bus, or else do nothing."""
        if _reconnectable(obs).size:
            return self.reconnection(obs, space)
        split = [s for s in split_substations(self.layout, obs) if not obs.time_before_cooldown_sub[s]]
        if not split:
            return space({})
        screen = Screen(self.layout, obs)
        best = min((screen.estimate(Move.merge(self.layout, obs, s)) for s in split), key=lambda e: e.worst)
        is_safe = best.worst < max(self.danger - MERGE_MARGIN, obs.rho.max())
        return best.move.action(space) if is_safe else space({})

    def reconnection(self, obs: BaseObservation, space: ActionSpace) -> BaseAction:
        """Of the first line that may come back, to the fuller bus at each end."""
        for line in _reconnectable(obs).tolist():
            origin, far = (self._fuller_bus(obs, substation) for substation in self.layout.joins[line])
            return space({"set_bus": {"lines_or_id": [(line, origin)], "lines_ex_id": [(line, far)]}})
        return space({})

    def _fuller_bus(self, obs: BaseObservation, substation: int) -> int:
        buses = obs.topo_vect[self.layout.elements(substation)]
        return 2 if (buses == 2).sum() > (buses == 1).sum() else 1


def _reconnectable(obs: BaseObservation) -> np.ndarray:
    return np.flatnonzero(~obs.line_status & (obs.time_before_cooldown_line == 0))
