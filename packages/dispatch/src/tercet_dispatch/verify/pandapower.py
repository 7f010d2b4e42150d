"""A schedule played in pandapower, on the user's own network. Every figure is read from its power flow."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tercet_core import InputError
from tercet_dispatch.arrays import Phasors, Positions, Series
from tercet_dispatch.case import Case, Control, Line, NamedLoad
from tercet_dispatch.case.pandapower.engine import (
    LOADS,
    SWITCHED,
    UNITS,
    Model,
    Net,
    Original,
    Part,
    quietly,
    run,
)
from tercet_dispatch.case.pandapower.loads import REACTIVE
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.overrides import Period
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify.operation import Schedule
from tercet_dispatch.verify.powerflow import PowerFlow
from tercet_dispatch.verify.replay import injected, joined

with quietly():
    import pandapower
    from pandapower.pypower.idx_brch import PF, PT, QF, QT
    from pandapower.pypower.idx_bus import VM

Columns = dict[tuple[str, str], Series]  # by table and column: its values, row by step


def play(problem: Problem, schedule: Schedule, corner: Corner) -> tuple[PowerFlow, Positions, str]:
    assert problem.case.owner
    original: Original = problem.case.owner.network
    net = copy.deepcopy(original.net)
    with quietly():
        powers = _loads(net, original, problem, corner) | _devices(net, original, problem, schedule, corner)
        positions = _controls(net, original, problem, schedule)
    flows = (
        _played(_switched(net, original, period.case), original, period, powers, positions)
        for period in problem.periods
    )
    return joined(problem, flows), {}, ""


def _by_step(net: Net, table: str, column: str, steps: int) -> Series:
    return np.repeat(net[table][column].to_numpy(float)[:, None], steps, axis=1)


def _loads(net: Net, original: Original, problem: Problem, corner: Corner) -> Columns:
    """The network's own powers, each times its share."""
    shares = {
        load.name: corner.load * problem.profile("load", load.profile) * problem.load_factors.get(load.bus, 1)
        for load in problem.case.profiled_loads
        if isinstance(load, NamedLoad)
    }
    columns: Columns = {}
    for name in shares.keys() & original.elements.keys():
        table, row = original.elements[name]
        for names, share in zip(
            LOADS[table], (shares[name], shares.get(name + REACTIVE, shares[name])), strict=True
        ):
            for column in names:
                if (table, column) not in columns:
                    columns[table, column] = _by_step(net, table, column, problem.steps)
                columns[table, column][row] *= share
    return columns


def _devices(net: Net, original: Original, problem: Problem, schedule: Schedule, corner: Corner) -> Columns:
    """They replace all the network's units: as gens where they hold a voltage, and else as sgens."""
    held = {device.name: device.holds_voltage for device in problem.case.devices}
    for table in UNITS:
        net[table]["in_service"] &= net.gen.slack if table == "gen" else False
    added: dict[str, list[tuple[int, Phasors]]] = {"sgen": [], "gen": []}
    voltages = []
    for name, bus, kva in injected(problem, schedule, corner):
        if original.buses[bus] in net.bus.index:
            holds = held.get(name) if bus not in problem.case.sources else None
            added["gen" if holds else "sgen"].append((original.buses[bus], kva / 1000))
            voltages += [holds] if holds else []
        elif kva.any():
            raise InputError(
                f"{name or 'a load'} is at {bus}, inside an element, where pandapower has no bus."
            )
    columns: Columns = {}
    for table, units in ((table, units) for table, units in added.items() if units):
        buses, mva = zip(*units, strict=True)
        if table == "gen":
            rows = pandapower.create_gens(net, buses, p_mw=0.0, vm_pu=voltages)
        else:
            rows = pandapower.create_sgens(net, buses, p_mw=0.0)
        for column, values in {"p_mw": np.real(mva), "q_mvar": np.imag(mva)}.items():
            if column in net[table]:
                columns[table, column] = _by_step(net, table, column, problem.steps)
                columns[table, column][rows] = values
    return columns


def _controls(net: Net, original: Original, problem: Problem, schedule: Schedule) -> Columns:
    settings = [
        setting
        for control in problem.controls
        for setting in _settings(net, original, problem.case, control, schedule.position[control.name])
    ]
    columns = {
        (table, column): _by_step(net, table, column, problem.steps) for table, column, _, _ in settings
    }
    for table, column, row, values in settings:
        columns[table, column][row] = values
    return columns


def _settings(
    net: Net, original: Original, case: Case, control: Control, position: Any
) -> Iterator[tuple[str, str, int, Any]]:
    """The table, column and row that take a control's path. A capacitor that the case adds is created."""
    table, row = original.elements.get(control.name, ("", 0))
    bus = original.buses[control.bus]
    if control.type == "capacitor" and bus in net.bus.index:
        if table != "shunt" or net.shunt.bus[row] != bus:
            row = pandapower.create_shunt(net, bus, q_mvar=-control.step / 1000)
        yield "shunt", "step", row, position
    elif control.type == "tap" and control.bus in case.sources:
        for table in ("ext_grid", "gen"):
            for row in np.flatnonzero(net[table].bus == bus).tolist():
                yield table, "vm_pu", row, net[table].vm_pu[row] * (1 + control.step * position)
    elif control.type == "tap" and table == "trafo":
        yield "trafo", "tap_pos", row, position
    else:
        raise InputError(
            f"pandapower has no place for {control.name}. Name a tap for its trafo, as in trafo3, and put a "
            "capacitor at one of the network's buses."
        )


def _parts(original: Original, line: Line) -> list[Part]:
    return original.parts[line.label or line.ends]


def _switched(net: Net, original: Original, case: Case) -> Net:
    """A copy with the case's lines closed. One that the case opens is out of service, and so not charged."""
    net = copy.deepcopy(net)
    wanted = {part for line in case.lines for part in _parts(original, line)}
    for part in wanted ^ original.closed:
        closes, element = part in wanted, next((et for et, t in SWITCHED.items() if t == part.table), None)
        own = (
            (net.switch.et == element) & (net.switch.element == part.number) & net.switch.bus.isin(part.ends)
        )
        if part.table == "switch":
            net.switch.loc[part.number, "closed"] = closes
        elif closes:
            net[part.table].loc[part.number, "in_service"] = net.switch.loc[own, "closed"] = True
        elif part.table == "trafo3w":
            pandapower.create_switch(net, min(part.ends), part.number, "t3", closed=False)
        else:
            net[part.table].loc[part.number, "in_service"] = False
    return net


def _played(net: Net, original: Original, period: Period, powers: Columns, positions: Columns) -> PowerFlow:
    """From one step to the next pandapower keeps its admittances, unless a control moves."""
    case, before = period.case, None
    closed = [part for line in case.lines for part in _parts(original, line)]
    parts = [*closed, *(part for part in original.ratios.keys() - closed if part.table != "switch")]
    shapes = [(len(original.buses),), (len(parts), 2), (len(net.bus),), ()]
    figures = [np.full((*shape, len(period.steps)), np.nan, dtype=complex) for shape in shapes]
    recycle = {"bus_pq": True, "gen": ("gen", "p_mw") in powers, "trafo": False}
    for n, step in enumerate(period.steps):
        for (table, column), values in (powers | positions).items():
            net[table][column] = values[:, step]
        now = [values[:, step].tobytes() for values in positions.values()]
        solved = (now == before and run(net, recycle=recycle)) or run(net, max_iteration=30)
        before = now if solved else None
        for figure, values in zip(figures, _results(net, original, parts), strict=True) if solved else ():
            figure[..., n] = values
    voltage, entering_kva, drawn_kva, import_kva = figures
    _add_switch_flows(entering_kva, parts, drawn_kva, net)
    ends_a, loss_kw = _line_figures(case, original, voltage.real, entering_kva[: len(closed)])
    return PowerFlow(
        voltage=voltage.real[[original.buses[bus] for bus in case.buses]],
        current_a=ends_a.max(axis=1),
        least_current_a=ends_a.min(axis=1),
        import_kw=import_kva.real,
        import_kvar=import_kva.imag,
        loss_kw=loss_kw,
        unbalance=np.empty((0, len(period.steps))),
    )


def _results(net: Net, original: Original, parts: list[Part]) -> tuple[Any, ...]:
    """Each bus's voltage; what enters each branch at its ends; what each bus draws; import."""
    model = Model(net)
    rows = np.array([-1 if (row := model.row(part)) is None else row for part in parts])
    nothing = np.zeros_like(model.branches[:1])  # for a switch, which is no branch to pandapower
    branches = np.vstack([model.branches, nothing])[rows]
    return (
        model.nodes[[*map(model.node, original.buses.values())], VM],
        1000 * np.nan_to_num(branches[:, [PF, PT]] + 1j * branches[:, [QF, QT]]),
        np.nan_to_num(_kva(net.res_bus)),
        _kva(net.res_ext_grid).sum() + _kva(net.res_gen)[net.gen.slack.to_numpy(bool)].sum(),
    )


def _kva(results: Any) -> Phasors:
    return np.asarray(1000 * (results.p_mw.to_numpy(float) + 1j * results.q_mvar.to_numpy(float)))


def _add_switch_flows(entering_kva: Phasors, parts: list[Part], drawn_kva: Phasors, net: Net) -> None:
    """pandapower makes one node of buses that a switch joins, so Kirchhoff's law gives what it carries."""
    ends, count = np.array([part.ends for part in parts]), len(drawn_kva)
    is_ideal = np.array([p.table == "switch" and not net.switch.z_ohm[p.number] > 0 for p in parts])
    if not is_ideal.any():
        return
    counts = (ends < count) & np.array([[part.table != "xward"] for part in parts])  # res_bus has an xward's
    leaving_kva = drawn_kva.copy()
    np.add.at(leaving_kva, ends[counts], entering_kva[counts])
    buses = sparse.eye_array(count, format="csc", dtype=complex)
    through = buses[:, ends[is_ideal, 0]] - buses[:, ends[is_ideal, 1]]
    shared = through.T @ through + 1e-9 * sparse.eye_array(
        is_ideal.sum()
    )  # in a ring, as by equal impedances
    kva = splu(sparse.csc_array(shared)).solve(-(through.T @ leaving_kva))
    entering_kva[is_ideal] = np.stack([kva, -kva], axis=1)


def _line_figures(
    case: Case, original: Original, voltage: Series, entering_kva: Phasors
) -> tuple[Series, Series]:
    """The current at both ends of each line, as at the level of its `to_bus`, and their loss."""
    ends_a, first = [], 0
    for line in case.lines:
        parts, ends = _parts(original, line), [original.buses[bus] for bus in (line.from_bus, line.to_bus)]
        ways = [1 if part.ends[0] == ends[0] else -1 for part in parts]
        kva = sum(entering_kva[first + n, ::way] for n, way in enumerate(ways))
        amperes = abs(kva) / (np.sqrt(3) * case.kv(line.to_bus) * voltage[ends])
        ends_a.append([amperes[0] * original.ratios[parts[0]] ** ways[0], amperes[1]])
        first += len(parts)
    return np.array(ends_a), entering_kva.real.sum(axis=(0, 1))
