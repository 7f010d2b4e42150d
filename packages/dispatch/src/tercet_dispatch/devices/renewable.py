"""PV and wind."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tercet_dispatch.arrays import Series
from tercet_dispatch.devices.device import Device, Values

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem

UNCURTAILED = "all available"


class Solar(Device, type="pv"):
    r"""PV or wind delivers at most its forecast $F$, and the rest is curtailed: $0 \le p_t \le F_t$."""

    noun = "PV unit"
    quantities = ("curtailed_kw",)
    follows_weather = True

    profile: str | None = None

    @property
    def column(self) -> str:
        return self.profile or self.type

    def left_alone(self, plan: "Problem") -> Series:
        return self.p_max_kw * plan.profile(self.type, self.column)

    def p_range_kw(self, plan: "Problem") -> tuple[float, Series]:
        return 0.0, self.left_alone(plan)

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        return {"curtailed_kw": m.problem.ratings[self.name].p_max_kw - p}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        return {"curtailed_kw": (plan.ratings[self.name].p_max_kw - x["p_kw"]).clip(0)}

    def modes(self, plan: "Problem", x: Mapping[str, Series]) -> list[str]:
        return self._by_sign(x["curtailed_kw"], "", UNCURTAILED, "curtail to")

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        return {"PV and wind": self.cost_per_kwh * hours * x["p_kw"]} if self.cost_per_kwh else {}


class Wind(Solar, type="wind"):
    noun = "wind turbine"
