"""The run folder: what was asked, with which versions, and how it ended."""

import itertools
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from tercet_core.errors import InputError, describe
from tercet_core.files import read_json, write_whole

FORMAT = 1
DEFAULT_PARENT = Path("runs")
RECORDED_PACKAGES = ("tercet-core", "tercet-llm", "numpy")

Status = Literal["running", "done", "refused", "failed", "interrupted"]


class RunRecord(BaseModel):
    """The contents of `run.json`."""

    format: int = FORMAT
    kind: str
    status: Status = "running"
    error: str | None = None
    started: datetime
    ended: datetime | None = None
    config: dict[str, Any]
    seeds: list[int]
    versions: dict[str, str]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(
        cls,
        out: Path | None,
        kind: str,
        config: Mapping[str, Any],
        *,
        seeds: tuple[int, ...] = (),
        packages: tuple[str, ...] = (),
    ) -> Self:
        """Claim `out`, which must be new or empty, or else a new folder under `runs/`."""
        try:
            folder = cls(_claim(out) if out else _claim_by_time(kind))
        except OSError as error:
            raise InputError(f"{out or DEFAULT_PARENT}: cannot hold a run ({error.strerror}).") from None
        versions = {name: metadata.version(name) for name in (*RECORDED_PACKAGES, *packages)}
        versions["python"] = platform.python_version()
        folder._save(
            RunRecord(kind=kind, started=_now(), config=dict(config), seeds=list(seeds), versions=versions)
        )
        return folder

    @property
    def record(self) -> RunRecord:
        path = self.path / "run.json"
        if not path.is_file():
            raise InputError(f"{self.path}: not a run folder, since it has no run.json.")
        stored = read_json(path)
        if isinstance(stored, dict) and stored.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"{path}: has format {stored['format']}; this Tercet reads {FORMAT}. Upgrade it."
            )
        try:
            return RunRecord.model_validate(stored)
        except ValidationError as error:
            raise InputError(f"{path}: {describe(error)}.") from None

    def write(self, name: str, text: str) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the status in `run.json` true to how the block ends."""
        self._mark("running")
        try:
            yield
        except InputError as error:
            self._mark("refused", str(error))
            raise
        except Exception as error:
            self._mark("failed", str(error))
            raise
        except BaseException:
            self._mark("interrupted")
            raise
        self._mark("done")

    def _mark(self, status: Status, error: str | None = None) -> None:
        ended = None if status == "running" else _now()
        self._save(self.record.model_copy(update={"status": status, "error": error, "ended": ended}))

    def _save(self, record: RunRecord) -> None:
        self.write_json("run.json", record.model_dump(mode="json"))


def _claim(path: Path) -> Path:
    taken = InputError(f"{path}: already holds files, and a run never overwrites any. Choose another --out.")
    path.mkdir(parents=True, exist_ok=True)
    if any(path.iterdir()):
        raise taken
    try:
        (path / "run.json").touch(exist_ok=False)  # of two runs started together, one wins
    except FileExistsError:
        raise taken from None
    return path


def _claim_by_time(kind: str) -> Path:
    stem = f"{kind}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        try:
            return _claim(DEFAULT_PARENT / (stem if attempt == 1 else f"{stem}-{attempt}"))
        except InputError:
            continue
    raise AssertionError("unreachable")


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
