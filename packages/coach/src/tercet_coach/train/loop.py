"""The training loop. An episode starts at an overload, and the expert rules play the calm steps.

A decision is a transition of one step. If the grid is then calm, the k steps until the next decision are one
more transition, whose only move is to wait and whose discount is γ^k. So a tutor's simulated step is the
same kind of thing as a real one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from grid2op.Action import BaseAction
from grid2op.Observation import BaseObservation

from tercet_coach.agent.backbone import State
from tercet_coach.agent.model_free.trials import has_helped
from tercet_coach.agent.replay import Batch, Transition, draw
from tercet_coach.config import TrainConfig
from tercet_coach.grid.environment import Grid
from tercet_coach.grid.moves import Move
from tercet_coach.grid.overloads import OverloadFinder, Start
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.simulation import BLACKOUT, MoveResult
from tercet_coach.grid.situation import Situation
from tercet_coach.train.progress import Progress
from tercet_coach.tutor.critic import Decision
from tercet_coach.tutor.text import move_text
from tercet_coach.tutor.tutor import Tutor

FRESH = 40  # with this many overloads known, half of the episodes still look for a new one
FRESH_TRIES = 3  # before such an episode goes back to a known one
TRIALS = 0.9  # the share of episodes that begin with a trial, which falls to 0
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
        progress, finder = self.progress, OverloadFinder(self.grid, self.rules, self.scenarios)
        while progress.samples < self.config.steps:
            # All of an episode's chance comes from its number, so a resumed run goes on as it would have.
            number = len(progress.episodes) + progress.failed_trials
            random = np.random.default_rng([self.config.seed, number])
            finder.steps = 0
            start, obs = self._start(finder, random)
            progress.environment_steps += finder.steps
            self._episode(start, obs, random)
            yield

    @property
    def _done(self) -> float:
        return self.progress.samples / self.config.steps

    def _start(self, finder: OverloadFinder, random: np.random.Generator) -> tuple[Start, BaseObservation]:
        """Finding an overload takes several times as long as jumping back to its step, so most are reused."""
        known = self.progress.starts
        found = None
        if known and random.random() < FRESH / (FRESH + len(known)):
            found = finder.explore(random, FRESH_TRIES)
        while known and not found:
            start = known[random.integers(len(known))]
            if (obs := finder.visit(start)) is not None:
                return start, obs
            known.remove(start)  # that overload needed the hours before it
        start, obs = found or finder.find(random)
        known.append(replace(start, step=int(obs.current_step)))
        return start, obs

    def _begins_with_a_trial(self, random: np.random.Generator) -> bool:
        """However short a run is, it has one episode that is no failed trial."""
        is_last_chance = not self.progress.episodes and self.progress.samples + 1 == self.config.steps
        return random.random() < TRIALS * (1 - self._done**2) and not is_last_chance

    def _episode(self, start: Start, obs: BaseObservation, random: np.random.Generator) -> None:
        config, progress, backbone = self.config, self.progress, self.progress.sac.backbone
        end = min(int(obs.current_step) + config.horizon, int(obs.max_step) - 1)
        decisions, transitions = [], []
        situation, state = self._look(obs)
        trial = backbone.trial(situation, random) if self._begins_with_a_trial(random) else None
        is_alive = True
        while is_alive and situation.obs.current_step < end and progress.samples < config.steps:
            now, before = situation, state
            if not self.rules.must_decide(now.obs):
                after, steps = self._coast(now.obs, end)
                outcome, choice, reward = None, 0, config.gamma ** (steps - 1) * BLACKOUT * (after is None)
            elif trial:
                outcome, trial = self._play(trial), None
                after, steps, reward = outcome.after, 1, outcome.reward(config.danger)
                if not has_helped(now.obs, after):  # what would follow from such a move teaches nothing
                    progress.failed_trials += 1
                    self._learn(reward, random)
                    return
                before, choice = backbone.adopt(now, outcome.move)
            else:
                policy = backbone.policy(before)
                choice = int(random.choice(len(policy), p=policy))
                outcome = self._play(backbone.move(now, choice))
                after, steps, reward = outcome.after, 1, outcome.reward(config.danger)
            if is_alive := after is not None:
                situation, state = self._look(after)
            progress.replay.own.append(
                Transition(before, choice, reward, state, is_alive * config.gamma**steps)
            )
            if outcome:
                decisions.append(_decision(now, outcome, reward))
                transitions.append(progress.replay.own[-1])
                self._learn(reward, random)
                if self.tutor and len(decisions) <= (config.tutor_depth or len(decisions)):
                    self.tutor.see_move(now, outcome.move, reward, start.scenario, self._done)
        if self.tutor:
            self.tutor.see_episode(len(progress.episodes), decisions, transitions, not is_alive, self._done)
        total = sum(decision.reward for decision in decisions)
        progress.episodes.append({"samples": progress.samples, "reward": total, "alive": is_alive})

    def _look(self, obs: BaseObservation) -> tuple[Situation, State]:
        situation = Situation(self.rules, obs, self.config.shortlist)
        return situation, self.progress.sac.backbone.state(situation)

    def _coast(self, obs: BaseObservation, end: int) -> tuple[BaseObservation | None, int]:
        """Follow the rules until there is something to decide. Returns that state, and the steps it took."""
        rules, steps = self.progress.sac.backbone.rules, 0
        while obs is not None and obs.current_step < end and not rules.must_decide(obs):
            obs = self._step(rules.routine(obs, self.grid.env.action_space))
            steps += 1
        return obs, steps

    def _play(self, move: Move) -> MoveResult:
        return MoveResult(move, self._step(move.action(self.grid.env.action_space)))

    def _step(self, action: BaseAction) -> BaseObservation | None:
        obs, _, is_over, _ = self.grid.env.step(action)
        self.progress.environment_steps += 1
        return None if is_over else obs

    def _learn(self, reward: float, random: np.random.Generator) -> None:
        """Counts a decision, and makes the updates that are then due."""
        self.progress.rewards.append(reward)
        config, replay, sac = self.config, self.progress.replay, self.progress.sac
        samples = self.progress.samples
        due = int(samples * config.updates) - int((samples - 1) * config.updates)
        for _ in range(due if len(replay.own) >= WARM_UP else 0):
            if config.guidance == "kl":
                own = draw(replay.own, random, config.batch_size)
                advice = draw(replay.tutored, random, round(config.batch_size * config.mix))
                pull = config.pull * (1 - self._done)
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
