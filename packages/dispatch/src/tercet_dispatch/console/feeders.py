"""The feeders on offer: the examples, uploads, and each edit of either.

    feeders/NAME/files/    an upload, as it came: version 1
    feeders/NAME/2/        an ordinary case folder, whose id is NAME.2

No version ever changes, so every plan keeps the case that it was made for.
"""

import re
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from tercet_core import InputError
from tercet_dispatch.case import BUNDLED
from tercet_dispatch.case.uploads import file_name, uploaded_case
from tercet_dispatch.console import work
from tercet_dispatch.console.schema import Feeder, FeederEntry
from tercet_dispatch.console.workers import Reporting, Task
from tercet_dispatch.enclosure import MARK
from tercet_dispatch.report.description import Description

MOST_KEPT = 32  # descriptions, in memory


class UnknownError(InputError):
    """No feeder, plan or file has this address."""


class Feeders:
    def __init__(self, folder: Path, places: threading.Semaphore) -> None:
        self.folder, self._places = folder, places
        self._described: dict[str, Description] = {}

    def newest(self) -> list[FeederEntry]:
        uploads = sorted(mark.parent.name for mark in self.folder.glob(f"[!.]*/{MARK}"))
        return [self._entry(name, self._versions(name)[-1]) for name in dict.fromkeys((*uploads, *BUNDLED))]

    def entry(self, id: str) -> FeederEntry:
        if match := re.fullmatch(r"([\w-]{1,60})(?:\.(\d{1,6}))?", id):
            name, version = match[1], int(match[2] or 1)
            if (name in BUNDLED or (self.folder / name / MARK).is_file()) and version in self._versions(name):
                return self._entry(name, version)
        raise UnknownError(f"There is no feeder {id!r:.60}.")

    def source(self, id: str) -> str:
        """What dispatch takes as the case."""
        entry = self.entry(id)
        if entry.version > 1:
            return str(self.folder / entry.name / str(entry.version))
        return entry.name if entry.is_example else str(uploaded_case(self.folder / entry.name))

    def id_of(self, source: str) -> str | None:
        if Path(source).is_relative_to(self.folder) and Path(source).parent != self.folder:
            name, version, *_ = Path(source).relative_to(self.folder).parts
            return f"{name}.{version}" if version.isdigit() else name
        return source if source in BUNDLED else None

    async def get(self, id: str) -> Feeder:
        entry = self.entry(id)
        described = self._described.get(entry.id) or await self._do(partial(work.described, self.source(id)))
        return self._kept(entry, described)

    async def upload(self, name: str, content: bytes, main: str | None) -> Feeder:
        words = Path(main or "").parent.name or Path(file_name(name)).stem
        stem = re.sub(r"[\W_]+", "-", words.lower())[:40].strip("-") or "feeder"
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
            described = await self._do(partial(work.uploaded, name, content, main, Path(scratch)))
            names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
            free = next(n for n in names if n not in BUNDLED and not (self.folder / n).exists())
            Path(scratch).rename(self.folder / free)
        return self._kept(self._entry(free, 1), described)

    async def edit(self, id: str, how: Callable[..., Description], *given: object) -> Feeder:
        """The new version is made beside the others, since it may name its network by a relative path."""
        source, name = self.source(id), self.entry(id).name
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder / name) as scratch:
            described = await self._do(partial(how, source, *given, Path(scratch)))
            version = self._versions(name)[-1] + 1
            Path(scratch).rename(self.folder / name / str(version))
        return self._kept(self._entry(name, version), described)

    def shortened(self, text: str) -> str:
        """With files by the names that their owner knows."""
        runs, own = re.escape(str(self.folder.parent)), self.folder.name
        return re.sub(rf"{runs}/(?:{own}/[^/]+/(?:(?:files|\d+|\.\w+)(?:/|: ))?)?", "", text)

    async def _do(self, what: Callable[[Reporting], Description]) -> Description:
        return await Task(what, self._places).result()

    def _kept(self, entry: FeederEntry, described: Description) -> Feeder:
        described = described.model_copy(update={"notices": [*map(self.shortened, described.notices)]})
        self._described = dict([*self._described.items()][-MOST_KEPT:]) | {entry.id: described}
        return Feeder(**dict(entry), description=described)

    def _versions(self, name: str) -> list[int]:
        return [1, *sorted(int(path.name) for path in (self.folder / name).glob("*") if path.name.isdigit())]

    def _entry(self, name: str, version: int) -> FeederEntry:
        id = f"{name}.{version}" if version > 1 else name
        return FeederEntry(id=id, name=name, version=version, is_example=name in BUNDLED)
