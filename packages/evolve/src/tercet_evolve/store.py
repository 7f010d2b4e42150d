"""A folder of answers. It is why a resumed run, or a study's next method, repeats no work."""

import json
import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from tercet_core.errors import validated
from tercet_core.files import DamagedError, check_format, read_json, reading_back, write_whole

logger = logging.getLogger("tercet.evolve")

FORMAT = 1  # of every JSON record that evolve stores; one that names none has format 1
Answer = TypeVar("Answer", bound=BaseModel)


class Store(Generic[Answer]):
    def __init__(self, folder: Path, kind: type[Answer]) -> None:
        self.folder, self._kind = folder, kind
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._locks_lock = threading.Lock()

    def once(
        self, key: str, work: Callable[[], Answer], check: Callable[[Answer], object] = lambda answer: None
    ) -> Answer:
        """The answer that is kept under `key`. Of all the threads that ask for it, one does the `work`.

        It is done again if what is kept cannot be read, or if `check` raises.
        """
        path = self.folder / f"{key}.json"
        with self._locks_lock:
            lock = self._locks[key]
        with lock:
            if path.exists():
                try:
                    return self._read(path, check)
                except DamagedError as error:
                    logger.warning("%s", error)
            self.folder.mkdir(exist_ok=True)
            stored = work().model_dump(mode="json", exclude_defaults=True)
            write_whole(path, json.dumps({"format": FORMAT, **stored}))
            return self._read(path)

    def answers(self) -> dict[Path, Answer]:
        """All that can be read."""
        found = {}
        for path in self.folder.glob("*.json"):
            with suppress(DamagedError):
                found[path] = self._read(path)
        return found

    def _read(self, path: Path, check: Callable[[Answer], object] = lambda answer: None) -> Answer:
        with reading_back(path, "That work is done again."):
            check_format(stored := read_json(path), FORMAT, path)
            check(answer := validated(self._kind, stored, path))
            return answer
