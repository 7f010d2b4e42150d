"""A graph encoder with an actor and twin critics, each of which scores (state, candidate move) pairs.

No weight's shape depends on the size of the grid or on the number of moves.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tercet_coach.agent.backbone import Network
from tercet_coach.agent.screened.state import LINE_FEATURES, MOVE_FEATURES, SUBSTATION_FEATURES
from tercet_coach.grid.layout import Layout

WIDTH, HEAD_WIDTH, LAYERS = 16, 64, 2


class Batch(NamedTuple):
    lines: Tensor
    substations: Tensor
    moves: Tensor
    places: Tensor
    is_legal: Tensor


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

    def forward(self, states: Batch) -> Tensor:
        """For each move: its own features, its substation's embedding, and the whole grid's."""
        lines, substations = self.line_input(states.lines), self.substation_input(states.substations)
        for line_layer, substation_layer in zip(self.line_layers, self.substation_layers, strict=True):
            lines = lines + line_layer(lines + self.to_lines @ substations).relu()
            substations = substations + substation_layer(substations + self.to_substations @ lines).relu()
        whole = (self.attention(lines).softmax(1) * lines).sum(1, keepdim=True)
        local = substations.gather(1, states.places[..., None].expand(-1, -1, WIDTH))
        return torch.cat([states.moves, local, whole.expand_as(local)], dim=-1)


class GraphNetwork(Network):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.encoder = Encoder(layout)
        self.actor = _head()
        self.critics = nn.ModuleList([_head(), _head()])

    def encode(self, batch: Batch) -> Tensor:
        return self.encoder(batch)

    def logits(self, encoding: Tensor) -> Tensor:
        return self.actor(encoding.detach()).squeeze(-1)

    def values(self, encoding: Tensor, choices: Tensor | None = None) -> Tensor:
        pairs = encoding if choices is None else encoding[torch.arange(len(encoding)), choices]
        return torch.stack([critic(pairs).squeeze(-1) for critic in self.critics])


def _head() -> nn.Module:
    return nn.Sequential(
        nn.Linear(MOVE_FEATURES + 2 * WIDTH, HEAD_WIDTH),
        nn.ReLU(),
        nn.Linear(HEAD_WIDTH, HEAD_WIDTH),
        nn.ReLU(),
        nn.Linear(HEAD_WIDTH, 1),
    )
