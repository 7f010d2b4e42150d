"""What passes between a proposer and the Policy Actor."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from tercet_coach.grid.moves import Move
from tercet_coach.grid.simulation import MoveResult
from tercet_coach.grid.situation import Situation
from tercet_llm import Message


@dataclass(frozen=True)
class Proposal:
    move: Move | None  # None if the reply named none; `problem` then says why
    problem: str = ""
    prompt: list[Message] = field(default_factory=list)  # these three only from a model
    reply: str = ""
    choices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Attempt:
    proposal: Proposal
    outcome: MoveResult | None  # None if it was not simulated
    objection: str = ""  # and why not


@dataclass(frozen=True)
class Case:
    """One overload, as it stands before a round."""

    situation: Situation
    bad: MoveResult | None  # the move to improve on, as simulated
    attempts: list[Attempt]
    seed: tuple[int, ...]

    @property
    def tried(self) -> set[Move | None]:
        return {attempt.proposal.move for attempt in self.attempts} | {self.bad.move if self.bad else None}

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *purpose])


class Proposer(Protocol):
    @property
    def name(self) -> str:
        """What produces the proposals, for display."""

    def propose(self, case: Case) -> Proposal:
        """May run on another thread, so it must not simulate."""
