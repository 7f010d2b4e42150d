"""A folder of answers. It is why a resumed run, or a study's next method, repeats no work."""

import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from tercet_core.files import read_text, write_whole


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._locks_lock = threading.Lock()

    def once(self, key: str, work: Callable[[], str]) -> str:
        """The JSON that is kept under `key`. Of all the threads that ask for it, one does the `work`."""
        path = self.folder / f"{key}.json"
        with self._locks_lock:
            lock = self._locks[key]
        with lock:
            if not path.exists():
                self.folder.mkdir(exist_ok=True)
                write_whole(path, work())
        return read_text(path)
