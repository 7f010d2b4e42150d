"""A graph encoder with an actor and twin critics, each of which scores (state, candidate move) pairs.

No weight's shape depends on the size of the grid or on the number of moves.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from tercet_coach.agent.state import LINE_FEATURES, MOVE_FEATURES, SUBSTATION_FEATURES, State
from tercet_coach.grid.layout import Layout

WIDTH, HEAD_WIDTH, LAYERS = 16, 64, 2
MASKED = -1e9


class States(NamedTuple):
    lines: Tensor
    substations: Tensor
    moves: Tensor
    places: Tensor
    is_legal: Tensor

    @classmethod
    def of(cls, states: Sequence[State]) -> Self:
        lines, substations, moves, places, is_legal = (
            torch.from_numpy(np.stack(part)) for part in zip(*states, strict=True)
        )
        return cls(lines.float(), substations.float(), moves.float(), places.long(), is_legal)


class Encoder(nn.Module):  # type: ignore[misc]
    """Messages pass between lines and substations, and attention over the lines sums up the grid."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        touches = nn.functional.one_hot(torch.from_numpy(layout.joins), layout.n_substations).sum(1).float()
        self.register_buffer("to_lines", touches, persistent=False)
        self.register_buffer("to_substations", (touches / touches.sum(0)).T.contiguous(), persistent=False)
        self.line_input = nn.Linear(LINE_FEATURES, WIDTH)
        self.substation_input = nn.Linear(SUBSTATION_FEATURES, WIDTH)
        self.line_layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))
        self.substation_layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))
        self.attention = nn.Linear(WIDTH, 1)

    def forward(self, states: States) -> Tensor:
        """For each move: its own features, its substation's embedding, and the whole grid's."""
        lines, substations = self.line_input(states.lines), self.substation_input(states.substations)
        for line_layer, substation_layer in zip(self.line_layers, self.substation_layers, strict=True):
            lines = lines + line_layer(lines + self.to_lines @ substations).relu()
            substations = substations + substation_layer(substations + self.to_substations @ lines).relu()
        whole = (self.attention(lines).softmax(1) * lines).sum(1, keepdim=True)
        local = substations.gather(1, states.places[..., None].expand(-1, -1, WIDTH))
        return torch.cat([states.moves, local, whole.expand_as(local)], dim=-1)


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.encoder = Encoder(layout)
        self.actor = _head()
        self.critics = nn.ModuleList([_head(), _head()])

    def log_policy(self, pairs: Tensor, is_legal: Tensor) -> Tensor:
        """Only the critics train the encoder."""
        return self.actor(pairs.detach()).squeeze(-1).masked_fill(~is_legal, MASKED).log_softmax(-1)

    def values(self, pairs: Tensor) -> Tensor:
        """The two critics' values, along a new first axis."""
        return torch.stack([critic(pairs).squeeze(-1) for critic in self.critics])

    def policy(self, state: State) -> np.ndarray:
        """The probability of each candidate."""
        states = States.of([state])
        with torch.no_grad():
            logs = self.log_policy(self.encoder(states), states.is_legal)[0].double()
        return np.asarray(logs[states.is_legal[0]].softmax(0).numpy())


@contextmanager
def one_thread() -> Iterator[None]:
    """The networks are too small to gain from more, and sums then do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _head() -> nn.Module:
    return nn.Sequential(
        nn.Linear(MOVE_FEATURES + 2 * WIDTH, HEAD_WIDTH),
        nn.ReLU(),
        nn.Linear(HEAD_WIDTH, HEAD_WIDTH),
        nn.ReLU(),
        nn.Linear(HEAD_WIDTH, 1),
    )
