"""The steps that a spec plans, and the case's data for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tercet_dispatch.case import Case
from tercet_dispatch.spec import Spec

BASE_KVA = 1000.0
DAY = 1440


@dataclass(frozen=True)
class Plan:
    case: Case  # with what the spec sets
    spec: Spec
    steps: Any  # which of the case's
    starts: Any  # in minutes
    hours: float

    def profile(self, kind: Any, column: str | None = None) -> Any:
        return self.case.profiles[column or kind][self.steps] * self.spec.scale.get(kind, 1)

    @property
    def load_kva(self) -> Any:
        return np.outer(self.case.load_kw + 1j * self.case.load_kvar, self.profile("load"))

    def during(self, window: tuple[str, str] | None) -> Any:
        """The steps that start in the window, from its opening. On one day, it wraps past midnight."""
        if window is None:
            return np.arange(len(self.starts))
        if self.starts[0] // DAY != self.starts[-1] // DAY:
            raise NotImplementedError("a window in a plan of several days")
        since = (self.starts - minutes(window[0])) % DAY
        inside = np.flatnonzero(since < ((minutes(window[1]) - minutes(window[0])) % DAY or DAY))
        return inside[np.argsort(since[inside], kind="stable")]

    def is_out(self, device: Any) -> bool:
        return device.name in self.spec.unavailable or device.type in self.spec.unavailable


def minutes(time: str) -> int:
    return 60 * int(time[:2]) + int(time[3:])


def plan_of(case: Case, spec: Spec) -> Plan:
    beyond = {
        "days, adjust, an island or forecast error": spec.days
        or spec.adjust
        or spec.island
        or spec.forecast_error,
        "priorities": isinstance(spec.objective, tuple),
        "a timed change": any(c.window or c.days for changes in spec.set.values() for c in changes),
        "a change to a line": spec.set.keys()
        - {"case", *(w for d in case.devices for w in (d.name, d.type))},
        "shunts or several sources": case.shunt_kva or case.other_sources,
        "transformers or cables": any(k.b_us or k.g_us or k.ratio != 1 for k in case.lines),
        "loads with profiles of their own": case.profiled_loads,
        "uncontrollable units": not all(device.controllable for device in case.devices),
    }
    if found := [what for what, is_there in beyond.items() if is_there]:
        raise NotImplementedError(found[0])

    def values(*words: str) -> dict[str, Any]:
        return {key: x for word in words for c in spec.set.get(word, ()) for key, x in c.values.items()}

    devices = tuple(d.model_copy(update=values(d.type, d.name)) for d in case.devices)
    starts, (begin, end) = np.array(case.starts), map(minutes, spec.window or ("00:00", "24:00"))
    steps = np.flatnonzero((begin <= starts % DAY) & (starts % DAY < end))
    return Plan(
        replace(case, devices=devices, **values("case")), spec, steps, starts[steps], case.step_minutes / 60
    )
