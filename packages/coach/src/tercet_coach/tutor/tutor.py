"""The tutor as training meets it: both roles, within their budgets, writing into the replay buffers."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from tercet_coach.agent.backbone import Backbone
from tercet_coach.agent.replay import Replay, Transition
from tercet_coach.config import TrainConfig
from tercet_coach.grid.moves import Move
from tercet_coach.grid.situation import Situation
from tercet_coach.tutor.actor import Actor, Task
from tercet_coach.tutor.case import Proposer
from tercet_coach.tutor.controls import CONTROLS
from tercet_coach.tutor.critic import Decision, Review, critic_for, key_points
from tercet_coach.tutor.model import ModelProposer, open_model
from tercet_coach.tutor.queue import TaskQueue
from tercet_coach.tutor.records import record
from tercet_llm import BudgetError

logger = logging.getLogger("tercet.coach")


@dataclass
class TutorRecords:
    counts: Counter[str] = field(default_factory=Counter)
    corrections: list[dict[str, Any]] = field(default_factory=list)
    adjustments: list[dict[str, Any]] = field(default_factory=list)
    questions: list[dict[str, Any]] = field(default_factory=list)  # co-evolution's buffer


class Tutor:
    def __init__(
        self, config: TrainConfig, backbone: Backbone, replay: Replay, records: TutorRecords, log: Path | None
    ) -> None:
        self._config, self._backbone, self._replay, self._records = config, backbone, replay, records
        self.model = open_model(config, log) if config.tutor == "llm" else None
        self.actor = Actor(self._proposer(), config, config.danger)
        self._critic = critic_for(config.tutor, self.model)
        self._queue = TaskQueue(
            config.concurrency if self.model and not (config.wait or config.coevolve) else 0
        )
        self.observer: Callable[[Situation, Move, float, str], None] | None = None  # of every move
        self._is_capped = False

    def see_move(self, situation: Situation, move: Move, reward: float, scenario: str, done: float) -> None:
        """`done` is the share of training that is over. The budgets are let out at that pace."""
        config, counts = self._config, self._records.counts
        self._queue.collect()
        if self.observer:
            self.observer(situation, move, reward, scenario)
        if not config.actor or reward >= config.threshold or counts["lessons"] >= done * config.tutor_budget:
            return
        if config.tutor_simulations is not None and counts["simulations"] >= done * config.tutor_simulations:
            return
        if self._is_capped or self._queue.is_full:
            counts["skipped"] += 1
            return
        counts["lessons"] += 1
        seed = (config.seed, counts["lessons"])
        self._start(
            self._advise(situation, seed)
            if config.guidance == "kl"
            else self._correct(situation, move, seed, scenario)
        )

    def see_episode(
        self,
        number: int,
        decisions: Sequence[Decision],
        transitions: Sequence[Transition],
        blackout: bool,
        done: float,
    ) -> None:
        """The Value Critic's budget is let out over training's second half."""
        config, counts = self._config, self._records.counts
        keys = key_points(decisions, config)
        if not (config.critic and keys) or counts["reviews"] >= (2 * done - 1) * config.critic_budget:
            return
        if not (self._is_capped or self._queue.is_full):
            counts["reviews"] += 1
            self._start(
                self._review(number, Review(decisions, keys, blackout, (config.seed, number)), transitions)
            )

    def close(self) -> None:
        self._queue.close()

    def _correct(self, situation: Situation, move: Move, seed: tuple[int, ...], scenario: str) -> Task[None]:
        lesson = yield from self.actor.correct(situation, move, seed)
        self._records.counts.update(proposals=len(lesson.case.attempts), simulations=lesson.simulations)
        if lesson.accepted and (outcome := lesson.accepted.outcome):
            state, choice = self._backbone.adopt(situation, outcome.move)
            reward = outcome.reward(self._config.danger)
            if outcome.after is None:
                transition = Transition(state, choice, reward, state, 0.0)
            else:
                after = self._backbone.state(replace(situation, obs=outcome.after))
                transition = Transition(state, choice, reward, after, self._config.gamma)
            self._replay.tutored.append(transition)
        if correction := record(self.actor, lesson, scenario):
            self._records.corrections.append(correction)
            self._records.counts["confirmed"] += correction["confirmed"]

    def _advise(self, situation: Situation, seed: tuple[int, ...]) -> Task[None]:
        lesson = yield from self.actor.advise(situation, seed)
        self._records.counts["proposals"] += len(lesson.case.attempts)
        if lesson.accepted and (move := lesson.accepted.proposal.move):
            state, choice = self._backbone.adopt(situation, move)
            self._replay.tutored.append(Transition(state, choice, 0.0, state, 0.0))  # only the choice is used

    def _review(self, number: int, review: Review, transitions: Sequence[Transition]) -> Task[None]:
        grades = yield partial(self._critic, review)
        self._records.counts["ungraded"] += len(review.keys) - len(grades)
        for at, grade in grades.items():
            transitions[at].adjustment = grade * self._config.adjustment
            self._records.adjustments.append(
                {
                    "episode": number,
                    "move": review.decisions[at].move,
                    "reward": transitions[at].reward,
                    "adjustment": transitions[at].adjustment,
                }
            )

    def _start(self, task: Task[None]) -> None:
        self._queue.start(self._within_caps(task))

    def _within_caps(self, task: Task[None]) -> Task[None]:
        """The same task, which ends quietly at the model's cap on calls or cost. Training then goes on."""
        try:
            yield from task
        except BudgetError as error:
            if not self._is_capped:
                logger.warning("%s Training goes on without the tutor.", error)
            self._is_capped = True

    def _proposer(self) -> Proposer:
        if self.model:
            return ModelProposer(self.model, cites=self._config.coevolve and self._config.assist)
        is_menu = self._config.tutor == "random" and self._config.form == "choice"
        return CONTROLS["menu" if is_menu else self._config.tutor]
