"""A finished dispatch run, as its folder holds it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from tercet_core import InputError, RunFolder
from tercet_core.files import read_json, read_text, require_format
from tercet_dispatch.case import BUNDLED, Case
from tercet_dispatch.case.delimited import read_csv
from tercet_dispatch.case.layout import Layout
from tercet_dispatch.case.storage import load_again
from tercet_dispatch.config import DispatchConfig
from tercet_dispatch.result import Result
from tercet_dispatch.spec import Spec, load_spec, pose
from tercet_dispatch.spec.wording import listed
from tercet_dispatch.verify import Operation, Schedule, replay

KIND = "dispatch"
FORMAT = 1  # of result.json
BEYOND, OBJECTIVE_BEYOND = "Beyond a spec: ", "Objective beyond a spec: "  # in its "understood"
# In a re-plan's "assumed", before and after the folder of its plan.
GOES_ON, AS_PLANNED = "This goes on from ", ". What was not given as measured went as planned there."
EARLIER = "earlier"  # a follow-up's copy of the run that it amends

_SCHEDULE = Layout(("time", "device", "p_kw", "q_kvar"), ("soc", "position", "on"), max_rows=10**7)
_VOLTAGES = Layout(("time", "bus", "voltage"), ("uncontrolled",), max_rows=10**7)


@dataclass(frozen=True)
class StoredRun:
    folder: RunFolder
    original: Path | None = None  # of which this is a copy

    @property
    def name(self) -> str:
        return str(self.original or self.folder.path)

    @cached_property
    def result(self) -> dict[str, Any]:
        require_format(stored := read_json(path := self.folder.path / "result.json"), FORMAT, path)
        return dict(stored)

    @cached_property
    def spec(self) -> Spec:
        return load_spec(self.folder.path / "spec.json")

    @property
    def beyond(self) -> tuple[str, ...]:
        """The requirements that its spec could not hold, as the request put them."""
        return self._quoted(BEYOND)

    @property
    def objective_beyond(self) -> str | None:
        return next(iter(self._quoted(OBJECTIVE_BEYOND)), None)

    @property
    def quotes_beyond(self) -> tuple[str, ...]:
        return (*self._quoted(OBJECTIVE_BEYOND), *self.beyond)

    def _quoted(self, start: str) -> tuple[str, ...]:
        return tuple(
            line[len(start) + 1 : -1] for line in self.result["understood"] if line.startswith(start)
        )

    def find_case(self) -> str:
        record = self.folder.record
        name, home = str(record.config["case"]), record.started_in
        if home and (home / name).exists():
            return str(home / name)
        if name in BUNDLED or Path(name).exists():
            return name
        raise InputError(f"{self.name}: its case, {name}, is not to be found. Give it with --case.")

    def load_case(self, origin: Any = None) -> Case:
        """Its own, or another in its place, on the day that it chose."""
        source = self.find_case() if origin is None else origin
        return load_again(source, self.folder.settings(DispatchConfig).date)

    def replayed(self, case: Case) -> Operation:
        """Its schedule, on a case that still has its steps and its devices."""
        schedule = self.schedule
        assert schedule
        if gone := [name for name in schedule.p_kw if name not in {device.name for device in case.devices}]:
            raise InputError(
                f"{case.folder}: has no {listed(gone)}, which {self.name} planned. Give that run's own case. "
                f"For a device that has dropped out, set its p_max_kw and q_max_kvar to 0."
            )
        problem = pose(case, self.spec, str(self.folder.path / "spec.json"))
        if problem.times != schedule.times:
            raise InputError(
                f"{case.folder}: its steps are no longer those of {self.name}, {schedule.times[0]} to "
                f"{schedule.times[-1]}. Keep the past rows of the profiles, and update the rest."
            )
        idle = {device.name: np.zeros(problem.steps) for device in case.devices}
        position = {c.name: schedule.position[c.name] for c in case.controls if c.name in schedule.position}
        return replay(
            problem,
            replace(schedule, p_kw=idle | schedule.p_kw, q_kvar=idle | schedule.q_kvar, position=position),
        )

    @cached_property
    def schedule(self) -> Schedule | None:
        if self.result["objective"] is None:
            return None
        rows, series = read_csv(self.folder.path / "schedule.csv", _SCHEDULE).rows, {}
        for column in ("p_kw", "q_kvar", "position", "on"):
            by_device: dict[str, list[float]] = {}
            for row in (
                row for row in rows if row.has(column) and (column == "position" or not row.has("position"))
            ):
                by_device.setdefault(row.text("device"), []).append(row.value(column))
            series[column] = {name: np.array(values) for name, values in by_device.items()}
        # A feeder with no devices has no set-points, but it has voltages.
        timed = rows or read_csv(self.folder.path / "voltages.csv", _VOLTAGES).rows
        times = tuple(dict.fromkeys(row.text("time") for row in timed))
        if short := [
            name for by in series.values() for name, values in by.items() if len(values) != len(times)
        ]:
            raise InputError(
                f"{self.folder.path / 'schedule.csv'}: {short[0]} lacks some steps. Was it edited?"
            )
        position = {name: path.astype(np.int64) for name, path in series["position"].items()}
        return Schedule(
            times, series["p_kw"], series["q_kvar"], position, {n: x > 0 for n, x in series["on"].items()}
        )


def unquoted(line: str) -> str:
    """A line of "understood" as a request would put it."""
    starts = (start for start in (BEYOND, OBJECTIVE_BEYOND) if line.startswith(start))
    return next((line.removeprefix(start).strip('"') for start in starts), line)


def stored_run(run: Result | str | Path) -> StoredRun:
    folder = RunFolder(Path(run.folder if isinstance(run, Result) else run))
    if (record := folder.record).kind != KIND:
        raise InputError(f"{folder.path}: is a run of the kind {record.kind!r}, and not a dispatch.")
    if record.status != "done":
        raise InputError(f"{folder.path}: has not finished: its status is {record.status}.")
    return StoredRun(folder)


def kept_in(folder: RunFolder, original: Path) -> StoredRun:
    """A follow-up's own copy of what it needs of the `original` run, which may then be deleted."""

    def text(name: str) -> str:
        return read_text(stored_run(original).folder.path / name, max_bytes=2**30)

    def keep(*names: str) -> None:
        for name in names:
            folder.kept(f"{EARLIER}/{name}", partial(text, name))

    keep("spec.json", "result.json")
    if (copy := StoredRun(RunFolder(folder.path / EARLIER), original)).result["objective"] is not None:
        keep("schedule.csv")
        if not read_csv(copy.folder.path / "schedule.csv", _SCHEDULE).rows:
            keep("voltages.csv")
    return copy
