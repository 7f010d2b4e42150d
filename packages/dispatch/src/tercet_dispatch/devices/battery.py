"""A battery."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, model_validator

from tercet_dispatch.arrays import Series
from tercet_dispatch.devices.device import Device, Duty, Values

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem


class Battery(Device, type="bess"):
    r"""A battery of capacity $E$ and efficiency $\eta$ has the level $e$ at the end of each step. Its wear is
    a cost on what it delivers.

    $$p_t = p^{\text{dis}}_t - p^{\text{ch}}_t, \qquad p^{\text{ch}}_t\, p^{\text{dis}}_t = 0, \qquad
    e_t = e_{t-1} + \big(\eta\, p^{\text{ch}}_t - p^{\text{dis}}_t / \eta\big)\,\frac{\Delta t}{E}$$

    $$\underline{e} \le e_t \le \overline{e}, \qquad e_T \ge e_0$$
    """

    noun = "battery"
    quantities = ("soc", "charge_kw", "discharge_kw")
    assumption = "Each battery ends no emptier than it starts."

    cost_per_kwh: float = Field(default=0.0, ge=0)
    capacity_kwh: float = Field(ge=0.001)
    soc_min: float = Field(ge=0, le=1)
    soc_max: float = Field(ge=0, le=1)
    soc_init: float = Field(ge=0, le=1)
    efficiency: float = Field(ge=0.01, le=1)

    @model_validator(mode="after")
    def _levels_are_in_order(self) -> Self:
        if self.soc_min > self.soc_max:
            raise ValueError(f"soc_min {self.soc_min:g} is above soc_max {self.soc_max:g}")
        if not self.soc_min <= self.soc_init <= self.soc_max:
            raise ValueError(
                f"soc_init is {self.soc_init:g}, but must be from {self.soc_min:g} to {self.soc_max:g}"
            )
        return self

    @property
    def stores_kwh(self) -> float:
        return self.capacity_kwh

    def p_range_kw(self, plan: "Problem") -> tuple[float, float]:
        return -self.p_max_kw, self.p_max_kw

    def duties(self, plan: "Problem") -> Iterator[Duty]:
        yield from super().duties(plan)
        yield Duty(f"stays at least {100 * self.soc_min:g}% full", "soc", min=self.soc_min)
        yield Duty(f"stays at most {100 * self.soc_max:g}% full", "soc", max=self.soc_max)
        yield Duty("ends no emptier than it starts", "soc", min=self.soc_init, steps=[-1])

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        ratings, eta = m.problem.ratings[self.name], self.efficiency
        fill = m.given(f"{self.name}_soc_per_kw", m.problem.hours / self.capacity_kwh)
        charge = m.series(self, "charge", low=0, high=-ratings.p_min_kw)
        discharge = m.series(self, "discharge", low=0, high=ratings.p_max_kw)
        soc = m.series(self, "soc", low=0, high=1, start=self.soc_init)
        m.require(p == discharge - charge)
        m.require(soc == soc.after(self.soc_init) + (eta * charge - discharge / eta) * fill)
        m.either(charge * fill, discharge * fill)
        return {"soc": soc, "charge_kw": charge, "discharge_kw": discharge}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        charge, discharge = (-x["p_kw"]).clip(0), x["p_kw"].clip(0)
        stored_kwh = np.cumsum(self.efficiency * charge - discharge / self.efficiency) * plan.hours
        return {
            "soc": self.soc_init + stored_kwh / self.capacity_kwh,
            "charge_kw": charge,
            "discharge_kw": discharge,
        }

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        return {"battery wear": self.cost_per_kwh * hours * x["discharge_kw"]} if self.cost_per_kwh else {}
