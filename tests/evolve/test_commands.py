import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tercet_core.cli import main
from tercet_evolve import SearchConfig
from tercet_evolve.admission import admit

TORCH_ALONE = """
import sys
for name in ("tercet_evolve", "tercet_core", "safetensors", "gymnasium", "numpy"):
    sys.modules[name] = None
from best import load_policy
policy = load_policy()
print(policy.act([0.5]).item(), *policy.act([[-0.5], [100.0]])[:, 0].tolist())
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("train")
    assert (
        main([*["evolve", "train", "evolve_toys:Echo", "--steps", "12000", "--seed", "3"], "--out", str(out)])
        == 0
    )
    return out


def test_train_leaves_the_promised_run_folder(trained, read):
    result, record = read(trained / "result.json"), read(trained / "run.json")
    assert 8.5 < result["return"] <= 10  # a constant action earns 7.5
    assert result["steps"] == 12_000
    assert result["steps_per_second"] > 0
    assert (record["status"], record["seeds"]) == ("done", [3])
    assert "<svg" in (trained / "report.html").read_text()
    assert not (trained / "calls.jsonl").exists()


def test_the_trained_policy_loads_and_acts_with_torch_alone(trained):
    printed = subprocess.run(
        [sys.executable, "-B", "-c", TORCH_ALONE], cwd=trained, capture_output=True, check=True
    )
    tensors, program = load_file(trained / "best.safetensors"), {}
    exec((trained / "program.py").read_text(), program)
    network = program["ActorCritic"](1, 1)
    network.load_state_dict({k.removeprefix("network."): v for k, v in tensors.items() if "obs_" not in k})
    standard = (torch.tensor([[0.5], [-0.5], [100.0]]) - tensors["obs_mean"]) / tensors["obs_std"]
    expected = network(standard.clamp(-10, 10).float())[0].clamp(-1, 1)[:, 0].tolist()
    assert [float(word) for word in printed.stdout.split()] == pytest.approx(expected, abs=1e-6)
    assert tensors["obs_std"].item() == pytest.approx(3**-0.5, abs=0.01)  # of a uniform on [-1, 1]


def test_the_trained_policy_is_a_stable_baselines3_policy_that_trains_on(trained, tmp_path):
    import evolve_toys
    from stable_baselines3 import PPO

    from tercet_evolve.sb3 import EvolvedPolicy

    policy = runpy.run_path(str(trained / "best.py"))["load_policy"]()
    before = policy.act([0.5]).item()
    model = PPO(
        EvolvedPolicy, evolve_toys.Echo(), n_steps=64, policy_kwargs={"network": policy}, device="cpu"
    )
    assert model.predict([0.5], deterministic=True)[0] == pytest.approx([before])
    model.learn(128)
    after = model.predict([0.5], deterministic=True)[0]
    assert after != pytest.approx([before])
    model.save(tmp_path / "model")
    assert PPO.load(tmp_path / "model", device="cpu").predict([0.5], deterministic=True)[0] == after


def test_an_environment_in_the_working_folder_without_a_time_limit_is_cut_at_the_horizon(tercet, read):
    Path("my_clock.py").write_text("from evolve_toys import Clock as make")
    status, out, err = tercet("evolve train my_clock:make --steps 1500 --episodes 1 --out run")
    assert (status, "cut at 1000 steps" in err) == (0, True)
    assert 5000 <= read("run/result.json")["return"] <= 7000
    assert "Report: run/report.html" in out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train", "ENV is missing"),
        ("train Nowhere-v0", "Nowhere-v0: no such Gymnasium environment"),
        ("study evolve_toys:Counts", "action space Box"),
        ("search CartPole-v1 --baseline missing.py", "missing.py: no such file"),
        ("search CartPole-v1 --designer optuna --strategy paper", "leaves alone"),
        ("train CartPole-v1 --program missing.py", "missing.py: no such file"),
        ("train CartPole-v1 --steps 0", "--steps: Input should be greater"),
        ("search CartPole-v1 --seed -1", "--seed: Input should be greater"),
        ("search CartPole-v1 --designer llm", "needs a model"),
        ("search CartPole-v1 --feedback rich", "need a model"),
        ("search CartPole-v1 --model replay/missing.jsonl", "missing.jsonl: no such file"),
        ("search CartPole-v1 --model openai/gpt-4o --prompts missing", "missing: no such folder"),
        ("study --methods mutate mles", "mles needs a model"),
        ("study --fresh-seeds 1", "2 or more"),
    ],
)
def test_bad_input_is_named_before_any_work_starts(tercet, line, words):
    status, out, err = tercet(f"evolve {line}")
    assert (status, out) == (2, "")
    assert words in err
    assert not Path("runs").exists()


def test_a_program_that_fails_its_checks_is_bad_input(tercet, network, read):
    Path("mine.py").write_text(network("value = value[:, None]"), encoding="utf-16", newline="\r\n")
    status, _, err = tercet("evolve train CartPole-v1 --program mine.py --out run")
    assert status == 2
    assert "mine.py: invalid. For 7 observations, value has the shape [7, 1]" in err
    assert read("run/result.json")["return"] is None


def test_without_a_sandbox_only_tercets_own_programs_run_unasked(tercet, network, monkeypatch, caplog):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    Path("mine.py").write_text(network())
    for line in (
        "train CartPole-v1 --program mine.py",
        "search CartPole-v1 --model openai/gpt-4o",
        "search CartPole-v1 --baseline mine.py",
    ):
        status, _, err = tercet(f"evolve {line}")
        assert (status, "--allow-unisolated" in err) == (2, True)
    assert admit(SearchConfig(env="CartPole-v1")).allow_unisolated
    assert "without isolation" in caplog.text


def test_help_imports_nothing_heavy():
    code = "import sys, tercet_evolve.jobs; print({'torch', 'gymnasium', 'litellm'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
