import json
import textwrap
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from gymnasium import spaces

from tercet_core.cli import main
from tercet_evolve.environment.parts import action_part, parts_of
from tercet_evolve.environment.task import Task
from tercet_evolve.trial import pool, process

HERE = Path(__file__).parent
NETWORK = """\
import torch
from torch import nn

{top}

class ActorCritic(nn.Module):
    def __init__(self, obs_dim, act_dim):
        super().__init__()
        self.actor = nn.Linear(obs_dim, act_dim)
        self.critic = nn.Sequential(nn.Linear(obs_dim, {width}), nn.Tanh(), nn.Linear({width}, 1))
        self.log_std = nn.Parameter(torch.zeros(act_dim))
        self.calls = 0

    def forward(self, obs):
        self.calls += 1
        mean, log_std, value = self.actor(obs), self.log_std, self.critic(obs)[:, 0]
{forward}
        return mean, log_std, value
"""


@pytest.fixture(scope="session")
def network():
    """A small program, with some lines of the test's own. The checks call `forward` under ten times."""

    def write(forward="pass", top="", width=8):
        return NETWORK.format(forward=textwrap.indent(forward, " " * 8), top=top, width=width)

    return write


@pytest.fixture(scope="session", autouse=True)
def _toys_importable():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)
        yield


class SharedWorker(process.Worker):
    """It outlives each run, and takes one trial at a time."""

    busy = threading.Lock()

    def lent(self, rules):
        def run(trial, progress):
            with self.busy:
                self._rules = rules
                return self.run(trial, progress)

        def wait():
            with self.busy:
                pass

        return SimpleNamespace(run=run, retire=wait)


@pytest.fixture(scope="session")
def shared_worker():
    yield (worker := SharedWorker(None))
    worker.retire()


@pytest.fixture(scope="module", autouse=True)
def _warm_start(shared_worker):
    """A worker takes seconds to start, so runs share one, unless their environment is the test's own file."""

    def worker(rules):
        is_stock = rules.task.name.startswith(("evolve_toys:", "CartPole"))
        return shared_worker.lent(rules) if is_stock else process.Worker(rules)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "Worker", worker)
        yield


@pytest.fixture
def tercet(capsys, tmp_path, monkeypatch, one_parser, blank_charts):
    """Runs the command in an empty folder, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        return main([*line.split(), *map(str, more)]), *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def read():
    def parsed(path):
        text = Path(path).read_text()
        return (
            [json.loads(line) for line in text.splitlines()] if str(path).endswith("l") else json.loads(text)
        )

    return parsed


@pytest.fixture(scope="session")
def toy_task():
    def make(observation=(3,), action=(2,), low=-1.0, high=1.0):
        """Each of the two is a space, or a Box's shape."""
        observation, action = (
            spaces.Box(-1, 1, s) if isinstance(s, tuple) else s for s in (observation, action)
        )
        count = action.shape[0] if isinstance(action, spaces.Box) else 0
        return Task("toy", parts_of(observation), action_part(action), [low] * count, [high] * count, 10)

    return make
