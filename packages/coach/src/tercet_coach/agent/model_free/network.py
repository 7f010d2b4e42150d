"""Two towers. One embeds the observation, and the other a move, from the elements on each of its buses.

A move's logit or value is a product of the two. So all the moves are scored in one multiplication, what is
learnt of a split carries over to those that are like it, and a new move needs no new weights.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tercet_coach.agent.backbone import Network

WIDTH, MOVE_WIDTH = 128, 32


class Batch(NamedTuple):
    features: Tensor
    is_legal: Tensor
    sides: Tensor  # buses × moves × elements


class Encoding(NamedTuple):
    states: Tensor
    moves: Tensor  # without gradients, which only the chosen moves need
    sides: Tensor


class TowerNetwork(Network):
    def __init__(self, features: int, elements: int) -> None:
        super().__init__()
        self.states = nn.Sequential(nn.Linear(features, WIDTH), nn.ReLU())
        self.elements = nn.Parameter(0.1 * torch.randn(elements, 2 * MOVE_WIDTH))  # a half for each critic
        self.actor = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2 * MOVE_WIDTH + 1))
        self.critics = nn.Sequential(
            nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2 * (MOVE_WIDTH + 1))
        )

    def encode(self, batch: Batch) -> Encoding:
        with torch.no_grad():
            moves = self._moves(batch.sides)
        return Encoding(self.states(batch.features), moves, batch.sides)

    def logits(self, encoding: Encoding) -> Tensor:
        weights = self.actor(encoding.states.detach())
        return torch.cat([weights[:, :1], weights[:, 1:] @ encoding.moves[1:].T], dim=1)

    def values(self, encoding: Encoding, choices: Tensor | None = None) -> Tensor:
        """Waiting has no elements, so each other move's product is what it gains over waiting."""
        weights = _halves(self.critics(encoding.states))
        waiting, gains = weights[..., 0], weights[..., 1:]
        if choices is None:
            return torch.baddbmm(waiting[..., None], gains, _halves(encoding.moves).mT)
        return waiting + (gains * _halves(self._moves(encoding.sides[:, choices]))).sum(-1)

    def _moves(self, sides: Tensor) -> Tensor:
        """The same whichever bus is called the first."""
        return (sides @ self.elements).relu().sum(0)


def _halves(rows: Tensor) -> Tensor:
    return rows.unflatten(-1, (2, -1)).transpose(0, 1)
