"""The agent's own transitions and the tutor's, and the mixed batches that are drawn from them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tercet_coach.agent.backbone import State, stacked

OWN_CAPACITY, TUTOR_CAPACITY = 50_000, 10_000


@dataclass
class Transition:
    state: State
    choice: int
    reward: float
    after: State
    discount: float  # γ to the power of the steps that passed; 0 after a blackout
    adjustment: float = 0.0  # the Value Critic's, which training adds to the reward


@dataclass(frozen=True)
class Batch:
    transitions: list[Transition]
    weights: np.ndarray


@dataclass
class Replay:
    own: deque[Transition] = field(default_factory=lambda: deque(maxlen=OWN_CAPACITY))
    tutored: deque[Transition] = field(default_factory=lambda: deque(maxlen=TUTOR_CAPACITY))

    def sample(self, random: np.random.Generator, size: int, mix: float, temperature: float) -> Batch:
        """A share `mix` is the tutor's, if it has that many, weighted by exp(reward / temperature).

        The agent's own are not weighted: that would hide its blackouts from the critics.
        """
        tutored = draw(self.tutored, random, round(size * mix))
        own = draw(self.own, random, size - len(tutored))
        weights = np.ones(len(tutored) + len(own))
        if tutored:
            rewards = np.array([transition.reward for transition in tutored])
            odds = np.exp((rewards - rewards.max()) / temperature)
            weights[: len(tutored)] = odds / odds.mean()
        return Batch(tutored + own, weights)

    def state_dict(self) -> dict[str, Any]:
        return {"own": _pack(self.own), "tutored": _pack(self.tutored)}

    def load_state_dict(self, stored: dict[str, Any]) -> None:
        self.own.extend(_unpack(stored["own"]))
        self.tutored.extend(_unpack(stored["tutored"]))


def draw(buffer: Sequence[Transition], random: np.random.Generator, count: int) -> list[Transition]:
    return [buffer[at] for at in random.choice(len(buffer), min(count, len(buffer)), replace=False)]


def _pack(buffer: Sequence[Transition]) -> dict[str, Any]:
    states = [state for transition in buffer for state in (transition.state, transition.after)]
    return {
        "states": [*map(torch.from_numpy, stacked(states))],
        "numbers": [(t.choice, t.reward, t.discount, t.adjustment) for t in buffer],
    }


def _unpack(stored: dict[str, Any]) -> list[Transition]:
    states = list(zip(*(part.numpy() for part in stored["states"]), strict=True))
    return [
        Transition(states[2 * at], choice, reward, states[2 * at + 1], discount, adjustment)
        for at, (choice, reward, discount, adjustment) in enumerate(stored["numbers"])
    ]
