"""A language model as the designer."""

import json
import re
import threading
from pathlib import Path

from tercet_core.files import read_json, write_whole
from tercet_evolve.config import SearchConfig
from tercet_evolve.designer.brief import Brief, Draft
from tercet_evolve.environment.task import Task
from tercet_evolve.program.source import MANUAL
from tercet_llm import BadReplyError, Client, Message, Prompts, code_block

HISTORY = 16
FAILURES = 4
CURVE_POINTS = 8
RATIONALE_CHARACTERS = 600


class ModelDesigner:
    """Replies are kept in `store`, so that a resumed run neither pays for them again nor gets others."""

    def __init__(self, config: SearchConfig, task: Task, about: str, client: Client, store: Path) -> None:
        self._config, self._task, self._about, self._client, self._store = config, task, about, client, store
        self._prompts = Prompts(Path(__file__).with_name("prompts"), config.prompts)
        self._in_flight = threading.Semaphore(config.concurrency)

    def draft(self, brief: Brief, refused: tuple[Draft, ...]) -> Draft:
        questions = [self._question(brief)]
        questions += [self._prompts.render("refused.md", problem=draft.problem) for draft in refused]
        messages = [Message(role="user", content=questions[0])]
        if plots := [plot for parent in brief.parents if (plot := parent.rungs[-1][0].plot)]:
            messages[0]["images"] = plots
        for draft, question in zip(refused, questions[1:], strict=True):
            messages.append(Message(role="assistant", content=draft.reply or "(nothing)"))
            messages.append(Message(role="user", content=question))
        reply = self._reply(messages, brief, attempt=len(refused))
        code = code_block(reply) or code_block(reply, "") or ""
        return Draft(code and code.strip("\n") + "\n", _rationale(reply), questions[-1], reply)

    def _question(self, brief: Brief) -> str:
        config = self._config
        return self._prompts.render(
            f"{config.evolves}.md",
            task=self._task,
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

    def _reply(self, messages: list[Message], brief: Brief, attempt: int) -> str:
        path = self._store / f"c{brief.number:03}-{attempt}.json"
        if not path.exists():
            label, sample = f"{brief.operator} {path.stem}", (1000 * self._config.seed + brief.number) % 2**31
            try:
                with self._in_flight:
                    reply = self._client.text(messages, label=label, sample=sample)
            except BadReplyError:
                reply = ""  # the checks send it back, as they do any reply without a program
            self._store.mkdir(exist_ok=True)
            write_whole(path, json.dumps({"reply": reply}))
        return str(read_json(path)["reply"])


def _rationale(reply: str) -> str:
    prose = " ".join(re.sub(r"```.*?(```|\Z)", " ", reply, flags=re.DOTALL).split())
    prose = "".join(filter(str.isprintable, prose))  # it is printed, and must not steer a terminal
    return prose[:RATIONALE_CHARACTERS] + "…" * (len(prose) > RATIONALE_CHARACTERS)


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
