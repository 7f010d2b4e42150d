"""In Stable-Baselines3, an exported policy acts as it does through best.py."""

import importlib
import json
import sys

import gymnasium
import numpy as np
import pytest
import safetensors.torch
import torch
from gymnasium import spaces
from stable_baselines3 import PPO

from tercet_evolve.environment.making import inspect_task
from tercet_evolve.program.source import MANUAL, with_loader
from tercet_evolve.sb3 import EvolvedPolicy

CHANNELS_LAST, CHANNELS_FIRST = (spaces.Box(0, 255, shape, np.uint8) for shape in [(6, 5, 3), (3, 6, 5)])
MIXED = spaces.Dict(
    [
        ("speed", spaces.Box(-1, 1, (2, 2))),
        ("camera", CHANNELS_LAST),
        ("gear", spaces.Discrete(3, start=-1)),
        ("dials", spaces.MultiDiscrete([2, 3])),
        ("lamps", spaces.MultiBinary(2)),
    ]
)


class Slides(gymnasium.Env):
    action_space = spaces.Box(-1000, 1000, (2,))  # so wide that clipping hides no difference

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), 1.0, False, False, {}


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """Imports best.py as a user does, with random weights whose card holds what `inspect_task` found."""

    def export(observations, actions=Slides.action_space, without=()):
        monkeypatch.setattr(Slides, "observation_space", observations, raising=False)
        monkeypatch.setattr(Slides, "action_space", actions)
        observations.seed(0)
        task, program = inspect_task(f"{__name__}:Slides", tmp_path, 10), {}
        exec(MANUAL, program)
        torch.manual_seed(0)
        network = program["ActorCritic"](task.obs_dim, task.act_dim)
        network.actor[-1].weight.data *= 100
        state = {f"network.{name}": tensor.contiguous() for name, tensor in network.state_dict().items()}
        state |= {"obs_mean": torch.zeros(task.obs_dim).double()}
        state |= {"obs_std": torch.full((task.obs_dim,), 100.0).double()}
        card = {key: value for key, value in task.card().items() if key not in without}
        card |= {"centre": 23.0, "scale": 7.0}
        safetensors.torch.save_file(state, tmp_path / "best.safetensors", {"task": json.dumps(card)})
        (tmp_path / "best.py").write_text(with_loader(MANUAL))
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module("best").load_policy()

    yield export
    sys.modules.pop("best", None)


def ppo(policy, env=None):
    kwargs = {"policy_kwargs": {"network": policy}, "n_steps": 8, "batch_size": 8, "n_epochs": 1}
    return PPO(EvolvedPolicy, env or Slides(), device="cpu", **kwargs)


@pytest.mark.parametrize("space", [CHANNELS_LAST, CHANNELS_FIRST, MIXED, spaces.Discrete(4)], ids=type)
def test_it_acts_as_best_py_does_and_trains_on(exported, space):
    policy = exported(space)
    model = ppo(policy)
    for observation in (space.sample() for _ in range(5)):
        expected = policy.act(spaces.flatten(space, observation)).numpy()
        assert model.predict(observation, deterministic=True)[0] == pytest.approx(expected)
    before = policy.network.log_std.clone()
    model.learn(8)
    assert not torch.equal(before, policy.network.log_std)


@pytest.mark.parametrize(
    "actions",
    [
        Slides.action_space,
        spaces.Discrete(3, start=5),
        spaces.MultiDiscrete([3, 2], start=[-1, 5]),
        spaces.MultiBinary(3),
    ],
    ids=type,
)
def test_predict_takes_and_gives_the_environments_own_values_as_sb3_does(exported, actions):
    policy = exported(MIXED, actions)
    model = ppo(policy)
    for observation in (MIXED.sample() for _ in range(5)):
        assert actions.contains(action := policy.predict(observation))
        assert model.predict(observation, deterministic=True)[0] == pytest.approx(action)
    model.learn(8)
    with pytest.raises(
        ValueError, match=r"observation\['camera'\] has the shape \[3, 5, 6\], not \[6, 5, 3\]"
    ):
        policy.predict(observation | {"camera": observation["camera"].T})


def test_choices_count_from_the_spaces_start(exported):
    policy = exported(spaces.Box(-1, 1, (2,)), spaces.Discrete(3, start=5))
    model = ppo(policy).learn(8)
    assert model.predict([0.5, 0.5], deterministic=True)[0] == 5 + policy.act([0.5, 0.5]).item()


def test_what_is_saved_loads_where_best_py_is_absent(exported, tmp_path):
    model, observation = ppo(exported(MIXED)), MIXED.sample()
    model.policy.save(tmp_path / "policy.pt")
    model.save(tmp_path / "model")
    (tmp_path / "best.py").unlink()
    del sys.modules["best"]
    expected = model.predict(observation, deterministic=True)[0]
    for loaded in (
        EvolvedPolicy.load(tmp_path / "policy.pt", "cpu"),
        PPO.load(tmp_path / "model", device="cpu"),
    ):
        assert (loaded.predict(observation, deterministic=True)[0] == expected).all()


def test_weights_that_do_not_record_their_images_shape_need_them_flat(exported):
    policy = exported(CHANNELS_LAST, without=["grid_shapes"])
    with pytest.raises(ValueError, match="FlattenObservation"):
        ppo(policy)
    flat = CHANNELS_LAST.sample().ravel()
    model = ppo(policy, gymnasium.wrappers.FlattenObservation(Slides()))
    assert model.predict(flat, deterministic=True)[0] == pytest.approx(policy.act(flat).numpy())
