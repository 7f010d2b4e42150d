"""A menu as plain data, with every choice simulated: an example to learn from, or a question in an exam."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from tercet_coach.grid.moves import Move
from tercet_coach.grid.simulation import simulate
from tercet_coach.tutor.case import Case
from tercet_coach.tutor.model import ModelProposer
from tercet_core.statistics import wilson_interval
from tercet_llm import Message


@dataclass(frozen=True)
class Question:
    prompt: list[Message]
    rewards: dict[str, float]  # by reply
    to_beat: float  # a reply is confirmed if its reward is above this

    @property
    def best(self) -> str:
        return max(self.rewards, key=self.rewards.__getitem__)

    @property
    def has_an_answer(self) -> bool:
        return self.rewards[self.best] > self.to_beat


def ask(
    proposer: ModelProposer, case: Case, moves: Sequence[Move], danger: float, min_gain: float
) -> Question:
    assert case.bad
    prompt, replies = proposer.question(case, moves)
    rewards = {reply: simulate(case.situation.obs, move).reward(danger) for reply, move in replies.items()}
    return Question(prompt, rewards, case.bad.reward(danger) + min_gain)


def grade(questions: Sequence[Question], rewards: Sequence[Sequence[float]]) -> dict[str, Any]:
    """`rewards` holds, for each question, those of the proposals that are equally likely to be made."""
    shares = [fmean(reward > q.to_beat for reward in own) for q, own in zip(questions, rewards, strict=True)]
    return {
        "confirmed": fmean(shares),
        "interval": wilson_interval(fmean(shares), len(shares)),
        "reward": fmean(map(fmean, rewards)),
    }
