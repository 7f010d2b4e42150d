"""From an agent's name to the agent. The command, `load_agent` and export all come through here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grid2op.Agent import BaseAgent
from grid2op.Environment import Environment

from tercet_coach.config import DANGER, EvaluateConfig
from tercet_coach.evaluate import own
from tercet_coach.search import FAMILIES
from tercet_coach.search.agent import SearchAgent
from tercet_coach.search.learnt import risk
from tercet_coach.search.learnt.pricing import drilled
from tercet_core import InputError
from tercet_core.errors import suggest

PREVENTION = "prevention"
_UNTRAINED = {
    "do-nothing": "Never acts.",
    "reconnect": "Only reconnects lines.",
    "greedy": "Simulates every split of the small substations.",
}
NAMES = ("pretrained", "search", "sac", "shortlist", *_UNTRAINED, "llm")


@dataclass(frozen=True)
class Recipe:
    """The agent is `factory(env, **settings)`."""

    factory: Callable[..., BaseAgent]
    settings: dict[str, Any]
    about: str = ""  # unless the agent has a `description`

    def make(self, env: Environment) -> BaseAgent:
        return self.factory(env, **self.settings)

    def about_of(self, agent: BaseAgent) -> str:
        description = getattr(agent, "description", None)
        return description if isinstance(description, str) else self.about


def recipe(name: str, config: EvaluateConfig, log: Path | None = None) -> Recipe:
    """Only the agents that need torch import it."""
    danger = config.danger or DANGER
    if name == "pretrained":  # our best on every grid
        name = "search"
    if name == "search" or name.startswith("search:"):
        return _search(name, danger)
    if name not in NAMES and own.is_own(name):
        return Recipe(own.build, {"name": name})
    if name not in NAMES and not Path(name).exists():
        raise InputError(
            f"--agent {name}: no such run folder or agent. {suggest(name, NAMES)} "
            "For an agent of your own, give module:Class or file.py:Class."
        )
    if name not in NAMES and (path := risk.file_in(name)):
        return Recipe(drilled, {"source": path, "danger": danger})
    from tercet_coach.agent import weights
    from tercet_coach.evaluate import baselines

    if name in _UNTRAINED:
        return Recipe(baselines.untrained, {"kind": name, "danger": danger}, _UNTRAINED[name])
    if name == "llm":
        from tercet_coach.evaluate.model_alone import ModelAlone

        about = "Makes a language model's first legal move, with no simulation."
        return Recipe(ModelAlone, {"danger": danger, "config": config, "log": log}, about)
    top = config.simulate
    acting = f"simulates its top {top} choices before it acts" if top else "acts on its first choice"
    if name == "shortlist":
        settings: dict[str, Any] = {"danger": danger, "shortlist": config.shortlist, "simulate": top}
        return Recipe(
            baselines.shortlisted, settings, f"Splits substations in screening's order, and {acting}."
        )
    card = weights.card_of(name)
    settings = {"source": name, "danger": config.danger or card.default_danger}
    if card.backbone == "screened":
        settings["simulate"] = top
    else:
        acting = "needs only the observation: it screens and simulates nothing"
    return Recipe(baselines.trained, settings, f"A trained network that splits substations, and {acting}.")


def _search(name: str, danger: float) -> Recipe:
    """`search` has everything, and `search:splits+lines` only the parts that it names."""
    known = [*FAMILIES, PREVENTION]
    parts = name.partition(":")[2].split("+") if ":" in name else known
    for part in parts:
        if part not in known:
            raise InputError(f"--agent {name}: search has no part {part!r}. {suggest(part, known)}")
    families = [family for family in FAMILIES if family in parts]
    return Recipe(SearchAgent, {"families": families, "prevention": PREVENTION in parts, "danger": danger})
