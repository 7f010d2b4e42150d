"""Part of a bus's load, which may go unserved."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from tercet_dispatch.arrays import Series
from tercet_dispatch.devices.device import Device, Test, Values

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem


class Sheddable(Device, type="shed"):
    r"""Shedding takes away part of the load at its bus, at that load's power factor, at a price per kWh.

    $$0 \le p_t \le \min(\overline{p}, P^{\text{load}}_t), \qquad
    q_t = p_t\, Q^{\text{load}}_t / P^{\text{load}}_t$$
    """

    noun = "sheddable load"
    quantities = ("shed_kw",)
    is_load = True
    is_last_resort = True

    cost_per_kwh: PositiveFloat

    @model_validator(mode="after")
    def _follows_its_load(self) -> Self:
        if self.q_max_kvar or self.q_min_kvar:
            raise ValueError(
                "what is shed has the power factor of its bus's load. Leave the reactive range empty"
            )
        return self

    def assumption(self, plan: "Problem") -> str | None:
        is_priced = "cost" in plan.spec.weights or "shedding" in plan.spec.weights
        return None if is_priced else "As little load is shed as can be, before anything else is minimised."

    def p_range_kw(self, plan: "Problem") -> tuple[float, Series]:
        """Others at the same bus, earlier in the case, have their part first."""
        here = [d for d in plan.case.devices if isinstance(d, Sheddable) and d.bus == self.bus]
        taken_kw = sum(d.p_max_kw for d in here[: [d.name for d in here].index(self.name)])
        return 0.0, (plan.load_at(self.bus).real - taken_kw).clip(0, self.p_max_kw)

    def q_range_kvar(self, plan: "Problem") -> tuple[Series, Series]:
        most = self.p_range_kw(plan)[1] * self._kvar_per_kw(plan)
        return most.clip(max=0), most.clip(min=0)

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        m.require(q == self._kvar_per_kw(m.problem) * p)
        return {"shed_kw": p}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        return {"shed_kw": x["p_kw"]}

    def tests(self, plan: "Problem", x: Mapping[str, Series]) -> Iterator[Test]:
        yield from super().tests(plan, x)
        yield Test(
            "sheds kvar in proportion", "kvar", x["q_kvar"] - self._kvar_per_kw(plan) * x["p_kw"], 0, 0
        )

    def modes(self, plan: "Problem", x: Mapping[str, Series]) -> list[str]:
        return self._by_sign(x["p_kw"], "", "serve in full", "shed")

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        return {"load shed": self.cost_per_kwh * hours * x["shed_kw"]}

    def _kvar_per_kw(self, plan: "Problem") -> Series:
        kva = plan.load_at(self.bus)
        return np.asarray(np.divide(kva.imag, kva.real, out=np.zeros(plan.steps), where=kva.real > 0))
