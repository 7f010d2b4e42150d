"""A benchmark's reference for a requirement: a weighted sum of series, taken over a window."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from tercet_core import InputError
from tercet_dispatch.arrays import Series
from tercet_dispatch.clock import steps_in
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.schema import Window
from tercet_dispatch.verify import Operation

OF_THE_FEEDER = ("import_kw", "import_kvar", "loss_kw", "load_kw", "cost_per_h")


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
            if term not in OF_THE_FEEDER and not (devices and devices[0].has(series)):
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
    series, _, word = term.partition(":")
    if word:
        devices = operation.problem.case.devices_called(word)
        return np.asarray(sum(operation.devices[device.name].get(series, 0) for device in devices))
    others = {"load_kw": operation.problem.total_load_kw, "cost_per_h": operation.cost_per_h}
    return np.asarray(others[series] if series in others else getattr(operation.flow, series))
