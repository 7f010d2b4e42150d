"""`calls.jsonl`: one line for every call, which a replay reads back."""

import gzip
import json
import os
import threading
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from tercet_core import InputError, TercetError
from tercet_core.errors import validated
from tercet_core.files import check_format, require_format
from tercet_llm.client.calls import Message, ReplyDetails, Usage
from tercet_llm.client.replies import is_json

FORMAT = 1
_appending = threading.Lock()  # not one per client, since two clients may be given the same log


class CallRecord(ReplyDetails):
    """A line of the log. Unknown keys are ignored, so that later versions may add some."""

    format: int = Field(default=FORMAT, description="the version of this line")
    time: datetime | None = Field(default=None, description="when the call ended, in UTC")
    label: str = Field(default="", description="the step that asked")
    sample: int = Field(default=0, description="which draw of this prompt it is")
    prompt: list[Message] = Field(description="the messages, each with role and content, and any images")
    schema_instruction: str | None = Field(
        default=None, description="for a structured reply, what was added to the end of the first message"
    )
    choices: list[str] | None = Field(default=None, description="the replies to score, if none is written")
    reply: str | None = Field(description="what came back, or the likeliest choice; null if the call failed")
    error: str | None = Field(default=None, description="why the call failed")
    most_cost: NonNegativeFloat | None = Field(
        default=None, description="if the cost is unknown, the most that it can be, lost attempts included"
    )
    cached: bool = Field(default=False, description="whether the reply came from the cache")
    replayed: bool = Field(default=False, description="whether the reply came from a log")

    @field_validator("prompt", mode="before")
    @classmethod
    def _text_is_one_message(cls, prompt: Any) -> Any:
        return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt

    @model_validator(mode="after")
    def _each_choice_is_scored(self) -> Self:
        if self.reply is not None and len(self.choices or ()) != len(self.probabilities or ()):
            raise ValueError("needs one of probabilities for each of choices")
        return self

    @property
    def usage(self) -> Usage:
        return Usage(1, self.prompt_tokens, self.completion_tokens, self.cost, self.seconds)


def append_call(path: Path, record: CallRecord) -> None:
    line = record.model_dump_json().encode() + b"\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _appending, path.open("a+b") as file:
            _mend_last_line(file)
            file.write(line)
    except OSError as error:
        raise TercetError(f"{path}: the call cannot be logged ({error.strerror}).") from None


def read_calls(path: Path, *, for_replay: bool = False) -> Iterator[CallRecord]:
    """The calls in a log, which may be gzipped. A last line that a kill tore is left out.

    People may write a file for replay, so only there can a line leave out its format.
    """
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if line.strip() and not _is_torn(line):
                    yield _parse(line, f"{path}, line {number}", for_replay)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error}).") from None


def _parse(line: bytes, place: str, for_replay: bool) -> CallRecord:
    try:
        stored = json.loads(line)
    except (ValueError, RecursionError):
        raise InputError(f"{place}: not valid JSON. Each line must hold one whole call.") from None
    (check_format if for_replay else require_format)(stored, FORMAT, place)
    return validated(CallRecord, stored, f"{place}: not a recorded call")


def _is_torn(line: bytes) -> bool:
    return not line.endswith(b"\n") and not is_json(line)


def _mend_last_line(file: BinaryIO) -> None:
    """Leave the file ending in a whole line, so that any JSON Lines reader can read all of it."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 1, 0))
    if file.read(1) in (b"", b"\n"):
        return
    file.seek(0)
    last = file.read().rpartition(b"\n")[2]
    if _is_torn(last):
        file.truncate(size - len(last))
    else:
        file.write(b"\n")
