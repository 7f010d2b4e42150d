import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import distributions, nn

from tercet_evolve.environment.making import inspect_task
from tercet_evolve.environment.task import Step
from tercet_evolve.environment.vector import Copies
from tercet_evolve.ppo.adam import FlatAdam
from tercet_evolve.ppo.algorithm import PPO, advantages
from tercet_evolve.ppo.distributions import Categorical, Gaussian
from tercet_evolve.ppo.normalise import Moments, ObservationScale, RewardScale
from tercet_evolve.ppo.settings import Training
from tercet_evolve.program.source import MANUAL

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture(autouse=True)
def _one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def trained(name, steps, seed=0, **settings):
    task, program = inspect_task(name, Path(), 500), {}
    exec(MANUAL, program)
    torch.manual_seed(seed)
    envs = Copies(task, Path(), range(16))
    network = program["ActorCritic"](task.obs_dim, task.act_dim)
    PPO(network, envs, task, Training(**settings), seed).learn(steps)
    return envs


def test_advantages_match_arithmetic_by_hand_for_both_kinds_of_ending():
    # Two copies end at time 1: the first by a time limit, the second for good. With γ = λ = 0.5:
    reward, value = np.ones((3, 2)), np.full((3, 2), 2.0)
    next_value = np.array([[2.0, 2], [10, 10], [6, 6]])
    ended = np.array([[False, False], [True, True], [False, False]])
    terminated = ended & [False, True]
    estimate = advantages(reward, value, next_value, terminated, ended, gamma=0.5, lam=0.5)
    assert estimate.tolist() == [[0 + 4 / 4, 0 - 1 / 4], [1 + 5 - 2, 1 - 2], [2, 2]]


class TwoRooms:
    """Starts in room 0, and is cut off on reaching room 1."""

    def reset(self):
        return np.zeros((1, 1), np.float32)

    def step(self, actions):
        return Step(self.reset(), np.zeros(1), np.array([False]), np.array([True]), cut_off=self.reset() + 1)


class ValueIsObservation(nn.Linear):
    def forward(self, obs):
        return super().forward(obs), self.bias, obs[:, 0]


def test_a_time_limit_bootstraps_from_the_state_reached_and_not_from_the_reset(toy_task):
    task = toy_task((1,), (1,))
    ppo = PPO(ValueIsObservation(1, 1), TwoRooms(), task, Training(envs=1, gamma=0.5), seed=0)
    with torch.no_grad():
        targets = ppo._collect(4).target
    assert targets.tolist() == [0.5 * 10] * 4  # room 1 is standardised to the limit of 10; room 0 to 0


@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_a_continuous_task(device):
    returns = [total for _, total in trained("evolve_toys:Echo", 12_000, device=device).episodes]
    assert np.mean(returns[:50]) < 7 < 8 < np.mean(returns[-50:])


@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_cartpole(device):
    returns = [total for _, total in trained("CartPole-v1", 16_000, device=device).episodes]
    assert np.mean(returns[-10:]) > 100  # acting at random earns about 22


def test_a_seed_decides_the_whole_training_and_steps_are_rounded_only_to_the_copies():
    first, again, other = (trained("evolve_toys:Echo", 1025, seed, entropy_weight=0.01) for seed in (1, 1, 2))
    assert first.episodes == again.episodes != other.episodes
    assert first.steps == 1040


def test_flat_adam_takes_the_same_steps_as_torchs_adam_with_clipping():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    theirs = copy.deepcopy(ours)
    flat, adam = FlatAdam(ours, 0.5), torch.optim.Adam(theirs.parameters(), lr=0.01, eps=1e-5)
    for batch in torch.randn(30, 8, 3):
        flat.step(flat.gradient((ours(batch) - 1).square().mean()), 0.01)
        adam.zero_grad()
        (theirs(batch) - 1).square().mean().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_normals_agree_with_torchs():
    head, log_std, action = torch.randn(3, 5, 4, generator=torch.Generator().manual_seed(0))
    normal = distributions.Normal(head, log_std.exp())
    torch.testing.assert_close(Gaussian().log_prob(head, log_std, action), normal.log_prob(action).sum(-1))
    torch.testing.assert_close(Gaussian().entropy(head, log_std), normal.entropy().sum(-1))


@pytest.mark.parametrize("sizes", [[4], [2, 2, 2], [3, 1, 5]])
def test_the_choices_agree_with_torchs(sizes):
    generator, ours = torch.Generator().manual_seed(0), Categorical(sizes)
    head = torch.randn(sum(sizes), generator=generator).expand(20_000, -1)
    theirs = [distributions.Categorical(logits=logits) for logits in head.split(sizes, -1)]
    drawn = ours.sample(head, None, ours.noise(head.shape, generator))
    expected = sum(own.log_prob(chosen) for own, chosen in zip(theirs, drawn.T, strict=True))
    torch.testing.assert_close(ours.log_prob(head, None, drawn), expected)
    torch.testing.assert_close(ours.entropy(head, None), sum(own.entropy() for own in theirs))
    for own, chosen in zip(theirs, drawn.T, strict=True):
        torch.testing.assert_close(chosen.bincount() / 20_000, own.probs[0], atol=0.01, rtol=0)


def test_a_schedule_joins_its_values_by_straight_lines():
    training = Training(learning_rate=0.004, schedules={"clip": [0.1, 0.3, 0.2]})
    assert [training.at("clip", done) for done in (0, 0.25, 0.5, 0.75, 1)] == pytest.approx(
        [0.1, 0.2, 0.3, 0.25, 0.2]
    )
    assert (training.at("learning_rate", 0.75), training.at("noise", 0.5)) == (0.001, 1)


def test_a_schedule_of_noise_reaches_the_actions_after_they_are_traced(toy_task, monkeypatch):
    monkeypatch.setattr("tercet_evolve.ppo.algorithm.TRACED_STEPS", 0)

    class Still(TwoRooms):
        taken = []  # noqa: RUF012

        def step(self, actions):
            self.taken.append(actions.item())
            return super().step(actions)

    network = ValueIsObservation(1, 1)
    nn.init.zeros_(network.bias)
    settings = Training(envs=1, rollout=200, schedules={"noise": [2, 0.1, 0.1], "learning_rate": [0, 0]})
    (ppo := PPO(network, Still(), toy_task((1,), (1,)), settings, seed=0)).learn(400)
    assert ppo.act.traces
    assert np.reshape(Still.taken, (2, -1)).std(1) == pytest.approx([2, 0.1], rel=0.15)


def test_pixels_go_from_0_to_1_and_other_numbers_are_standardised():
    scale = ObservationScale(np.array([True, False]))
    scale.see(rows := np.float32([[255, 1], [51, 3]]))
    assert scale(rows) == pytest.approx(np.array([[1, -1], [0.2, 1]]), abs=1e-3)


def test_running_moments_equal_those_of_all_rows_together():
    rows, moments = np.random.default_rng(0).normal(5, 3, (1000, 2)), Moments((2,))
    for batch in np.split(rows, [1, 10, 500]):
        moments.update(batch)
    assert moments.mean == pytest.approx(rows.mean(0), rel=1e-5)
    assert moments.variance == pytest.approx(rows.var(0), rel=1e-5)


def test_rewards_are_scaled_by_the_spread_of_returns_that_restart_with_each_episode():
    scaled = RewardScale(1, gamma=0.5)(np.full((4, 1), 4.0), np.array([[False], [True], [False], [True]]))
    assert scaled == pytest.approx(4.0, rel=1e-3)  # the returns are 4, 6, 4, 6, whose spread is 1
