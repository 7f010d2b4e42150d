"""An adapter's folder: PEFT's own files, and a card that says what it was trained from and on."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import read_json, require_format

CARD, PEFT_CONFIG, PEFT_WEIGHTS = "card.json", "adapter_config.json", "adapter_model.safetensors"


class Scores(BaseModel):
    """On held-out examples, with each token predicted from the true ones before it."""

    loss: float = Field(description="the mean over reply tokens, without the examples' weights")
    token_accuracy: float = Field(description="the share of reply tokens that were the likeliest")
    exact_replies: float = Field(description="the share that greedy decoding would write word for word")


class AdapterCard(BaseModel):
    """An adapter's `card.json`: what it was trained from and on, and how it scored."""

    format: Literal[1] = Field(default=1, description="the version of this file")
    base_model: str = Field(description="its name on Hugging Face, or its folder")
    base_fingerprint: str = Field(description="of the base model's weights; any others are refused")
    started_from: str = Field(description="the base model, or an earlier adapter")
    data_sha256: str = Field(description="of the run's examples.jsonl")
    trained_on: int = Field(description="examples that were trained on")
    held_out: int = Field(description="examples that were scored")
    too_long: int = Field(description="examples that were left out")
    options: dict[str, Any] = Field(description="the settings of training, by their flags' names")
    before: Scores | None = Field(description="the held-out scores before training, if any were held out")
    after: Scores | None = Field(description="the same, after training")
    losses: list[float] = Field(description="the weighted mean loss of each step's batch")
    tokens: int = Field(description="of prompts and replies, over all epochs")
    seconds: float = Field(description="spent in training steps")


def is_adapter(source: str) -> bool:
    return (Path(source) / PEFT_CONFIG).is_file()


def read_card(folder: Path) -> AdapterCard | None:
    """None for an adapter that another tool trained."""
    if not (path := folder / CARD).is_file():
        return None
    require_format(stored := read_json(path), 1, path)
    return validated(AdapterCard, stored, f"{path}: not the card of a chat model's adapter")


def base_of(folder: Path) -> str:
    config = read_json(folder / PEFT_CONFIG)
    base = config.get("base_model_name_or_path") if isinstance(config, dict) else None
    if not isinstance(base, str) or not base:
        raise InputError(f"{folder / PEFT_CONFIG}: names no base model. Set base_model_name_or_path.")
    if not (folder / PEFT_WEIGHTS).is_file():
        raise InputError(f"{folder}: has no {PEFT_WEIGHTS}. Save the adapter as safetensors.")
    return base
