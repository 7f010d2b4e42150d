"""The model's replies, kept as they arrive."""

import hashlib
import json
import threading
from pathlib import Path

from tercet_evolve.store import Store
from tercet_llm import BadReplyError, Client, Message


class Replies:
    """Asks each question once. A resumed run and a study's other methods get the same reply, for free."""

    def __init__(self, client: Client, store: Path, concurrency: int) -> None:
        self.client, self._store = client, Store(store)
        self._in_flight = threading.Semaphore(concurrency)

    def to(self, messages: list[Message], label: str, sample: int) -> str:
        def ask() -> str:
            try:
                with self._in_flight:
                    reply = self.client.text(messages, label=label, sample=sample)
            except BadReplyError:
                reply = ""  # the checks send it back, as they do any reply without a program
            return json.dumps({"reply": reply})

        key = hashlib.sha256(json.dumps([messages, sample], sort_keys=True).encode()).hexdigest()[:16]
        return str(json.loads(self._store.once(key, ask))["reply"])
