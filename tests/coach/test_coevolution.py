import json

import pytest
from pydantic import ValidationError

from tercet_coach import run
from tercet_coach.config import StudyConfig, TrainConfig
from tercet_coach.store import read_rows
from tercet_coach.train.coevolution import rounds
from tercet_coach.train.coevolution.exam import Exam
from tercet_core import InputError, RunFolder
from tercet_llm.finetune import export

SMALL = {"coevolve": True, "steps": 24, "horizon": 6, "exam_states": 3, "tutor_budget": 8, "critic": False}
SMALL |= {"max_steps": 2, "batch_size": 8}


def test_only_an_adapter_that_does_better_takes_over_and_a_kill_loses_no_round(
    tiny_model, tmp_path, monkeypatch
):
    def sit(exam, client):
        """The real exam, with its marks replaced so that the second adapter wins and the others lose."""
        if len(marks) == 2 and not killed:
            killed.append(True)
            raise KeyboardInterrupt
        return real_sit(exam, client) | {"confirmed": marks.pop(0)}

    def train_adapter(model, examples, out, options):
        tuned.append((model, out.name))
        return real_train(model, examples, out, options)

    marks, killed, tuned = [0.5, 0.4, 0.6, 0.55], [], []
    real_sit, real_train = Exam.sit, rounds.train_adapter
    monkeypatch.setattr(Exam, "sit", sit)
    monkeypatch.setattr(rounds, "train_adapter", train_adapter)
    every_round = SMALL | {"horizon": 2, "steps": 40}  # meets an overload that gives an example
    config = TrainConfig(**every_round, model=tiny_model, seed=1, out=(out := tmp_path / "run"))
    with pytest.raises(KeyboardInterrupt):
        run(config)
    run(config, folder=RunFolder(out))

    summary = json.loads((out / "result.json").read_text())["coevolution"]
    assert [row["kept"] for row in summary["rounds"]] == [True, False, True, False]
    adapters = [f"local/{out}/coevolution/round-{number}" for number in (1, 2)]
    assert tuned == [(tiny_model, "round-1"), (adapters[0], "round-2"), (adapters[1], "round-3")]
    assert list(dict.fromkeys(call["model"] for call in read_rows(out / "calls.jsonl"))) == [
        tiny_model,
        adapters[1],
    ]
    controls = summary["controls"]
    assert (
        controls["the menu's best, by simulation"]["reward"]
        > controls["random picks from the menu"]["reward"]
    )
    page = (out / "report.html").read_text()
    assert "tutor after round 3" in page
    assert f"Tutor: {tiny_model}, fine-tuned as it coached" in page

    confirmed = [row for row in read_rows(out / "corrections.jsonl") if row["confirmed"]]
    assert {e.messages[-1]["content"] for e in export([out])} == {row["reply"] for row in confirmed}


def test_a_damaged_adapter_is_named_and_starting_again_forgets_its_round(tiny_model, tmp_path):
    config = TrainConfig(
        **SMALL | {"exam_states": 1}, tuning_rounds=1, model=tiny_model, seed=1, out=tmp_path
    )
    folder = run(config)
    weights = tmp_path / "coevolution/round-1/adapter_model.safetensors"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-8])
    with pytest.raises(
        InputError, match=r"round-1/adapter_model.safetensors: is damaged.*Delete .*checkpoint.pt"
    ):
        run(config, folder=folder)
    (tmp_path / "checkpoint.pt").unlink()
    run(config, folder=folder)
    assert weights.read_bytes() == whole


@pytest.mark.parametrize(
    "content", ['{"scenarios": [], "questions": [], "controls": {}}', '{"format": 1}', "{"]
)
def test_a_damaged_exam_is_named_with_the_remedy(tmp_path, content):
    (tmp_path / "exam.json").write_text(content)
    with pytest.raises(InputError, match=r"exam.json.*Delete it"):
        Exam.read(tmp_path / "exam.json")


def test_the_exams_scenarios_are_a_quarter_of_those_trained_on():
    assert rounds.exam_scenarios(list("abcdefgh")) == ["b", "f"]


@pytest.mark.parametrize("model", [None, "openai/gpt-4o"])
def test_it_needs_a_local_model(model):
    with pytest.raises(ValidationError, match="needs a model"):
        TrainConfig(coevolve=True, model=model)
    with pytest.raises(ValidationError, match="needs a model"):
        StudyConfig(arms=["coevolve"], model=model)
    assert "coevolve" not in StudyConfig(preset="paper", model=model).plan.arms
