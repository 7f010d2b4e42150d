"""Finding overloads, and going straight back to one. Most steps of a scenario need no decision."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from pydantic import Field

from tercet_coach.grid.environment import Grid
from tercet_coach.grid.rules import Rules
from tercet_core import InputError

STRIDE = 12  # steps between looks: an hour
LOOKS = 24
MAX_ATTACK_WAIT = 2000  # steps to wait for an opponent's attack
MAX_MISSES = 60
MAX_REPEATS = 200  # known overloads in a row, before it is taken that there are no others


@dataclass(frozen=True)
class Start:
    """Names an overload: the first that is met when a scenario is entered at this step with this seed."""

    scenario: str
    step: Annotated[int, Field(ge=1)]
    seed: Annotated[int, Field(ge=0, lt=2**31)]


class OverloadFinder:
    def __init__(self, grid: Grid, rules: Rules, scenarios: Sequence[str]) -> None:
        self._grid, self._rules, self._scenarios = grid, rules, scenarios
        self._lengths: dict[str, int] = {}
        self.steps = 0  # of the environment, spent on looking

    def visit(self, start: Start) -> BaseObservation | None:
        """Leave the environment at the start's overload. None if there is none within a day."""
        env = self._grid.env
        obs = self._grid.reset(start.scenario, start.seed)
        last = env.max_episode_duration() - 2
        _advance_to_attack(env, obs)
        for skip in (start.step, *[STRIDE] * LOOKS):
            if env.nb_time_step + skip > last:
                return None
            env.fast_forward_chronics(skip)
            self.steps += 1
            if env.done:
                return None
            if self._rules.must_decide(env.current_obs):
                return env.current_obs  # which the environment replaces at its next step, and never changes
        return None

    def revisit(self, start: Start) -> BaseObservation:
        obs = self.visit(start) if start.scenario in self._scenarios else None
        if obs is None:
            raise InputError(
                f"{self._grid.folder}: has no overload in {start.scenario} from step {start.step} with seed "
                f"{start.seed}. It was found with other scenarios, or another --danger."
            )
        return obs

    def explore(self, random: np.random.Generator, tries: int) -> tuple[Start, BaseObservation] | None:
        for _ in range(tries):
            scenario = self._scenarios[int(random.integers(len(self._scenarios)))]
            step = int(random.integers(2, max(3, self._length(scenario) - STRIDE)))
            start = Start(scenario, step, int(random.integers(2**31)))
            if (obs := self.visit(start)) is not None:
                return start, obs
        return None

    def _length(self, scenario: str) -> int:
        if scenario not in self._lengths:
            self._lengths[scenario] = int(self._grid.reset(scenario, 0).max_step)
        return self._lengths[scenario]

    def find(self, random: np.random.Generator) -> tuple[Start, BaseObservation]:
        if found := self.explore(random, MAX_MISSES):
            return found
        raise InputError(
            f"{self._grid.folder}: no line reached {self._rules.danger:.0%} of its limit in {MAX_MISSES} "
            "sampled days, so there is nothing to decide. Lower --danger, or give other --scenarios."
        )

    def distinct(self, count: int, seed: int) -> Iterator[tuple[Start, BaseObservation]]:
        """Overloads that differ in their scenario, their hour or the lines that are out."""
        random, seen = np.random.default_rng(seed), set[tuple[str, int, bytes]]()
        while len(seen) < count:
            for _ in range(MAX_REPEATS):
                start, obs = self.find(random)
                if (
                    key := (start.scenario, obs.current_step // STRIDE, obs.line_status.tobytes())
                ) not in seen:
                    break
            else:
                raise InputError(
                    f"{self._grid.folder}: holds only about {len(seen)} overloads, not {count}. "
                    "Ask for fewer, lower --danger, or give more --scenarios."
                )
            seen.add(key)
            yield start, obs


def _advance_to_attack(env: Environment, obs: BaseObservation) -> None:
    """Run the opponent's clock, and no power flows, until it attacks. The next step then has the attack."""
    if not env._opponent_budget_per_ts and not env._opponent_init_budget:
        return
    nothing = env.action_space({})
    for _ in range(MAX_ATTACK_WAIT):
        attack, _ = env._oppSpace.attack(obs, nothing, nothing)
        if attack is not None:
            return
