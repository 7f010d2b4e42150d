"""A run's replies from its model."""

import hashlib
import json
import threading
from pathlib import Path
from typing import Self

from pydantic import BaseModel, model_validator

from tercet_core import TercetError
from tercet_evolve.store import Store
from tercet_llm import BadReplyError, Client, IncompleteReplyError, Message


class StoredReply(BaseModel):
    reply: str
    is_cut_off: bool = False
    why_empty: str = ""

    @model_validator(mode="after")
    def _the_model_chose_its_silence(self) -> Self:
        if not (self.reply or self.why_empty):
            raise ValueError("is empty, and may have been cut off or refused")
        return self


class Replies:
    """Asks each question once. A resumed run and a study's other methods get the same reply, for free."""

    def __init__(self, client: Client, store: Path, concurrency: int) -> None:
        self.client, self._store = client, Store(store, StoredReply)
        self._in_flight = threading.Semaphore(concurrency)

    def to(self, messages: list[Message], label: str, sample: int, *, must_be_whole: bool) -> StoredReply:
        """A reply that was withheld, or cut off past repair, stops the run. Nothing of it is stored."""

        def ask() -> StoredReply:
            try:
                with self._in_flight:
                    return StoredReply(reply=self.client.text(messages, label=label, sample=sample))
            except IncompleteReplyError as error:
                if must_be_whole or not error.text:
                    raise TercetError(f"{label}: {error} `tercet resume` asks again.") from None
                return StoredReply(reply=error.text, is_cut_off=True)
            except BadReplyError as error:  # the checks send it back, as they do any reply without a program
                return StoredReply(reply="", why_empty=error.problem)

        key = hashlib.sha256(json.dumps([messages, sample], sort_keys=True).encode()).hexdigest()[:16]
        return self._store.once(key, ask)
