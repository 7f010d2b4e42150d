"""Plans: those under way, and every dispatch run in the runs folder, whoever made it."""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path

from tercet_core import InputError, RunFolder, TercetError
from tercet_core.files import read_json
from tercet_core.runs import RunRecord
from tercet_dispatch.console import work
from tercet_dispatch.console.feeders import Feeders, UnknownError
from tercet_dispatch.console.schema import Plan, PlanEntry, Problem, State
from tercet_dispatch.console.workers import QUEUED, STARTING, Reporting, StoppedError, Task
from tercet_dispatch.language import QuestionError
from tercet_dispatch.report.summary import FILES
from tercet_dispatch.report.view import VIEW, stored_view
from tercet_dispatch.stored import KIND

MOST_KEPT = 500  # tasks that have ended, in memory
REPORT, WORKBOOK, PANDAPOWER = "report.html", "schedule.xlsx", "pandapower.zip"
DOWNLOADS = FILES | {PANDAPOWER: "Time series (pandapower)", REPORT: "Report"}
PROGRESS = {
    QUEUED: "Waiting for other plans",
    STARTING: "Starting",
    "load_case": "Loading the feeder",
    "read_request": "Reading the request",
    "read_spec": "Reading the request",
    "solve": "Solving",
    "check_schedule": "Checking by power flow",
    "write_outputs": "Writing it down",
}


@dataclass(frozen=True)
class Started:
    task: Task[None]
    title: str
    at: datetime


@dataclass(frozen=True)
class Outline:
    """What the list needs of a result."""

    has_schedule: bool = False
    title: str = ""
    replanned: str | None = None


class Plans:
    def __init__(self, runs: Path, feeders: Feeders, limit: int) -> None:
        self.runs, self._feeders, self._places = runs, feeders, threading.Semaphore(limit)
        self._started: dict[str, Started] = {}

    def start(self, title: str, how: Callable[..., object], answers: Sequence[str] | None = None) -> str:
        id = f"{KIND}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        return self._start(id, title, partial(work.plan, partial(how, out=self.runs / id), answers))

    def resume(self, id: str) -> str:
        if (entry := self.entry(id)).state not in ("stopped", "failed"):
            raise InputError("Only a plan that was stopped, or that failed, can be resumed.")
        return self._start(id, entry.title, partial(work.resume, self.path(id)))

    async def cancel(self, id: str) -> None:
        if self.entry(id).state == "planning":
            if id not in self._started:
                raise InputError("This plan was started elsewhere. Stop it there.")
            self._started[id].task.cancel()
            with suppress(TercetError):
                await self._started[id].task.result()
            self._mark_cancelled(id)

    def close(self) -> None:
        """A plan that is on show has only its workbook and its report left to write."""
        for id, started in [*self._started.items()]:
            if not (self.runs / id / VIEW).exists():
                started.task.cancel()
        wait([started.task.outcome for started in self._started.values()], timeout=60)
        for id in [*self._started]:
            self._mark_cancelled(id)

    def path(self, id: str) -> Path:
        if self._record(id) is None:
            raise UnknownError(f"There is no plan {id!r:.80}.")
        return self.runs / id

    async def finished(self, id: str) -> Path:
        """Its folder, once it is whole."""
        while self._is_running(id):
            await asyncio.sleep(0.02)
        return self.path(id)

    async def get(self, id: str, seconds: float = 0) -> Plan:
        """Waits so long for it to be planned."""
        deadline, path = time.monotonic() + seconds, self.runs / id
        while (entry := self.entry(id)).state == "planning" and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        plan = Plan(**dict(entry))
        if entry.state == "planning":
            step = self._started[id].task.step if id in self._started else ""
            plan.progress = PROGRESS.get(step, "Planning")
        elif entry.state == "done":
            plan.view = stored_view(path) if (path / VIEW).exists() else None
        elif error := self._error(id):
            plan.problem = Problem.of(error, self._feeders.shortened(str(error)))
        else:
            record = self._record(id)
            plan.problem = Problem(
                message=(record and record.error) or "It was stopped before it had finished."
            )
        due = [REPORT, *[WORKBOOK] * plan.has_schedule] if plan.view and self._is_running(id) else []
        plan.files = [
            name for name in DOWNLOADS if name in due or (path / name.removesuffix(".zip")).exists()
        ]
        return plan

    def entries(self) -> list[PlanEntry]:
        """Newest first. A question or a refusal that left no folder is not among them."""
        running = [id for id in self._started if self._is_running(id)]
        entries = []
        for id in {*running, *(path.parent.name for path in self.runs.glob("[!.]*/run.json"))}:
            with suppress(InputError):  # of another kind, or damaged, which `tercet runs` reports
                entries.append(self.entry(id))
        return sorted(entries, key=lambda entry: (entry.started, self._written(entry.id)), reverse=True)

    def entry(self, id: str) -> PlanEntry:
        is_running = self._is_running(id)  # before the record, which it may yet finish
        record, started = self._record(id), self._started.get(id)
        if record is None:
            if started is None:
                raise UnknownError(f"There is no plan {id!r:.80}.")
            state = "planning" if is_running else _state_after(self._error(id))
            return PlanEntry(id=id, state=state, title=started.title, started=started.at)
        written = self._written(id)
        outline = _outline(self.runs / id, written) if written < float("inf") else Outline()
        after = record.config.get("after") or outline.replanned
        return PlanEntry(
            id=id,
            state=self._state(id, record, is_running),
            title=outline.title or (started.title if started else record.config.get("request")) or "A spec",
            started=record.started,
            feeder=self._feeders.id_of(str(record.config.get("case"))),
            after=Path(after).name if after and Path(after).absolute().parent == self.runs else None,
            has_schedule=outline.has_schedule,
            headline=record.headline,
        )

    def _state(self, id: str, record: RunRecord, is_running: bool) -> State:
        if is_running:
            return "done" if (self.runs / id / VIEW).exists() else "planning"
        if record.status == "running" and RunFolder(self.runs / id).is_held:
            return "planning"
        return "stopped" if record.status in ("running", "interrupted") else record.status

    def _start(self, id: str, title: str, what: Callable[[Reporting], None]) -> str:
        for old in [old for old in self._started if not self._is_running(old)][:-MOST_KEPT]:
            del self._started[old]
        self._started[id] = Started(Task(what, self._places), title, datetime.now(UTC))
        return id

    def _mark_cancelled(self, id: str) -> None:
        """Its process was killed, and so could not record that it was interrupted."""
        record = self._record(id)
        if record and record.status == "running" and not self._is_running(id):
            with suppress(KeyboardInterrupt, InputError), RunFolder(self.runs / id).running():
                raise KeyboardInterrupt

    def _is_running(self, id: str) -> bool:
        return id in self._started and not self._started[id].task.outcome.done()

    def _error(self, id: str) -> TercetError | None:
        error = self._started[id].task.outcome.exception() if id in self._started else None
        return (
            error if isinstance(error, TercetError | None) else TercetError(f"It could not start: {error!r}")
        )

    def _record(self, id: str) -> RunRecord | None:
        if not id or Path(id).name != id or id.startswith("."):
            return None
        with suppress(OSError, ValueError):
            if (stat := (self.runs / id / "run.json").stat()).st_size:
                record = _stored_record(self.runs / id, (stat.st_ino, stat.st_mtime_ns))
                return record if record.kind == KIND else None
        return None

    def _written(self, id: str) -> float:
        """When its result was, or never."""
        for name in (VIEW, "result.json"):
            with suppress(OSError):
                return (self.runs / id / name).stat().st_mtime
        return float("inf")


def _state_after(error: TercetError | None) -> State:
    kinds: dict[type, State] = {QuestionError: "question", InputError: "refused", StoppedError: "stopped"}
    return next((state for kind, state in kinds.items() if isinstance(error, kind)), "failed")


@lru_cache(maxsize=10_000)
def _stored_record(path: Path, version: object) -> RunRecord:
    return RunFolder(path).record


@lru_cache(maxsize=10_000)
def _outline(path: Path, version: object) -> Outline:
    has_schedule = read_json(path / "result.json").get("objective") is not None
    view = stored_view(path) if (path / VIEW).exists() else None
    return Outline(has_schedule, view.title, view.replanned) if view else Outline(has_schedule)
