import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tercet_coach import EvaluateConfig, StudyConfig, TrainConfig, run
from tercet_coach.grid.environment import BUNDLED
from tercet_coach.study.arms import ARMS
from tercet_coach.study.table import rows
from tercet_coach.train import job
from tercet_core import RunFolder
from tercet_core.cli import main

GRID = "l2rpn_case14_sandbox"
SMALL = {"env": GRID, "steps": 40, "horizon": 8, "batch_size": 16, "max_steps": 10, "hold_out": ["*2"]}
SMALL |= {"key_flow": 0.05, "danger": 0.85}
RECORDED = Path(__file__).parents[2] / "datasets/coach"


def result(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return run(TrainConfig(**SMALL, proposer="screen", out=tmp_path_factory.mktemp("train"))).path


def test_training_leaves_a_whole_run(trained):
    own = result(trained)
    assert [(episode["scenario"], episode["steps"]) for episode in own["episodes"]] == [("0002", 10)]
    assert (own["survival"], own["held_out"], own["training"]["samples"]) == (1, True, 40)
    corrections = [json.loads(line) for line in (trained / "corrections.jsonl").read_text().splitlines()]
    assert len(corrections) == own["training"]["confirmed"] > 0
    assert all(c["better"]["reward"] > c["bad"]["reward"] and c["scenario"] != "0002" for c in corrections)
    assert own["training"]["adjustments"] > 0
    assert "Worked corrections" in (trained / "report.html").read_text()
    assert not (trained / "calls.jsonl").exists()


def test_a_run_that_is_cut_short_resumes_to_the_very_same_agent(trained, tmp_path, monkeypatch):
    def cut_short(progress, *_):
        if progress.samples > 24:
            assert progress.replay.tutored
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(job, "_report", cut_short)
        patch.setattr(job, "SAVE_EVERY_S", 0)
        patch.setattr(job, "monotonic", lambda: 0)
        with pytest.raises(KeyboardInterrupt):
            run(TrainConfig(**SMALL, proposer="screen", out=tmp_path))
    assert main(["resume", str(tmp_path)]) == 0
    for name in ("agent.safetensors", "corrections.jsonl", "adjustments.jsonl"):
        assert (tmp_path / name).read_bytes() == (trained / name).read_bytes()
    assert result(tmp_path)["training"] == result(trained)["training"]


def test_evaluating_a_run_gives_scenario_i_the_seed_s_plus_i(trained, tmp_path, capsys):
    words = f"coach evaluate {GRID} --agent {trained} --seed 5 --max-steps 4 --out {tmp_path}"
    assert main(words.split()) == 0
    assert [(e["scenario"], e["seed"]) for e in result(tmp_path)["episodes"]] == [
        ("0000", 5),
        ("0001", 6),
        ("0002", 7),
    ]
    assert "Survived 100.0%" in capsys.readouterr().out


def test_survival_is_counted_as_a_plain_grid2op_loop_counts_it(grid, tmp_path):
    config = EvaluateConfig(agent="do-nothing", only=["*february*"], seed=3, out=tmp_path)
    [episode] = result(run(config).path)["episodes"]
    grid.reset(grid.scenarios[1], 3)
    steps = 0
    while not grid.env.step(grid.env.action_space({}))[2]:
        steps += 1
    assert episode["steps"] == steps < episode["length"] == 864


def test_the_model_alone_acts_unchecked_and_its_words_stay_text(endpoint, tmp_path):
    endpoint.answer = lambda _: "ACTION: wait"
    model = {"model": "openai/<b>x", "api_base": endpoint.url}
    run(EvaluateConfig(env=GRID, agent="llm", danger=0.1, max_steps=2, only=["0000"], out=tmp_path, **model))
    assert (result(tmp_path)["llm_calls"], result(tmp_path)["simulations"]) == (2, 0)
    assert "<b>x" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"train {GRID} --proposer llm", "needs a model"),
        (f"train {GRID} --model replay/absent.jsonl", "absent.jsonl: no such file"),
        (f"train {GRID} --hold-out 000*", "leaves no scenario"),
        (f"train {GRID} --hold-out 7", "no scenario matches '7'"),
        (f"train {GRID} --scenarios {BUNDLED}/rte_case5_example/chronics", "rte_case5_example/chronics/00"),
        (f"evaluate {GRID} --agent gredy", "Did you mean 'greedy'"),
        (f"evaluate {GRID}", "for the grid l2rpn_neurips_2020_track1"),
        (
            f"compare {GRID} --saved {RECORDED}/proposers/overloads.json",
            "of the grid l2rpn_neurips_2020_track1",
        ),
        ("study --arms llm4teach", "needs a model"),
        ("train", "Name an environment"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(words, message, tmp_path, capsys):
    assert main(["coach", *words.split(), "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_saved_overloads_and_recorded_replies_repeat_a_comparison(endpoint, tmp_path):
    endpoint.answer = lambda m: (
        "<i>So:</i>\nACTION: "
        + m[-1]["content"].split("\n- substation", 1)[1].join(["substation", ""]).partition(" ->")[0]
    )
    words = f"coach compare {GRID} --danger 0.85 --proposers llm rule --out".split()
    live = f"{tmp_path}/live --overloads 3 --model openai/scripted --api-base {endpoint.url}"
    again = (
        f"{tmp_path}/again --saved {tmp_path}/live/overloads.json --model replay/{tmp_path}/live/calls.jsonl"
    )
    assert main(words + live.split()) == main(words + again.split()) == 0
    first, second = (result(tmp_path / name)["proposers"] for name in ("live", "again"))
    assert first["llm"]["confirmed"] > 0
    assert second["llm"] == first["llm"] | {"by": "recorded replies of openai/scripted"}
    assert second["rule"] == first["rule"]
    assert "&lt;i&gt;So:" in (tmp_path / "again/report.html").read_text()


def test_every_arm_of_the_paper_preset_has_valid_settings(tmp_path):
    from tercet_coach.study.job import _cell

    config = StudyConfig(preset="paper", steps=1, model="local/x")
    assert len({_cell(config, arm, 0, [], tmp_path).config.model_dump_json() for arm in ARMS}) == len(ARMS)
    assert "llm" not in StudyConfig(preset="paper").plan.arms


def test_gains_over_the_backbone_are_paired_by_seed():
    def runs(*survivals):
        rest = {"agent": "", "reward": 0, "simulations": 0, "decision_ms": None, "llm_calls": 0}
        return [{"survival": survival, **rest} for survival in survivals]

    gain = rows({"backbone": runs(0.1, 0.5, 0.8), "greedy": runs(0.2, 0.6, 0.9)})["greedy"]["survival_gain"]
    assert (gain["low"], gain["high"]) == pytest.approx((0.1, 0.1))


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and locks")
def test_a_killed_study_leaves_no_worker_and_resumes(trained, tmp_path):
    settings = tmp_path / "study.toml"
    settings.write_text("\n".join(f"{name} = {json.dumps(value)}" for name, value in SMALL.items()))
    words = (
        f"coach study --config {settings} --arms screen --seeds 2 --workers 1 --out {tmp_path}/study".split()
    )
    study = subprocess.Popen([sys.executable, "-c", "from tercet_core.cli import main; main()", *words])
    first = RunFolder(tmp_path / "study/screen-0")
    try:
        wait_for((first.path / "checkpoint.pt").exists)
    finally:
        study.send_signal(signal.SIGKILL)
        study.wait()
    wait_for(lambda: not first.is_held)
    assert first.record.status == "running"  # so the worker died, and did not finish

    assert main(["resume", str(tmp_path / "study")]) == 0
    assert (first.path / "agent.safetensors").read_bytes() == (trained / "agent.safetensors").read_bytes()
    arm = result(tmp_path / "study")["arms"]["screen"]
    assert (len(arm["survival"]["values"]), arm["samples"]) == (2, 40)
