"""The training loop. An episode starts at an overload, and the expert rules play the calm steps.

A decision is a transition of one step. If the grid is then calm, the k steps until the next decision are one
more transition, whose only move is to wait and whose discount is γ^k. So a tutor's simulated step is the
same kind of thing as a real one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from grid2op.Action import BaseAction
from grid2op.Observation import BaseObservation

from tercet_coach.agent.replay import Batch, Transition, draw
from tercet_coach.agent.state import Situation, State
from tercet_coach.config import TrainConfig
from tercet_coach.grid.environment import Grid
from tercet_coach.grid.overloads import OverloadFinder, Start
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.simulation import BLACKOUT, MoveResult
from tercet_coach.train.progress import Progress
from tercet_coach.tutor.critic import Decision
from tercet_coach.tutor.text import move_text
from tercet_coach.tutor.tutor import Tutor

FRESH_TRIES = 3  # before an episode goes back to an overload that is already known
WARM_UP = 16  # transitions before the first update


@dataclass
class Trainer:
    config: TrainConfig
    grid: Grid
    rules: Rules
    scenarios: Sequence[str]
    progress: Progress
    tutor: Tutor | None

    def episodes(self) -> Iterator[None]:
        """Train until the budget of samples is spent, pausing after each episode."""
        finder = OverloadFinder(self.grid, self.rules, self.scenarios)
        while self.progress.samples < self.config.steps:
            # All of an episode's chance comes from its number, so a resumed run goes on as it would have.
            random = np.random.default_rng([self.config.seed, len(self.progress.episodes)])
            self._episode(*self._start(finder, random), random)
            yield

    def _start(self, finder: OverloadFinder, random: np.random.Generator) -> tuple[Start, BaseObservation]:
        known, finder.steps = self.progress.starts, 0
        found = finder.explore(random, FRESH_TRIES) if known else finder.find(random)
        if found:
            known.append(found[0])
        else:
            start = known[random.integers(len(known))]
            found = start, finder.revisit(start)
        self.progress.environment_steps += finder.steps
        return found

    def _episode(self, start: Start, obs: BaseObservation, random: np.random.Generator) -> None:
        config, progress = self.config, self.progress
        end = min(int(obs.current_step) + config.horizon, int(obs.max_step) - 1)
        decisions, transitions = [], []
        situation, state = self._look(obs)
        is_alive = True
        while is_alive and situation.obs.current_step < end and progress.samples < config.steps:
            now, before = situation, state
            if self.rules.must_decide(now.obs):
                policy = progress.sac.network.policy(before)
                choice = int(random.choice(len(policy), p=policy))
                move = now.candidates[choice].move
                outcome = MoveResult(move, self._step(move.action(self.grid.env.action_space)))
                after, steps, reward = outcome.after, 1, outcome.reward(config.danger)
            else:
                after, steps = self._coast(now.obs, end)
                outcome, choice, reward = None, 0, config.gamma ** (steps - 1) * BLACKOUT * (after is None)
            if is_alive := after is not None:
                situation, state = self._look(after)
            progress.replay.own.append(
                Transition(before, choice, reward, state, is_alive * config.gamma**steps)
            )
            if outcome:
                progress.rewards.append(reward)
                decisions.append(_decision(now, outcome, reward))
                transitions.append(progress.replay.own[-1])
                if self.tutor:
                    self.tutor.see_move(now, outcome.move, reward, start.scenario)
                self._learn(random)
        if self.tutor and progress.samples > config.steps / 2:
            self.tutor.see_episode(len(progress.episodes), decisions, transitions, not is_alive)
        total = sum(decision.reward for decision in decisions)
        progress.episodes.append({"samples": progress.samples, "reward": total, "alive": is_alive})

    def _look(self, obs: BaseObservation) -> tuple[Situation, State]:
        situation = Situation.of(self.rules, obs, self.config.shortlist)
        return situation, situation.state()

    def _coast(self, obs: BaseObservation, end: int) -> tuple[BaseObservation | None, int]:
        """Follow the rules until there is something to decide. Returns that state, and the steps it took."""
        steps = 0
        while obs is not None and obs.current_step < end and not self.rules.must_decide(obs):
            obs = self._step(self.rules.routine(obs, self.grid.env.action_space))
            steps += 1
        return obs, steps

    def _step(self, action: BaseAction) -> BaseObservation | None:
        obs, _, is_over, _ = self.grid.env.step(action)
        self.progress.environment_steps += 1
        return None if is_over else obs

    def _learn(self, random: np.random.Generator) -> None:
        config, replay, sac = self.config, self.progress.replay, self.progress.sac
        for _ in range(config.updates if len(replay.own) >= WARM_UP else 0):
            if config.guidance == "kl":
                own = draw(replay.own, random, config.batch_size)
                advice = draw(replay.tutored, random, round(config.batch_size * config.mix))
                pull = config.pull * (1 - self.progress.samples / config.steps)
                sac.update(Batch(own, np.ones(len(own))), advice, pull)
            else:
                sac.update(replay.sample(random, config.batch_size, config.mix, config.reward_temperature))


def _decision(situation: Situation, outcome: MoveResult, reward: float) -> Decision:
    move, rho = move_text(situation.layout, outcome.move), situation.obs.rho
    if outcome.after is None:
        return Decision(move, float(rho.max()), None, float(rho.max()), reward)
    return Decision(
        move, float(rho.max()), outcome.loading, float(np.abs(outcome.after.rho - rho).max()), reward
    )
