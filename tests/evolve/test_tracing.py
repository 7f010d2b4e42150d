from pathlib import Path

import pytest
import torch

from tercet_evolve.environment.making import inspect_task
from tercet_evolve.environment.vector import Copies
from tercet_evolve.ppo import algorithm, tracing
from tercet_evolve.ppo.algorithm import PPO
from tercet_evolve.ppo.settings import Training
from tercet_evolve.program.source import MANUAL


def trained(name):
    task, program = inspect_task(name, Path(), 200), {}
    exec(MANUAL, program)
    torch.manual_seed(0)
    network = program["ActorCritic"](task.obs_dim, task.act_dim)
    ppo = PPO(network, Copies(task, Path(), range(16)), task, Training(entropy_weight=0.01), 0)
    return ppo, ppo.learn(1600)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_tracing_changes_no_weight_and_no_statistic(name, monkeypatch):
    plain, expected = trained(name)
    monkeypatch.setattr(algorithm, "TRACED_STEPS", 0)
    traced, statistics = trained(name)
    assert [len(ppo.act.traces) + len(ppo.differentiate.traces) for ppo in (traced, plain)] == [2, 0]
    assert statistics == expected
    torch.testing.assert_close(traced.network.state_dict(), plain.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x if x.sum() > 0 else -x,),
        lambda x: (x[x > 0].sum(),),
        lambda x: (x * x.tolist()[0],),
        lambda x: (torch.from_numpy(x.numpy() * 2) + 1,),
    ],
    ids=["branch", "mask", "list", "numpy"],
)
def test_a_function_that_a_trace_would_get_wrong_runs_as_it_is(function):
    traced = tracing.Traced(function, torch.nn.Module())
    for row in torch.randn(40, 3, generator=torch.Generator().manual_seed(0)):
        assert torch.equal(traced(row)[0], function(row)[0])


def test_a_network_that_counts_its_calls_is_not_traced():
    network = torch.nn.Module()
    network.calls = 0

    def function(x):
        network.calls += 1
        return (x * (network.calls > 20),)

    traced = tracing.Traced(function, network)
    assert [traced(torch.ones(1))[0].item() for _ in range(24)][-3:] == [1, 1, 1]
