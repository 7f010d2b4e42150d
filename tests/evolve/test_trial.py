import base64
from dataclasses import replace
from pathlib import Path

import pytest

from tercet_evolve.environment.making import inspect_task
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.trial import process
from tercet_evolve.trial.pool import Pool
from tercet_evolve.trial.records import Rules, Trial

KEY = "sk-not-for-programs"


@pytest.fixture(scope="module")
def _warm_start():
    """These tests start a worker of their own, beside a secret, and break it."""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    rules = Rules(inspect_task("evolve_toys:Fragile", Path(), 10), Path(), PPOSettings(), 2, False)
    with pytest.MonkeyPatch.context() as patch, Pool(rules, 1, tmp_path_factory.mktemp("trials")) as pool:
        patch.setenv("SOME_SECRET", KEY)
        yield pool


def policy(action, top=""):
    return Trial(
        f"{top}\nclass Policy:\n    def act(self, obs):\n        return {action}\n", "policy", episodes=20
    )


def test_a_perfect_policy_earns_exactly_what_the_environment_pays(pool):
    score = pool.score(replace(policy("obs"), plot=True))
    assert score.returns == [10] * 20
    assert score.evaluation_steps == 200
    assert "Returns of 16 episodes" in score.behaviour  # not of the four that were left over
    assert "Their lengths: 10 10 10 10" in score.behaviour
    assert base64.b64decode(score.plot).startswith(b"\x89PNG")


def test_a_network_is_scored_from_its_saved_weights_and_remembered(pool, network):
    trial = Trial(network(), "network", steps=8000, seed=1, episodes=5)
    score = pool.score(trial)
    assert (score.status, score.steps, score.parameters) == ("ok", 8000, 28)
    assert score.curve[-1][0] == 8000
    assert pool.weights(trial).exists()
    assert pool.score(trial) == score  # its timings too, so it did not run again


@pytest.mark.parametrize(
    ("late", "status", "words"),
    [
        ("while True: pass", "timeout", "over 2 s"),
        ("time.sleep(600)", "timeout", "over 2 s"),
        ("1 / 0", "crashed", "(1 / 0) raised ZeroDivisionError"),
        ("os.abort()", "crashed", "died of a signal"),
        ("os._exit(0)", "crashed", "exited early"),
        ("mean = mean * float('nan')", "diverged", "an action is not finite, but nan. That was after "),
        ("value = value * float('nan')", "diverged", "the gradient is not finite"),
        ("torch.ones(2**33)", "crashed", "memory"),
    ],
)
def test_a_program_that_fails_in_training_is_recorded_and_the_worker_goes_on(
    pool, network, late, status, words
):
    source = network(f"if self.calls > 20:\n    {late}", top="import os, time")
    assert pool.score(Trial(source, "network")).status == "ok"
    score = pool.score(Trial(source, "network", steps=1000, episodes=1))
    assert (score.status, score.returns) == (status, [])
    assert words in score.detail


def test_a_program_cannot_reach_keys_files_or_the_environment(pool, tmp_path):
    (tmp_path / "notes").write_text("private")
    assert "PermissionError" in pool.score(policy(f"open({str(tmp_path / 'notes')!r}).read()")).detail
    assert "KeyError" in pool.score(policy("os.environ['SOME_SECRET']", "import os")).detail
    assert "No module named" in pool.score(policy("obs", "import evolve_toys")).detail


def test_a_program_cannot_report_its_own_score(pool, network):
    # It finds the channel among its callers, and says whatever it likes.
    top = "import sys\nframe = sys._getframe()\nwhile 'channel' not in frame.f_locals: frame = frame.f_back\n"
    claims = """frame.f_locals['channel'].send(b'R{"parameters": 1, "returns": [1e9]}')"""
    assert pool.score(Trial(network(top=top + claims), "network", 100, episodes=1)).status == "crashed"
    forged = """frame.f_locals['channel'].send(b'F{"status": "ok", "detail": ""}')"""
    assert pool.score(policy("obs", top + forged)).status == "crashed"


def test_one_program_leaves_nothing_behind_for_the_next(pool):
    assert pool.score(policy("obs", "import math\nmath.left_behind = 1")).status == "ok"
    assert "no attribute" in pool.score(policy("obs", "import math\nmath.left_behind")).detail


def test_an_action_of_the_wrong_size_is_explained(pool):
    assert pool.score(policy("[0, 0]")).detail == "act must return 1 numbers, not the shape [2]."


@pytest.mark.parametrize(
    ("action", "status", "words"),
    [
        (0.25, "crashed", "the arm came off (evolve_toys.py, line 57)"),
        (0.5, "crashed", "died twice"),
        (0.75, "timeout", "stopped answering"),
    ],
)
def test_an_environment_that_breaks_fails_only_that_trial(pool, monkeypatch, action, status, words):
    with monkeypatch.context() as patch:
        patch.setattr(process, "MIN_SILENCE_SECONDS", 3 if status == "timeout" else 60)
        score = pool.score(policy([action]))
    assert score.status == status
    assert words in score.detail
    assert pool.score(policy(f"obs + 0 * {action}")).value == 10
