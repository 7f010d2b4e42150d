"""`card.json`: what a tuned reader was trained on, and what it needs in order to run."""

import logging
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import read_json, require_format
from tercet_dispatch.request.tuned.labels import OUTPUTS
from tercet_llm.client.hub import cached_file, hub_file

logger = logging.getLogger("tercet.dispatch")

BASE_FILES = ("config.json", "tokenizer.json", "model.safetensors")


class Card(BaseModel):
    format: Literal[1] = 1
    base_model: str
    base_sha256: str
    phrases_sha256: str
    seed: int
    requests: int
    tokens: int
    cpu_seconds: float
    final_loss: float
    outputs: str  # the tagger's, in order
    words: str  # every word of the phrase bank's requirements


def read_card(folder: Path) -> Card:
    path = folder / "card.json"
    require_format(stored := read_json(path), 1, path)
    card = validated(Card, stored, path)
    if tuple(card.outputs.split()) != OUTPUTS:
        raise InputError(f"{path}: this reader was trained for another version of Tercet. Rebuild it.")
    return card


def base_folder(base_model: str) -> Path:
    if not cached_file(base_model, BASE_FILES[-1]):
        logger.info("Downloading the tuned reader's base model, %s. This happens once.", base_model)
    return [hub_file(base_model, file, "pass --reader rules") for file in BASE_FILES][-1].parent
