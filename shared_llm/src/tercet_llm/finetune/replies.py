"""The replies in a run's log, from which a system picks those that were confirmed."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from tercet_core import RunFolder
from tercet_llm.client.calls import Message, Request
from tercet_llm.client.log import read_calls
from tercet_llm.client.replies import without_thinking
from tercet_llm.finetune.examples import Example

logger = logging.getLogger("tercet.llm")


@dataclass(frozen=True)
class LoggedReply:
    label: str
    model: str | None
    prompt: list[Message]  # as the model read it
    text: str

    def example(self, what: str, confirmed_by: str) -> Example:
        source = f"{what} by {self.model or 'an unnamed model'}, confirmed by {confirmed_by}"
        return Example.of(self.prompt, self.text, source=source)


def replies_of(folder: RunFolder) -> Iterator[LoggedReply]:
    """The replies in a run's `calls.jsonl`, in order and without reasoning, for an exporter to pick from."""
    log, with_images = folder.path / "calls.jsonl", 0
    for call in read_calls(log) if log.exists() else ():
        if any(message.get("images") for message in call.prompt):
            with_images += 1
        elif text := without_thinking(call.reply or ""):
            prompt = Request(call.prompt, schema_instruction=call.schema_instruction).messages
            yield LoggedReply(call.label, call.model, prompt, text)
    if with_images:
        logger.warning("%s: %d calls are left out, since their prompts hold images.", log, with_images)
