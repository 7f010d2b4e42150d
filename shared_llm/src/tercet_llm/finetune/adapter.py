"""Reading back an adapter that Tercet trained: whether it is whole, and which prompts it has met."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tercet_core.errors import validated
from tercet_core.files import read_json, reading_back, require_format
from tercet_llm.client.adapter import CARD, PEFT_WEIGHTS, AdapterCard, base_of

FORMAT = 1
PROMPTS = "prompts.json"


class PromptSplit(BaseModel):
    """The hashes of the prompts on each side, over all of an adapter's trainings."""

    format: Literal[1] = 1
    trained_on: list[str] = []
    held_out: list[str] = []


def prompts_of(folder: Path) -> PromptSplit:
    """Empty for a base model, and for an adapter that keeps no such list."""
    if not (path := folder / PROMPTS).is_file():
        return PromptSplit()
    with reading_back(path, "Restore it, or delete it and give --held-out 0."):
        stored = read_json(path)
        require_format(stored, FORMAT, path)
        return validated(PromptSplit, stored, path)


def whole_adapter(folder: Path, remedy: str) -> AdapterCard:
    """Its card, or an error that names the damaged file and ends with the `remedy`."""
    from safetensors import safe_open

    with reading_back(folder / PEFT_WEIGHTS, remedy):
        stored = read_json(folder / CARD)
        require_format(stored, FORMAT, folder / CARD)
        base_of(folder)
        with safe_open(folder / PEFT_WEIGHTS, "np"):  # checks the file's length against its header
            return validated(AdapterCard, stored, folder / CARD)
