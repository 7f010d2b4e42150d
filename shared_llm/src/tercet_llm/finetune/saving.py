"""A checkpoint while training runs, and then the adapter. Importing this imports torch."""

import io
import logging
import shutil
from pathlib import Path
from typing import Any

import peft
import torch
from pydantic import BaseModel

from tercet_core import InputError
from tercet_core.files import check_zip, reading_back, require_format, write_whole
from tercet_llm.client.adapter import CARD, PROMPTS, AdapterCard, PromptSplit, Scores

logger = logging.getLogger("tercet.llm")

FORMAT = 1


class Progress(BaseModel):
    purpose: str  # the model, data and settings that it belongs to
    before: Scores | None
    losses: list[float] = []
    seconds: float = 0.0


def checkpoint_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint.pt")


def save_checkpoint(path: Path, progress: Progress, network: Any, optimiser: Any) -> None:
    stored = {
        "format": FORMAT,
        "progress": progress.model_dump(),
        "adapter": peft.get_peft_model_state_dict(network, save_embedding_layers=False),
        "optimiser": optimiser.state_dict(),
    }
    torch.save(stored, file := io.BytesIO())
    write_whole(path, file.getvalue())


def restore(path: Path, purpose: str, network: Any, optimiser: Any) -> Progress | None:
    if not path.exists():
        return None
    with reading_back(path, "Delete it to train again from the start."):
        check_zip(path)
        stored = torch.load(path, map_location="cpu", weights_only=True)
        require_format(stored, FORMAT, path)
        progress = Progress(**stored["progress"])
        if progress.purpose != purpose:
            raise InputError(f"{path}: is of another model, other examples or other settings.")
        peft.set_peft_model_state_dict(network, stored["adapter"])
        optimiser.load_state_dict(stored["optimiser"])
    logger.info("Resuming after step %d.", len(progress.losses))
    return progress


def save_adapter(network: Any, card: AdapterCard, prompts: PromptSplit, out: Path) -> None:
    """The folder appears whole or not at all."""
    draft = out.with_name(f".{out.name}.tmp")
    shutil.rmtree(draft, ignore_errors=True)
    network.peft_config["default"].base_model_name_or_path = card.base_model
    network.save_pretrained(draft, save_embedding_layers=False)
    write_whole(draft / CARD, card.model_dump_json(indent=2) + "\n")
    write_whole(draft / PROMPTS, prompts.model_dump_json() + "\n")
    draft.replace(out)
    checkpoint_of(out).unlink(missing_ok=True)
