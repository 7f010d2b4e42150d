"""Splitting a substation over its two buses, and merging it again."""

from collections.abc import Iterator

import numpy as np
from grid2op.Environment import Environment

from tercet_coach.grid.moves import Bools, Move, split_substations
from tercet_coach.grid.wiring import Ints
from tercet_coach.search.families.family import Family
from tercet_coach.search.state import State

NEAREST = 8  # substations that are searched, besides those that are split
LEAST_ELEMENTS = 4  # with fewer, a split is no more than an open line


class Splits(Family):
    name, keys, switches, tried = "splits", ("set_bus", "change_bus"), "substation", 12

    @classmethod
    def is_allowed(cls, env: Environment) -> bool:
        return env.n_busbar_per_sub > 1 and super().is_allowed(env)

    def remedies(self, state: State, substations: Bools, lines: Bools) -> Iterator[Ints]:
        screen, before = state.screen, state.screen.screened
        moves = screen.search(self.tried, self._near_the_overload(state, substations), state.urgency)
        self.screened += screen.screened - before
        return map(self._setting, moves)

    def restorations(self, state: State) -> Iterator[Ints]:
        for substation in split_substations(self.layout, state.solved):
            if not state.substation_cooldown[substation]:
                yield self._setting(Move.merge(self.layout, state.solved, substation))

    def _near_the_overload(self, state: State, is_free: Bools) -> list[int]:
        """A substation bears on the most loaded line about as much as the loss of one of its lines does."""
        layout, rho = self.layout, state.solved.rho
        near = np.flatnonzero(is_free & (np.diff(layout.first) >= LEAST_ELEMENTS))
        if len(near) > NEAREST:
            worst, influence = (rho * state.urgency).argmax(), np.zeros(layout.n_substations)
            np.maximum.at(influence, layout.joins, np.abs(state.outages.loading[:, worst, None] - rho[worst]))
            near = near[np.argsort(-influence[near], kind="stable")[:NEAREST]]
        return sorted({*near.tolist(), *(s for s in split_substations(layout, state.solved) if is_free[s])})

    def _setting(self, move: Move) -> Ints:
        setting = np.zeros(len(self.layout.kind), dtype=int)
        setting[self.layout.elements(move.substation)] = move.buses
        return setting
