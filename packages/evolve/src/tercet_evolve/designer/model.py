"""A language model as the designer."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, variance
from typing import Any

from tercet_evolve.config import SearchConfig
from tercet_evolve.designer.brief import Brief, Candidate, Draft
from tercet_evolve.designer.replies import Replies
from tercet_evolve.environment.task import Task
from tercet_evolve.ppo.settings import PPOSettings, Training
from tercet_evolve.program.edits import edited, has_edits, without_edits
from tercet_evolve.program.settings import LEAST_MINIBATCH_AN_EPOCH, RANGES
from tercet_llm import Message, Prompts, code_block

HISTORY = 16
FAILURES = 4
CURVE_POINTS = 8
RATIONALE_CHARACTERS = 600
LESSON_CHARACTERS = 3000


class ModelDesigner:
    def __init__(self, config: SearchConfig, baseline: str, task: Task, about: str, replies: Replies) -> None:
        self._config, self._baseline, self._task = config, baseline, task
        self._about, self._replies = about, replies
        self._prompts = Prompts(Path(__file__).with_name("prompts"), self._config.prompts)
        self._lessons: dict[int, str] = {}  # by the number of candidates that they were drawn from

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
        reply, problem = stored.reply, ""
        try:
            if stored.is_cut_off and has_edits(reply):
                raise ValueError("The reply was cut off before its last edit. Be briefer.")
            source = program_in(reply, brief.parents[0].source if brief.parents else "")
        except ValueError as error:
            source, problem = "", str(error)
        return Draft(source, _rationale(reply), questions[-1], reply, problem, stored.is_cut_off)

    def _question(self, brief: Brief) -> str:
        return self._render(f"{self._config.evolves}.md", brief, lessons=self._lessons_from(brief))

    def _lessons_from(self, brief: Brief) -> str:
        """One more call for each generation. Its briefs all ask the same, and so share the reply."""
        if self._config.is_papers or not brief.parents:
            return ""
        count = len(brief.history)
        earlier = [self._lessons[known] for known in sorted(self._lessons) if known < count]
        question = self._render(
            "lessons.md", brief, lessons="".join(earlier[-1:]), noise=_noise(brief.history)
        )
        asked = [Message(role="user", content=question)]
        stored = self._replies.to(asked, f"lessons {count}", self._config.seed % 2**31, must_be_whole=False)
        self._lessons[count] = stored.reply.strip()[:LESSON_CHARACTERS]
        return self._lessons[count]

    def _render(self, template: str, brief: Brief, **more: Any) -> str:
        config, fields = self._config, Training.model_fields
        values = Training(**{name: getattr(config, name) for name in PPOSettings.model_fields}).model_dump()
        return self._prompts.render(
            template,
            task=self._task.for_network() if config.evolves == "network" else self._task,
            about=self._about,
            config=config,
            steps=config.budget.steps,
            manual=self._baseline,
            settings=[(name, values[name], *RANGES[name], fields[name].description) for name in RANGES],
            least_minibatch=LEAST_MINIBATCH_AN_EPOCH,
            brief=brief,
            history=[candidate for candidate in brief.history if candidate.status == "ok"][-HISTORY:],
            failures=[candidate for candidate in brief.history if candidate.status != "ok"][-FAILURES:],
            number=_number,
            thinned=lambda curve: curve[:: -max(1, len(curve) // CURVE_POINTS)][::-1],
            **more,
        )


def program_in(reply: str, parent: str) -> str:
    """The parent with the reply's edits, or else the reply's own program. Empty if it has neither."""
    if parent and has_edits(reply):
        return edited(parent, reply)
    code = code_block(reply) or code_block(reply, "") or ""
    return code and code.strip("\n") + "\n"


def _noise(history: Sequence[Candidate]) -> float | None:
    """The standard deviation between seeds, over all that have trained on several."""
    rungs = (rung for c in history if c.status == "ok" for rung in c.rungs if len(rung) > 1)
    variances = [variance(score.value for score in rung) for rung in rungs]
    return fmean(variances) ** 0.5 if variances else None


def _rationale(reply: str) -> str:
    prose = " ".join(re.sub(r"```.*?(```|\Z)", " ", without_edits(reply), flags=re.DOTALL).split())
    prose = "".join(filter(str.isprintable, prose))  # it is printed, and must not steer a terminal
    return prose[:RATIONALE_CHARACTERS] + "…" * (len(prose) > RATIONALE_CHARACTERS)


def _number(value: float) -> str:
    """Unlike a report's numbers, without commas, which would read as a list."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
