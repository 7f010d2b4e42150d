import json

import pytest

from tercet_core import RunFolder
from tercet_core.cli import main
from tercet_llm.finetune import export, read_examples

pytest.importorskip("tercet_dispatch")
pytest.importorskip("tercet_evolve")
pytest.importorskip("tercet_coach")


def write_lines(folder, name, lines):
    folder.write(name, "".join(json.dumps(line) + "\n" for line in lines))


def test_checked_dispatch_runs_are_exported_once_and_refused_ones_never(endpoint, tmp_path, capsys):
    def dispatch(out, request, *flags):
        return main(
            ["dispatch", "run", request, "--case", "valley", "--out", str(tmp_path / "runs" / out), *flags]
        )

    model = ["--model", "openai/scripted", "--api-base", endpoint.url]
    reading = {"said": [{"quote": "Least loss", "sentences": "Minimise line losses."}]}
    plan = {"quote": "at 7 pm", "sentences": "Plan from 19:00 to 19:15."}
    accepted = json.dumps({"said": [*reading["said"], plan]})
    endpoint.reply(json.dumps(reading), accepted, *[json.dumps(reading)] * 3)
    assert dispatch("repaired", "Least loss at 7 pm", *model) == 0
    assert dispatch("refused", "Least loss at 8 pm", *model) == 2
    assert dispatch("rules", "Least cost at 7 pm") == dispatch("twin", "Least cost at 7 pm") == 0

    out = tmp_path / "examples.jsonl"
    assert main(["llm", "export", str(tmp_path / "runs"), "--out", str(out)]) == 0
    by_model, by_rules = read_examples(out)
    assert by_model.messages[:-1] == endpoint.requests[1]["messages"]
    assert by_model.messages[-1]["content"] == accepted
    assert json.loads(by_rules.messages[-1]["content"]) == {"objective": "cost", "window": ["19:00", "19:15"]}
    assert "tuned reader" in by_rules.source

    capsys.readouterr()
    assert main(["llm", "export", str(tmp_path / "runs"), "--out", str(out)]) == 2
    assert main(["llm", "export", str(tmp_path / "runs" / "refused")]) == 2
    assert main(["llm", "export", str(tmp_path / "nowhere")]) == 2
    errors = capsys.readouterr().err
    assert all(words in errors for words in ("never overwritten", "no confirmed example", "not a run folder"))


def test_a_search_gives_the_designs_that_trained_and_beat_their_parents(tmp_path):
    def candidate(name, parents, returns, status="ok"):
        made = {"operator": "mutate", "repairs": 0, "source": f"{name} = 1\n"}
        return {"id": name, "parents": parents, "status": status, "returns": returns, **made}

    folder = RunFolder.create(tmp_path / "search", "evolve-search", {})
    candidates = [
        candidate("c000", [], [[10], [99]]),
        candidate("c001", ["c000"], [[11]]),
        candidate("c002", ["c000", "c001"], [[10.5]]),
        candidate("c003", ["c000"], [], "invalid"),
    ]
    write_lines(folder, "candidates.jsonl", candidates)
    calls = [
        {
            "format": 1,
            "label": f"mutate {c['id']}-0",
            "prompt": f"Design {c['id']}",
            "reply": f"```python\n{c['source']}```",
        }
        for c in candidates
    ]
    write_lines(folder, "calls.jsonl", calls)
    assert [example.messages[0]["content"] for example in export([folder.path])] == [
        "Design c000",
        "Design c001",
    ]


def test_coaching_gives_its_confirmed_moves_by_reward_and_none_from_a_scrambled_prompt(tmp_path, caplog):
    def correction(reply, confirmed=True):
        move = {"prompt": [{"role": "user", "content": "Which?"}], "reply": reply, "better": {"reward": 1}}
        return {"format": 1, "proposer": "a model", "confirmed": confirmed, **move}

    caplog.set_level("INFO", "tercet")
    RunFolder.create(tmp_path, "coach-study", {})
    RunFolder.create(tmp_path / "d", "coach-evaluate", {})
    train = RunFolder.create(tmp_path / "a", "coach-train", {"reward_temperature": 0.5})
    write_lines(train, "corrections.jsonl", [correction("A"), correction("B", confirmed=False)])
    scrambled = RunFolder.create(tmp_path / "b", "coach-train", {"scramble": True})
    write_lines(scrambled, "corrections.jsonl", [correction("C")])
    compare = RunFolder.create(tmp_path / "c", "coach-compare", {})
    trials = {"llm": correction("D"), "llm-scrambled": correction("E"), "llm-plain": None}
    rows = [{"format": 1, "proposer": name, "correction": c} for name, c in trials.items()]
    write_lines(compare, "trials.jsonl", rows)
    weights = {example.messages[-1]["content"]: example.weight for example in export([tmp_path])}
    assert weights == pytest.approx({"A": 7.389056, "D": 2.718282})
    assert "of the kind coach-evaluate." in caplog.text
