"""The back end `replay/<calls.jsonl>`: replies from a log, and never from anywhere else."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from tercet_core import InputError, TercetError
from tercet_llm.client.calls import Message, Reply, Request, digest
from tercet_llm.client.log import CallRecord, read_calls


class Replay:
    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def name(self) -> str:
        models = sorted({call.model for call in self._calls.values() if call.model})
        return f"recorded replies of {', '.join(models) or 'an unnamed model'}"

    @property
    def can_choose(self) -> bool:
        return any(call.choices for call in self._calls.values())

    def worst_cost(self, request: Request) -> float:
        return 0.0

    def complete(self, request: Request) -> Reply:
        call = self._calls.get(_key(request.prompt, request.sample, request.choices))
        if call is None:
            ending = " ".join(request.prompt[-1]["content"].split())[-80:]
            raise TercetError(
                f"{self._path}: no recorded reply to sample {request.sample} of the prompt that ends "
                f"{ending!r}. A replay answers only the very prompts it recorded; for others, choose a "
                "live model with --model."
            )
        if call.reply is None:
            raise TercetError(f"{self._path}: this call failed when it was recorded: {call.error}")
        as_recorded = call.model_dump(include=set(Reply.model_fields) - {"cost"})
        return Reply(text=call.reply, cost=0.0, **as_recorded)

    @cached_property
    def _calls(self) -> dict[str, CallRecord]:
        """The last reply to each question, which is the one that a resumed run went on from."""
        calls: dict[str, CallRecord] = {}
        for call in read_calls(self._path, for_replay=True):
            key = _key(call.prompt, call.sample, call.choices or ())
            if call.reply is not None or key not in calls:
                calls[key] = call
        if not calls:
            raise InputError(f"{self._path}: holds no recorded calls. Name a run's calls.jsonl.")
        return calls


def _key(prompt: Sequence[Message], sample: int, choices: Sequence[str]) -> str:
    return digest(list(prompt), sample, *choices)
