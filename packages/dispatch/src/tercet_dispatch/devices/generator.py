"""A diesel or gas generator."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, model_validator

from tercet_dispatch.arrays import Flags, Series
from tercet_dispatch.devices.device import Device, Duty

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem


class Generator(Device, type="dg"):
    """A generator makes at least its minimum, unless a rule holds it at 0 kW, and so at 0 kvar."""

    noun = "generator"

    p_min_kw: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _minimum_is_within_reach(self) -> Self:
        if self.p_min_kw > (most := min(self.p_max_kw, self.s_max_kva or np.inf)):
            raise ValueError(f"p_min_kw is {self.p_min_kw:g}, but must be from 0 to {most:g}")
        return self

    @property
    def is_priced(self) -> bool:
        return "cost_per_kwh" in self.model_fields_set

    def runs(self, plan: "Problem") -> Flags:
        return ~plan.held_at_zero(self.name) | (not self.p_min_kw)

    def q_range_kvar(self, plan: "Problem") -> tuple[ArrayLike, ArrayLike]:
        return -self.q_max_kvar * self.runs(plan), self.q_max_kvar * self.runs(plan)

    def duties(self, plan: "Problem") -> Iterator[Duty]:
        yield from (duty._replace(series="ramped_kw") for duty in super().duties(plan))
        if self.p_min_kw:
            yield Duty(
                f"makes at least {self.p_min_kw:g} kW", "p_kw", min=self.p_min_kw, steps=self.runs(plan)
            )

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        return {"ramped_kw": p - self._jump_kw(m.problem) * self.runs(m.problem)}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        return {"ramped_kw": x["p_kw"] - self._jump_kw(plan) * self.runs(plan)}

    def _jump_kw(self, plan: "Problem") -> float:
        """A start or a stop passes over what lies below the minimum, however slow the ramp."""
        return max(self.p_min_kw - (self.ramp_kw_per_h or np.inf) * plan.hours, 0)
