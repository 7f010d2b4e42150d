"""The expert rules, which leave only overloads to decide, and simulate nothing."""

from dataclasses import dataclass

import numpy as np
from grid2op.Action import ActionSpace, BaseAction
from grid2op.Observation import BaseObservation

from tercet_coach.config import DANGER
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import WAIT, Move, split_substations
from tercet_coach.grid.screening import Screen
from tercet_coach.grid.wiring import Wiring

MERGE_MARGIN = 0.05  # a merge must leave the grid this far from danger, or no worse than it is
BLIND_MARGIN = 0.1  # a merge that nothing has screened waits until the grid is this far from danger


@dataclass(frozen=True)
class ModelFreeRules:
    layout: Wiring
    danger: float = DANGER

    def must_decide(self, obs: BaseObservation) -> bool:
        return bool(obs.rho.max() >= self.danger) and not _reconnectable(obs).size

    def routine(self, obs: BaseObservation, space: ActionSpace) -> BaseAction:
        """Reconnect a line, or else return a substation to one bus, or else do nothing."""
        if _reconnectable(obs).size:
            return self.reconnection(obs, space)
        split = [s for s in split_substations(self.layout, obs) if not obs.time_before_cooldown_sub[s]]
        return (self._merge(obs, split) if split else WAIT).action(space)

    def reconnection(self, obs: BaseObservation, space: ActionSpace) -> BaseAction:
        """Of the first line that may come back, to the fuller bus at each end."""
        for line in _reconnectable(obs).tolist():
            origin, far = (self._fuller_bus(obs, substation) for substation in self.layout.joins[line])
            return space({"set_bus": {"lines_or_id": [(line, origin)], "lines_ex_id": [(line, far)]}})
        return space({})

    def _merge(self, obs: BaseObservation, split: list[int]) -> Move:
        is_safe = obs.line_status.all() and obs.rho.max() < self.danger - BLIND_MARGIN
        return Move.merge(self.layout, obs, split[0]) if is_safe else WAIT

    def _fuller_bus(self, obs: BaseObservation, substation: int) -> int:
        buses = obs.topo_vect[self.layout.elements(substation)]
        return 2 if (buses == 2).sum() > (buses == 1).sum() else 1


@dataclass(frozen=True)
class Rules(ModelFreeRules):
    """These screen a merge, and so need not wait for a whole grid."""

    layout: Layout

    def _merge(self, obs: BaseObservation, split: list[int]) -> Move:
        screen = Screen(self.layout, obs)
        best = min((screen.estimate(Move.merge(self.layout, obs, s)) for s in split), key=lambda e: e.worst)
        return best.move if best.worst < max(self.danger - MERGE_MARGIN, obs.rho.max()) else WAIT


def _reconnectable(obs: BaseObservation) -> np.ndarray:
    return np.flatnonzero(~obs.line_status & (obs.time_before_cooldown_line == 0))
