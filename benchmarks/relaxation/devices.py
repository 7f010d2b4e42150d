"""What each kind of device may do, and what that costs. Variables are per unit, and series are in kW."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from relaxation.plan import BASE_KVA, Plan


class Devices:
    """`on` is 0 or 1 by step, as a variable or a parameter, for each generator that may stop."""

    def __init__(self, plan: Plan, on: Mapping[str, Any]) -> None:
        self.plan, self.on, self.steps = plan, on, len(plan.starts)
        self.constraints: list[Any] = []
        self.series: dict[str, dict[str, Any]] = defaultdict(dict)  # by quantity, and then by device
        self.cost_per_h: Any = 0
        self.kg_per_h: Any = 0
        devices = plan.case.devices
        self.p, self.q = (cp.Variable((len(devices), self.steps)) for _ in range(2))
        self.low, self.high = np.zeros((2, 2, len(devices), self.steps))  # of p and of q
        for row, device in enumerate(devices):
            p, q = BASE_KVA * self.p[row], BASE_KVA * self.q[row]
            self.series["p_kw"][device.name], self.series["q_kvar"][device.name] = p, q
            if not plan.is_out(device):
                self._add(row, device, p, q)
            elif device.type in ("pv", "wind"):
                self.series["curtailed_kw"][device.name] = 0 * p
        for x, low, high in zip((self.p, self.q), self.low / BASE_KVA, self.high / BASE_KVA, strict=True):
            if (fixed := low == high).any():  # an equation solves faster than two bounds that meet
                self.constraints.append(x[fixed] == low[fixed])
            if (free := ~fixed).any():
                self.constraints += [x[free] >= low[free], x[free] <= high[free]]

    def _add(self, row: int, d: Any, p: Any, q: Any) -> None:
        kvar = -d.q_max_kvar if d.q_min_kvar is None else d.q_min_kvar, d.q_max_kvar
        kind = {"wind": "pv", "flex": "ev"}.get(d.type, d.type)
        kw, kvar = getattr(self, f"_{kind}")(d, p, q, kvar)
        for axis, (low, high) in enumerate((kw, kvar)):
            self.low[axis, row], self.high[axis, row] = low, high
        reach = np.hypot(*np.maximum(-self.low[:, row], self.high[:, row]))
        if d.s_max_kva and (tight := np.flatnonzero(reach > d.s_max_kva)).size:
            sides = cp.vstack([self.p[row, tight], self.q[row, tight]])
            self.constraints.append(cp.SOC(np.full(tight.size, d.s_max_kva / BASE_KVA), sides))
        if d.ramp_kw_per_h:
            path = p if d.p_init_kw is None else cp.hstack([d.p_init_kw, p])
            most = d.ramp_kw_per_h * self.plan.hours
            if getattr(d, "p_min_kw", 0) > most and d.type == "dg":
                raise NotImplementedError("a generator whose minimum is more than a step of its ramp")
            if path.size > 1:
                self._keep(cp.diff(path), -most, most)

    def _keep(self, kw: Any, low: Any, high: Any) -> None:
        self.constraints += [(kw - low) / BASE_KVA >= 0, (kw - high) / BASE_KVA <= 0]

    def _equal(self, kw: Any, other: Any) -> None:
        self.constraints.append((kw - other) / BASE_KVA == 0)

    def _two_ways(self, d: Any, p: Any, most_in: Any, most_out: Any) -> tuple[Any, Any]:
        """Charge and discharge, which the relaxation allows at once. Wear is on what is delivered."""
        discharge = BASE_KVA * cp.Variable(self.steps)
        charge = discharge - p
        self._keep(charge, 0, most_in)
        self._keep(discharge, 0, most_out)
        self.series["charge_kw"][d.name], self.series["discharge_kw"][d.name] = charge, discharge
        self._pay(d.cost_per_kwh, discharge)
        return charge, discharge

    def _pay(self, rate: float, amount: Any) -> None:
        if rate:
            self.cost_per_h += rate * amount

    def _svc(self, d: Any, p: Any, q: Any, kvar: Any) -> Any:
        return (0, 0), kvar

    def _pv(self, d: Any, p: Any, q: Any, kvar: Any) -> Any:
        forecast = d.p_max_kw * self.plan.profile(d.type, d.profile)
        self.series["curtailed_kw"][d.name] = forecast - p
        self._pay(d.cost_per_kwh, p)
        return (0, forecast), kvar

    def _bess(self, d: Any, p: Any, q: Any, kvar: Any) -> Any:
        most_in, most_out = (
            d.p_max_kw if kw is None else min(kw, d.p_max_kw) for kw in (d.charge_max_kw, d.discharge_max_kw)
        )
        charge, discharge = self._two_ways(d, p, most_in, most_out)
        soc = self.series["soc"][d.name] = cp.Variable(self.steps, bounds=[d.soc_min, d.soc_max])
        gained = (d.efficiency * charge - discharge / d.efficiency) * self.plan.hours / d.capacity_kwh
        self.constraints += [
            cp.diff(cp.hstack([d.soc_init, soc])) == gained,
            soc[-1] >= (d.soc_init if d.soc_final is None else d.soc_final),
        ]
        return (-most_in, most_out), kvar

    def _dg(self, d: Any, p: Any, q: Any, kvar: Any) -> Any:
        self._pay(d.cost_per_kwh, p)
        self._pay(d.cost_per_kw2h * BASE_KVA**2, cp.square(p / BASE_KVA))
        below = d.cost_per_kwh
        for price, kw in re.findall(r"([\d.]+) above ([\d.]+)", d.cost_tiers or ""):
            self._pay((float(price) - below) * BASE_KVA, cp.pos((p - float(kw)) / BASE_KVA))
            below = float(price)
        self.kg_per_h += (d.co2_kg_per_kwh or 0) * p
        if d.name not in self.on:
            if d.start_cost is not None or d.no_load_cost or d.min_up_h or d.min_down_h:
                raise NotImplementedError(f"{d.name} may stop, so it needs `on`")
            return (d.p_min_kw, d.p_max_kw), kvar
        on = self.series["on"][d.name] = self.on[d.name]
        self._keep(p, d.p_min_kw * on, d.p_max_kw * on)
        self._keep(q, kvar[0] * on, kvar[1] * on)
        self._add_starts(d, on)
        return (0, d.p_max_kw), (min(kvar[0], 0), max(kvar[1], 0))

    def _add_starts(self, d: Any, on: Any) -> None:
        """A run or a rest that the plan's end cuts short is allowed."""
        if d.hours_init is not None:
            raise NotImplementedError("hours_init")
        change, starts = cp.diff(cp.hstack([float(d.on_init), on])), cp.Variable(self.steps, nonneg=True)
        self.constraints.append(starts >= change)
        for lag in range(1, self.steps):
            if lag * self.plan.hours < d.min_up_h:
                self.constraints.append(on[lag:] >= change[:-lag])
            if lag * self.plan.hours < d.min_down_h:
                self.constraints.append(1 - on[lag:] >= -change[:-lag])
        self._pay(d.no_load_cost, on)
        self._pay((d.start_cost or 0) / self.plan.hours, starts)

    def _ev(self, d: Any, p: Any, q: Any, kvar: Any) -> Any:
        """What it delivers, it draws again, with the losses of the round trip."""
        if d.owed_kwh is not None:
            raise NotImplementedError("owed_kwh")
        stay, there = self.plan.during((d.arrive, d.depart)), np.zeros(self.steps)
        there[stay] = 1
        if most_out := getattr(d, "discharge_max_kw", 0):
            charge, discharge = self._two_ways(d, p, d.p_max_kw * there, most_out * there)
            drawn = (
                cp.cumsum((charge - discharge / d.efficiency**2)[stay] / BASE_KVA)
                * BASE_KVA
                * self.plan.hours
            )
            self._keep(drawn, -d.lend_kwh, d.energy_kwh)
            self._equal(drawn[-1], d.energy_kwh)
        else:
            self.series["charge_kw"][d.name], self.series["discharge_kw"][d.name] = -p, 0 * p
            self._equal(-cp.sum(p) * self.plan.hours, d.energy_kwh)
            self._pay(d.cost_per_kwh * (d.type == "flex"), -p)
        if d.power_factor < 1:
            self._equal(q, (ratio := math.sqrt(d.power_factor**-2 - 1)) * p)
            kvar = -2 * ratio * d.p_max_kw, 2 * ratio * d.p_max_kw  # wide, since p settles it
        return (-d.p_max_kw * there, (most_out or -d.p_min_kw) * there), (kvar[0] * there, kvar[1] * there)

    def _shed(self, d: Any, p: Any, q: Any, kvar: Any) -> Any:
        """Load goes at its own power factor, and all that is shed at a bus is at most its load."""
        case = self.plan.case
        if sum(other.type == "shed" and other.bus == d.bus for other in case.devices) > 1:
            raise NotImplementedError("two sheddable loads at one bus")
        load = self.plan.load_kva[case.buses.index(d.bus)]
        self._equal(q, cp.multiply(load.imag / load.real, p))
        self.series["shed_kw"][d.name] = p
        self._pay(d.cost_per_kwh, p)
        return (0, np.minimum(d.p_max_kw, load.real)), (-2 * abs(load), 2 * abs(load))
