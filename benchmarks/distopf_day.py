"""A case's day in distopf: its multi-period LinDistFlow, at least cost, with Clarabel.

It leaves out losses, and sets each phase of a device by itself, so its cost is not that of a schedule.
"""

from pathlib import Path
from typing import Any

import cvxpy as cp
import distopf
import numpy as np
import pandas as pd
from distopf.matrix_models.matrix_bess import LinDistMP, cvxpy_solve

from tercet_dispatch.case import Case
from tercet_dispatch.devices import Device
from tercet_dispatch.devices.battery import Battery

BASE_KVA = 1000


class Day(LinDistMP):  # type: ignore[misc]
    """In version 1.0.2 every step's regulators write to the first step's variables, and days fail."""

    def add_regulator_model(self, a_eq: Any, b_eq: Any, j: int, a: str, t: int = 0) -> Any:
        self.step = t
        return super().add_regulator_model(a_eq, b_eq, j, a, t)

    def idx(self, var: str, node_j: int, phase: str, t: int = 0) -> Any:
        return super().idx(var, node_j, phase, t=self.step if var == "vx" else t)


def least_cost(case: Case, file: Path) -> float:
    steps, hours, price = len(case.times), case.step_minutes / 60, case.profiles["price"]
    given = distopf.create_case(file)
    buses = given.bus_data.assign(v_min=case.voltage_min, v_max=case.voltage_max, load_shape="default")
    ids = dict(zip(buses.name.astype(str), buses.id, strict=True))
    at = {device.name: ids[device.bus.partition(".")[0]] for device in case.devices}
    phases = {
        d.name: "".join("abc"[int(node[-1]) - 1] for node in case.buses_called(d.bus)) for d in case.devices
    }
    units = [d for d in case.devices if not isinstance(d, Battery)]
    # It fails on a mix of batteries, so those on one phase are left out.
    batteries = [d for d in case.devices if isinstance(d, Battery) and len(phases[d.name]) == 3]
    model = Day(
        branch_data=given.branch_data,
        bus_data=buses,
        gen_data=pd.DataFrame([_unit(d, phases[d.name]) | {"id": at[d.name]} for d in units]),
        cap_data=given.cap_data,
        reg_data=given.reg_data,
        bat_data=pd.DataFrame([_battery(d, phases[d.name]) | {"id": at[d.name]} for d in batteries]),
        schedules=pd.DataFrame(
            {"time": range(steps), "default": case.profiles["load"], "PV": case.profiles["pv"]}
        ),
        n_steps=steps,
        delta_t=hours,
    )

    def columns(variable: str, bus: int, among: str) -> Any:
        """By step and phase."""
        return np.array(
            [np.hstack([model.idx(variable, bus, a, t=t) for a in among]) for t in range(steps)], dtype=int
        )

    slope = np.zeros(model.n_x)
    slope[columns("pjk", model.swing_bus, "abc")] = price[:, None]
    for unit in units:
        slope[columns("pg", at[unit.name] - 1, phases[unit.name])] = unit.cost_per_kwh
    for battery in batteries:  # it has no final level of its own
        last = columns("soc", at[battery.name] - 1, "abc")[-1]
        model.x_min[last] = battery.soc_init * battery.capacity_kwh / BASE_KVA / 3
    found = cvxpy_solve(model, lambda _, x, **options: cp.vdot(slope, x), x0=np.zeros(model.n_x))
    if not found.success:
        raise RuntimeError(f"its model is {found.message}")
    return float(found.fun * BASE_KVA * hours)


def _unit(device: Device, phases: str) -> dict[str, Any]:
    p, q = (rating / BASE_KVA / len(phases) for rating in (device.p_max_kw, device.q_max_kvar))
    each = {"p_{}": p, "q_{}": 0, "s_{}_max": np.hypot(p, q), "q_{}_max": q, "q_{}_min": -q}
    row = {key.format(a): value * (a in phases) for key, value in each.items() for a in "abc"}
    shape = "PV" if device.follows_weather else ""
    return row | {"name": device.name, "phases": phases, "control_variable": "PQ", "gen_shape": shape}


def _battery(device: Battery, phases: str) -> dict[str, Any]:
    return {
        "name": device.name,
        "phases": phases,
        "s_max": device.p_max_kw / BASE_KVA,
        "energy_capacity": device.capacity_kwh / BASE_KVA / len(phases),  # which it takes to be of each phase
        "min_soc": device.soc_min,
        "max_soc": device.soc_max,
        "start_soc": device.soc_init,
        "charge_efficiency": device.efficiency,
        "discharge_efficiency": device.efficiency,
        "annual_cycle_limit": 1e6,
        "control_variable": "PQ",
    }
