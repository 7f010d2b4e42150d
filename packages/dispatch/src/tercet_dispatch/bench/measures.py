"""A benchmark's reference for a requirement: a weighted sum of series, taken over a window."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from tercet_core import InputError
from tercet_dispatch.arrays import Flags, Series
from tercet_dispatch.clock import steps_in
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.schema import Window
from tercet_dispatch.verify import Operation

OF_THE_FEEDER = ("import_kw", "import_kvar", "loss_kw", "load_kw", "cost_per_h", "one")
OF_CONTROLS = ("position", "moves")
NEED_TWO_STEPS = ("change", "travel")
ABOVE_KW = 0.5

Terms = dict[str, float]  # "loss_kw" or "p_kw:dg", and its weight


class Measure(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    terms: Terms = Field(min_length=1)
    across: Terms = {}  # a second sum, at right angles to the first, as kvar are to kW
    part: Literal["positive", "size", "square"] | None = None
    take: Literal["each", "energy", "sum", "max", "last", "change", "travel", "range", "hours_above"]
    span: PositiveInt | None = None  # an energy or a sum is then taken over every run of this many steps
    window: Window | None = None
    min: float | None = None
    max: float | None = None
    unless: "Measure | None" = None  # in a step where this holds, the limit need not

    def check_against(self, problem: Problem) -> None:
        for term in (*self.terms, *self.across):
            if term not in OF_THE_FEEDER and not _names(problem, term):
                raise InputError(f"{problem.case.name} has no series {term!r}.")
        if len(self.steps(problem)) < (self.span or 1 + (self.take in NEED_TWO_STEPS)):
            raise InputError(f"the window of {', '.join(self.terms)} holds too few steps.")
        if self.unless:
            if {self.take, self.unless.take} != {"each"} or self.window != self.unless.window:
                raise InputError('a limit and its "unless" must both take "each", in the same window.')
            self.unless.check_against(problem)

    def steps(self, problem: Problem) -> list[int]:
        return list(steps_in(problem.starts, self.window))

    def values(self, operation: Operation) -> Series:
        steps, hours, total = (
            self.steps(operation.problem),
            operation.problem.hours,
            _sum(operation, self.terms),
        )
        total = np.hypot(total, _sum(operation, self.across)) if self.across else total
        total = {None: total, "positive": total.clip(0), "size": abs(total), "square": total**2}[self.part]
        values, changes = total[steps], np.array([total[t] - total[t - 1] for t in steps if t - 1 in steps])
        sums = sliding_window_view(values, self.span or len(steps)).sum(axis=1)
        taken = {
            "each": values,
            "energy": sums * hours,
            "sum": sums,
            "max": values.max(),
            "last": values[-1],
            "change": changes,
            "travel": abs(changes).sum(),
            "range": np.ptp(values),
            "hours_above": (values > ABOVE_KW).sum() * hours,
        }
        return np.atleast_1d(taken[self.take])

    def holds(self, operation: Operation) -> bool:
        kept = self._kept(operation)
        return bool((kept | self.unless._kept(operation) if self.unless else kept).all())

    def _kept(self, operation: Operation) -> Flags:
        """To a thousandth of the bound, or a fifth of a kW or kWh."""
        is_power = self.take != "hours_above" and any("_k" in term or "cost" in term for term in self.terms)
        values, least = self.values(operation), 0.2 if is_power else 1e-4
        kept = np.ones(len(values), dtype=bool)
        for sign, bound in ((-1, self.min), (1, self.max)):
            if bound is not None:
                kept &= sign * (values - bound) <= max(1e-3 * abs(bound), least)
        return kept


def _names(problem: Problem, term: str) -> list[str]:
    series, _, word = term.partition(":")
    if series == "voltage":
        return [word] if word in problem.case.buses else []
    if series in OF_CONTROLS:
        return [control.name for control in problem.case.controls_called(word)]
    return [device.name for device in problem.case.devices_called(word) if device.has(series)]


def _sum(operation: Operation, terms: Terms) -> Series:
    return np.asarray(sum(weight * _series(operation, term) for term, weight in terms.items()))


def _series(operation: Operation, term: str) -> Series:
    problem, series = operation.problem, term.partition(":")[0]
    if term in OF_THE_FEEDER:
        own = {
            "load_kw": problem.total_load_kw,
            "cost_per_h": operation.cost_per_h,
            "one": np.ones(problem.steps),
        }
        return np.asarray(own[term] if term in own else getattr(operation.flow, term))
    of_controls = {
        "position": operation.schedule.position,
        "moves": {c.name: operation.moves(c) for c in problem.controls},
    }
    table = of_controls[series] if series in OF_CONTROLS else operation.series[series]
    return np.asarray(sum(table[name] for name in _names(problem, term)), dtype=float)
