"""Chat examples, one JSON object a line."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import read_json_lines, read_text
from tercet_llm.client.calls import Message, digest

HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # which JSON can carry, and UTF-8 cannot


class Example(BaseModel):
    """A conversation, of which only the last message is learnt."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal[1] = Field(default=1, description="the version of this line")
    messages: list[Message] = Field(description="each with role and content; the last is the reply to learn")
    weight: float = Field(default=1.0, gt=0, le=1e6, strict=True, description="multiplies the reply's loss")
    source: str = Field(default="", description="who wrote the reply, and what confirmed it")

    @classmethod
    def of(cls, prompt: Iterable[Message], reply: str, *, source: str = "", weight: float = 1.0) -> Self:
        """The example in which `reply` answers `prompt`."""
        return cls(messages=[*prompt, Message(role="assistant", content=reply)], source=source, weight=weight)

    @property
    def prompt_key(self) -> str:
        return digest(self.messages[:-1])

    @model_validator(mode="after")
    def _ends_with_a_reply(self) -> Self:
        roles = [message["role"] for message in self.messages]
        if roles[-2:] != ["user", "assistant"]:
            raise ValueError("messages must end with one from the user, and then the assistant's reply")
        if not self.messages[-1]["content"].strip():
            raise ValueError("the assistant's reply is empty")
        if any(message.get("images") for message in self.messages):
            raise ValueError("a model is trained on text only. Leave out the images")
        if any(HALF_CHARACTER.search(text) for text in (self.source, *(m["content"] for m in self.messages))):
            raise ValueError("holds half of a character, such as \\ud83d from a cut emoji. Delete it")
        return self


def read_examples(path: Path) -> list[Example]:
    """The examples of a chat JSONL file. The first bad line is refused by its number."""
    if read_text(path).lstrip().startswith("["):
        raise InputError(
            f"{path}, line 1: starts a JSON list. Write one example a line, as `jq -c '.[]'` does."
        )
    examples = []
    for number, value in read_json_lines(path):
        if not isinstance(value, dict):
            raise InputError(
                f'{path}, line {number}: an example is a JSON object, such as {{"messages": [...]}}.'
            )
        examples.append(validated(Example, value, f"{path}, line {number}"))
    if not examples:
        raise InputError(f"{path}, line 1: the file holds no examples. `tercet llm export RUN` writes some.")
    return examples


def as_lines(examples: Iterable[Example]) -> str:
    return "".join(example.model_dump_json() + "\n" for example in examples)
