"""The way from a request to a reply: cache, caps, back end, log. A client and its children share one."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tercet_core import InputError, TercetError
from tercet_llm.client.budget import Budget
from tercet_llm.client.cache import Cache
from tercet_llm.client.calls import Reply, Request, Usage
from tercet_llm.client.faults import with_retries
from tercet_llm.client.hosted import Hosted
from tercet_llm.client.local import Local
from tercet_llm.client.log import CallRecord, append_call, read_calls
from tercet_llm.client.options import ModelOptions
from tercet_llm.client.redaction import redact, redact_error
from tercet_llm.client.replay import Replay
from tercet_llm.client.replies import without_thinking

# Each has a `name`, says whether it `can_choose`, gives a request's `worst_cost` in US dollars if the price
# is known, and makes one attempt to `complete` it: a reply, or a TercetError that holds no key.
Backend = Hosted | Local | Replay


class Route:
    def __init__(self, options: ModelOptions, log: Path | None) -> None:
        self.backend = _backend(options)
        self._log = log
        self._retries = options.retries
        self._replaying = isinstance(self.backend, Replay)
        self._cache = Cache(options.cache, options) if options.cache and not self._replaying else None
        capped = options.max_calls is not None or options.max_cost is not None
        self._budget = Budget(options, read_calls(log) if capped and log and log.exists() else ())

    def call(self, request: Request, label: str, count: Callable[[Usage], None]) -> Reply:
        if (backend := self.backend) is None:
            raise InputError("No language model is chosen. Give --model, or set TERCET_MODEL.")
        if request.choices and not backend.can_choose:
            raise InputError(f"{backend.name} cannot score choices. Choose a model that starts with local/.")
        prompt = [turn.copy() for turn in request.prompt]
        for turn in prompt:
            turn["content"] = _clean(turn["content"])
        request = replace(request, prompt=prompt, choices=tuple(map(_clean, request.choices)))

        def record(text: str | None, **outcome: Any) -> None:
            call = CallRecord(
                time=datetime.now(UTC),
                label=label,
                sample=request.sample,
                prompt=prompt,
                schema_instruction=request.schema_instruction,
                choices=list(request.choices) or None,
                reply=text,
                replayed=self._replaying,
                **outcome,
            )
            count(call.usage)
            if self._log:
                append_call(self._log, call)

        if self._cache and (kept := self._cache.get(request)) and kept.is_whole:
            record(cached=True, cost=0.0, **kept.model_dump(exclude={"cost"}))
            return kept
        reply = self._ask(backend, request, record)
        if self._cache and reply.is_whole and without_thinking(reply.text):  # any other deserves another try
            self._cache.put(request, reply)
        return reply

    def _ask(self, backend: Backend, request: Request, record: Callable[..., None]) -> Reply:
        worst_cost, started = backend.worst_cost(request), time.perf_counter()
        charges: list[float] = []

        def attempt() -> Reply:
            return self._budget.spend(worst_cost, lambda: backend.complete(request), charges)

        def costs(known: float | None) -> dict[str, float | None]:
            return {"cost": known, "most_cost": sum(charges) if known is None and worst_cost else None}

        try:
            reply = backend.complete(request) if self._replaying else with_retries(attempt, self._retries)
        except Exception as error:
            if charges or self._replaying:  # otherwise a cap kept the call from being made
                record(
                    text=None,
                    model=None if self._replaying else backend.name,
                    error=_clean(redact_error(str(error) if isinstance(error, TercetError) else repr(error))),
                    seconds=round(time.perf_counter() - started, 3),
                    **costs(0.0 if worst_cost == 0 else None),
                )
            raise
        words = {
            name: _clean(said) for name in ("text", "reasoning", "refusal") if (said := getattr(reply, name))
        }
        reply = reply.model_copy(update=words)
        record(**reply.model_dump() | costs(None if any(charges[:-1]) else reply.cost))
        return reply


def _backend(options: ModelOptions) -> Backend | None:
    if options.model is None:
        return None
    kind, _, rest = options.model.partition("/")
    if kind in ("local", "replay") and not rest:
        raise InputError(f"--model: {options.model!r} needs more: local/<name or folder> or replay/<file>.")
    if kind == "replay":
        return Replay(Path(rest).expanduser())
    return Local(options.model, options) if kind == "local" else Hosted(options.model, options)


def _clean(text: str) -> str:
    """Without keys, and without the lone surrogates that UTF-8 cannot carry."""
    return redact(text).encode(errors="replace").decode()
