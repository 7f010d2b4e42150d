"""PPO's steps per second on one thread, beside Stable-Baselines3 and the bare simulator.

python benchmarks/ppo_speed.py [ENV ...] [--settings tercet sb3] [--steps N] [--repeats N]
"""

import argparse
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest import mock

import mujoco
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from tercet_evolve.environment import locomotion
from tercet_evolve.environment.making import inspect_task, make
from tercet_evolve.environment.vector import Copies
from tercet_evolve.ppo import tracing
from tercet_evolve.ppo.algorithm import PPO
from tercet_evolve.ppo.settings import PPOSettings, Training
from tercet_evolve.program.source import MANUAL
from tercet_evolve.trial.pool import Pool
from tercet_evolve.trial.records import Rules, Trial

SETTINGS = {
    "tercet": PPOSettings(),
    # The defaults of Stable-Baselines3, with its 2,048 steps between updates spread over the 16 copies.
    "sb3": PPOSettings(rollout=128, minibatch=64, epochs=10, learning_rate=3e-4, gamma=0.99, gae_lambda=0.95),
}
HERE = Path()


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def random_actions(env: Any, steps: int, seed: int) -> Any:
    env.reset(seed=seed)
    return np.random.default_rng(seed).uniform(-1, 1, (steps, *env.action_space.shape)).astype(np.float32)


def gymnasium_alone(name: str, settings: PPOSettings, steps: int, seed: int) -> float:
    env = make(name, HERE)
    actions = random_actions(env, steps, seed)

    def play() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return timed(play)


def mujoco_alone(name: str, settings: PPOSettings, steps: int, seed: int) -> float:
    """The physics and nothing else: no observation and no reward. It restarts as a fallen Ant would."""
    env: Any = make(name, HERE).unwrapped
    actions = random_actions(env, steps, seed)

    def play() -> None:
        for number, action in enumerate(actions, start=1):
            env.data.ctrl[:] = action
            mujoco.mj_step(env.model, env.data, env.frame_skip)
            if number % 100 == 0:
                env.reset()

    return timed(play)


def sb3(name: str, settings: PPOSettings, steps: int, seed: int) -> float:
    """Its default network is the paper's plain design."""
    envs = VecNormalize(DummyVecEnv([lambda: make(name, HERE)] * settings.envs), gamma=settings.gamma)
    model = stable_baselines3.PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda left: left * settings.learning_rate,
        n_steps=settings.rollout,
        batch_size=settings.minibatch,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip,
        ent_coef=settings.entropy_weight,
        vf_coef=settings.value_weight,
        max_grad_norm=settings.max_grad_norm,
        seed=seed,
        device="cpu",
    )
    return timed(lambda: model.learn(steps))


def tercet(name: str, settings: PPOSettings, steps: int, seed: int) -> float:
    task, program = inspect_task(name, HERE, None), dict[str, Any]()
    exec(MANUAL, program)
    torch.manual_seed(seed)
    network = program["ActorCritic"](task.obs_dim, task.act_dim)
    with closing(Copies(task, HERE, range(seed, seed + settings.envs))) as envs:
        return timed(lambda: PPO(network, envs, task, Training(**settings.model_dump()), seed).learn(steps))


def tercet_through_gymnasium(name: str, settings: PPOSettings, steps: int, seed: int) -> float:
    """As on any environment that has no batched stepper."""
    with mock.patch.dict(locomotion.WALKERS, clear=True):
        return tercet(name, settings, steps, seed)


def tercet_sandboxed(name: str, settings: PPOSettings, steps: int, seed: int) -> float:
    rules = Rules(inspect_task(name, HERE, None), HERE, settings, None, allow_unisolated=False)
    with tempfile.TemporaryDirectory() as store, Pool(rules, 1, Path(store)) as pool:
        return pool.score(Trial(MANUAL, "network", steps, seed, episodes=1)).training_seconds


CONTENDERS = {
    "mj_step alone": mujoco_alone,
    "Gymnasium alone": gymnasium_alone,
    "Stable-Baselines3": sb3,
    "Tercet": tercet,
    "Tercet, sandboxed": tercet_sandboxed,
    "Tercet, through Gymnasium's step": tercet_through_gymnasium,
}


def compare(name: str, settings: PPOSettings, steps: int, repeats: int) -> None:
    rollout = settings.envs * settings.rollout
    steps = max(1, steps // rollout) * rollout  # Stable-Baselines3 takes only whole rollouts
    for warm_up in (sb3, tercet):
        warm_up(name, settings, rollout, 0)
    rates: dict[str, list[float]] = {label: [] for label in CONTENDERS}
    for seed in range(repeats):  # in turns, so that a slow minute is shared
        for label, contender in CONTENDERS.items():
            rates[label].append(steps / contender(name, settings, steps, seed))
    medians = {label: statistics.median(own) for label, own in rates.items()}
    print(
        f"\n{name}, {settings.epochs} epochs of minibatches of {settings.minibatch}: "
        f"{repeats} runs of {steps:,} steps; load average {os.getloadavg()[0]:.2f}"
    )
    print("| | steps/s, median (range) | × Stable-Baselines3 | of Gymnasium alone | of mj_step alone |")
    print("| --- | --- | --- | --- | --- |")
    for label, rate in medians.items():
        print(
            f"| {label} | {rate:,.0f} ({min(rates[label]):,.0f} to {max(rates[label]):,.0f}) "
            f"| {rate / medians['Stable-Baselines3']:.2f} | {rate / medians['Gymnasium alone']:.0%} "
            f"| {rate / medians['mj_step alone']:.0%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("envs", nargs="*", default=["HalfCheetah-v4", "Ant-v4"], metavar="ENV")
    parser.add_argument(
        "--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS), help="whose defaults both use"
    )
    parser.add_argument("--steps", type=int, default=65536)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    tracing.warm_up()
    if hasattr(os, "sched_setaffinity"):  # the sandbox's two processes share one core too
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for name in arguments.envs:
        for whose in arguments.settings:
            compare(name, SETTINGS[whose], arguments.steps, arguments.repeats)


if __name__ == "__main__":
    main()
