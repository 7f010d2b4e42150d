"""The sandbox's side of a trial: it runs the program, and sees the environment only through the referee."""

import json
import random
import re
import sys
import traceback
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import safetensors.torch
import torch

from tercet_core.sandbox import Channel
from tercet_evolve.environment.task import Array, Step, Task
from tercet_evolve.ppo.algorithm import PPO
from tercet_evolve.ppo.settings import Training
from tercet_evolve.ppo.tracing import warm_up
from tercet_evolve.program.checks import InvalidProgramError, check_network, count_parameters
from tercet_evolve.program.source import with_loader
from tercet_evolve.trial import wire

FILE_NAME = "program.py"
WEIGHTS_FORMAT = 3  # as program/loader.txt reads it

torch.set_num_threads(1)
warm_up()


def main(channel: Channel) -> None:
    order = json.loads(channel.receive())
    task = Task(**order["task"])
    _seed(order["seed"])
    try:
        if order["kind"] == "policy":
            _answer(channel, task, _written_policy(order["source"], task))
        elif order["job"] == "act":
            policy = _load(with_loader(order["source"])).TrainedPolicy(channel.receive())
            _answer(channel, task, lambda observations, new: policy.act(observations).numpy())
        else:
            _train(channel, task, order)
    except BaseException as error:
        channel.send(wire.FAILURE + json.dumps(_describe(error, order["source"])).encode())


class _Remote:
    """Environments that the referee steps."""

    def __init__(self, channel: Channel, task: Task) -> None:
        self._channel, self._task, self._news = channel, task, b""

    def tell(self, statistics: dict[str, float]) -> None:
        self._news = json.dumps(statistics).encode()

    def reset(self) -> Array:
        return wire.unpack_observations(self._channel.receive(), self._task)

    def step(self, actions: Array) -> Step:
        self._channel.send(wire.pack_actions(actions, self._task) + self._news)
        self._news = b""
        return wire.unpack_step(self._channel.receive(), len(actions), self._task)


def _train(channel: Channel, task: Task, order: dict[str, Any]) -> None:
    card = {"format": WEIGHTS_FORMAT, **task.card()}
    build = partial(_load(with_loader(order["source"]))._tercet_network, card)
    check_network(build, task, order["max_parameters"])
    _seed(order["seed"])
    network = build()
    channel.send(wire.REPORT + json.dumps({"parameters": count_parameters(network)}).encode())
    if not order["steps"]:
        return
    envs = _Remote(channel, task)
    ppo = PPO(network, envs, task, Training(**order["ppo"]), order["seed"])
    channel.send(wire.REPORT + json.dumps(ppo.learn(order["steps"], envs.tell)).encode())
    state = {f"network.{name}": tensor for name, tensor in network.state_dict().items()}
    state |= {
        "obs_mean": torch.tensor(ppo.scale.mean).double(),
        "obs_std": torch.tensor(ppo.scale.std).double(),
    }
    unshared = {name: tensor.cpu().contiguous().clone() for name, tensor in state.items()}
    channel.send(wire.WEIGHTS + safetensors.torch.save(unshared, {"task": json.dumps(card)}))


def _answer(channel: Channel, task: Task, act: Callable[[Array, bool], Array]) -> None:
    while True:
        message = channel.receive()
        actions = act(wire.unpack_observations(message[1:], task), message[:1] == wire.NEW_EPISODES)
        channel.send(wire.pack_actions(actions, task))


def _written_policy(source: str, task: Task) -> Callable[[Array, bool], Array]:
    program = _load(source)
    policies: list[Any] = []

    def act(observations: Array, new_episodes: bool) -> Array:
        if new_episodes:
            policies[:] = [program.Policy() for _ in observations]
        rows = observations.astype(float)
        actions = np.array([policy.act(row) for policy, row in zip(policies, rows, strict=True)], float)
        if actions.size != len(rows) * (count := len(task.choices) or task.act_dim):
            wanted = f"{count} whole number{'s' * (count > 1)}" if task.discrete else f"{count} numbers"
            raise InvalidProgramError(f"act must return {wanted}, not the shape {list(actions.shape[1:])}.")
        return actions

    return act


def _load(source: str) -> ModuleType:
    module = sys.modules["program"] = ModuleType("program")
    exec(compile(source, FILE_NAME, "exec"), vars(module))
    return module


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)


def _describe(error: BaseException, source: str) -> dict[str, str]:
    """Without paths or addresses: the words go into prompts, which must be the same in a replay."""
    if isinstance(error, InvalidProgramError):
        return {"status": "invalid", "detail": str(error)}
    if isinstance(error, FloatingPointError):
        return {"status": "diverged", "detail": f"Training diverged: {error}."}
    detail = re.sub(r" at 0x\w+", "", f"{type(error).__name__}: {error}")
    lines = source.split("\n")
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_code.co_filename == FILE_NAME and number <= len(lines):
            detail = f"Line {number} ({lines[number - 1].strip()}) raised {detail}"
            break
    return {"status": "crashed", "detail": detail}
