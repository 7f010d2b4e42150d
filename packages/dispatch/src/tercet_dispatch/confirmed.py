"""What a model can learn from a dispatch run that ended in a checked schedule."""

import json
from collections.abc import Iterator

from tercet_core import RunFolder
from tercet_core.files import read_json
from tercet_llm import Message
from tercet_llm.finetune import Example, replies_of

SPEC_TASK = "Write this dispatch request for the feeder {case} as a JSON spec."
# Only the last reply under each label was accepted. Those before it were sent back for repair.
_CONFIRMED_BY = {"extractor": "the audit and a checked schedule", "programmer": "the AC check"}


def examples(folder: RunFolder) -> Iterator[Example]:
    if folder.record.status != "done" or not (folder.path / "schedule.csv").is_file():
        return
    result = read_json(folder.path / "result.json")
    last = {reply.label: reply for reply in replies_of(folder)}
    for label, check in _CONFIRMED_BY.items():
        if reply := last.get(label):
            yield reply.example(f"dispatch {label}", check)
    if result["request"] and "extractor" not in last and "after" not in result:  # "the same" says too little
        spec = {key: value for key, value in read_json(folder.path / "spec.json").items() if key != "format"}
        task = Message(role="system", content=SPEC_TASK.format(case=result["case"]))
        yield Example.of(
            [task, Message(role="user", content=result["request"])],
            json.dumps(spec, ensure_ascii=False),
            source=f"dispatch spec by {result['reader']}, confirmed by a checked schedule",
        )
