"""What a model can learn from a search: its designs that trained, and did better than their parents."""

from collections.abc import Iterator
from pathlib import Path

from tercet_core import RunFolder
from tercet_core.files import check_format, read_json_lines, reading_back
from tercet_evolve.store import FORMAT
from tercet_llm import code_block
from tercet_llm.finetune import Example, replies_of


def examples(folder: RunFolder) -> Iterator[Example]:
    """A study has one log for the searches in all its subfolders."""
    confirmed = {design for path in folder.path.rglob("candidates.jsonl") for design in _confirmed(path)}
    for reply in replies_of(folder):
        code = code_block(reply.text) or code_block(reply.text, "") or ""
        if (reply.label, code.strip()) in confirmed:
            yield reply.example("evolve design", "PPO training")


def _confirmed(path: Path) -> Iterator[tuple[str, str]]:
    """The label of the call that wrote each, and its source. All are compared on the first rung."""
    candidates = []
    with reading_back(path, "`tercet resume --redo` writes it again."):
        for number, line in read_json_lines(path):
            check_format(line, FORMAT, f"{path}, line {number}")
            if line["status"] == "ok" and line["returns"]:
                candidates.append(line)
    first_rung = {line["id"]: sum(line["returns"][0]) / len(line["returns"][0]) for line in candidates}
    for line in candidates:
        if all(
            first_rung[line["id"]] > first_rung[parent] for parent in line["parents"] if parent in first_rung
        ):
            yield f"{line['operator']} {line['id']}-{line['repairs']}", line["source"].strip()
