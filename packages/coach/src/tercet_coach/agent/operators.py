"""Grid2Op agents. All but two follow the expert rules, and differ only in how they meet an overload."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np
from grid2op.Action import ActionSpace, BaseAction
from grid2op.Agent import BaseAgent
from grid2op.Observation import BaseObservation

from tercet_coach.agent.state import Situation
from tercet_coach.agent.weights import Weights
from tercet_coach.grid.effort import Effort
from tercet_coach.grid.moves import WAIT, Move, free_substations, legal_moves
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.screening import Estimate
from tercet_coach.grid.simulation import simulate

GREEDY_ELEMENTS = 14  # greedy leaves substations of this size alone: one would take minutes


class Operator(BaseAgent):  # type: ignore[misc]
    """Follows the rules, and waits out an overload."""

    def __init__(self, space: ActionSpace, rules: Rules) -> None:
        super().__init__(space)
        self.rules, self.effort = rules, Effort()

    def act(self, observation: BaseObservation, reward: float = 0.0, done: bool = False) -> BaseAction:
        if not self.rules.must_decide(observation):
            return self.rules.routine(observation, self.action_space)
        began = perf_counter()
        move = self.decide(observation)
        self.effort.decisions += 1
        self.effort.seconds += perf_counter() - began
        return move.action(self.action_space)

    def decide(self, obs: BaseObservation) -> Move:
        return WAIT

    def situation(self, obs: BaseObservation, shortlist: int) -> Situation:
        situation = Situation.of(self.rules, obs, shortlist)
        self.effort.screened += situation.screen.screened
        return situation

    def best_of(self, obs: BaseObservation, moves: Sequence[Move]) -> Move:
        self.effort.simulations += len(moves)
        return min(moves, key=lambda move: simulate(obs, move).loading)


class DoNothing(Operator):
    def act(self, observation: BaseObservation, reward: float = 0.0, done: bool = False) -> BaseAction:
        return self.action_space({})


class Reconnect(Operator):
    def act(self, observation: BaseObservation, reward: float = 0.0, done: bool = False) -> BaseAction:
        return self.rules.reconnection(observation, self.action_space)


class Greedy(Operator):
    """Simulates every arrangement of every small substation."""

    def decide(self, obs: BaseObservation) -> Move:
        layout = self.rules.layout
        small = [s for s in free_substations(obs) if np.diff(layout.first)[s] < GREEDY_ELEMENTS]
        return self.best_of(obs, [WAIT, *(move for s in small for move in legal_moves(layout, obs, s))])


class Shortlist(Operator):
    """Greedy over the first `top` candidates in screening's order. With `top` 0 it takes the first."""

    def __init__(self, space: ActionSpace, rules: Rules, shortlist: int, top: int) -> None:
        super().__init__(space, rules)
        self._shortlist, self._top = shortlist, top

    def decide(self, obs: BaseObservation) -> Move:
        ranked = sorted(self.situation(obs, self._shortlist).candidates, key=lambda c: c.score)
        return self.best_of(obs, [c.move for c in ranked[: self._top]]) if self._top else ranked[0].move


class Coached(Operator):
    """Makes a trained actor's first choice.

    With `top` above 0 it first simulates that many, and chooses among them again, on simulated loadings.
    """

    def __init__(self, space: ActionSpace, rules: Rules, weights: Weights, top: int) -> None:
        super().__init__(space, rules)
        self._weights, self._top = weights, top

    def decide(self, obs: BaseObservation) -> Move:
        situation = self.situation(obs, self._weights.shortlist)
        ranked = self._ranked(situation)
        self.effort.simulations += len(ranked[: self._top])
        outcomes = [(candidate, simulate(obs, candidate.move).after) for candidate in ranked[: self._top]]
        survivors = [
            replace(c, loading=after.rho.astype(float)) for c, after in outcomes if after is not None
        ]
        return (self._ranked(replace(situation, candidates=survivors)) if survivors else ranked)[0].move

    def _ranked(self, situation: Situation) -> list[Estimate]:
        policy = self._weights.network.policy(situation.state())
        return [situation.candidates[at] for at in np.argsort(-policy, kind="stable")]
