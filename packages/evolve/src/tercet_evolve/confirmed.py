"""What a model can learn from a search: its designs that trained, and did better than their parents."""

from collections.abc import Iterator
from pathlib import Path

from tercet_core import RunFolder
from tercet_core.files import check_format, read_json_lines, reading_back
from tercet_evolve.designer.model import program_in
from tercet_evolve.store import FORMAT
from tercet_llm.finetune import Example, replies_of


def examples(folder: RunFolder) -> Iterator[Example]:
    """A study has one log for the searches in all its subfolders."""
    confirmed = [design for path in folder.path.rglob("candidates.jsonl") for design in _confirmed(path)]
    for reply in replies_of(folder):
        if any(label == reply.label and _gives(reply.text, *sources) for label, *sources in confirmed):
            yield reply.example("evolve design", "PPO training")


def _gives(reply: str, parent: str, source: str) -> bool:
    try:
        return program_in(reply, parent).strip() == source.strip()
    except ValueError:
        return False


def _confirmed(path: Path) -> Iterator[tuple[str, str, str]]:
    """The label of the call that wrote each, its first parent, and itself. All are compared on rung 1."""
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
            parent = next((c["source"] for c in candidates if c["id"] in line["parents"][:1]), "")
            yield f"{line['operator']} {line['id']}-{line['repairs']}", parent, line["source"]
