"""An electric vehicle, or a fleet that comes and goes together."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat

from tercet_dispatch.arrays import Series
from tercet_dispatch.devices.device import Test, Values
from tercet_dispatch.devices.flexible import FlexibleLoad, Stay

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem


class Vehicle(FlexibleLoad, type="ev"):
    r"""A vehicle draws its energy $W$ between its arrival and its departure. It may lend the grid up to $L$
    of what it came with, and must then draw that again, with the losses of the round trip.

    $$p_t = p^{\text{dis}}_t - p^{\text{ch}}_t, \qquad
    w_t = w_{t-1} + \big(p^{\text{ch}}_t - p^{\text{dis}}_t / \eta^2\big)\,\Delta t, \qquad
    -L \le w_t \le W, \qquad w_{\text{departure}} = W$$
    """

    noun = "vehicle"
    quantities = ("drawn_kwh", "charge_kw", "discharge_kw")
    timed = (*FlexibleLoad.timed, "discharge_max_kw")

    arrive: str
    depart: str
    cost_per_kwh: NonNegativeFloat = 0.0  # wear, on what it delivers
    discharge_max_kw: NonNegativeFloat = 0.0
    lend_kwh: NonNegativeFloat = 0.0
    efficiency: float = Field(default=1.0, ge=0.01, le=1)

    def p_range_kw(self, plan: "Problem") -> tuple[ArrayLike, ArrayLike]:
        low, high = super().p_range_kw(plan)
        return low, self.discharge_max_kw * self.is_there(plan) if self.discharge_max_kw else high

    def left_alone(self, plan: "Problem") -> ArrayLike:
        """It charges at full power on arrival."""

        def drawn_kw(stay: Stay) -> Series:
            return (stay.energy_kwh / plan.hours - self.p_max_kw * np.arange(len(stay.steps))).clip(
                0, self.p_max_kw
            )

        return -self._by_step(plan, drawn_kw) * complex(1, self._kvar_per_kw)

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        plan, ratings, lost = m.problem, m.problem.ratings[self.name], 1 / self.efficiency**2 - 1
        if not self._discharges(plan):
            return super().add_to(m, p, q) | {"discharge_kw": 0 * p}
        charge = m.series(self, "charge", low=0, high=-ratings.p_min_kw)
        discharge = m.series(self, "discharge", low=0, high=ratings.p_max_kw.clip(0))
        m.require(p == discharge - charge)
        m.either(*(kw * (plan.hours / 1000) for kw in (charge, discharge)))
        series = self._add_drawing(m, p, q, -p - lost * discharge)
        there, (low, high) = np.flatnonzero(self.is_there(plan)), self._drawn_range_kwh(plan)
        m.require(series["drawn_kwh"][there] >= low[there])
        m.require(series["drawn_kwh"][there] <= high[there])
        return series | {"charge_kw": charge, "discharge_kw": discharge, "wasted_kw": lost * discharge}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        charge, discharge = (-x["p_kw"]).clip(0), x["p_kw"].clip(0)
        drawn = self._drawn_kwh(plan, charge - discharge / self.efficiency**2)
        return {"drawn_kwh": drawn, "charge_kw": charge, "discharge_kw": discharge}

    def tests(self, plan: "Problem", x: Mapping[str, Series]) -> Iterator[Test]:
        yield from super().tests(plan, x)
        if self._discharges(plan):
            says = f"lends at most {self.lend_kwh:g} kWh, and is never more than full"
            yield Test(says, "kWh", x["drawn_kwh"], *self._drawn_range_kwh(plan))

    def modes(self, plan: "Problem", x: Mapping[str, Series]) -> list[str]:
        there = self._by_sign(x["p_kw"], "charge", "wait", "discharge")
        return [
            words if is_there else "away" for words, is_there in zip(there, self.is_there(plan), strict=True)
        ]

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        return {"battery wear": self.cost_per_kwh * hours * x["discharge_kw"]} if self.cost_per_kwh else {}

    def _discharges(self, plan: "Problem") -> bool:
        return bool((plan.ratings[self.name].p_max_kw > 0).any())

    def _drawn_range_kwh(self, plan: "Problem") -> tuple[Series, Series]:
        """Counted from the plan's start where part of a stay has passed."""
        low, high = np.full(plan.steps, -self.lend_kwh), self._by_step(plan, lambda stay: stay.energy_kwh)
        if self.owed_kwh is not None and plan.case.days > 1 and (stays := self.stays(plan)):
            low[stays[0].steps] += min(self.owed_kwh - self.energy_kwh, self.lend_kwh)
        return low, high
