"""`agent.safetensors`: a network, with the grid and the settings that it was trained for."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Literal

from grid2op.Environment import Environment
from pydantic import BaseModel, PositiveInt
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from tercet_coach.agent.backbone import Backbone
from tercet_coach.agent.model_free.backbone import ModelFree
from tercet_coach.agent.screened.backbone import Screened
from tercet_coach.config import DANGER
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.rules import ModelFreeRules, Rules
from tercet_coach.grid.wiring import Wiring
from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import reading_back, require_format

logger = logging.getLogger("tercet.coach")

FORMAT = 2
FILE = "agent.safetensors"
PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
REMEDY = "Copy a coach agent's weights there again, or write them again with `tercet resume --redo`."


class Card(BaseModel):
    """The file's metadata."""

    format: int = FORMAT
    backbone: Literal["screened", "model-free"]
    grid: str
    wiring: str
    shortlist: PositiveInt | None  # the candidates that a screened backbone learnt to choose from
    danger: float = DANGER  # that it was trained at
    default_danger: float = DANGER
    sha256: str | None = None  # of the tensors


def dump(backbone: Backbone) -> bytes:
    rules, tensors = backbone.rules, backbone.state_dict()
    card = Card(
        backbone=backbone.name,
        grid=rules.layout.name,
        wiring=_wiring(backbone),
        shortlist=backbone.shortlist if isinstance(backbone, Screened) else None,
        danger=rules.danger,
        default_danger=rules.danger,
        sha256=_digest(tensors),
    )
    return save(tensors, metadata={"tercet": card.model_dump_json()})


def load(source: str | Path, env: Environment, danger: float) -> Backbone:
    """`source` is "sac", a training run's folder, or the file in it."""
    path, card = file_of(source), card_of(source)
    backbone: Backbone
    if card.shortlist:
        backbone = Screened(Rules(Layout.of(env), danger), card.shortlist)
    else:
        backbone = ModelFree(ModelFreeRules(Wiring.of(env), danger))
    if card.wiring != _wiring(backbone):
        name = backbone.rules.layout.name
        raise InputError(
            f"{source}: these weights are for the grid {card.grid}, and {name} is "
            f"wired differently. Train an agent for it: tercet coach train {name}"
        )
    with reading_back(path, REMEDY):
        tensors = load_file(path)
        is_finite = all(tensor.isfinite().all() for tensor in tensors.values())
        if not is_finite or card.sha256 not in (None, _digest(tensors)):
            raise InputError(f"{path}: is damaged, since its numbers are not those that training left.")
        backbone.load_state_dict(tensors)
    if card.danger != danger:
        logger.warning("%s: was trained with --danger %s, and now acts at %s.", source, card.danger, danger)
    return backbone


def file_of(source: str | Path) -> Path:
    path = PRETRAINED if source == "sac" else Path(source)
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{source}: holds no {FILE}. Name the folder of a finished `tercet coach train`.")
    return path


def card_of(source: str | Path) -> Card:
    path = file_of(source)
    with reading_back(path, REMEDY), safe_open(path, "pt") as file:
        stored = json.loads(file.metadata()["tercet"])
        if stored.get("format") == 1:
            stored |= {"format": 2, "backbone": Screened.name}
        require_format(stored, FORMAT, path)
        return validated(Card, stored, path)


def _wiring(backbone: Backbone) -> str:
    """The graph network has no weight for any one element, so it needs only the same graph."""
    layout = backbone.rules.layout
    return layout.graph_digest if isinstance(backbone, Screened) else layout.elements_digest


def _digest(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
