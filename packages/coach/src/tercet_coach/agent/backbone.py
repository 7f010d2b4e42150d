"""What training asks of a backbone. One loop, one tutor and one SAC serve both kinds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from tercet_coach.grid.moves import Move
from tercet_coach.grid.rules import ModelFreeRules
from tercet_coach.grid.situation import Situation

State = tuple[np.ndarray, ...]  # what a backbone sees, in arrays whose shapes never change
MASKED = -1e9


class Network(nn.Module, ABC):  # type: ignore[misc]
    """An actor and twin critics on one encoding of a batch. Only the critics train the encoder."""

    @abstractmethod
    def encode(self, batch: Any) -> Any: ...

    @abstractmethod
    def logits(self, encoding: Any) -> Tensor:
        """States × moves."""

    @abstractmethod
    def values(self, encoding: Any, choices: Tensor | None = None) -> Tensor:
        """The two critics' values along a new first axis: of every move, or of each state's choice."""

    def log_policy(self, encoding: Any, is_legal: Tensor) -> Tensor:
        return self.logits(encoding).masked_fill(~is_legal, MASKED).log_softmax(-1)


class Backbone(ABC):
    """A choice is a move's place among a state's moves. Choice 0 is to wait."""

    name: ClassVar[Literal["screened", "model-free"]]
    caution: ClassVar[float] = 0.0  # the weight of a penalty on valuing a move above those that were tried
    rules: ModelFreeRules
    network: Network

    @abstractmethod
    def state(self, situation: Situation) -> State: ...

    @abstractmethod
    def move(self, situation: Situation, choice: int) -> Move: ...

    @abstractmethod
    def adopt(self, situation: Situation, move: Move) -> tuple[State, int]:
        """A state in which a tutor's move is a choice, and that choice."""

    @abstractmethod
    def batch(self, states: Sequence[State]) -> Any:
        """What the network encodes. Its `is_legal` marks each state's choices."""

    @property
    def learnt_moves(self) -> int | None:
        """How many splits it has kept, if it is a backbone that keeps them."""
        return None

    def trial(self, situation: Situation, random: np.random.Generator) -> Move | None:
        """A move to try from beyond its choices, if it is a backbone that can keep one."""
        return None

    def policy(self, state: State) -> np.ndarray:
        """The probability of each choice."""
        batch = self.batch([state])
        with torch.inference_mode():
            logs = self.network.log_policy(self.network.encode(batch), batch.is_legal)
        return np.asarray(logs[0].double().softmax(0).numpy())

    def state_dict(self) -> dict[str, Tensor]:
        return dict(self.network.state_dict())

    def load_state_dict(self, stored: dict[str, Tensor]) -> None:
        self.network.load_state_dict(stored)


def stacked(states: Sequence[State]) -> list[np.ndarray]:
    return [np.array(part) for part in zip(*states, strict=True)]


@contextmanager
def one_thread() -> Iterator[None]:
    """The networks are too small to gain from more, and sums then do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
