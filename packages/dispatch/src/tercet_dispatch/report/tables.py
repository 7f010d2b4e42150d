"""A schedule as tables: CSV files for programs, and a workbook for people."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.case.delimited import csv_text, escape_formula
from tercet_dispatch.case.excel import workbook_bytes
from tercet_dispatch.case.table import MAX_COLUMNS
from tercet_dispatch.verify import Operation


def schedule_csv(operation: Operation) -> str:
    schedule, header = operation.schedule, ["time", "device", "p_kw", "q_kvar", "soc", "position", "on"]
    shown = [True] * 5 + [bool(schedule.position), bool(schedule.on)]
    return csv_text([*compress(row, shown)] for row in (header, *_set_points(operation)))


def voltages_csv(operation: Operation, uncontrolled: Operation) -> str:
    buses = [escape_formula(bus) for bus in operation.problem.case.buses]
    by_step = zip(
        operation.schedule.times, operation.flow.voltage.T, uncontrolled.flow.voltage.T, strict=True
    )
    rows = (
        (time, bus, f"{now:.6f}", "" if math.isnan(before) else f"{before:.6f}")
        for time, voltages, without in by_step
        for bus, now, before in zip(buses, voltages.tolist(), without.tolist(), strict=True)
    )
    return csv_text([("time", "bus", "voltage", "uncontrolled"), *rows])


def schedule_workbook(operation: Operation, remarks: list[str]) -> bytes:
    """A sheet for each quantity, with a row for each step and a column for each device."""
    schedule, flow = operation.schedule, operation.flow
    feeder = {
        "price": operation.problem.profile("price"),
        **(
            {"export_price": operation.problem.export_price}
            if "export_price" in operation.problem.case.profiles
            else {}
        ),
        "load_kw": operation.problem.total_load_kw,
        "import_kw": flow.import_kw,
        "import_kvar": flow.import_kvar,
        "loss_kw": flow.loss_kw,
        "min_voltage": flow.voltage.min(axis=0),
        "max_voltage": flow.voltage.max(axis=0),
    }
    quantities: dict[str, dict[str, Series]] = {
        "p_kw": schedule.p_kw,
        "q_kvar": schedule.q_kvar | operation.capacitor_kvar,
        "soc": operation.series["soc"],
        "position": {name: positions.astype(float) for name, positions in schedule.position.items()},
        "on": {name: 1.0 * flags for name, flags in schedule.on.items()},
        "feeder": feeder,
    }
    sheets = {}
    for title, columns in quantities.items():
        names = list(columns)
        for first in range(0, len(names), MAX_COLUMNS - 1):  # what does not fit goes on to a further sheet
            some = names[first : first + MAX_COLUMNS - 1]
            steps = np.round([columns[name] for name in some], 6).T.tolist()
            rows = ([time, *values] for time, values in zip(schedule.times, steps, strict=True))
            sheets[f"{title} from {first + 1}" if first else title] = [["time", *some], *rows]
    return workbook_bytes({**sheets, "about": [[remark] for remark in remarks]})


def _set_points(operation: Operation) -> Iterator[list[str]]:
    schedule, levels, banks = operation.schedule, operation.series["soc"], operation.capacitor_kvar
    for t, time in enumerate(schedule.times):
        for name, p_kw in schedule.p_kw.items():
            soc = f"{levels[name][t]:.6f}" if name in levels else ""
            on = str(int(schedule.on[name][t])) if name in schedule.on else ""
            yield [
                time,
                escape_formula(name),
                _in_full(p_kw[t]),
                _in_full(schedule.q_kvar[name][t]),
                soc,
                "",
                on,
            ]
        for name, positions in schedule.position.items():
            q_kvar = banks[name][t] + 0 if name in banks else 0
            yield [time, escape_formula(name), "0.000", f"{q_kvar:.3f}", "", str(int(positions[t])), ""]


def _in_full(set_point: float) -> str:
    return np.format_float_positional(set_point, min_digits=3)
