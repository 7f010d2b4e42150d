"""A good schedule for a request on an OpenDSS feeder: SciPy's SLSQP, on power flows of OpenDSS itself.

It reads the case's columns and the request's measures, and shares no code with Tercet's model or power flow.
It is a local search, with the controls held, so it proves nothing. What it does not model, it refuses.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import opendssdirect
from relaxation.plan import minutes
from scipy.optimize import minimize

from tercet_dispatch.bench.measures import Measure
from tercet_dispatch.bench.tasks import Task
from tercet_dispatch.case import Case

INSIDE = 2e-5  # of a limit's scale
KW = 1000.0


class Feeder:
    """Each of the file's PV units and stores gives way to a generator of constant power."""

    def __init__(self, script: Path) -> None:
        dss = self.dss = opendssdirect.NewContext()
        dss.Basic.AllowChangeDir(False)
        dss(f'redirect "{script}"')
        for element in [
            *(f"pvsystem.{n}" for n in dss.PVsystems.AllNames()),
            *(f"storage.{n}" for n in dss.Storages.AllNames()),
        ]:
            bus, phases, kv = (self._ask(f"{element}.{key}") for key in ("bus1", "phases", "kv"))
            dss(f"disable {element}")
            place = f"bus1={bus} phases={phases} kv={kv}"
            dss(f"new generator.{element.partition('.')[2]} {place} status=fixed vminpu=0.5 vmaxpu=1.5")
        dss("set mode=daily number=1 stepsize=1h controlmode=off tolerance=1e-11 maxiterations=200")

    def _ask(self, what: str) -> str:
        self.dss.Text.Command(f"? {what}")
        return str(self.dss.Text.Result())

    def flow(
        self, case: Case, hour: int, kva: Mapping[str, complex], position: Mapping[str, int]
    ) -> dict[str, float]:
        dss = self.dss
        for c in case.controls:
            setting = f"transformer.{c.name}.taps=[1 {1 + c.step * position[c.name]}]"
            dss(setting if c.type == "tap" else f"capacitor.{c.name}.states=[{position[c.name]}]")
        for name, power in kva.items():
            dss(f"edit generator.{name} kw={power.real:.9f} kvar={power.imag:.9f}")
        dss(f"set hour={hour} sec=0")
        dss.Solution.Solve()
        kw, kvar = dss.Circuit.TotalPower()
        volts = zip(dss.Circuit.AllNodeNames(), dss.Circuit.AllBusMagPu(), strict=True)
        return {"import_kw": -kw, "import_kvar": -kvar} | {f"voltage:{node}": pu for node, pu in volts}


def search(
    task: Task, case: Case, script: Path, position: Mapping[str, Any], margin: float
) -> dict[str, dict[str, Any]]:
    """The cheapest set-points, with each control at its `position`, and voltages `margin` inside."""
    if (
        task.minimise
        or task.spec.to_json().keys() != {"objective", "window"}
        or task.spec.objective != "cost"
    ):
        raise NotImplementedError("a spec with more than least cost in a window")
    hours = np.arange(*(minutes(time) // 60 for time in task.spec.window or ()))
    devices: Any = case.devices
    feeder, ranges, known = Feeder(script), dict[str, Any](), {}
    for d in devices:
        if d.type == "bess":
            ranges |= {f"{way}_kw:{d.name}": (0, d.p_max_kw) for way in ("charge", "discharge")}
        else:
            ranges[f"p_kw:{d.name}"] = 0, d.p_max_kw * case.profiles[d.profile or "pv"][hours]
        ranges[f"q_kvar:{d.name}"] = -d.q_max_kvar, d.q_max_kvar
    low, high = (
        np.ravel([np.broadcast_to(pair[end], hours.shape) for pair in ranges.values()]) for end in (0, 1)
    )

    def series(x: Any) -> dict[str, Any]:
        own = dict(zip(ranges, KW * x.reshape(len(ranges), -1), strict=True))
        for d in (d for d in devices if d.type == "bess"):
            charge, discharge = own[f"charge_kw:{d.name}"], own[f"discharge_kw:{d.name}"]
            own[f"p_kw:{d.name}"] = discharge - charge
            own[f"soc:{d.name}"] = (
                d.soc_init + np.cumsum(d.efficiency * charge - discharge / d.efficiency) / d.capacity_kwh
            )
        flows = []
        for t, hour in enumerate(hours):
            kva = {d.name: complex(own[f"p_kw:{d.name}"][t], own[f"q_kvar:{d.name}"][t]) for d in devices}
            if (key := (t, *kva.values())) not in known:
                known[key] = feeder.flow(
                    case, int(hour), kva, {name: path[t] for name, path in position.items()}
                )
            flows.append(known[key])
        return own | {name: np.array([flow[name] for flow in flows]) for name in flows[0]}

    def room(x: Any) -> Any:
        at = series(x)
        volts = np.ravel([values for name, values in at.items() if name.startswith("voltage")])
        left = [volts - case.voltage_min - margin, case.voltage_max - margin - volts]
        for d in devices:
            left.append(1 - (at[f"p_kw:{d.name}"] ** 2 + at[f"q_kvar:{d.name}"] ** 2) / d.s_max_kva**2)
            if d.type == "bess":
                soc = at[f"soc:{d.name}"]
                left += [soc - d.soc_min, d.soc_max - soc, soc[-1:] - d.soc_init]
        return np.concatenate([*left, *(each for limit in task.limits for each in _room(limit, at))])

    found = minimize(
        lambda x: case.profiles["price"][hours] @ series(x)["import_kw"] / 100,
        (low + high) / 2 / KW,
        method="SLSQP",
        bounds=[*zip(low / KW, high / KW, strict=True)],
        constraints={"type": "ineq", "fun": room},
        options={"eps": 1e-5, "ftol": 1e-8, "maxiter": 200},
    )
    at = series(found.x)
    return {key: {d.name: at[f"{key}:{d.name}"] for d in devices} for key in ("p_kw", "q_kvar")}


def _room(limit: Measure, at: Mapping[str, Any]) -> list[Any]:
    if limit.take not in ("each", "range") or limit.window or limit.part or limit.unless:
        raise NotImplementedError(f"the limit {limit}")
    values, across = (
        sum(weight * at[term] for term, weight in terms.items()) for terms in (limit.terms, limit.across)
    )
    values = np.hypot(values, across) if limit.across else values
    values = np.subtract.outer(values, values).ravel() if limit.take == "range" else values
    scale = KW if any("_k" in term for term in limit.terms) else 1
    sides = ((-1, limit.min), (1, limit.max))
    return [sign * (bound - values) / scale - INSIDE for sign, bound in sides if bound is not None]
