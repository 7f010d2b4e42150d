import tomllib
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tercet_core import InputError
from tercet_evolve.environment import locomotion
from tercet_evolve.environment.making import inspect_task, make, summarise
from tercet_evolve.environment.vector import Copies

HERE = Path()


@pytest.mark.parametrize("name", locomotion.WALKERS)
def test_batched_locomotion_matches_gymnasium_bit_for_bit_across_resets(name):
    task = inspect_task(name, HERE, 120)
    copies, plain = Copies(task, HERE, [3, 4]), make(name, HERE)
    assert (copies.reset()[1] == np.float32(plain.reset(seed=4)[0])).all()
    falls = 0
    for actions in np.random.default_rng(0).normal(0, 1, (400, 2, task.act_dim)).astype(np.float32):
        step = copies.step(actions)
        observation, reward, terminated, _, _ = plain.step(actions[1].clip(-1, 1))
        if step.truncated[1] or not terminated:
            assert (
                (step.cut_off if step.truncated[1] else step.observation)[-1] == np.float32(observation)
            ).all()
        assert (step.reward[1], step.terminated[1]) == (reward, terminated)
        falls += terminated
        if terminated or step.truncated[1]:
            assert (step.observation[1] == np.float32(plain.reset()[0])).all()
    assert bool(falls) == name.startswith(("Ant", "Hopper", "Walker"))


def test_a_copy_gives_its_last_observation_and_starts_again_in_the_same_step():
    task = replace(inspect_task("evolve_toys:short_clock", HERE, None), horizon=1000)
    copies = Copies(task, HERE, [0])
    copies.reset()
    *_, last = [copies.step(np.array([action])) for action in (0, 1, 2)]
    assert sorted(last.cut_off[0]) == [0, 1, 3]  # the step, and "odd" as one-hot
    assert sorted(last.observation[0]) == [0, 0, 1]
    assert (last.terminated[0], last.truncated[0]) == (False, True)
    assert copies.episodes == [(3, 5 + 6 + 7)]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("Hopper-v4", (11, 3)), ("Ant-v5", (105, 8)), ("CartPole-v1", (4, 2)), ("FrozenLake-v1", (16, 4))],
)
def test_registered_tasks_have_their_documented_sizes(name, sizes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task = inspect_task(name, HERE, None)
    assert (task.obs_dim, task.act_dim) == sizes
    assert not list(tmp_path.iterdir())  # no MUJOCO_LOG.TXT


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("HalfCheeta-v4", "no such Gymnasium environment. Did you mean 'HalfCheetah-v4'"),
        ("CartPole-v9", "no such Gymnasium environment"),
        ("two words", "could not be made"),
        ("no_such_module:make", "No module named 'no_such_module'"),
        ("evolve_toys:missing", "has no factory 'missing'"),
        ("os:getcwd", "returned str"),
        ("evolve_toys:Counts", r"action space Box\(0, 9, \(2,\), int64\)"),
        ("evolve_toys:Pixels", "images hold 36,864 numbers, and the limit is 84×84×4"),
        ("evolve_toys:Wide", "holds 5,000 numbers, and the limit is 4,096"),
        ("evolve_toys:Words", "not a fixed list of numbers"),
        ("evolve_toys:Mislabelled", "holds 1 numbers, but its space says 2"),
        ("evolve_toys:OldStyle", "not enough values to unpack"),
        ("evolve_toys:TwoRewards", r"a reward of array\(\[0., 0.\]\), which is not one number"),
        ("evolve_toys:FirstRewardNan", "a reward of nan at step 1"),
    ],
)
def test_an_unusable_environment_is_named_with_the_cause(name, words):
    with pytest.raises(InputError, match=f"^{name}: .*{words}"):
        inspect_task(name, HERE, None)


def test_the_summary_is_the_docstring_without_what_concerns_callers():
    summary = summarise("CartPole-v1", HERE)
    assert "pole" in summary
    assert "## Arguments" not in summary


@pytest.mark.parametrize(
    ("name", "asked", "horizon"),
    [("evolve_toys:short_clock", None, 3), ("Pendulum-v1", 1500, 200), ("HalfCheetah-v5", 1500, 1000)],
)
def test_an_environments_own_time_limit_always_holds(name, asked, horizon):
    assert inspect_task(name, Path(), asked).horizon == horizon


def test_no_later_mujoco_is_installed_than_the_one_that_batched_locomotion_is_tested_on():
    project = tomllib.loads((Path(__file__).parents[2] / "packages/evolve/pyproject.toml").read_text())
    [allowed] = [
        r.specifier for r in map(Requirement, project["project"]["dependencies"]) if r.name == "mujoco"
    ]
    tested = Version(metadata.version("mujoco"))
    assert tested in allowed
    assert f"{tested.major}.{tested.minor + 1}" not in allowed


def ten_steps(name):
    copies = Copies(inspect_task(f"evolve_toys:{name}", HERE, 20), HERE, range(4))
    shown = copies.reset()
    for _ in range(10):
        shown = copies.step(shown).observation
    return copies


@pytest.mark.parametrize("name", ["ArrayReward", "EndsInNan"])
def test_a_reward_in_an_array_counts_and_what_a_true_ending_shows_does_not(name):
    assert ten_steps(name).episodes == [(40, 10)] * 4


@pytest.mark.parametrize(
    ("name", "words"),
    [("LateRewardNan", "a reward of nan"), ("LastSightInfinite", "inf as number 0 of an observation")],
)
def test_a_number_that_is_not_finite_is_named_with_its_step(name, words):
    with pytest.raises(Exception, match=f"{words} at step 7 of an episode, .* after 28 steps in all"):
        ten_steps(name)
