"""A unit of any type with `controllable` = 0."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from tercet_dispatch.arrays import Phasors, Series
from tercet_dispatch.devices.device import KINDS, MOST_CO2, Device, Duty, Test, Values

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem


class Uncontrollable(Device):
    """A unit that is not controllable injects just what its profile gives, and is never curtailed."""

    noun = "uncontrollable unit"
    controllable = False
    timed = ("p_max_kw", "q_kvar", "cost_per_kwh")

    p_max_kw: float = 0.0  # times its profile, as is q_kvar. Either may be negative.
    q_kvar: float = 0.0
    profile: str | None = None
    voltage_pu: float | None = Field(default=None, ge=0.5, le=1.5)
    co2_kg_per_kwh: float = Field(default=0.0, ge=0, le=MOST_CO2)

    @property
    def follows_weather(self) -> bool:  # type: ignore[override]
        return KINDS[self.type].follows_weather

    @property
    def rating_kva(self) -> float:
        return max(abs(self.p_max_kw), abs(self.q_kvar))

    @property
    def holds_voltage(self) -> float | None:
        return self.voltage_pu

    @property
    def column(self) -> str | None:
        return self.profile or (self.type if self.follows_weather else None)

    def assumption(self, plan: "Problem") -> str | None:
        held = "A unit with a voltage_pu gives whatever kvar keeps it, which the schedule does not show."
        return held if self.voltage_pu else None

    def has(self, quantity: str) -> bool:
        return super().has(quantity) or (quantity == "curtailed_kw" and self.follows_weather)

    def left_alone(self, plan: "Problem") -> Phasors:
        share = plan.profile(self.type, self.column) if self.column else np.ones(plan.steps)
        return np.asarray(complex(self.p_max_kw, self.q_kvar) * share)

    def p_range_kw(self, plan: "Problem") -> tuple[Series, Series]:
        return self.left_alone(plan).real, self.left_alone(plan).real

    def q_range_kvar(self, plan: "Problem") -> tuple[Series, Series]:
        return self.left_alone(plan).imag, self.left_alone(plan).imag

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        gives = m.problem.ratings[self.name].p_max_kw > 0
        return {"delivered_kw": gives * p} | ({"curtailed_kw": 0 * p} if self.follows_weather else {})

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        p = x["p_kw"]
        return {"delivered_kw": p.clip(0)} | ({"curtailed_kw": 0 * p} if self.follows_weather else {})

    def tests(self, plan: "Problem", x: Mapping[str, Series]) -> Iterator[Test]:
        alone = plan.ratings[self.name].alone_kva
        off_kva = np.hypot(x["p_kw"] - alone.real, x["q_kvar"] - alone.imag)
        yield Test("is not controllable and strays nowhere from its profile", "kVA", off_kva, 0, 0)

    def duties(self, plan: "Problem") -> Iterator[Duty]:
        return iter(())

    def emissions_kg(self, x: Mapping[str, Values], hours: float) -> Values | None:
        return self.co2_kg_per_kwh * hours * x["delivered_kw"] if self.co2_kg_per_kwh else None

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        return (
            {"uncontrollable units": self.cost_per_kwh * hours * x["delivered_kw"]}
            if self.cost_per_kwh
            else {}
        )
