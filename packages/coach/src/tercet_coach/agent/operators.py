"""Grid2Op agents. All but two follow the expert rules, and differ only in how they meet an overload."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np
from grid2op.Action import ActionSpace, BaseAction
from grid2op.Agent import BaseAgent
from grid2op.Observation import BaseObservation

from tercet_coach.agent.backbone import Backbone
from tercet_coach.agent.model_free.backbone import ModelFree
from tercet_coach.agent.screened.backbone import Screened
from tercet_coach.agent.screened.state import state_with
from tercet_coach.grid.effort import Effort
from tercet_coach.grid.moves import WAIT, Move, free_substations, legal_moves
from tercet_coach.grid.rules import ModelFreeRules, Rules
from tercet_coach.grid.screening import Estimate
from tercet_coach.grid.simulation import simulate
from tercet_coach.grid.situation import Situation

GREEDY_ELEMENTS = 14  # greedy leaves substations of this size alone: one would take minutes


class Operator(BaseAgent):  # type: ignore[misc]
    """Follows the rules, and waits out an overload."""

    def __init__(self, space: ActionSpace, rules: ModelFreeRules) -> None:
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


class ScreeningOperator(Operator):
    rules: Rules

    def __init__(self, space: ActionSpace, rules: Rules, shortlist: int) -> None:
        super().__init__(space, rules)
        self._shortlist = shortlist

    def situation(self, obs: BaseObservation) -> Situation:
        situation = Situation(self.rules, obs, self._shortlist)
        self.effort.screened += situation.screened
        return situation


class Shortlist(ScreeningOperator):
    """Greedy over the first `top` candidates in screening's order. With `top` 0 it takes the first."""

    def __init__(self, space: ActionSpace, rules: Rules, shortlist: int, top: int) -> None:
        super().__init__(space, rules, shortlist)
        self._top = top

    def decide(self, obs: BaseObservation) -> Move:
        ranked = sorted(self.situation(obs).candidates, key=lambda c: c.score)
        return self.best_of(obs, [c.move for c in ranked[: self._top]]) if self._top else ranked[0].move


class Coached(ScreeningOperator):
    """Makes a screened backbone's first choice.

    With `top` above 0 it first simulates that many, and chooses among them again, on simulated loadings.
    """

    def __init__(self, space: ActionSpace, backbone: Screened, top: int) -> None:
        super().__init__(space, backbone.rules, backbone.shortlist)
        self._backbone, self._top = backbone, top

    def decide(self, obs: BaseObservation) -> Move:
        situation = self.situation(obs)
        ranked = self._ranked(situation, situation.candidates)
        self.effort.simulations += len(ranked[: self._top])
        outcomes = [(candidate, simulate(obs, candidate.move).after) for candidate in ranked[: self._top]]
        survivors = [
            replace(c, loading=after.rho.astype(float)) for c, after in outcomes if after is not None
        ]
        return (self._ranked(situation, survivors) if survivors else ranked)[0].move

    def _ranked(self, situation: Situation, candidates: list[Estimate]) -> list[Estimate]:
        policy = self._backbone.policy(state_with(situation, candidates))[: len(candidates)]
        return [candidates[at] for at in np.argsort(-policy, kind="stable")]


class Reactive(Operator):
    """Makes a model-free backbone's first choice, from the observation alone."""

    def __init__(self, space: ActionSpace, backbone: ModelFree) -> None:
        super().__init__(space, backbone.rules)
        self._backbone = backbone

    def decide(self, obs: BaseObservation) -> Move:
        backbone = self._backbone
        return backbone.moves.move(obs, int(backbone.policy(backbone.observe(obs)).argmax()))


def operator_of(backbone: Backbone, space: ActionSpace, top: int) -> Operator:
    if isinstance(backbone, Screened):
        return Coached(space, backbone, top)
    assert isinstance(backbone, ModelFree)
    return Reactive(space, backbone)
