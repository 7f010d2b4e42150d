import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from tercet_coach import CompareConfig, EvaluateConfig, TrainConfig, run
from tercet_coach.grid.environment import BUNDLED
from tercet_coach.store import read_rows
from tercet_coach.study.cell import Cell, run_cell
from tercet_core import InputError, RunFolder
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


def test_an_episodes_discounts_multiply_to_gamma_for_each_step_of_its_horizon(trained):
    stored = torch.load(trained / "checkpoint.pt")["replay"]["own"]
    steps = [
        round(math.log(discount, 0.95), 6) if discount else None for *_, discount, _ in stored["numbers"]
    ]
    is_calm = (stored["states"][-1][::2].sum(1) == 1).tolist()
    assert {k for k, calm in zip(steps, is_calm, strict=True) if not calm} <= {1, None}
    assert max(filter(None, steps)) > 1
    passed = 0
    for k in steps:  # no transition straddles the end of an episode, and only a blackout ends one early
        assert passed + (k or 1) <= SMALL["horizon"]
        passed = (passed + k) % SMALL["horizon"] if k else 0


def test_a_run_that_is_cut_short_resumes_to_the_very_same_agent(trained, tmp_path, cut_short):
    progress = cut_short(TrainConfig(**SMALL, proposer="screen", out=tmp_path))
    assert progress.replay.tutored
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
    shown = capsys.readouterr()
    assert "Survived 100.0%" in shown.out
    assert "cut at 4 steps" in shown.out
    assert "cut at 4 steps" in (tmp_path / "report.html").read_text()
    assert RunFolder(tmp_path).record.config["danger"] == 0.85  # the agent's own


def test_an_evaluation_resumes_only_on_the_scenarios_that_it_began_with(tmp_path):
    config = EvaluateConfig(env=GRID, agent="do-nothing", max_steps=1, only=["0001"], out=tmp_path)
    folder = run(config)
    with pytest.raises(InputError, match="scenarios have changed since this run played 0001"):
        run(config.model_copy(update={"only": []}), folder=folder)


@pytest.mark.parametrize(
    ("line", "message"), [('{"format": 2}', "has format 2"), ("{}", "is damaged"), ("7", "is damaged")]
)
def test_a_stored_line_that_cannot_be_used_is_named(tmp_path, line, message):
    (tmp_path / "rows.jsonl").write_text(f'{{"steps": 1}}\n{line}')
    with pytest.raises(InputError, match=f"line 2: {message}"):
        read_rows(tmp_path / "rows.jsonl", ["steps"])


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
        (f"evaluate {GRID} --agent sac", "for the grid l2rpn_neurips_2020_track1"),
        (
            f"compare {GRID} --saved {RECORDED}/proposers/overloads.json",
            "of the grid l2rpn_neurips_2020_track1",
        ),
        ("study --arms llm4teach", "needs a model"),
        ("train", "ENV is missing"),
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
    words = f"coach compare {GRID} --danger 0.85 --proposers llm rule screen --out".split()
    live = f"{tmp_path}/live --overloads 3 --model openai/scripted --api-base {endpoint.url}"
    again = (
        f"{tmp_path}/again --saved {tmp_path}/live/overloads.json --model replay/{tmp_path}/live/calls.jsonl"
    )
    assert main(words + live.split()) == main(words + again.split()) == 0
    first, second = (result(tmp_path / name)["proposers"] for name in ("live", "again"))
    assert first["llm"]["confirmed"] > 0
    assert second["llm"] == first["llm"] | {"by": "recorded replies of openai/scripted"}
    assert second["rule"] == first["rule"]
    over_screen = result(tmp_path / "again")["over_screen"]["rule"]["mean"]
    assert over_screen == pytest.approx(first["rule"]["gain"] - first["screen"]["gain"])
    assert "&lt;i&gt;So:" in (tmp_path / "again/report.html").read_text()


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


def flip_a_weight(path):
    data = bytearray(path.read_bytes())
    weight = torch.load(path)["sac"]["network"]["actor.0.weight"]
    data[data.index(weight.numpy().tobytes())] ^= 1
    path.write_bytes(data)


def drop_the_format(path):
    torch.save({key: value for key, value in torch.load(path).items() if key != "format"}, path)


@pytest.mark.parametrize("damage", [flip_a_weight, drop_the_format])
def test_a_damaged_checkpoint_is_named_with_the_remedy(trained, tmp_path, damage):
    folder = RunFolder(shutil.copytree(trained, tmp_path / "run"))
    damage(folder.path / "checkpoint.pt")
    with pytest.raises(InputError, match=r"checkpoint.pt: is damaged.* Delete it"):
        run(folder.settings(TrainConfig), folder=folder)


def test_a_study_writes_a_finished_runs_damaged_result_again(tmp_path):
    config = EvaluateConfig(env=GRID, agent="do-nothing", max_steps=1, only=["0001"], out=tmp_path)
    whole = result(run(config).path)
    (tmp_path / "result.json").write_text("{")
    assert (
        run_cell(None, Cell("do-nothing", 0, config))[1]["episodes"][0]["reward"]
        == whole["episodes"][0]["reward"]
    )


def test_saved_overloads_that_name_no_format_are_refused(tmp_path):
    saved = json.loads((RECORDED / "proposers/overloads.json").read_text())
    del saved["format"]
    (path := tmp_path / "overloads.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match="format: is missing"):
        run(CompareConfig(saved=path, env=GRID, out=tmp_path / "run"))
