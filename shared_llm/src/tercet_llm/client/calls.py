"""What goes to a back end, what comes back, and what it used."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, NotRequired, Protocol

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

# The providers' reasons for a reply that the model ended by itself.
WHOLE = ("stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "complete", "tool_use", "tool_calls")


class Message(TypedDict):
    """One turn of a conversation."""

    role: Literal["system", "user", "assistant"]
    content: str
    images: NotRequired[list[str]]  # PNG files in base 64, for models that take images


@dataclass(frozen=True)
class Request:
    """One question. The schema's wording is kept apart from the prompt, so that a replay outlives it."""

    prompt: Sequence[Message]
    sample: int = 0
    schema: dict[str, Any] | None = None
    schema_instruction: str | None = None
    choices: tuple[str, ...] = ()  # if any, these replies are scored and none is written

    @property
    def messages(self) -> list[Message]:
        """What the model reads: the prompt, with the schema stated at the end of its first message."""
        messages = [message.copy() for message in self.prompt]
        if self.schema_instruction:
            messages[0]["content"] += f"\n\n{self.schema_instruction}"
        return messages


class Reply(BaseModel):
    """A model's answer as it came. None stands for unknown."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: str | None
    text: str
    probabilities: list[NonNegativeFloat] | None = None  # of the request's choices
    reasoning: str | None = None
    finish_reason: str | None = None
    refusal: str | None = None
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    cost: NonNegativeFloat | None = None
    seconds: NonNegativeFloat | None = None

    @property
    def is_whole(self) -> bool:
        return (self.finish_reason or "stop").lower() in WHOLE


class Backend(Protocol):
    @property
    def name(self) -> str:
        """What produces the replies, for display."""

    @property
    def can_choose(self) -> bool:
        """Whether it scores a request's choices."""

    def worst_cost(self, request: Request) -> float | None:
        """The most that the request can cost in US dollars, if the price is known."""

    def complete(self, request: Request) -> Reply:
        """One attempt: the reply, or a TercetError that holds no key."""


@dataclass(frozen=True)
class Usage:
    """Totals over calls. A total is None if any of its parts is unknown. Cost is in US dollars."""

    calls: int = 0
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    cost: float | None = 0.0
    seconds: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(astuple(self), astuple(other), strict=True)
        totals: list[Any] = [None if None in pair else sum(pair) for pair in pairs]
        return Usage(*totals)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
