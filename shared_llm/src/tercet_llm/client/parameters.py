"""The parameters of a call, adapted to what an endpoint turns out to take."""

import logging
import re
from collections.abc import Container
from typing import Any

from tercet_core import TercetError
from tercet_llm.client.calls import Request, digest
from tercet_llm.errors import PromptTooLongError

logger = logging.getLogger("tercet.llm")

LIMITS = ("max_tokens", "max_completion_tokens")
NAMES_LIMIT = re.compile(r"max_\w*tokens|output tokens|(in|for) the (completion|output)", re.I)
TOO_LARGE = re.compile(r"too large|cannot be greater|exceed|less than|at most|<=", re.I)
NOT_TAKEN = re.compile(r"support|deprecated|only|not allowed", re.I)  # unlike a value that is out of range


class Parameters:
    """Chooses the parameters for one endpoint, and remembers which it rejects."""

    def __init__(self, where: str, temperature: float | None) -> None:
        self._where = where
        self._temperature = temperature
        self._rejected: set[str] = set()

    def of(self, request: Request, max_tokens: int, supported: Container[str]) -> dict[str, Any]:
        wanted: dict[str, Any] = {LIMITS["max_tokens" in self._rejected]: max_tokens}
        if self._temperature is not None:
            wanted["temperature"] = self._temperature
        if request.sample and "seed" in supported:
            wanted["seed"] = request.sample
        if request.schema and "response_format" in supported:
            shape = {"name": "reply", "schema": request.schema}
            wanted["response_format"] = {"type": "json_schema", "json_schema": shape}
        return {name: value for name, value in wanted.items() if _mark(name, value) not in self._rejected}

    def after(self, error: TercetError, sent: dict[str, Any]) -> dict[str, Any] | None:
        """What to send after this objection, or None if no parameter can be its cause."""
        said, too_long = str(error).removeprefix(self._where), isinstance(error, PromptTooLongError)
        if NAMES_LIMIT.search(said) and (too_long or TOO_LARGE.search(said)):
            # The server has less room than the limit allows, so without it the reply is shorter still.
            return _without(sent, *LIMITS)
        if too_long:
            return None
        if "max_tokens" in sent and "max_completion_tokens" in said:
            return (_without(sent, "max_tokens") or {}) | {"max_completion_tokens": sent["max_tokens"]}
        if "temperature" in sent and "temperature" in said.lower():
            return _without(sent, "temperature") if NOT_TAKEN.search(said) else None
        return _without(sent, "seed" if "seed" in sent and "seed" in said else "response_format")

    def learn(self, first: dict[str, Any], accepted: dict[str, Any]) -> None:
        """Only a reply shows that what was left out was the cause."""
        if "max_completion_tokens" in accepted:
            self._rejected.add("max_tokens")
        for name in first.keys() - accepted.keys() - {*LIMITS}:  # another prompt may leave room for the limit
            if (mark := _mark(name, first[name])) not in self._rejected:
                self._rejected.add(mark)
                logger.warning("%s rejects the parameter %s, so it is left out.", self._where, name)


def _without(sent: dict[str, Any], *names: str) -> dict[str, Any] | None:
    fewer = {name: value for name, value in sent.items() if name not in names}
    return fewer if len(fewer) < len(sent) else None


def _mark(parameter: str, value: object) -> str:
    """An endpoint that rejects one schema may take another; one that rejects a seed takes none."""
    return digest(value) if parameter == "response_format" else parameter
