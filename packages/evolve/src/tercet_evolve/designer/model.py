"""A language model as the designer."""

import re
from pathlib import Path

from tercet_evolve.config import SearchConfig
from tercet_evolve.designer.brief import Brief, Draft
from tercet_evolve.designer.replies import Replies
from tercet_evolve.environment.task import Task
from tercet_evolve.program.source import MANUAL
from tercet_llm import Message, Prompts, code_block

HISTORY = 16
FAILURES = 4
CURVE_POINTS = 8
RATIONALE_CHARACTERS = 600


class ModelDesigner:
    def __init__(self, config: SearchConfig, task: Task, about: str, replies: Replies) -> None:
        self._config, self._task, self._about, self._replies = config, task, about, replies
        self._prompts = Prompts(Path(__file__).with_name("prompts"), config.prompts)

    def draft(self, brief: Brief, refused: tuple[Draft, ...]) -> Draft:
        questions = [self._question(brief)]
        questions += [self._prompts.render("refused.md", problem=draft.problem) for draft in refused]
        messages = [Message(role="user", content=questions[0])]
        if plots := [plot for parent in brief.parents if (plot := parent.rungs[-1][0].plot)]:
            messages[0]["images"] = plots
        for draft, question in zip(refused, questions[1:], strict=True):
            messages.append(Message(role="assistant", content=draft.reply or "(nothing)"))
            messages.append(Message(role="user", content=question))
        label = f"{brief.operator} c{brief.number:03}-{len(refused)}"
        sample = (1000 * self._config.seed + brief.number) % 2**31
        # A candidate may not fail only for want of tokens, which is no finding about its design.
        is_last_chance = len(refused) == self._config.repairs and all(draft.is_cut_off for draft in refused)
        stored = self._replies.to(messages, label, sample, must_be_whole=is_last_chance)
        reply = stored.reply
        code = code_block(reply) or code_block(reply, "") or ""
        source = code and code.strip("\n") + "\n"
        return Draft(source, _rationale(reply), questions[-1], reply, is_cut_off=stored.is_cut_off)

    def _question(self, brief: Brief) -> str:
        config = self._config
        return self._prompts.render(
            f"{config.evolves}.md",
            task=self._task.for_network() if config.evolves == "network" else self._task,
            about=self._about,
            config=config,
            steps=config.budget.steps,
            manual=MANUAL,
            brief=brief,
            history=[candidate for candidate in brief.history if candidate.status == "ok"][-HISTORY:],
            failures=[candidate for candidate in brief.history if candidate.status != "ok"][-FAILURES:],
            number=_number,
            thinned=lambda curve: curve[:: -max(1, len(curve) // CURVE_POINTS)][::-1],
        )


def _rationale(reply: str) -> str:
    prose = " ".join(re.sub(r"```.*?(```|\Z)", " ", reply, flags=re.DOTALL).split())
    prose = "".join(filter(str.isprintable, prose))  # it is printed, and must not steer a terminal
    return prose[:RATIONALE_CHARACTERS] + "…" * (len(prose) > RATIONALE_CHARACTERS)


def _number(value: float) -> str:
    """Unlike a report's numbers, without commas, which would read as a list."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
