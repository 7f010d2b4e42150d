"""A schedule as pandapower time series: a CSV file for each variable, with a column for each element."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tercet_dispatch.case import Case, NamedLoad
from tercet_dispatch.case.delimited import csv_text
from tercet_dispatch.case.pandapower.engine import Original
from tercet_dispatch.case.pandapower.loads import REACTIVE
from tercet_dispatch.network.loads import Curve
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.overrides import LINE_COLUMNS
from tercet_dispatch.verify import Operation

FORMAT = 1
FOLDER = "pandapower"
NEW = "new:"  # heads the column of an element that the network does not have


class _Element(NamedTuple):
    table: str
    label: str
    bus: str
    series: dict[str, NDArray[Any]]


def time_series_files(operation: Operation) -> dict[str, str]:
    devices = (_if_moved(element, operation.problem.case) for element in _devices(operation))
    elements = [*_loads(operation), *devices, *_controls(operation)]
    columns: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for element in elements:
        for variable, values in element.series.items():
            columns[f"{element.table}.{variable}"][element.label] = (values + 0).tolist()  # -0.0 + 0 is 0.0
    steps = range(len(operation.schedule.times))
    files = {
        f"{FOLDER}/{name}.csv": csv_text([["time_step", *table], *zip(steps, *table.values(), strict=True)])
        for name, table in columns.items()
    }
    index = {
        "format": FORMAT,
        "times": operation.schedule.times,
        "series": list(columns),
        "elements": [{"table": e.table, "column": e.label, "bus": e.bus} for e in elements],
    }
    return files | {f"{FOLDER}/index.json": json.dumps(index, indent=2) + "\n"}


def changes_network(problem: Problem) -> bool:
    """Time series carry set-points and loads, and would not show such a plan as it was confirmed."""
    units = {word for unit in problem.case.units for word in (unit.name, unit.type)}
    columns = {
        (word in units, column)
        for word, changes in problem.spec.set.items()
        for c in changes
        for column in c.values
    }
    moves = {
        (True, "bus"),
        *((False, column) for column in ("slack_voltage", *LINE_COLUMNS) if column != "max_a"),
    }
    return bool(problem.spec.island or columns & moves)


def _loads(operation: Operation) -> Iterator[_Element]:
    problem, case = operation.problem, operation.problem.case
    unnamed_kva, named = problem.load_kva.copy(), defaultdict[tuple[str, str], Any](float)
    for load in (load for load in case.profiled_loads if isinstance(load, NamedLoad)):
        share = problem.profile("load", load.profile) * problem.load_factors.get(load.bus, 1)
        unnamed_kva[case.bus_index[load.bus]] -= (kva := complex(load.p_kw, load.q_kvar) * share)
        named[re.sub(rf"^(load\d+){REACTIVE}$", r"\1", load.name), load.bus] += kva
    # pandapower takes the mean of the voltage shares of a bus's loads, which one more load would thin.
    is_curved = any(load.curve != Curve() for load in case.profiled_loads if isinstance(load, NamedLoad))
    table = "sgen" if is_curved else "load"
    yield from (_power(name, bus, table, -kva) for (name, bus), kva in named.items())
    for bus, rest in zip(case.buses, unnamed_kva, strict=True):
        if np.abs(rest).max() > 1e-6:
            yield _power(f"load of bus {bus}", bus, table, -rest)


def _devices(operation: Operation) -> Iterator[_Element]:
    schedule = operation.schedule
    for device in operation.problem.case.devices:
        kva = schedule.p_kw[device.name] + 1j * schedule.q_kvar[device.name]
        if not device.holds_voltage:
            yield _power(device.name, device.bus, "storage" if device.has("soc") else "sgen", kva)
        elif device.name not in operation.problem.unavailable and not device.bus.startswith("xward"):
            match, ones = re.fullmatch(r"gen(0|[1-9]\d*)", device.name), np.ones(len(kva))
            series = {"p_mw": kva.real / 1000, "vm_pu": device.holds_voltage * ones, "scaling": ones}
            yield _Element("gen", match[1] if match else NEW + device.name, device.bus, series)


def _if_moved(element: _Element, case: Case) -> _Element:
    """A unit that the case puts at another bus than the network does is a new one there."""
    name, original = element.table + element.label, case.owner and case.owner.network
    if isinstance(original, Original) and name in original.elements:
        table, row = original.elements[name]
        if original.net[table].bus[row] != original.buses[element.bus]:
            return element._replace(label=NEW + name)
    return element


def _controls(operation: Operation) -> Iterator[_Element]:
    for control in operation.problem.controls:
        table, variable = ("trafo", "tap_pos") if control.type == "tap" else ("shunt", "step")
        match = re.fullmatch(rf"{table}(0|[1-9]\d*)", control.name)
        if control.type == "capacitor" and not match:
            yield _power(control.name, control.bus, "sgen", 1j * operation.capacitor_kvar[control.name])
            continue
        positions = operation.schedule.position[control.name]
        yield _Element(table, match[1] if match else NEW + control.name, control.bus, {variable: positions})


def _power(name: str, bus: str, usual_table: str, injected_kva: NDArray[Any]) -> _Element:
    """In pandapower only an sgen counts injection as positive."""
    match = re.fullmatch(r"(load|sgen|storage)(0|[1-9]\d*)", name)
    table, label = (match[1], match[2]) if match else (usual_table, NEW + name)
    mva = injected_kva / (1000 if table == "sgen" else -1000)
    return _Element(table, label, bus, {"p_mw": mva.real, "q_mvar": mva.imag, "scaling": np.ones(len(mva))})
