"""A network's −1 and 1 are the bounds of a Box, in training and in all that is exported."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from stable_baselines3 import PPO

from tercet_evolve import SearchConfig, TrainConfig, run
from tercet_evolve.designer.brief import Brief
from tercet_evolve.designer.model import ModelDesigner
from tercet_evolve.environment.making import inspect_task, make
from tercet_evolve.program.source import MANUAL, with_loader
from tercet_evolve.sb3 import EvolvedPolicy

VALVE = "evolve_toys:Valve"


def load(folder):
    return runpy.run_path(str(folder / "best.py"))["load_policy"]()


@pytest.mark.usefixtures("blank_charts")
def test_a_valve_between_16_and_30_is_learnt_and_exported_in_its_own_units(tmp_path, read):
    for name in ("Valve", "unit_valve"):  # the second is rescaled by Gymnasium's wrapper
        run(TrainConfig(env=f"evolve_toys:{name}", steps=2000, out=tmp_path / name))
    ours, theirs = (read(tmp_path / name / "result.json")["return"] for name in ("Valve", "unit_valve"))
    assert ours == pytest.approx(theirs, rel=0.01)
    assert ours > -20  # a shut valve earns −70, and a constant 23 earns −25
    policy = load(tmp_path / "Valve")
    settings = policy.act([[-0.6], [0.0], [0.6]])[:, 0].tolist()
    unit = load(tmp_path / "unit_valve").act([[-0.6], [0.0], [0.6]])[:, 0]
    assert settings == pytest.approx((23 + 7 * unit).tolist(), abs=0.05)
    model = PPO(EvolvedPolicy, make(VALVE, Path()), policy_kwargs={"network": policy}, device="cpu")
    assert model.predict([0.6], deterministic=True)[0] == pytest.approx(settings[2:])
    spread = model.policy.get_distribution(torch.zeros(1, 1)).distribution.stddev
    assert spread.item() == pytest.approx(7 * policy.network.log_std.exp().item())


@pytest.mark.parametrize(
    ("low", "high", "centre", "scale"),
    [(-1, 1, 0, 1), (16, 30, 23, 7), (5, 5, 5, 1), (16, 1e30, 17, 1), (-1e30, 9, 0, 1), (-1e30, 1e30, 0, 1)],
)
def test_each_kind_of_bounds_has_its_map(toy_task, low, high, centre, scale):
    task = toy_task((1,), (1,), low, high)
    assert task.action_map() == ([centre], [scale])
    assert replace(task, rescale_actions=False).action_map() == ([0], [1])


@pytest.mark.parametrize(("evolves", "bounds"), [("network", "[-1, 1]"), ("policy", "[16, 30]")])
def test_a_designer_is_told_the_bounds_that_its_program_meets(evolves, bounds):
    config = SearchConfig(env=VALVE, model="openai/unused", evolves=evolves)
    designer = ModelDesigner(config, MANUAL, inspect_task(VALVE, Path(), 10), "", replies=None)
    assert f"each clipped to {bounds}" in designer._question(Brief(1, "initialise", (), ()))


def test_weights_of_format_1_give_the_networks_output_as_the_action():
    program = {}
    exec(with_loader(MANUAL), program)
    network = program["ActorCritic"](1, 1)
    network.actor[-1].bias.data += 20
    state = {f"network.{name}": tensor.contiguous() for name, tensor in network.state_dict().items()}
    state |= {"obs_mean": torch.zeros(1).double(), "obs_std": torch.ones(1).double()}
    card = {"obs_dim": 1, "act_dim": 1, "discrete": False, "action_low": [16.0], "action_high": [30.0]}
    policy = program["TrainedPolicy"](safetensors.torch.save(state, {"task": json.dumps(card)}))
    assert policy.act([0.0]).item() == 20


def test_a_run_from_before_the_map_resumes_without_it(tmp_path, tercet, read):
    run(TrainConfig(env=VALVE, steps=32, episodes=1, rescale_actions=False, out=(out := tmp_path / "run")))
    record, before = read(out / "run.json"), read(out / "result.json")["return"]
    del record["config"]["rescale_actions"]
    (out / "run.json").write_text(json.dumps(record | {"status": "running"}))
    next(out.glob("trials/*.json")).unlink()
    assert tercet("resume run")[0] == 0
    assert (read(out / "result.json")["return"], load(out).act([0.0]).item()) == (before, 16)
