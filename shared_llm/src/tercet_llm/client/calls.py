"""What goes to a back end, what comes back, and what it used."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt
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


class ReplyDetails(BaseModel):
    """All that is known of a reply but its text. None stands for unknown."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    model: str | None = Field(default=None, description="what wrote the reply, also if cached or replayed")
    probabilities: list[NonNegativeFloat] | None = Field(default=None, description="of each choice")
    reasoning: str | None = Field(default=None, description="if the provider sends it apart from the reply")
    finish_reason: str | None = Field(
        default=None,
        description="stop if it is whole; else length, context, content_filter or the provider's",
    )
    refusal: str | None = Field(default=None, description="the provider's reason, if it refused or filtered")
    prompt_tokens: NonNegativeInt | None = Field(default=None, description="as the model counted them")
    completion_tokens: NonNegativeInt | None = Field(default=None, description="of the reply and reasoning")
    cost: NonNegativeFloat | None = Field(default=None, description="what this run paid, in US dollars")
    seconds: NonNegativeFloat | None = Field(default=None, description="that the reply took when written")


class Reply(ReplyDetails):
    text: str

    @property
    def is_whole(self) -> bool:
        return (self.finish_reason or "stop").lower() in WHOLE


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
