"""A load that needs its energy, and does not mind when."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, ValidationInfo, field_validator, model_validator

from tercet_core import InputError
from tercet_dispatch.arrays import Flags, Indices, Series
from tercet_dispatch.clock import DAY, clock, parse_clock, steps_in
from tercet_dispatch.devices.device import Device, Duty, Test, Values

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem


class Stay(NamedTuple):
    steps: Indices  # from arrival to departure
    energy_kwh: float


class FlexibleLoad(Device, type="flex"):
    r"""A flexible load draws its energy $W$ in the steps between its arrival and its departure, and nothing
    outside them.

    $$\sum_{t \in \text{stay}} -p_t\,\Delta t = W, \qquad -\overline{p} \le p_t \le -\underline{p}$$
    """

    noun = "flexible load"
    quantities: ClassVar[tuple[str, ...]] = ("drawn_kwh", "charge_kw")
    is_load = True

    energy_kwh: NonNegativeFloat  # in each stay
    arrive: str = "00:00"
    depart: str = "24:00"
    owed_kwh: float | None = None  # in the plan's first stay, where part of it has passed
    p_min_kw: NonNegativeFloat = 0.0
    power_factor: float = Field(default=1.0, ge=0.1, le=1)

    @field_validator("arrive", "depart")
    @classmethod
    def _is_a_time(cls, text: str, field: ValidationInfo) -> str:
        try:
            return clock(DAY if text == "day 2 00:00" else parse_clock(text))  # as Excel holds 24:00
        except ValueError as error:
            raise ValueError(f"{field.field_name} {error}") from None

    @model_validator(mode="after")
    def _can_draw(self) -> Self:
        if self.arrive == self.depart or self.window[0] == self.window[1]:
            raise ValueError(
                f"arrive and depart are both {self.arrive}. For the whole day, write 00:00 and 24:00"
            )
        if self.p_min_kw > self.p_max_kw:
            raise ValueError(f"p_min_kw {self.p_min_kw:g} is above p_max_kw {self.p_max_kw:g}")
        if self.power_factor < 1 and (self.q_max_kvar or self.q_min_kvar):
            raise ValueError("give it a power_factor or a reactive range, and not both")
        return self

    @property
    def window(self) -> tuple[str, str]:
        return clock(parse_clock(self.arrive) % DAY), clock(parse_clock(self.depart) or DAY)

    def stays(self, plan: "Problem") -> list[Stay]:
        """In a case of several days, one that the plan cuts short draws in proportion."""
        if (
            not steps_in(plan.case.starts, self.window)
            and len(plan.case.starts) * plan.case.step_minutes >= DAY
        ):
            raise InputError(
                f"{plan.case.name}, device {self.name}: no step of {plan.case.step_minutes} minutes starts "
                f"between {self.arrive} and {self.depart}. Lengthen its stay, or use shorter steps."
            )
        is_cut = plan.case.days > 1
        stays = [
            Stay(span.steps, self.energy_kwh * (span.share if is_cut else 1))
            for span in plan.spans(self.window)
        ]
        return (
            stays if self.owed_kwh is None or not stays else [Stay(stays[0].steps, self.owed_kwh), *stays[1:]]
        )

    def assumption(self, plan: "Problem") -> str:
        energies = ", then ".join(f"{stay.energy_kwh:,.6g}" for stay in self.stays(plan)[:4]) or "0"
        more = ", and so on" * (len(self.stays(plan)) > 4)
        begin, end = self.window
        says = f"{self.name} draws {energies} kWh{more}, between {begin} and {end}"
        if any((parse_clock(edge) - plan.starts[0]) % plan.case.step_minutes for edge in self.window):
            says += ", for the whole of each step that starts then"
        if begin > end and plan.case.days == 1:
            return f"{says}: this day's morning and its evening count as one stay."
        return f"{says}."

    def is_there(self, plan: "Problem") -> Flags:
        return self._by_step(plan, lambda stay: 1.0) > 0

    def p_range_kw(self, plan: "Problem") -> tuple[ArrayLike, ArrayLike]:
        return -self.p_max_kw * self.is_there(plan), -self.p_min_kw * self.is_there(plan)

    def q_range_kvar(self, plan: "Problem") -> tuple[ArrayLike, ArrayLike]:
        if self.power_factor < 1:
            low, high = np.array(self.p_range_kw(plan)) * self._kvar_per_kw
        else:
            low, high = np.outer(np.array(super().q_range_kvar(plan)), self.is_there(plan))
        return low, high

    def left_alone(self, plan: "Problem") -> ArrayLike:
        """It draws evenly."""
        kw = self._by_step(plan, lambda stay: stay.energy_kwh / (len(stay.steps) * plan.hours))
        return np.asarray(-kw.clip(0, self.p_max_kw) * complex(1, self._kvar_per_kw))

    def duties(self, plan: "Problem") -> Iterator[Duty]:
        yield from super().duties(plan)
        stays = self.stays(plan)
        for kwh in dict.fromkeys(stay.energy_kwh for stay in stays):
            last = [stay.steps[-1] for stay in stays if stay.energy_kwh == kwh]
            column = "owed_kwh" if kwh == self.owed_kwh else "energy_kwh" if kwh == self.energy_kwh else None
            yield Duty(
                f"has drawn {kwh:,.6g} kWh by {self.depart}", "drawn_kwh", kwh, kwh, last, column=column
            )

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        return self._add_drawing(m, p, q, -p) | {"charge_kw": -p}

    def _add_drawing(
        self, m: "Model", p: "Expression", q: "Expression", net_kw: "Expression"
    ) -> dict[str, "Expression"]:
        plan, previous, follows = m.problem, np.arange(m.problem.steps), np.zeros(m.problem.steps)
        for stay in self.stays(plan):
            previous[stay.steps[1:]], follows[stay.steps[1:]] = stay.steps[:-1], 1
        drawn = m.series(self, "drawn", size=max(self.energy_kwh, self.p_max_kw * plan.hours, 0.001))
        m.require(drawn == m.given(f"{self.name}_stays", follows) * drawn[previous] + net_kw * plan.hours)
        if self.power_factor < 1:
            m.require(q == self._kvar_per_kw * p)
        return {"drawn_kwh": drawn}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        return {"drawn_kwh": self._drawn_kwh(plan, -x["p_kw"]), "charge_kw": (-x["p_kw"]).clip(0)}

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        return {"flexible loads": self.cost_per_kwh * hours * x["charge_kw"]} if self.cost_per_kwh else {}

    def tests(self, plan: "Problem", x: Mapping[str, Series]) -> Iterator[Test]:
        yield from super().tests(plan, x)
        if self.power_factor < 1:
            off_kvar = x["q_kvar"] - self._kvar_per_kw * x["p_kw"]
            yield Test(f"keeps its power factor of {self.power_factor:g}", "kvar", off_kvar, 0, 0)

    def state(self, plan: "Problem", x: Mapping[str, Series], step: int) -> dict[str, Any]:
        carried = super().state(plan, x, step) | {"owed_kwh": None}
        for steps, kwh in self.stays(plan):
            if steps.max() >= step:
                gained = np.diff(x["drawn_kwh"][steps], prepend=0)
                return carried | {"owed_kwh": round(kwh - gained[steps < step].sum(), 2) + 0}
        return carried

    @property
    def _kvar_per_kw(self) -> float:
        return math.tan(math.acos(self.power_factor))

    def _drawn_kwh(self, plan: "Problem", net_kw: Series) -> Series:
        return self._by_step(plan, lambda stay: np.cumsum(net_kw[stay.steps]) * plan.hours)

    def _by_step(self, plan: "Problem", of_stay: Any) -> Series:
        values = np.zeros(plan.steps)
        for stay in self.stays(plan):
            values[stay.steps] = of_stay(stay)
        return values
