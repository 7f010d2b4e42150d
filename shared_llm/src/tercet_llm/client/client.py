"""What a system talks to: text, typed replies and conversations, from whichever model is chosen."""

import copy
import json
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from tercet_core.errors import Model, describe
from tercet_core.executor import Executor, Item, Out
from tercet_llm.client.calls import Message, Reply, Request, Usage
from tercet_llm.client.embeddings import DEFAULT_EMBEDDER, embed_with
from tercet_llm.client.endings import why_incomplete
from tercet_llm.client.options import ModelOptions
from tercet_llm.client.replies import json_text, without_thinking
from tercet_llm.client.route import Route
from tercet_llm.errors import BadReplyError, IncompleteReplyError
from tercet_llm.prompts.templates import Prompts

OWN_PROMPTS = Path(__file__).parents[1] / "prompts"


class Client:
    """A language model, safe to share between threads. Nothing is loaded until the first call.

    Every call is appended to `log` under its `label`. Calls that differ only in `sample` are separate
    draws, which the cache and a replay keep apart. A reply that did not end by itself raises
    `IncompleteReplyError`.
    """

    def __init__(self, options: ModelOptions, log: Path | None = None) -> None:
        self._options = options
        self._prompts = Prompts(OWN_PROMPTS, options.prompts)
        self._route = Route(options, log)
        self._parent: Client | None = None
        self._usage = Usage()
        self._counting = threading.Lock()

    @property
    def name(self) -> str:
        """What produces the replies, for display."""
        return self._route.backend.name if self._route.backend else "no model"

    @property
    def can_choose(self) -> bool:
        """Whether `choose` works: with a local model, or a replay of one's choices."""
        return self._route.backend is not None and self._route.backend.can_choose

    @property
    def usage(self) -> Usage:
        """What this client and its children have used."""
        return self._usage

    def child(self) -> Self:
        """A client with the same back end, log, cache and caps, whose usage starts from nothing."""
        child = copy.copy(self)
        child._parent, child._usage = self, Usage()
        return child

    def text(self, prompt: str | Sequence[Message], *, label: str = "", sample: int = 0) -> str:
        """The reply, less any reasoning."""
        reply = self._call(Request(_messages(prompt), sample), label)
        answer = without_thinking(reply.text)
        if not answer:
            raise BadReplyError(_why_empty(reply))
        return answer

    def typed(
        self,
        prompt: str | Sequence[Message],
        schema: type[Model],
        *,
        validate: Callable[[Model], None] | None = None,
        repairs: int = 2,
        label: str = "",
        sample: int = 0,
    ) -> Model:
        """A reply that fits `schema` and that `validate` raises no ValueError for.

        The model is told what is wrong and asked again, up to `repairs` times.
        """
        shape = schema.model_json_schema()
        instruction = self._prompts.render("schema.md", schema=json.dumps(shape, ensure_ascii=False))
        request = Request(_messages(prompt), sample, shape, instruction)
        while True:
            reply = self._call(request, label)
            answer = without_thinking(reply.text)
            try:
                value = schema.model_validate_json(json_text(answer))
                if validate:
                    validate(value)
                return value
            except ValueError as error:
                problem = _complaint(error) if answer else _why_empty(reply)
            if repairs <= 0:
                raise BadReplyError(problem)
            repairs -= 1
            said = Message(role="assistant", content=answer or "(nothing)")  # providers refuse empty turns
            repair = Message(role="user", content=self._prompts.render("repair.md", problem=problem))
            request = replace(request, prompt=[*request.prompt, said, repair])

    def choose(
        self, prompt: str | Sequence[Message], choices: Sequence[str], *, label: str = ""
    ) -> list[float]:
        """The probability that the reply is each of `choices`, given that it is one of them.

        Nothing is written, and what a prompt shares with the start of the last one is not read again.
        """
        if isinstance(choices, str) or not choices or not all(choices) or len({*choices}) < len(choices):
            raise ValueError("choices must be a sequence of different texts, none of them empty")
        return list(self._call(Request(_messages(prompt), choices=tuple(choices)), label).probabilities or ())

    def conversation(self, system: str, *, sample: int = 0) -> "Conversation":
        """A new conversation under this system message."""
        return Conversation(self, system, sample)

    def map(self, function: Callable[[Item], Out], items: Iterable[Item]) -> list[Out]:
        """`function` of each item, in order, `concurrency` at a time. An error cancels the rest."""
        done = Executor(self._options.concurrency).map(lambda n: (n[0], function(n[1])), enumerate(items))
        return [result for _, result in sorted(done)]

    def embed(self, texts: Sequence[str], model: str = DEFAULT_EMBEDDER) -> NDArray[np.float32]:
        """One row of length 1 for each text. A hosted `model` is reached at this client's `api_base`."""
        return embed_with(texts, model, self._options)

    def _call(self, request: Request, label: str) -> Reply:
        reply = self._route.call(request, label, self._count)
        if not reply.is_whole:  # it is not sent back for repair, which would meet the same end
            raise IncompleteReplyError(why_incomplete(reply), without_thinking(reply.text))
        return reply

    def _count(self, usage: Usage) -> None:
        with self._counting:
            self._usage += usage
        if self._parent:
            self._parent._count(usage)


class Conversation:
    """Turns with one model, each of which sees those before. A turn that fails is forgotten."""

    def __init__(self, client: Client, system: str, sample: int = 0) -> None:
        self._client = client
        self._sample = sample
        self._turns = [Message(role="system", content=system)]

    def ask(self, text: str, *, label: str = "") -> str:
        """The reply to `text`, less any reasoning."""
        asked = [*self._turns, Message(role="user", content=text)]
        answer = self._client.text(asked, label=label, sample=self._sample)
        self._turns = [*asked, Message(role="assistant", content=answer)]
        return answer


def _messages(prompt: str | Sequence[Message]) -> list[Message]:
    if not prompt:
        raise ValueError("the prompt is empty")
    return [Message(role="user", content=prompt)] if isinstance(prompt, str) else list(prompt)


def _complaint(error: ValueError) -> str:
    return describe(error) if isinstance(error, ValidationError) else str(error)


def _why_empty(reply: Reply) -> str:
    return (
        "the reply held reasoning but no answer" if reply.text or reply.reasoning else "the reply was empty"
    )
