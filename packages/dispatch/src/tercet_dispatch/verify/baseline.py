"""The feeder left to itself, and the refusal of a case that no power flow can carry."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.case import Case
from tercet_dispatch.errors import OverloadError
from tercet_dispatch.network.flow import solved
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify.nodal import at_nominal_power, measured, nominal_loading
from tercet_dispatch.verify.operation import Operation, Schedule
from tercet_dispatch.verify.powerflow import PowerFlow, power_flow
from tercet_dispatch.verify.replay import replay, replay_by_owner

SHARES_OF_SUPPORT = (1.0, 0.5, 0.25, 0.1)


def uncontrolled(problem: Problem) -> Operation:
    """Every device as if left alone, and on the grid. Raises `OverloadError` where control cannot help.

    Its problem has the positions that automatic controls then take.
    """
    alone = supporting(problem, 0)
    if any(control.automatic for control in problem.controls):
        problem = replay_by_owner(problem, alone).problem
    connected = (
        replace(problem, spec=problem.spec.model_copy(update={"island": None}))
        if problem.spec.island
        else problem
    )
    operation = replace(replay(connected, alone), problem=problem)
    hopeless = operation.flow.collapsed
    for share in SHARES_OF_SUPPORT:
        if hopeless.any():
            hopeless = hopeless & replay(connected, supporting(problem, share)).flow.collapsed
    if not hopeless.any():
        return operation
    step = int(hopeless.argmax())
    when, load_kw = f"at {problem.times[step]}", float(problem.total_load_kw[step])
    forecast_kw = sum(forecast[step] for forecast in alone.p_kw.values())
    if forecast_kw > 2 * load_kw:
        kind = "PV and wind" if problem.case.has_wind else "PV"
        raise OverloadError(
            f"{_table(problem.case, 'devices.csv')}: no power flow can carry the {forecast_kw:,.0f} kW of "
            f"{kind} forecast {when}. Check that p_max_kw is in kW, and any scaling of {kind}."
        )
    raise OverloadError(_too_heavy(problem.case, when, load_kw))


def supporting(problem: Problem, share: float) -> Schedule:
    """Every device, tap and capacitor at this share of the most that it can do to hold the voltage up."""
    ratings = problem.ratings.items()
    p_kw: dict[str, Series] = {
        name: r.alone_kva.real + share * (r.p_max_kw - r.alone_kva.real) for name, r in ratings
    }
    q_kvar: dict[str, Series] = {
        name: r.alone_kva.imag + share * (r.q_max_kvar - r.alone_kva.imag) for name, r in ratings
    }
    position = {
        c.name: np.full(problem.steps, round(share * (c.position_max if c.step > 0 else c.position_min)))
        for c in problem.controls
        if share and not c.automatic
    }
    return Schedule(problem.times, p_kw, q_kvar, position)


def nominal_flow(case: Case) -> PowerFlow:
    """One step at nominal load, with every control where it starts. Only uncontrollable units are on."""
    units = at_nominal_power(case.devices)
    if case.suits_distflow:
        demand_kva = np.asarray(case.load_kw + 1j * case.load_kvar, dtype=complex)[:, None]
        for _, bus, kva in units:
            demand_kva[case.bus_index[bus]] -= kva
        flow = power_flow(case, demand_kva)
    else:
        flow = measured(case, solved(nominal_loading(case, case.circuit, units)))
    if flow.collapsed.any():
        words = _too_heavy(case, "at its nominal value", float(case.load_kw.sum()))
        if any(device.controllable for device in case.devices):
            words += (
                " Devices are off in this check: `tercet dispatch run` plans a feeder that they can carry."
            )
        raise OverloadError(words)
    return flow


def nominal_figures(case: Case) -> dict[str, float | str]:
    flow = nominal_flow(case)
    return {
        "load_kw": float(case.load_kw.sum()),
        "load_kvar": float(case.load_kvar.sum()),
        "import_kw": float(flow.import_kw[0]),
        "loss_kw": float(flow.loss_kw[0]),
        "min_voltage": float(flow.voltage.min()),
        "min_voltage_bus": case.buses[flow.voltage.argmin()],
        "max_voltage": float(flow.voltage.max()),
        "max_current_a": float(flow.current_a.max()),
    }


def _table(case: Case, name: str) -> Path:
    return case.folder / name if case.folder.is_dir() else case.folder


def _too_heavy(case: Case, when: str, load_kw: float) -> str:
    multiplier = load_kw / (case.load_kw.sum() or 1)
    largest = int(np.hypot(case.load_kw, case.load_kvar).argmax())
    return (
        f"{_table(case, 'buses.csv')}: the load {when} ({load_kw:,.0f} kW, "
        f"{multiplier:.4g} × nominal) is too heavy for any power flow: the voltage collapses. "
        f"The largest is in the row of bus {case.buses[largest]} ({case.load_kw[largest]:,.0f} kW nominal). "
        "Check that loads are in kW, impedances in ohms and base_kv in kV, and any scaling of load."
    )
