"""The Value Critic: key decisions of an episode get an adjustment of −2K, −K, +K or +2K."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from pydantic import BaseModel

from tercet_coach.config import ProposerName, TutorOptions
from tercet_coach.tutor.model import Model, tell_if_incomplete
from tercet_llm import BadReplyError

MAX_KEY_POINTS = 4
SHOWN_AROUND = 4  # decisions on either side of a key point that a model sees
GRADES = {"A": -2, "B": -1, "C": 1, "D": 2}


@dataclass(frozen=True)
class Decision:
    move: str
    before: float  # the highest loading
    after: float | None  # None for a blackout
    flow_change: float  # the largest change in any line's loading
    reward: float


@dataclass(frozen=True)
class Review:
    decisions: Sequence[Decision]
    keys: list[int]
    blackout: bool
    seed: tuple[int, ...]


Critic = Callable[[Review], dict[int, int]]  # for each key point, a multiple of K


def key_points(decisions: Sequence[Decision], options: TutorOptions) -> list[int]:
    keys = [
        at
        for at, decision in enumerate(decisions)
        if abs(decision.reward) >= options.key_reward or decision.flow_change >= options.key_flow
    ]
    keys.sort(key=lambda at: -abs(decisions[at].reward) - decisions[at].flow_change)
    return sorted(keys[:MAX_KEY_POINTS])


def critic_for(proposer: ProposerName, model: Model | None) -> Critic:
    """Each control has a critic of its own kind, so that it differs from a model's arm in the model alone."""
    if model:
        return partial(_by_choice if model.form == "choice" else _by_text, model)
    return _at_random if proposer == "random" else _by_rule


def _at_random(review: Review) -> dict[int, int]:
    random = np.random.default_rng(review.seed)
    return {at: int(random.choice(list(GRADES.values()))) for at in review.keys}


def _by_rule(review: Review) -> dict[int, int]:
    """Credit for lowering the loading and blame for raising it, doubled where the ending agrees."""
    grades = {}
    for at in review.keys:
        decision = review.decisions[at]
        helped = decision.after is not None and decision.after < decision.before
        grades[at] = (1 if helped else -1) * (1 if helped == review.blackout else 2)
    return grades


class _Adjustment(BaseModel):
    decision: int
    reason: str
    adjustment: Literal[-2, -1, 1, 2]


class _Adjustments(BaseModel):
    adjustments: list[_Adjustment]


def _by_text(model: Model, review: Review) -> dict[int, int]:
    def names_the_keys(reply: _Adjustments) -> None:
        if sorted(item.decision - 1 for item in reply.adjustments) != review.keys:
            raise ValueError(f"adjust each of the decisions {[at + 1 for at in review.keys]} once")

    prompt = model.prompt("critic.md", "episode.md", steps=_steps(review), blackout=review.blackout)
    try:
        reply = model.client.typed(prompt, _Adjustments, validate=names_the_keys, repairs=1, label="critic")
    except BadReplyError as error:
        tell_if_incomplete(error)
        return {}
    return {item.decision - 1: item.adjustment for item in reply.adjustments}


def _by_choice(model: Model, review: Review) -> dict[int, int]:
    grades, steps = {}, _steps(review)
    for at in review.keys:
        prompt = model.prompt(
            "critic.md", "episode.md", steps=steps, blackout=review.blackout, decision=at + 1
        )
        try:
            grades[at] = GRADES[model.pick(prompt, list(GRADES), "critic")]
        except BadReplyError as error:
            tell_if_incomplete(error)
    return grades


def _steps(review: Review) -> list[dict[str, object]]:
    return [
        {
            "number": at + 1,
            "move": decision.move,
            "before": round(100 * decision.before),
            "after": None if decision.after is None else round(100 * decision.after),
            "reward": decision.reward,
            "is_key": at in review.keys,
        }
        for at, decision in enumerate(review.decisions)
        if any(abs(at - key) <= SHOWN_AROUND for key in review.keys)
    ]
