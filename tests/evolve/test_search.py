import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tercet_core.cli import main
from tercet_evolve.program.source import MANUAL

ECHO = "evolve_toys:Echo --episodes 2 --horizon 10"
SMALL = f"{ECHO} --steps 200"
MUTATE = f"evolve search {ECHO} --steps 600 --candidates 8 --fresh-seeds 2 --seed 1"  # long enough to stop
EDIT = "Wider.\n<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE"
RATIONALE = "Try <script>alert(1)</script> width."


def reply(source):
    return f"{RATIONALE}\n```python\n{source}```"


def asked_number(messages):
    content = messages[0]["content"]
    text = content if isinstance(content, str) else content[0]["text"]
    if text.startswith("You keep the notes"):
        return -1, text
    return int(re.search(r"Yours is number (\d+)|Write c(\d+)", text)[0].split()[-1].lstrip("c")), text


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("search")
    assert main([*MUTATE.split(), "--workers", "1", "--out", str(out)]) == 0
    return out


def test_a_search_with_no_model_mutates_halves_and_proves(unbroken, read):
    lines, result = read(unbroken / "candidates.jsonl"), read(unbroken / "result.json")
    assert [line["id"] for line in lines] == [f"c00{n}" for n in range(8)]
    assert [line["operator"] for line in lines[:4]] == ["manual", "initialise", "initialise", "initialise"]
    assert all(
        line["parents"] and set(line["parents"]) <= {"c000", "c001", "c002", "c003"} for line in lines[4:]
    )
    assert sorted(line["rung"] for line in lines) == [1] * 6 + [3] * 2
    assert result["best"]["fitness"] == max(line["fitness"] for line in lines if line["rung"] == 3)
    assert result["designer"] == "the mutator (no model)"
    assert result["fresh_seeds"] == [1500, 1501]
    assert len(result["winner"]["returns"]) == len(result["manual"]["returns"]) == 2
    best = next(line for line in lines if line["id"] == result["best"]["id"])
    assert (unbroken / "best.py").read_text().startswith(best["source"])
    assert (unbroken / "best.safetensors").exists()
    assert (unbroken / "report.html").read_text().count("<svg") == 6


def living_members(group):
    living = []
    for process in psutil.process_iter(["status"]):
        with suppress(ProcessLookupError):
            if process.info["status"] != "zombie" and os.getpgid(process.pid) == group:
                living.append(process)
    return living


def wait_until(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_after_ctrl_c_and_kill_9_no_worker_is_left_and_resume_ends_as_an_unbroken_run(unbroken, tercet, read):
    # A shell's background jobs inherit an ignored Ctrl-C.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{heed}; import sys, tercet_core.cli as cli; sys.exit(cli.main())"]
    options = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, "start_new_session": True}
    stages = [
        (f"{MUTATE} --workers 2 --out run", 7, lambda pid: os.killpg(pid, signal.SIGINT), 130),
        ("resume run", 16, lambda pid: os.kill(pid, signal.SIGKILL), -9),
    ]
    for line, trials, stop, status in stages:
        with subprocess.Popen(
            [*command, *line.split()], stderr=subprocess.PIPE, text=True, **options
        ) as process:
            wait_until(lambda trials=trials: len(list(Path("run/trials").glob("*.json"))) >= trials, process)
            os.kill(process.pid, signal.SIGSTOP)
            assert "still going" in tercet("resume run")[2]
            stop(process.pid)
            os.kill(process.pid, signal.SIGCONT)
            assert process.wait() == status
            wait_until(lambda: not living_members(process.pid))
            assert "Traceback" not in process.stderr.read()
    assert tercet("resume run")[0] == 0
    for name in ("candidates.jsonl", "result.json", "best.py", "best.safetensors"):
        assert Path("run", name).read_bytes() == (unbroken / name).read_bytes()


def test_a_model_is_told_of_failures_repairs_them_and_can_be_resumed_and_replayed(
    tercet, endpoint, network, read
):
    def answer(messages):
        number, repairing = asked_number(messages)[0], len(messages) > 1
        good = network(width=4 * 2**number if number > 0 else 1)
        return {
            1: reply(good if repairing else network("value = value[:, None]")),
            2: reply(network("if self.calls > 20:\n    1 / 0")),
            3: "I would rather not.",
            -1: "- Width helps.",
            5: EDIT.format("" if repairing else "no such line", "PPO = {'clip': 0.3}"),
            4: reply(good if repairing else network(width=8).replace("critic", "judge")),
        }.get(number, reply(good))

    endpoint.answer = answer
    line = f"evolve search {SMALL} --candidates 7 --rungs 2 --fresh-seeds 0 --repairs 1 --feedback rich"
    line += " --workers 1"
    live = ("--model", "openai/scripted", "--api-base", endpoint.url)
    endpoint.fail(401, "no such key")
    assert tercet(line, *live, "--out", "run")[0] != 0
    assert tercet("resume run")[0] == 0

    lines, calls = read("run/candidates.jsonl"), read("run/calls.jsonl")
    assert [line["status"] for line in lines] == ["ok", "ok", "crashed", "invalid", "ok", "ok", "ok"]
    assert [line["repairs"] for line in lines] == [0, 1, 0, 1, 1, 1, 0]
    assert lines[2]["fitness"] is lines[3]["fitness"] is None
    prompts = {call["label"].split()[1]: call["prompt"][-1]["content"] for call in calls}
    assert "value has the shape [7, 1]" in prompts["c001-1"]
    assert "same program as c001" in prompts["c004-1"]
    assert "occur 0 times" in prompts["c005-1"]
    assert lines[5]["source"].startswith(lines[int(lines[5]["parents"][0][1:])]["source"])
    assert lines[5]["rationale"] == "Wider."
    for part in (
        "- Width helps.",
        "| gae_lambda | 0.9 | 0.0 to 1.0 |",
        "Repeat the number",
        "ZeroDivisionError",
        RATIONALE,
        "# Parent",
        "Learning curve",
        "entropy",
    ):
        assert part in prompts["c005-0"]
    page = Path("run/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page

    asked = len(endpoint.requests)
    assert tercet("resume run --final-steps 300 --rungs 3")[0] == 0
    assert len(endpoint.requests) == asked

    status, out, _ = tercet(line, "--model", "replay/run/calls.jsonl", "--out", "again")
    assert (status, read("again/candidates.jsonl")) == (0, lines)
    assert "recorded replies of openai/scripted" in out


def test_a_study_gives_every_method_the_same_budget_and_seeds(tercet, endpoint, network, read):
    def answer(messages):
        number, text = asked_number(messages)
        if "class Policy" in text:
            return reply(f"class Policy:\n    def act(self, obs):\n        return obs * {1 - number / 8}\n")
        return reply(network(width=4 * 2 ** abs(number)))

    endpoint.answer = answer
    line = (
        f"evolve study {SMALL} --candidates 4 --population 2 --rungs 2 --fresh-seeds 2 --images --workers 1"
    )
    status, out, _ = tercet(line, "--model", "openai/scripted", "--api-base", endpoint.url, "--out", "run")
    assert status == 0
    methods = read("run/result.json")["methods"]
    assert list(methods) == ["evom", "random", "mutate", "rich", "mles", "tuned"]
    assert all(2400 <= own["search_steps"] <= 2600 for own in methods.values())  # 4×200 + 2×2×400 + scoring
    assert all(read(f"run/{method}/run.json")["seeds"] == [0, 1, 2, 500, 501] for method in methods)
    assert not any(line["parents"] for line in read("run/random/candidates.jsonl"))
    assert methods["mles"]["winner"]["returns"] == [10, 10]
    assert re.search(r"MLES +10 \[10, 10\] .* too few seeds", out)

    texts = [asked_number(request["messages"])[1] for request in endpoint.requests]
    assert len(set(texts)) == len(texts)  # methods share a reply, or a replay could not tell theirs apart
    assert "Drawn by Optuna" in read("run/tuned/candidates.jsonl")[3]["rationale"]
    assert "× tuned" in out
    assert sum("Learning curve" in text for text in texts) == 2  # the rich search's second generation
    shown = [request["messages"][0]["content"] for request in endpoint.requests]
    with_plots = [parts for parts in shown if isinstance(parts, list)]
    assert len(with_plots) == 2
    assert "Observation means" in with_plots[0][0]["text"]
    assert with_plots[0][1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


def test_a_method_whose_every_candidate_fails_is_reported_and_the_study_goes_on(tercet, endpoint, read):
    endpoint.answer = lambda messages: ""
    line = f"evolve study {SMALL} --methods mles mutate --candidates 2 --rungs 1 --fresh-seeds 2 --workers 1"
    status, out, _ = tercet(line, "--model", "openai/scripted", "--api-base", endpoint.url, "--out", "run")
    assert (status, list(read("run/result.json")["methods"])) == (0, ["mutate", "tuned"])
    assert "mles: no candidate finished. c000, invalid: The reply holds no complete" in out


def test_a_spent_call_cap_can_be_raised_on_resume(tercet, endpoint, network, read):
    endpoint.answer = lambda messages: reply(network(width=10 * asked_number(messages)[0]))
    line = f"evolve search {SMALL} --candidates 3 --rungs 1 --fresh-seeds 0 --workers 1 --max-calls 1"
    assert tercet(line, "--model", "openai/scripted", "--api-base", endpoint.url, "--out", "run")[0] == 1
    assert "--max-calls: Input should be greater" in tercet("resume run --max-calls -1")[2]
    assert tercet("resume run --max-calls 2")[0] == 0
    assert (len(endpoint.requests), read("run/run.json")["config"]["max_calls"]) == (2, 2)


def test_a_manual_design_over_the_cap_is_still_the_baseline(tercet, endpoint, network, read):
    endpoint.answer = lambda messages: reply(network())
    line = f"evolve search {SMALL} --candidates 2 --rungs 1 --fresh-seeds 2 --workers 1 --max-parameters 100"
    assert tercet(line, "--model", "openai/scripted", "--api-base", endpoint.url, "--out", "run")[0] == 0
    result = read("run/result.json")
    assert result["best"]["id"] == "c001"
    assert None not in result["manual"]["returns"]


def test_a_run_that_the_environment_stopped_resumes_once_it_is_mended(tercet, monkeypatch, read):
    Path("envs").mkdir()
    code = "from evolve_toys import Echo\nclass Env(Echo):\n def show(self):\n  {}\n  return super().show()\n"
    Path("envs/mended.py").write_text(code.format("assert self.steps < 3"))
    status, _, err = tercet("evolve train envs/mended.py:Env --steps 200 --episodes 1 --out run")
    assert (status, "(mended.py, line 4)" in err) == (1, True)
    Path("envs/mended.py").write_text(code.format("pass"))
    monkeypatch.chdir("envs")  # the run remembers where it started
    assert tercet("resume ../run")[0] == 0
    assert read("run/result.json")["status"] == "ok"


def test_a_nan_from_the_environment_is_named_and_the_run_resumes_once_it_is_mended(tercet):
    Path("nan_env.py").write_text("from evolve_toys import LateRewardNan as Env")
    status, _, err = tercet("evolve train nan_env:Env --steps 200 --episodes 1 --out run")
    assert (status, "The environment gave a reward of nan at step 7 of an episode" in err) == (1, True)
    Path("nan_env.py").write_text("from evolve_toys import Echo as Env")
    assert tercet("resume run")[0] == 0


def test_a_finished_search_is_extended_and_keeps_all_that_it_had(unbroken, tercet, read):
    shutil.copytree(unbroken, "run")
    Path("run/run.json").write_text(json.dumps(read("run/run.json") | {"started_in": None}))
    before = {path: path.read_bytes() for path in Path("run/trials").iterdir()}
    status, out, _ = tercet("resume run --candidates 9 --fresh-seeds 3 --long-seeds 2")
    lines, result = read("run/candidates.jsonl"), read("run/result.json")
    assert [line["source"] for line in lines[:8]] == [
        line["source"] for line in read(unbroken / "candidates.jsonl")
    ]
    assert (status, len(lines), read("run/run.json")["seeds"][-3:]) == (0, 9, [1500, 1501, 1502])
    assert len(result["long"]["winner"]["returns"]) == 2
    assert list(Path("run/trials").glob("*-7200-1500-*.json"))
    assert "At 4 times the steps" in out
    assert "can be raised, not lowered" in tercet("resume run --candidates 3")[2]
    assert (read("run/candidates.jsonl"), read("run/run.json")["config"]["candidates"]) == (lines, 9)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_users_network_is_the_bar_and_the_change_that_beats_it_is_found(tercet, endpoint, network, read):
    deaf = network("mean = mean * 1e-6 + 1")
    Path("mine.py").write_text(deaf)
    better = deaf.replace("1e-6 + 1", "0.5").replace("nn.Tanh()", "nn.ELU()")
    endpoint.answer = lambda messages: reply(better)
    line = f"evolve search {ECHO} --episodes 20 --steps 400 --candidates 2 --rungs 1 --workers 1"
    line += " --baseline mine.py"
    status, out, _ = tercet(line, "--model", "openai/scripted", "--api-base", endpoint.url, "--out", "run")
    assert (status, read("run/candidates.jsonl")[0]["source"]) == (0, deaf)
    assert "the winner beats the baseline" in out
    assert re.search(r"<h1>.*the winner beats the baseline", Path("run/report.html").read_text())
    scale, activation = read("run/result.json")["changes"]
    assert (scale["change"], "ELU" in activation["change"]) == ("mean = mean * 0.5", True)
    assert scale["gain"]["low"] > 0.5 > abs(activation["gain"]["value"])

    Path("mine.py").write_text("changed")  # the run has its own copy
    assert tercet("resume run --redo")[0] == 0


def test_a_baseline_that_cannot_train_is_named(tercet, network):
    Path("mine.py").write_text(network("value = value[:, None]"))
    status, _, err = tercet(f"evolve search {SMALL} --baseline mine.py --out run")
    assert (status, "--baseline mine.py: invalid. For 7 observations" in err) == (2, True)


def test_the_papers_search_changes_no_setting_and_keeps_no_notes(tercet, endpoint, network, read):
    def answer(messages):
        number = asked_number(messages)[0]
        return reply(network(width=10 + number) + "PPO = {'clip': 0.3}\n" * (len(messages) == 1))

    endpoint.answer = answer
    line = f"evolve search {SMALL} --candidates 3 --population 2 --rungs 1 --fresh-seeds 0 --strategy paper"
    assert tercet(line, "--model", "openai/scripted", "--api-base", endpoint.url, "--out", "run")[0] == 0
    calls = read("run/calls.jsonl")
    assert [call["label"] for call in calls] == [
        "initialise c001-0",
        "initialise c001-1",
        "mutate c002-0",
        "mutate c002-1",
    ]
    assert "may not change PPO's settings" in calls[1]["prompt"][-1]["content"]


def test_a_study_of_several_searches_sets_each_method_beside_optuna(tercet, read):
    line = f"evolve study {SMALL} --methods mutate plain --candidates 2 --rungs 1 --fresh-seeds 2 --workers 1"
    assert tercet(line, "--out", "run")[0] == 0
    status, out, _ = tercet("resume run --searches 2")
    result = read("run/result.json")
    assert (status, result["further_searches"][0]["fresh_seeds"]) == (0, [1500, 1501])
    over = result["over_searches"]
    assert over["tuned"]["each"] == [
        read(f"run/{name}/result.json")["winner"]["iqm"]["value"] for name in ("tuned", "tuned-1")
    ]
    gains = [a - b for a, b in zip(over["mutate"]["each"], over["tuned"]["each"], strict=True)]
    assert over["mutate"]["over"]["tuned"]["difference"]["value"] == pytest.approx(sum(gains) / 2)
    assert read("run/plain/candidates.jsonl")[0]["source"] == MANUAL
    assert "over tuned" in out
