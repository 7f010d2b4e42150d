import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tercet_core.cli import main

ECHO = "evolve_toys:Echo --episodes 2 --horizon 10"
SMALL = f"{ECHO} --steps 200"
MUTATE = f"evolve search {ECHO} --steps 600 --candidates 8 --fresh-seeds 2 --seed 1"  # long enough to stop
RATIONALE = "Try <script>alert(1)</script> width."


def reply(source):
    return f"{RATIONALE}\n```python\n{source}```"


def asked_number(messages):
    content = messages[0]["content"]
    text = content if isinstance(content, str) else content[0]["text"]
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
    assert result["designer"] == "the structural mutator (no model)"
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
        good = network(width=10 + number)
        return {
            1: reply(good if repairing else network("value = value[:, None]")),
            2: reply(network("if self.calls > 20:\n    1 / 0")),
            3: "I would rather not.",
            4: reply(good if repairing else network(width=11).replace("critic", "judge")),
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
    assert [line["repairs"] for line in lines] == [0, 1, 0, 1, 1, 0, 0]
    assert lines[2]["fitness"] is lines[3]["fitness"] is None
    prompts = {call["label"].split()[1]: call["prompt"][-1]["content"] for call in calls}
    assert "value has the shape [7, 1]" in prompts["c001-1"]
    assert "same program as c001" in prompts["c004-1"]
    for part in (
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

    status, out, _ = tercet(line, "--model", "replay/run/calls.jsonl", "--out", "again")
    assert (status, read("again/candidates.jsonl")) == (0, lines)
    assert "recorded replies of openai/scripted" in out


def test_a_study_gives_every_method_the_same_budget_and_seeds(tercet, endpoint, network, read):
    def answer(messages):
        number, text = asked_number(messages)
        if "class Policy" in text:
            return reply(f"class Policy:\n    def act(self, obs):\n        return obs * {1 - number / 8}\n")
        return reply(network(width=10 + number))

    endpoint.answer = answer
    line = (
        f"evolve study {SMALL} --candidates 4 --population 2 --rungs 2 --fresh-seeds 2 --images --workers 1"
    )
    status, out, _ = tercet(line, "--model", "openai/scripted", "--api-base", endpoint.url, "--out", "run")
    assert status == 0
    methods = read("run/result.json")["methods"]
    assert list(methods) == ["evom", "random", "mutate", "rich", "mles"]
    assert all(2400 <= own["search_steps"] <= 2600 for own in methods.values())  # 4×200 + 2×2×400 + scoring
    assert all(read(f"run/{method}/run.json")["seeds"] == [0, 1, 2, 500, 501] for method in methods)
    assert not any(line["parents"] for line in read("run/random/candidates.jsonl"))
    assert methods["mles"]["winner"]["returns"] == [10, 10]
    assert re.search(r"MLES +10 \[10, 10\] .* too few seeds", out)

    texts = [asked_number(request["messages"])[1] for request in endpoint.requests]
    assert len(set(texts)) == len(texts)  # methods share a reply, or a replay could not tell theirs apart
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
    assert (status, list(read("run/result.json")["methods"])) == (0, ["mutate"])
    assert "mles: no candidate finished. c000, invalid: The reply holds no complete" in out


def test_a_spent_call_cap_can_be_raised_on_resume(tercet, endpoint, network, read):
    endpoint.answer = lambda messages: reply(network(width=10 + asked_number(messages)[0]))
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
