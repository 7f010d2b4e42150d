"""A battery."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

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

    $$\underline{e} \le e_t \le \overline{e}, \qquad e_T \ge e^{\text{final}}$$
    """

    noun = "battery"
    quantities = ("soc", "charge_kw", "discharge_kw")
    timed = (*Device.timed, "charge_max_kw", "discharge_max_kw")
    forms_grid = True

    cost_per_kwh: NonNegativeFloat = 0.0
    capacity_kwh: float = Field(ge=0.001)
    soc_min: float = Field(ge=0, le=1)
    soc_max: float = Field(ge=0, le=1)
    soc_init: float = Field(ge=0, le=1)
    soc_final: float | None = Field(default=None, ge=0, le=1)
    efficiency: float = Field(ge=0.01, le=1)
    charge_max_kw: NonNegativeFloat | None = None  # where it is below p_max_kw
    discharge_max_kw: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _levels_are_in_order(self) -> Self:
        for column, level in (("soc_min", self.soc_min), ("soc_final", self.soc_final or 0)):
            if level > self.soc_max:
                raise ValueError(f"{column} {level:g} is above soc_max {self.soc_max:g}")
        return self

    def fault_in_a_file(self) -> str | None:
        for column, kw in (
            ("charge_max_kw", self.charge_max_kw),
            ("discharge_max_kw", self.discharge_max_kw),
        ):
            if (kw or 0) > self.p_max_kw:
                return f"{column} {kw:g} is above p_max_kw {self.p_max_kw:g}, which limits both ways"
        if not self.soc_min <= self.soc_init <= self.soc_max:
            return f"soc_init is {self.soc_init:g}, but must be from {self.soc_min:g} to {self.soc_max:g}"
        return None

    @property
    def stores_kwh(self) -> float:
        return self.capacity_kwh

    @property
    def final(self) -> float:
        return min(self.soc_init, self.soc_max) if self.soc_final is None else self.soc_final

    def assumption(self, plan: "Problem") -> str:
        if self.soc_final is None:
            return "Each battery with no soc_final ends no emptier than it starts."
        return f"{self.name} ends at least {100 * self.soc_final:g}% full."

    def p_range_kw(self, plan: "Problem") -> tuple[float, float]:
        ways = (self.charge_max_kw, self.discharge_max_kw)
        charge, discharge = (self.p_max_kw if kw is None else min(kw, self.p_max_kw) for kw in ways)
        return -charge, discharge

    def duties(self, plan: "Problem") -> Iterator[Duty]:
        """One that was measured outside its band comes back as fast as it can."""
        yield from super().duties(plan)
        ratings, fill = plan.ratings[self.name], plan.hours / self.capacity_kwh
        fullest = self.soc_init - np.cumsum(ratings.p_min_kw) * self.efficiency * fill
        emptiest = self.soc_init - np.cumsum(ratings.p_max_kw) / self.efficiency * fill
        low, high = (f"{100 * level:g}% full" for level in (self.soc_min, self.soc_max))
        yield Duty(
            f"stays at least {low}", "soc", min=self.soc_min, steps=fullest >= self.soc_min, column="soc_min"
        )
        yield Duty(
            f"stays at most {high}", "soc", max=self.soc_max, steps=emptiest <= self.soc_max, column="soc_max"
        )
        ends = (
            "no emptier than it starts"
            if self.final == self.soc_init
            else f"at least {100 * self.final:g}% full"
        )
        yield Duty(f"ends {ends}", "soc", min=self.final, steps=[-1], column="soc_final")

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        ratings, eta = m.problem.ratings[self.name], self.efficiency
        fill = m.given(f"{self.name}_soc_per_kw", m.problem.hours / self.capacity_kwh)
        charge = m.series(self, "charge", low=0, high=-ratings.p_min_kw)
        discharge = m.series(self, "discharge", low=0, high=ratings.p_max_kw)
        soc = m.series(self, "soc", low=0, high=1, start=self.soc_init)
        m.require(p == discharge - charge)
        m.require(soc == soc.after(self.soc_init) + (eta * charge - discharge / eta) * fill)
        m.either(charge * fill, discharge * fill)
        wasted = (1 - eta) * charge + (1 / eta - 1) * discharge
        return {"soc": soc, "charge_kw": charge, "discharge_kw": discharge, "wasted_kw": wasted}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        charge, discharge = (-x["p_kw"]).clip(0), x["p_kw"].clip(0)
        stored_kwh = np.cumsum(self.efficiency * charge - discharge / self.efficiency) * plan.hours
        return {
            "soc": self.soc_init + stored_kwh / self.capacity_kwh,
            "charge_kw": charge,
            "discharge_kw": discharge,
        }

    def modes(self, plan: "Problem", x: Mapping[str, Series]) -> list[str]:
        return self._by_sign(x["p_kw"], "charge", "idle", "discharge")

    def state(self, plan: "Problem", x: Mapping[str, Series], step: int) -> dict[str, Any]:
        return super().state(plan, x, step) | {
            "soc_init": x["soc"][step - 1].clip(0, 1).round(5),
            "soc_final": self.final,
        }

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        return {"battery wear": self.cost_per_kwh * hours * x["discharge_kw"]} if self.cost_per_kwh else {}
