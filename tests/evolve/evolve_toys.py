"""Environments small enough to work out by hand, given to the commands as evolve_toys:NAME."""

import os
import time

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import RescaleAction, TimeLimit


class Echo(gymnasium.Env):
    """Repeat the number that you are shown. A perfect episode of 10 steps earns 10."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        reward = 1 - abs(action[0] - self.shown[0]) / 2
        return self.show(), float(reward), self.steps == 10, False, {}

    def show(self):
        self.shown = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.shown


class Clock(gymnasium.Env):
    """Shows the step, earns the action (5, 6 or 7), and never ends."""

    observation_space = spaces.Dict({"step": spaces.Box(0, 1e6, (1,)), "odd": spaces.Discrete(2)})
    action_space = spaces.Discrete(3, start=5)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.show(), {}

    def step(self, action):
        self.steps += 1
        return self.show(), action, False, False, {}

    def show(self):
        return {"step": np.float32([self.steps]), "odd": self.steps % 2}


class Fragile(Echo):
    """Breaks on the actions that a test's policy sends it."""

    def step(self, action):
        if action[0] == 0.25:
            raise RuntimeError("the arm came off")
        if action[0] == 0.5:
            os._exit(9)
        if action[0] == 0.75:
            time.sleep(600)
        return super().step(action)


def short_clock():
    return TimeLimit(Clock(), 3)


def with_spaces(**replaced):
    return type("Odd", (Echo,), replaced)


Counts = with_spaces(action_space=spaces.Box(0, 9, (2,), int))
Wide = with_spaces(observation_space=spaces.Box(0, 1, (5000,)))
Pixels = with_spaces(observation_space=spaces.Box(0, 255, (96, 96, 4), np.uint8))
Words = with_spaces(observation_space=spaces.Sequence(spaces.Discrete(4)))
Mislabelled = with_spaces(observation_space=spaces.Box(-1, 1, (2,)))
OldStyle = with_spaces(step=lambda self, action: (self.shown, 0.0, False, {}))


class Valve(Echo):
    """Set the valve to 23 + 5 × what you are shown. Each step costs the error; a shut valve costs about 7."""

    action_space = spaces.Box(16, 30, (1,))

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        error = abs(action[0] - 23 - 5 * self.shown[0])
        return self.show(), -float(error), self.steps == 10, False, {}


def unit_valve():
    return RescaleAction(Valve(), np.float32(-1), np.float32(1))


class ArrayReward(Echo):
    """Its reward and its ending are bare numbers in some copies, and arrays of one in others."""

    def step(self, action):
        observation, reward, ended, *rest = super().step(action)
        if self.steps == 1 or observation[0] > 0:
            reward, ended = np.array([reward]), np.array([ended])
        return observation, reward, ended, *rest


def spoilt(step, **replaced):
    """Echo, with parts of what one step returns replaced."""

    def spoil(self, action):
        names = ("observation", "reward", "terminated", "truncated", "info")
        parts = dict(zip(names, Echo.step(self, action), strict=True))
        return tuple((parts | replaced if self.steps == step else parts).values())

    return with_spaces(step=spoil)


TwoRewards = spoilt(1, reward=np.zeros(2))
FirstRewardNan = spoilt(1, reward=np.nan)
LateRewardNan = spoilt(7, reward=np.nan)
LastSightInfinite = spoilt(7, observation=np.float32([np.inf]), truncated=True)
EndsInNan = spoilt(10, observation=np.float32([np.nan]))


class Panel(Echo):
    """Set one dial to the gear that is shown, and the other to the side on which the camera sees light."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    observation_space = spaces.Dict(
        {"gear": spaces.Discrete(3, start=-1), "camera": spaces.Box(0, 255, (16, 18, 3), np.uint8)}
    )
    action_space = spaces.MultiDiscrete([3, 2], start=[-1, 5])

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        reward = (action == self.wanted).mean()
        return self.show(), reward, self.steps == 10, False, {}

    def show(self):
        gear, side = self.np_random.integers(-1, 2), self.np_random.integers(2)
        self.picture = np.zeros((16, 18, 3), np.uint8)
        self.picture[:, 9 * side : 9 * side + 9] = 255
        self.wanted = self.answer(gear, side)
        return {"gear": gear, "camera": self.picture}

    def answer(self, gear, side):
        return np.array([gear, 5 + side])

    def render(self):
        assert self.render_mode == "rgb_array"
        return np.full_like(self.picture, 25 * self.steps)


class Switches(Panel):
    action_space = spaces.MultiBinary((1, 2))

    def answer(self, gear, side):
        return np.array([[gear > 0, side]])


class Blind(Panel):
    def render(self):
        raise RuntimeError("no screen")
