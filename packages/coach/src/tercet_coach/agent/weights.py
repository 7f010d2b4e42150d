"""`agent.safetensors`: a network, with the grid and the settings that it was trained for."""

import hashlib
import json
import logging
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, PositiveInt
from safetensors import safe_open
from safetensors.torch import load_file, save

from tercet_coach.agent.network import Network
from tercet_coach.config import DANGER
from tercet_coach.grid.rules import Rules
from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import reading_back, require_format

logger = logging.getLogger("tercet.coach")

FORMAT = 1
FILE = "agent.safetensors"
PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
REMEDY = "Copy a coach agent's weights there again, or write them again with `tercet resume --redo`."


class Card(BaseModel):
    """The file's metadata."""

    format: int = FORMAT
    grid: str
    wiring: str
    shortlist: PositiveInt
    danger: float = DANGER  # that it was trained at
    default_danger: float = DANGER
    sha256: str | None = None  # of the tensors


@dataclass(frozen=True)
class Weights:
    network: Network
    shortlist: int  # the candidates that it learnt to choose from


def dump(weights: Weights, rules: Rules) -> bytes:
    card = Card(
        grid=rules.layout.name,
        wiring=rules.layout.wiring,
        shortlist=weights.shortlist,
        danger=rules.danger,
        default_danger=rules.danger,
        sha256=_digest(weights.network),
    )
    return save(weights.network.state_dict(), metadata={"tercet": card.model_dump_json()})


def load(source: str | Path, rules: Rules) -> Weights:
    """`source` is "sac", a training run's folder, or the file in it."""
    path, card = _card(source)
    if card.wiring != rules.layout.wiring:
        raise InputError(
            f"{source}: these weights are for the grid {card.grid}, and {rules.layout.name} is "
            f"wired differently. Train an agent for it: tercet coach train {rules.layout.name}"
        )
    network = Network(rules.layout)
    with reading_back(path, REMEDY):
        network.load_state_dict(load_file(path))
        is_finite = all(tensor.isfinite().all() for tensor in network.parameters())
        if not is_finite or card.sha256 not in (None, _digest(network)):
            raise InputError(f"{path}: is damaged, since its numbers are not those that training left.")
    if card.danger != rules.danger:
        logger.warning(
            "%s: was trained with --danger %s, and now acts at %s.", source, card.danger, rules.danger
        )
    return Weights(network, card.shortlist)


def danger_of(source: str | Path) -> float:
    """The loading that the agent acts at, unless it is given another."""
    return _card(source)[1].default_danger


def file_of(source: str | Path) -> Path:
    return _card(source)[0]


def _card(source: str | Path) -> tuple[Path, Card]:
    path = PRETRAINED if source == "sac" else Path(source)
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{source}: holds no {FILE}. Name the folder of a finished `tercet coach train`.")
    with reading_back(path, REMEDY), safe_open(path, "pt") as file:
        stored = json.loads(file.metadata()["tercet"])
        require_format(stored, FORMAT, path)
        return path, validated(Card, stored, path)


def _digest(network: Network) -> str:
    tensors = sorted(network.state_dict().items())
    return hashlib.sha256(b"".join(tensor.numpy().tobytes() for _, tensor in tensors)).hexdigest()
