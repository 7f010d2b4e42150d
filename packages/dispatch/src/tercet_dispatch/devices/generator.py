"""A diesel or gas generator."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, model_validator

from tercet_dispatch.arrays import Flags, Series
from tercet_dispatch.devices.device import MOST_CO2, Device, Duty, Test, Values
from tercet_dispatch.tiers import Tiers, read_tiers, rises

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem


class Generator(Device, type="dg"):
    r"""A generator is on ($z = 1$) or off, and gives neither kW nor kvar while off. Each start $y$ is
    followed by its minimum run of $U$ steps, and each stop by its minimum rest of $D$.
    Its fuel cost is convex in $p$.

    $$\underline{p}\, z_t \le p_t \le \overline{p}\, z_t, \qquad
    \underline{q}\, z_t \le q_t \le \overline{q}\, z_t, \qquad y_t = \max(z_t - z_{t-1}, 0)$$

    $$\sum_{k < U} y_{t-k} \le z_t, \qquad \sum_{k < D} y_{t-k} \le 1 - z_{t-D}$$
    """

    noun = "generator"
    quantities = ("on", "starts")
    forms_grid = True

    p_min_kw: NonNegativeFloat = 0.0
    cost_per_kw2h: NonNegativeFloat = 0.0  # times p², for each hour
    cost_tiers: str | None = None  # "0.2 above 250; 0.3 above 350": what each further kWh costs
    no_load_cost: NonNegativeFloat = 0.0  # for each hour that it is on
    start_cost: NonNegativeFloat | None = None
    min_up_h: NonNegativeFloat = 0.0
    min_down_h: NonNegativeFloat = 0.0
    on_init: bool = False
    hours_init: NonNegativeFloat | None = None  # for which it has been so; empty is long enough
    co2_kg_per_kwh: float | None = Field(default=None, ge=0, le=MOST_CO2)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.p_min_kw > (most := min(self.p_max_kw, self.s_max_kva or np.inf)):
            raise ValueError(f"p_min_kw is {self.p_min_kw:g}, but must be from 0 to {most:g}")
        _ = self.tiers
        return self

    @property
    def tiers(self) -> Tiers:
        return read_tiers(self.cost_tiers, self.cost_per_kwh, "cost_tiers")

    def lacks(self, objective: str) -> str | None:
        column = {"cost": "cost_per_kwh", "emissions": "co2_kg_per_kwh"}.get(objective)
        return None if column in self.model_fields_set else column

    def may_stop(self, plan: "Problem") -> bool:
        """Whether being on is a decision. Otherwise it is on wherever it gives anything."""
        has_costs = self.start_cost is not None or self.no_load_cost or self.min_up_h or self.min_down_h
        return bool(has_costs or plan.ruled(self.name, *self.quantities))

    def assumption(self, plan: "Problem") -> str | None:
        if self.may_stop(plan):
            return f"{self.name} may stop, and is {'on' if self.on_init else 'off'} before the plan."
        if self.p_min_kw:
            return "A generator with a minimum and no start_cost runs, unless a rule holds it at 0 kW."
        return "A generator with no start_cost is on wherever it gives kW or kvar, at no cost for idling."

    def q_range_kvar(self, plan: "Problem") -> tuple[ArrayLike, ArrayLike]:
        low, high = np.array(super().q_range_kvar(plan))
        return (
            (min(low, 0), max(high, 0))
            if self.may_stop(plan)
            else (low * self._runs(plan), high * self._runs(plan))
        )

    def jump_kw(self, plan: "Problem") -> float:
        return max(self.p_min_kw - (self.ramp_kw_per_h or np.inf) * plan.hours, 0)

    def duties(self, plan: "Problem") -> Iterator[Duty]:
        yield from (d._replace(series="ramped_kw") if d.take == "change" else d for d in super().duties(plan))
        if not self.may_stop(plan):
            if self.p_min_kw:
                says = f"makes at least {self.p_min_kw:g} kW"
                yield Duty(says, "p_kw", min=self.p_min_kw, steps=self._runs(plan), column="p_min_kw")
            return
        if (island := plan.spec.island) and island.formed_by == self.name:
            yield Duty("runs while it forms the island", "on", min=1, steps=plan.islanded)
        if self.hours_init is not None:
            owed = slice(
                self._steps(plan, (self.min_up_h if self.on_init else self.min_down_h) - self.hours_init)
            )
            state = {"min": 1.0} if self.on_init else {"max": 0.0}
            says = f"finishes its minimum {'run' if self.on_init else 'rest'} from before the plan"
            yield Duty(says, "on", state.get("min"), state.get("max"), steps=owed)

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        plan, ratings = m.problem, m.problem.ratings[self.name]
        if not self.may_stop(plan):
            return {"ramped_kw": p - self.jump_kw(plan) * self._runs(plan), **self._add_fuel_curve(m, p)}
        on, starts = m.on_and_starts(self, self.on_init)
        low, high = np.array(super().q_range_kvar(plan))
        m.require(p <= ratings.p_max_kw * on)
        m.require(p >= self.p_min_kw * on)
        m.require(q <= (ratings.q_max_kvar + min(high, 0)) * on)
        m.require(q >= (ratings.q_min_kvar + max(low, 0)) * on)
        if not m.is_decided(on):
            run, rest = (
                min(max(self._steps(plan, hours), 1), plan.steps)
                for hours in (self.min_up_h, self.min_down_h)
            )
            m.require(starts.trailing(run) <= on)
            m.require(starts.trailing(rest) <= 1 - on.after(self.on_init, rest))
        return {
            "on": on,
            "starts": starts,
            "ramped_kw": p - self.jump_kw(plan) * on,
            **self._add_fuel_curve(m, p),
        }

    def _add_fuel_curve(self, m: "Model", p: "Expression") -> dict[str, "Expression"]:
        curve = {"p_squared": m.square(f"{self.name}_p_squared", p)} if self.cost_per_kw2h else {}
        for kw, _ in self.tiers[1:]:
            curve[f"above {kw}"] = above = m.series(
                self, "above", low=0, high=m.problem.ratings[self.name].p_max_kw
            )
            m.require(above >= p - kw)
        return curve

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        p = x["p_kw"]
        on = 1.0 * ((p != 0) | (x["q_kvar"] != 0) | (x.get("on", 0) > 0))
        return {
            "on": on,
            "starts": np.diff(on, prepend=self.on_init).clip(0),
            "ramped_kw": p - self.jump_kw(plan) * on,
            "p_squared": p**2,
            **{f"above {kw}": (p - kw).clip(0) for kw, _ in self.tiers[1:]},
        }

    def tests(self, plan: "Problem", x: Mapping[str, Series]) -> Iterator[Test]:
        yield from super().tests(plan, x)
        if not self.may_stop(plan):
            return
        is_on, (low, high) = x["on"] > 0, np.array(super().q_range_kvar(plan))
        if self.p_min_kw:
            yield Test(
                f"makes at least {self.p_min_kw:g} kW while on",
                "kW",
                x["p_kw"],
                low=np.where(is_on, self.p_min_kw, -np.inf),
            )
        if not low <= 0 <= high:
            yield Test(
                f"gives {low:g} to {high:g} kvar while on", "kvar", x["q_kvar"], low * is_on, high * is_on
            )
        lasted = np.append(np.inf, self._hours_in_state(plan, x["on"], np.inf)[:-1])
        change = np.diff(x["on"], prepend=self.on_init)
        for verb, hours, ends in (
            ("runs", self.min_up_h, change < 0),
            ("rests", self.min_down_h, change > 0),
        ):
            if hours:
                yield Test(
                    f"{verb} for at least {hours:g} h",
                    "h",
                    np.where(ends, lasted, hours).clip(max=hours),
                    low=hours,
                )

    def modes(self, plan: "Problem", x: Mapping[str, Series]) -> list[str]:
        running = self._by_sign(x["p_kw"], "", "on, at no load", "on")
        return [words if on else "off" for words, on in zip(running, x["on"], strict=True)]

    def state(self, plan: "Problem", x: Mapping[str, Series], step: int) -> dict[str, Any]:
        if not self.may_stop(plan):
            return super().state(plan, x, step)
        hours = self._hours_in_state(plan, x["on"], np.inf if self.hours_init is None else self.hours_init)[
            step - 1
        ]
        carried = {"on_init": int(x["on"][step - 1]), "hours_init": hours if hours < np.inf else None}
        return super().state(plan, x, step) | carried | {"start_cost": self.start_cost or 0}

    def emissions_kg(self, x: Mapping[str, Values], hours: float) -> Values | None:
        return (self.co2_kg_per_kwh or 0) * hours * x["p_kw"]

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        fuel = self.cost_per_kwh * hours * x["p_kw"]
        if self.cost_per_kw2h:
            fuel = fuel + self.cost_per_kw2h * hours * x["p_squared"]
        for kw, rise in rises(self.tiers):
            fuel = fuel + rise * hours * x[f"above {kw}"]
        rates = {"no-load": ("on", self.no_load_cost * hours), "starts": ("starts", self.start_cost)}
        return {"fuel": fuel} | {part: rate * x[series] for part, (series, rate) in rates.items() if rate}

    def _runs(self, plan: "Problem") -> Flags:
        """One that has a minimum, and no say in stopping, is stopped where a rule holds it at 0 kW."""
        runs = np.ones(plan.steps, dtype=bool)
        for limit, steps in plan.ruled(self.name, "p_kw") if self.p_min_kw else ():
            runs[steps] &= (limit.rule.take, limit.rule.max) != ("each", 0)
        return runs

    def _hours_in_state(self, plan: "Problem", on: Series, before: float) -> Series:
        """By the end of each step."""
        steps = np.arange(len(on))
        changed = np.maximum.accumulate(np.where(np.diff(on, prepend=self.on_init) != 0, steps, -1))
        return np.where(changed < 0, before + (steps + 1) * plan.hours, (steps - changed + 1) * plan.hours)

    @staticmethod
    def _steps(plan: "Problem", hours: float) -> int:
        return max(math.ceil(hours / plan.hours - 1e-9), 0)
