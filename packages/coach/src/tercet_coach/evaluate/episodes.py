"""Playing whole scenarios with any Grid2Op agent. Only the environment's own rewards count here."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from time import perf_counter
from typing import Any

from grid2op.Action import BaseAction
from grid2op.Agent import BaseAgent

from tercet_coach.evaluate.blackout import Recorder, is_blackout, is_refused
from tercet_coach.evaluate.own import blaming
from tercet_coach.evaluate.references import reference_for
from tercet_coach.evaluate.score import Challenge, Meter, scored
from tercet_coach.grid.effort import Effort
from tercet_coach.grid.environment import Grid
from tercet_core import InputError

logger = logging.getLogger("tercet.coach")


@dataclass(frozen=True)
class Episode:
    scenario: str
    seed: int
    steps: int
    length: int
    reward: float  # Grid2Op's, summed
    decisions: int
    simulations: int
    screened: int
    seconds: float  # on decisions
    slowest_s: float | None = None  # of all the calls of `act`
    refused: int | None = None  # actions that the environment replaced by doing nothing
    blackout: dict[str, Any] | None = None
    score: float | None = None
    parts: dict[str, float] | None = None  # of the score
    cost: dict[str, float] | None = None

    @property
    def survival(self) -> float:
        return self.steps / self.length


def play(
    grid: Grid,
    agent: BaseAgent,
    scenarios: Sequence[str],
    seed: int,
    max_steps: int | None,
    challenge: Challenge | None = None,
) -> Iterator[Episode]:
    """Scenario i runs with `seed` + i."""
    for number, scenario in enumerate(scenarios):
        episode, _ = play_one(grid, agent, scenario, seed + number, max_steps, challenge)
        logger.info("%s: survived %d of %d steps.", scenario, episode.steps, episode.length)
        yield episode


def play_one(
    grid: Grid,
    agent: BaseAgent,
    scenario: str,
    seed: int,
    max_steps: int | None,
    challenge: Challenge | None = None,
) -> tuple[Episode, list[BaseAction]]:
    """The agent is called as grid2op's Runner calls it. With a `challenge`, the episode is scored."""
    env, name, place = grid.env, type(agent).__name__, f"{scenario} with seed {seed}"
    reference = challenge and reference_for(grid, challenge, scenario, seed, max_steps)
    obs = grid.reset(scenario, seed)
    meter, recorder = challenge and Meter(env, challenge), Recorder(grid.layout, obs)
    with blaming(name, f"failed at the start of {place}"):
        agent.seed(seed)
        agent.reset(obs)
    effort = Effort()
    if counts_itself := isinstance(getattr(agent, "effort", None), Effort):
        agent.effort = effort
    length = min(int(obs.max_step), max_steps or int(obs.max_step))
    reward, total, slowest_s, refused = float(env.reward_range[0]), 0.0, 0.0, 0
    actions, blackout, nothing = [], None, env.action_space()
    for step in range(1, length + 1):
        simulated, began = env.nb_highres_called, perf_counter()
        with blaming(name, f"failed at step {step} of {place}"):
            action = agent.act(obs, reward, False)
        seconds, simulated = perf_counter() - began, env.nb_highres_called - simulated
        if not isinstance(action, BaseAction):
            raise InputError(
                f"{name}: act gave a {type(action).__name__}, not an action, at step {step} of {place}."
            )
        if action.dim_topo != env.dim_topo:
            raise InputError(f"{name}: act gave an action for another grid, at step {step} of {place}.")
        # An agent may change an action that it has given.
        actions.append(action.copy() if (acts := action.can_affect_something()) else nothing)
        if not counts_itself and (acts or simulated):
            effort.decisions += 1
            effort.simulations += simulated
            effort.seconds += seconds
        obs, reward, done, info = env.step(action)
        total, slowest_s = total + float(reward), max(slowest_s, seconds)
        refused += (is_void := acts and is_refused(info))
        if acts:
            recorder.acted(step, actions[-1], is_void)
        if is_blackout(obs, done):
            blackout = recorder.explain(step, info)
        else:
            recorder.survived(step, obs, info)
        if meter:
            meter.read(action, blackout is not None, done or step == length)
        if done:
            break
    steps = len(actions) - (blackout is not None)  # the step of a blackout was not survived
    more = asdict(effort) | (scored(meter, reference) if meter and reference else {})
    return Episode(
        scenario, seed, steps, length, total, slowest_s=slowest_s, refused=refused, blackout=blackout, **more
    ), actions


def summary(episodes: Sequence[Episode]) -> dict[str, Any]:
    decisions = sum(episode.decisions for episode in episodes)
    return {
        "survival": fmean(episode.survival for episode in episodes),
        "reward": fmean(episode.reward for episode in episodes),
        "decisions": decisions,
        "simulations": sum(episode.simulations for episode in episodes),
        "screened": sum(episode.screened for episode in episodes),
        "decision_ms": 1000 * sum(episode.seconds for episode in episodes) / decisions if decisions else None,
        "episodes": [asdict(episode) for episode in episodes],
    }


def headline(result: dict[str, Any]) -> str:
    count = len({episode["scenario"] for episode in result["episodes"]})
    return f"survived {result['survival']:.0%} of the steps in {count} scenario{'s' * (count != 1)}"
