"""An adapter's folder: PEFT's own files, and a card that says what it was trained from and on."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from tercet_core import InputError
from tercet_core.files import read_json, read_record, reading_back

CARD, PEFT_CONFIG, PEFT_WEIGHTS = "card.json", "adapter_config.json", "adapter_model.safetensors"
PROMPTS = "prompts.json"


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


class PromptSplit(BaseModel):
    """The hashes of the prompts on each side, over all of an adapter's trainings."""

    format: Literal[1] = 1
    trained_on: list[str] = []
    held_out: list[str] = []


def is_adapter(source: str) -> bool:
    return (Path(source) / PEFT_CONFIG).is_file()


def read_card(folder: Path, remedy: str = "Restore it, or train the adapter again.") -> AdapterCard:
    return read_record(folder / CARD, AdapterCard, remedy)


def prompts_of(folder: Path) -> PromptSplit:
    """Empty for a base model, and for an adapter that keeps no such list."""
    remedy = "Restore it, or delete it and give --held-out 0."
    return read_record(path, PromptSplit, remedy) if (path := folder / PROMPTS).is_file() else PromptSplit()


def whole_adapter(folder: Path, remedy: str) -> AdapterCard:
    """Its card, or an error that names the damaged file and ends with the `remedy`."""
    from safetensors import safe_open

    card = read_card(folder, remedy)
    with reading_back(folder / PEFT_WEIGHTS, remedy):
        base_of(folder)
        with safe_open(folder / PEFT_WEIGHTS, "np"):  # checks the file's length against its header
            return card


def base_of(folder: Path) -> str:
    config = read_json(folder / PEFT_CONFIG)
    base = config.get("base_model_name_or_path") if isinstance(config, dict) else None
    if not isinstance(base, str) or not base:
        raise InputError(f"{folder / PEFT_CONFIG}: names no base model. Set base_model_name_or_path.")
    if not (folder / PEFT_WEIGHTS).is_file():
        raise InputError(f"{folder}: has no {PEFT_WEIGHTS}. Save the adapter as safetensors.")
    return base
