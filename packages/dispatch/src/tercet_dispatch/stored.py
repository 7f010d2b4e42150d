"""A finished dispatch run, as its folder holds it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tercet_core import InputError, RunFolder
from tercet_core.files import read_json, require_format
from tercet_dispatch.case.delimited import read_csv
from tercet_dispatch.case.layout import Layout
from tercet_dispatch.job import KIND
from tercet_dispatch.report.files import FORMAT
from tercet_dispatch.result import Result
from tercet_dispatch.spec import Spec, load_spec
from tercet_dispatch.verify import Schedule

_SCHEDULE = Layout(("time", "device", "p_kw", "q_kvar"), ("soc", "position", "on"), max_rows=10**7)
_VOLTAGES = Layout(("time", "bus", "voltage"), ("uncontrolled",), max_rows=10**7)


@dataclass(frozen=True)
class StoredRun:
    folder: RunFolder

    @cached_property
    def result(self) -> dict[str, Any]:
        require_format(stored := read_json(path := self.folder.path / "result.json"), FORMAT, path)
        return dict(stored)

    @cached_property
    def spec(self) -> Spec:
        return load_spec(self.folder.path / "spec.json")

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


def stored_run(run: Result | str | Path) -> StoredRun:
    folder = RunFolder(Path(run.folder if isinstance(run, Result) else run))
    if (record := folder.record).kind != KIND:
        raise InputError(f"{folder.path}: is a run of the kind {record.kind!r}, and not a dispatch.")
    if record.status != "done":
        raise InputError(f"{folder.path}: has not finished: its status is {record.status}.")
    return StoredRun(folder)
