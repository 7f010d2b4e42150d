"""Its moves are a set that trials and corrections add to, and its state holds no estimate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from grid2op.Observation import BaseObservation
from numpy.typing import NDArray
from torch import Tensor

from tercet_coach.agent.backbone import Backbone, State, stacked
from tercet_coach.agent.model_free.moves import MoveSet, Switchable
from tercet_coach.agent.model_free.network import Batch, TowerNetwork
from tercet_coach.agent.model_free.trials import Trials
from tercet_coach.grid.moves import Move
from tercet_coach.grid.rules import ModelFreeRules
from tercet_coach.grid.situation import Situation
from tercet_coach.grid.wiring import Ints

MOST_LOADING = 2.0
FOCUS = 20  # of the softmax that picks out the most loaded lines


class Observed(NamedTuple):
    features: NDArray[np.float16]
    in_service: Ints
    on_bus_2: Ints


class ModelFree(Backbone):
    name = "model-free"
    caution = 0.05  # nothing in the state says what a move does, so an untried one must not look good

    def __init__(self, rules: ModelFreeRules) -> None:
        wiring = rules.layout
        self.rules, self.moves, self._trials = rules, MoveSet.first(wiring), Trials(wiring)
        self.network = TowerNetwork(2 * wiring.n_lines + wiring.n_substations + 2, len(wiring.kind))

    def observe(self, obs: BaseObservation) -> Observed:
        """Few features. Given every flow, the critics learn states by heart, and ignore the moves."""
        wiring, rho = self.rules.layout, np.minimum(obs.rho, MOST_LOADING)
        focus = np.exp(FOCUS * (rho - rho.max()))
        urgency = [4 * (rho.max() - 1), obs.timestep_overflow.max() / 2]
        is_split = np.maximum.reduceat(obs.topo_vect, wiring.first[:-1]) > 1
        features = np.concatenate(
            [3 * focus / focus.sum(), ~obs.line_status, urgency, is_split], dtype=np.float16
        )
        return Observed(features, *self.moves.switchable(obs, self.rules.must_decide(obs)))

    def state(self, situation: Situation) -> State:
        return self.observe(situation.obs)

    def move(self, situation: Situation, choice: int) -> Move:
        return self.moves.move(situation.obs, choice)

    def adopt(self, situation: Situation, move: Move) -> tuple[State, int]:
        """From now on the agent can play the move, in any state."""
        return self.observe(situation.obs), self.moves.including(situation.obs, move)

    @property
    def learnt_moves(self) -> int:
        return int(np.count_nonzero(self.moves.rows[:, 1]))

    def trial(self, situation: Situation, random: np.random.Generator) -> Move | None:
        return self._trials.draw(situation.obs, random)

    def batch(self, states: Sequence[State]) -> Batch:
        features, *switchable = stacked(states)
        is_legal = self.moves.is_legal(Switchable(*switchable))
        return Batch(torch.from_numpy(features).float(), *map(torch.from_numpy, (is_legal, self.moves.sides)))

    def state_dict(self) -> dict[str, Tensor]:
        return super().state_dict() | {"moves": torch.from_numpy(self.moves.rows)}

    def load_state_dict(self, stored: dict[str, Tensor]) -> None:
        super().load_state_dict({name: tensor for name, tensor in stored.items() if name != "moves"})
        self.moves = MoveSet(self.rules.layout, stored["moves"].numpy())
