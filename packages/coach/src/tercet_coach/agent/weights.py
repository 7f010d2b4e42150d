"""`agent.safetensors`: a network, with the grid and the settings that it was trained for."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from tercet_coach.agent.network import Network
from tercet_coach.grid.rules import Rules
from tercet_core import InputError
from tercet_core.files import check_format

logger = logging.getLogger("tercet.coach")

FORMAT = 1
FILE = "agent.safetensors"
PRETRAINED = Path(__file__).with_name("pretrained.safetensors")


@dataclass(frozen=True)
class Weights:
    network: Network
    shortlist: int  # the candidates that it learnt to choose from


def dump(weights: Weights, rules: Rules) -> bytes:
    layout = rules.layout
    card = {"format": FORMAT, "grid": layout.name, "wiring": layout.wiring, "shortlist": weights.shortlist}
    card["danger"] = rules.danger
    return save(weights.network.state_dict(), metadata={"tercet": json.dumps(card)})


def load(source: str | Path, rules: Rules) -> Weights:
    """`source` is "pretrained", a training run's folder, or the file in it."""
    path = PRETRAINED if source == "pretrained" else Path(source)
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{source}: holds no {FILE}. Name the folder of a finished `tercet coach train`.")
    damaged = InputError(f"{path}: not the weights of a coach agent, or damaged. Copy or train it again.")
    network = Network(rules.layout)
    try:
        with safe_open(path, "pt") as file:
            card = json.loads((file.metadata() or {})["tercet"])
            check_format(card, FORMAT, path)
            if card["wiring"] != rules.layout.wiring:
                raise InputError(
                    f"{source}: these weights are for the grid {card['grid']}, and {rules.layout.name} is "
                    f"wired differently. Train an agent for it: tercet coach train {rules.layout.name}"
                )
            network.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        weights = Weights(network, int(card["shortlist"]))
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError):
        raise damaged from None
    if weights.shortlist < 1 or not all(tensor.isfinite().all() for tensor in network.parameters()):
        raise damaged
    if (danger := card.get("danger", rules.danger)) != rules.danger:
        logger.warning("%s: was trained with --danger %s, and now acts at %s.", source, danger, rules.danger)
    return weights
