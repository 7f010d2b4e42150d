"""What a model can learn from coaching: its own proposals that simulation confirmed."""

import math
from collections.abc import Iterator
from typing import Any

from tercet_coach.store import read_rows
from tercet_core import RunFolder
from tercet_llm.finetune import Example


def examples(folder: RunFolder) -> Iterator[Example]:
    temperature = folder.record.config.get("reward_temperature", 1.0)
    for correction in _corrections(folder):
        if correction["confirmed"] and correction["prompt"]:  # a control has no prompt
            yield Example.of(
                correction["prompt"],
                correction["reply"],
                source=f"coach move by {correction['proposer']}, confirmed by simulation",
                weight=weight_of(correction["better"]["reward"], temperature),
            )


def remedies(folder: RunFolder) -> Iterator[Example]:
    """Those with which a lost drill was survived, unless waiting did as much."""
    for episode in read_rows(folder.path / "drills.jsonl", ("lessons",)):
        for lesson in episode["lessons"]:
            if lesson["remedy"] is not None and not lesson["waiting_saves"]:
                source = f"coach remedy by {lesson['proposer']}, confirmed by simulation"
                yield Example.of(lesson["prompt"], lesson["reply"], source=source)


def _corrections(folder: RunFolder) -> list[dict[str, Any]]:
    """Without those that 0.1.0 got from scrambled prompts, whose figures did not confirm the move."""
    if folder.record.kind == "coach-compare":  # only its trials say which prompt was used
        trials = read_rows(folder.path / "trials.jsonl", ("proposer", "correction"))
        return [t["correction"] for t in trials if t["correction"] and t["proposer"] != "llm-scrambled"]
    if folder.record.config.get("scramble"):
        return []
    return read_rows(folder.path / "corrections.jsonl", ("confirmed", "prompt", "reply", "better"))


def weight_of(reward: float, temperature: float) -> float:
    """exp(reward / temperature), as in the agent's batches, within what an example may weigh."""
    return math.exp(min(max(reward / temperature, -10), 10))
