"""The Problem Formulator: six rounds of dialogue that end in one mathematical model."""

import logging
import re
from dataclasses import dataclass

from tercet_llm import Conversation, Prompts

logger = logging.getLogger("tercet.dispatch")

ROUNDS = ("objective", "equipment", "power_flow", "additional", "unified", "convexification")


@dataclass(frozen=True)
class Formulation:
    mathematics: str  # Markdown with LaTeX
    queries: tuple[str, ...]  # the parts that set this model apart from others, for retrieval


def formulate(conversation: Conversation, prompts: Prompts) -> Formulation:
    replies = {}
    for number, name in enumerate(ROUNDS, start=1):
        logger.info("Problem Formulator: round %d of %d, %s.", number, len(ROUNDS), name.replace("_", " "))
        replies[name] = conversation.ask(
            prompts.render(f"round_{number}_{name}.md"), label=f"formulator/{name}"
        )
    # Equipment and power flow are the same in every model, and would drown out what differs.
    additional = [part.strip() for part in re.split(r"(?m)^(?=#+ )", replies["additional"]) if "$" in part]
    return Formulation(
        mathematics=f"{replies['unified']}\n\n{replies['convexification']}\n",
        queries=(replies["objective"], *additional),
    )
