"""The run folder: what was asked, with which versions, and how it ended."""

import hashlib
import json
import platform
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from tercet_core.config import EXTENSIBLE, Config, flag
from tercet_core.errors import InputError, validated
from tercet_core.files import read_record, write_whole

FORMAT = 1
DEFAULT_PARENT = Path("runs")
RECORDED_PACKAGES = ("tercet-core", "tercet-llm", "numpy")
WORKING_FILES = ("run.json", "calls.jsonl", "checkpoint.pt")  # every other file is an input or a result

Status = Literal["running", "done", "refused", "failed", "interrupted"]


class RunRecord(BaseModel):
    """The contents of `run.json`."""

    format: int = Field(default=FORMAT, description="the version of this file")
    kind: str = Field(description="the job, such as dispatch or evolve-search")
    status: Status = Field(default="running", description="a killed run stays at running")
    error: str | None = Field(default=None, description="why it was refused, or failed")
    headline: str | None = Field(default=None, description="the outcome in a few words")
    started: datetime = Field(description="in UTC")
    ended: datetime | None = Field(default=None, description="in UTC")
    started_in: Path | None = Field(default=None, description="the folder that relative paths lead from")
    started_by: str | None = Field(default=None, description="the flow run, which returns here on a retry")
    config: dict[str, Any] = Field(description="every setting, by its flag's name; never a key")
    seeds: list[int] = Field(description="every seed that it uses")
    versions: dict[str, str] = Field(description="of Python, and of the packages that decide the result")
    inputs: dict[str, str] = Field(
        default={}, description="the SHA-256 of each input that it keeps a copy of"
    )
    files: dict[str, str] = Field(default={}, description="the SHA-256 of each file that it finished with")


@dataclass(frozen=True)
class RunFolder:
    """The folder at `path`, in which a job leaves its run."""

    path: Path
    changes: Mapping[str, Any] = field(default_factory=dict, compare=False)  # to its settings, on a resume

    @classmethod
    def create(
        cls, out: Path | None, kind: str, config: dict[str, Any], packages: Sequence[str] = (), **fields: Any
    ) -> Self:
        """Claim `out`, which must be new or empty, or else one under `runs/`. `fields` go in its record."""
        try:
            folder = cls(_claim(out) if out else _claim_by_time(kind))
        except OSError as error:
            raise InputError(f"{out or DEFAULT_PARENT}: cannot hold a run ({error.strerror}).") from None
        versions = {name: metadata.version(name) for name in (*RECORDED_PACKAGES, *packages)}
        versions["python"] = platform.python_version()
        fields = {"started": _now(), "started_in": Path.cwd(), "seeds": [], **fields}
        folder._save(RunRecord(kind=kind, config=config, versions=versions, **fields))
        return folder

    @property
    def record(self) -> RunRecord:
        """What `run.json` holds now."""
        path = self.path / "run.json"
        if not path.is_file():
            raise InputError(f"{self.path}: not a run folder, since it has no run.json.")
        remedy = f"Restore it from a backup, or delete {self.path} and run that again."
        return read_record(path, RunRecord, remedy)

    def settings(self, config_class: type[Config]) -> Config:
        """The config that the run was started with. Any `changes` are checked, and then kept."""

        def origin(place: str) -> str:
            return flag(place) if place in self.changes else f"{self.path / 'run.json'}, {place}"

        record = self.record
        config = validated(config_class, record.config | dict(self.changes), name=origin)
        if changes := config.model_dump(mode="json", include=set(self.changes)):
            for name, value in changes.items():
                is_extensible = EXTENSIBLE in config_class.model_fields[name].metadata
                if is_extensible and value < (record.config.get(name) or 0):
                    raise InputError(
                        f"{flag(name)}: is {record.config[name]}, and can be raised, not lowered."
                    )
            with _locked(self.path):
                self._save(record.model_copy(update={"config": record.config | changes}))
        return config

    def write(self, name: str, content: str | bytes) -> None:
        write_whole(self.path / name, content)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")

    def kept(self, name: str, original: Callable[[], str]) -> Path:
        """The run's own copy of an input. One that is missing or damaged is made from the `original`."""
        path, record = self.path / name, self.record
        digest = record.inputs.get(name)
        if path.is_file() and digest in (None, _sha256(path)):
            return path
        lost = f"{path}: is missing or damaged. Put its original back as it was, or start a new run."
        try:
            content = original().encode()
        except InputError as error:
            raise InputError(f"{lost} {error}") from None
        found = hashlib.sha256(content).hexdigest()
        if digest not in (None, found):
            raise InputError(f"{lost} The original has changed.")
        self._save(record.model_copy(update={"inputs": record.inputs | {name: found}}))
        self.write(name, content)
        return path

    def altered(self) -> list[Path]:
        """The files that are no longer as the run finished them."""
        digests = {self.path / name: digest for name, digest in self.record.files.items()}
        return [path for path, digest in digests.items() if not path.is_file() or _sha256(path) != digest]

    def amend(self, settings: Mapping[str, Any], seeds: Sequence[int]) -> None:
        """For a run that has been extended since it began."""
        record = self.record
        self._save(record.model_copy(update={"config": record.config | {**settings}, "seeds": [*seeds]}))

    def set_headline(self, text: str) -> None:
        """The outcome in a few words, for `tercet runs`."""
        self._save(self.record.model_copy(update={"headline": text}))

    @contextmanager
    def running(self, *subfolders: str) -> Iterator[None]:
        """Hold the folder against other processes, and keep the status true to how the block ends.

        The results are the files in the folder itself, and in these `subfolders`.
        """
        with _locked(self.path):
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
            results = sorted(path for name in ("", *subfolders) for path in (self.path / name).glob("[!.]*"))
            files = {
                path.relative_to(self.path).as_posix(): _sha256(path)
                for path in results
                if path.is_file() and path.name not in WORKING_FILES
            }
            self._mark("done", files=files)

    @property
    def is_held(self) -> bool:
        """Whether a process is running it now. One that was killed leaves the status at "running"."""
        try:
            with _locked(self.path):
                return False
        except InputError:
            return True

    def _mark(self, status: Status, error: str | None = None, **more: Any) -> None:
        ended = None if status == "running" else _now()
        self._save(self.record.model_copy(update={"status": status, "error": error, "ended": ended} | more))

    def _save(self, record: RunRecord) -> None:
        self.write_json("run.json", record.model_dump(mode="json"))


def run_at(path: Path) -> RunFolder | None:
    """The run there, unless there is none or a kill cut its claim short."""
    record = path / "run.json"
    return RunFolder(path) if record.is_file() and record.stat().st_size else None


def reclaim(path: Path) -> RunFolder | None:
    """The run in a study's own sub-folder. If there is none, the folder is cleared for a new claim."""
    if not (folder := run_at(path)):
        shutil.rmtree(path, ignore_errors=True)
    return folder


def _locked(path: Path) -> AbstractContextManager[object]:
    """The kernel lets go of this lock however the process ends."""
    from filelock import FileLock, Timeout

    try:
        return FileLock(path / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path}: this run is still going. Wait for it, or stop it first.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be locked ({error.strerror}). Copy it elsewhere.") from None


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


def _claim_by_time(kind: str, attempt: int = 1) -> Path:
    name = f"{kind}-{datetime.now():%Y%m%d-%H%M%S}" + (f"-{attempt}" if attempt > 1 else "")
    try:
        return _claim(DEFAULT_PARENT / name)
    except InputError:
        return _claim_by_time(kind, attempt + 1)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
