"""The benchmark's own way to say what a spec cannot: a weighted sum of series, taken over a window."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from tercet_core import InputError
from tercet_dispatch.case import Series
from tercet_dispatch.check import Operation
from tercet_dispatch.clock import steps_in
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.schema import Window

OF_THE_FEEDER = ("import_kw", "import_kvar", "loss_kw", "load_kw", "cost_per_h")
OF_A_DEVICE = {
    "p_kw": None,
    "q_kvar": None,
    "charge_kw": "bess",
    "discharge_kw": "bess",
    "soc": "bess",
    "curtailed_kw": "pv",
}


class Measure(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    terms: dict[str, float] = Field(min_length=1)  # "loss_kw" or "p_kw:dg", and its weight
    take: Literal["each", "energy", "max", "last", "change"]
    window: Window | None = None
    min: float | None = None
    max: float | None = None

    def check_against(self, problem: Problem) -> None:
        for term in self.terms:
            series, _, word = term.partition(":")
            devices = problem.case.devices_called(word)
            fits = series in OF_A_DEVICE and devices and OF_A_DEVICE[series] in (None, devices[0].type)
            if term not in OF_THE_FEEDER and not fits:
                raise InputError(f"{problem.case.name} has no series {term!r}.")
        if len(self.steps(problem)) < (2 if self.take == "change" else 1):
            raise InputError(f"the window of {', '.join(self.terms)} holds too few steps.")

    def steps(self, problem: Problem) -> list[int]:
        return list(steps_in(problem.starts, self.window))

    def values(self, operation: Operation) -> Series:
        steps = self.steps(operation.problem)
        total = np.sum([weight * _series(operation, term) for term, weight in self.terms.items()], axis=0)
        if self.take == "change":
            return np.array([total[t] - total[t - 1] for t in steps if t - 1 in steps])
        values: Series = total[steps]
        single = {"energy": values.sum() * operation.problem.hours, "max": values.max(), "last": values[-1]}
        return np.array([single[self.take]]) if self.take in single else values

    def holds(self, operation: Operation) -> bool:
        """To a thousandth of the bound, or a tenth of a kW or kWh."""
        values, least = self.values(operation), 1e-4 if any(t.startswith("soc") for t in self.terms) else 0.1
        return all(
            (sign * (values - bound)).max() <= max(1e-3 * abs(bound), least)
            for sign, bound in ((-1, self.min), (1, self.max))
            if bound is not None
        )


def _series(operation: Operation, term: str) -> Series:
    problem, flow, p_kw = operation.problem, operation.flow, operation.schedule.p_kw
    series, _, word = term.partition(":")
    if series == "load_kw":
        return problem.total_load_kw
    if not word:
        whole: Series = operation.cost_per_h if series == "cost_per_h" else getattr(flow, series)
        return whole
    by_device: dict[str, dict[str, Series]] = {
        **{str(quantity): by_name for quantity, by_name in operation.series.items()},
        "charge_kw": {name: np.maximum(-kw, 0) for name, kw in p_kw.items()},
        "discharge_kw": {name: np.maximum(kw, 0) for name, kw in p_kw.items()},
    }
    summed: Series = np.sum(
        [by_device[series][device.name] for device in problem.case.devices_called(word)], axis=0
    )
    return summed
