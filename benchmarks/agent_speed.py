"""The search agent's speed: outages beside `obs.simulate`, and whole scenarios beside doing nothing.

    python benchmarks/agent_speed.py [ENV] [--scenarios DIR] [--only PATTERN] [--states 20] [--seed 0]

Doing nothing ends in a blackout within days. So its time is taken with the protections off, over as many
steps as the agent played. Times are CPU seconds, and leave out the reading of a scenario.
"""

import argparse
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from grid2op.Agent import BaseAgent, DoNothingAgent

from tercet_coach.grid.environment import Grid, open_grid
from tercet_coach.screening import Screener
from tercet_coach.search.agent import SearchAgent

APART = 37  # steps between the states whose outages are screened


def outages(grid: Grid, states: int, seed: int) -> None:
    env, screener = grid.env, Screener(grid.env)
    actions = [env.action_space({"set_line_status": [(line, -1)]}) for line in range(env.n_line)]
    screen_s, simulate_s, errors, agreed = 0.0, 0.0, [], []
    for number in range(states):
        grid.reset(grid.scenarios[number % len(grid.scenarios)], seed + number)
        env.fast_forward_chronics((APART * (number + 1)) % (env.max_episode_duration() - 2))
        obs = env.get_obs()
        began = time.process_time()
        estimates = screener.outages(obs)
        between = time.process_time()
        simulated = [obs.simulate(action) for action in actions]
        screen_s, simulate_s = screen_s + between - began, simulate_s + time.process_time() - between
        for line, (after, _, is_over, _) in enumerate(simulated):
            agreed.append(is_over == estimates.islands[line])
            if not is_over:
                errors.append(np.abs(after.rho - estimates.rho[line]).max())
    print(f"All {env.n_line} outages, in each of {states} states:\n")
    print("| screening | `obs.simulate` | ratio | error: median | 99th percentile | most | same islands |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    times = (
        f"{screen_s / states * 1e3:.1f} ms | {simulate_s / states * 1e3:.0f} ms | {simulate_s / screen_s:.0f}"
    )
    spread = " | ".join(f"{error:.3f}" for error in np.quantile(errors, [0.5, 0.99, 1]))
    print(f"| {times} | {spread} | {sum(agreed)} of {len(agreed)} |\n")


def timed(grid: Grid, agent: BaseAgent, scenario: str, seed: int) -> tuple[int, float, list[float]]:
    """The steps played, the time for all, and the agent's own time at each."""
    obs, is_over, acting_s = grid.reset(scenario, seed), False, []
    agent.reset(obs)
    start = time.process_time()
    while not is_over:
        began = time.process_time()
        action = agent.act(obs, 0.0, False)
        acting_s.append(time.process_time() - began)
        obs, _, is_over, _ = grid.env.step(action)
    return int(obs.current_step), time.process_time() - start, acting_s


def scenarios(grid: Grid, safe: Grid, names: list[str], seed: int) -> None:
    agent, idle, rows = SearchAgent(grid.env), DoNothingAgent(grid.env.action_space), []
    print("| scenario | steps | `search` | in `env.step` | doing nothing | ratio | slowest decision |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for number, name in enumerate(names):
        steps, own_s, acting_s = timed(grid, agent, name, seed + number)
        idle_steps, idle_s, _ = timed(safe, idle, name, seed + number)
        rows.append((steps, own_s, own_s - sum(acting_s), idle_s * steps / idle_steps, max(acting_s)))
        print(row(name, *rows[-1]), flush=True)
    print(row("all", *np.append(np.sum(rows, axis=0)[:4], np.max(rows, axis=0)[4])))


def row(name: str, steps: float, own_s: float, stepping_s: float, idle_s: float, slowest_s: float) -> str:
    times = f"{own_s:.1f} s | {stepping_s:.1f} s | {idle_s:.1f} s | {own_s / idle_s:.1f} | {slowest_s:.2f} s"
    return f"| {name} | {steps:,.0f} | {times} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="l2rpn_neurips_2020_track1")
    parser.add_argument("--scenarios", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], help="the scenarios that are played")
    parser.add_argument("--states", type=int, default=20, help="whose outages are screened")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    with open_grid(arguments.env, arguments.scenarios) as grid, closing(grid.env.copy()) as env:
        parameters = env.parameters
        parameters.NO_OVERFLOW_DISCONNECTION = True
        env.change_parameters(parameters)
        env.change_forecast_parameters(parameters)
        safe = replace(grid, env=env)
        if arguments.states:
            outages(safe, arguments.states, arguments.seed)
        scenarios(grid, safe, grid.matching(arguments.only), arguments.seed)


if __name__ == "__main__":
    main()
