"""The devices of a problem on a formulation of its network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Flags, Indices, Series
from tercet_dispatch.devices import Device
from tercet_dispatch.model.algebra import Expression, Operand, join, lift
from tercet_dispatch.model.program import Form, Program
from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.additions import Unknowns
from tercet_dispatch.spec.problem import Corner

Switches = Mapping[str, Flags]  # decisions of yes or no, by name and step
Ranges = Mapping[str, tuple[Series, Series]]  # each control's lowest and highest position, by step


class Network(Protocol):
    """What rules and objectives need of a formulation. Series are by step."""

    ranges: Ranges
    import_kw: Expression
    import_kvar: Expression
    supply_rows: Indices  # import, less what the feeder takes, is 0

    @property
    def loss_kw(self) -> Expression: ...

    def bounded(self, limit: Limit, names: Sequence[str]) -> Iterator[tuple[Expression, Operand, ArrayLike]]:
        """For a limit on buses or lines: a table by step, the limit in its units, and a unit of stretch."""

    def squared(self, quantity: str, name: str) -> list[Expression]:
        """A bus's voltage in p.u., or the current in amperes at each end or in each phase of a line."""

    def squared_deviation(self) -> Expression:
        """The mean of (V − 1)² over buses and steps."""

    def deviation(self) -> Expression:
        """Its square root."""


Formulation = Callable[["Model", Corner], Network]


class Model(Program):
    """The devices follow one schedule, on a network for each way that the forecasts may turn out."""

    def __init__(
        self,
        problem: Problem,
        formulation: Formulation,
        decided: Switches | None = None,
        form: Form = "exact",
    ) -> None:
        super().__init__(form)
        self.problem, self.decided = problem, decided or {}
        self.switches: dict[str, Expression] = {}
        self.positions: dict[str, Expression] = {}
        self._moves: dict[str, Expression] = {}
        self.unknowns = lift(np.empty(0))  # of what the agents added
        self.devices = {device.name: self._add_device(device) for device in problem.case.devices}
        self.networks = [formulation(self, corner) for corner in problem.corners]
        self.network = self.networks[0]

    def switch(self, name: str, high: Operand = 1.0, count: int = 0) -> Expression:
        """0 or 1 in each step, or `count` times. Until it has been decided, it may lie between."""
        if name not in self.switches:
            shape, decided = (count or self.problem.steps,), self.decided.get(name)
            self.switches[name] = (
                self.variables(name, shape, low=0, high=high, start=lift(high).constant / 2)
                if decided is None
                else self.given(name, 1.0 * decided)
            )
        return self.switches[name]

    def is_decided(self, switch: Expression) -> bool:
        return not switch.variable.size

    def position(self, control: str, low: Series, high: Series) -> Expression:
        """DistFlow has gains in its place, so there nothing ties one that is loose to the network."""
        if control not in self.positions:
            self.positions[control] = (
                self.variables(
                    control,
                    low.shape,
                    low=low,
                    high=high,
                    start=(low + high) / 2,
                    size=(high - low).max() / 2,
                )
                if (low < high).any()
                else self.given(f"{control}_position", low)
            )
        return self.positions[control]

    def moves(self, control: str) -> Expression:
        """At least its operations in each step."""
        if control not in self._moves:
            position = self.position(control, *self.network.ranges[control])
            first = next(c.position_init for c in self.problem.controls if c.name == control)
            change = position - position.after(first)
            if self.is_decided(position):
                return self.given(f"{control}_moves", abs(change.constant))
            most = np.ptp([first, *np.ravel(self.network.ranges[control])])
            self._moves[control] = self.variables(f"{control}_moves", change.shape, low=0, high=most, start=1)
            self.require(self._moves[control] >= change)
            self.require(self._moves[control] >= -change)
        return self._moves[control]

    def unknown(self, given: Unknowns, size: Series) -> Expression:
        """The variables that additions bring. They belong to no step."""
        (low, high, start, is_binary), first = given, self.count
        real, parts = ~is_binary, []
        if real.any():
            shape = (int(real.sum()),)
            parts.append(
                self.variables(
                    "own", shape, low=low[real], high=high[real], start=start[real], size=size[real]
                )
            )
        if is_binary.any():
            parts.append(binary := self.switch("chosen", high[is_binary], int(is_binary.sum())))
            self.require(binary >= low[is_binary])
        self.columns[4, first:] = 0
        if parts:
            self.unknowns = join(parts)[np.argsort(np.argsort(is_binary, kind="stable"))]
        return self.unknowns

    def on_and_starts(self, device: Device, before: bool) -> tuple[Expression, Expression]:
        on = self.switch(on_switch(device.name), high=float(device.name not in self.problem.unavailable))
        if self.is_decided(on):
            return on, self.given(f"{device.name}_starts", np.diff(on.constant, prepend=before).clip(0))
        starts = self.series(device, "starts", low=0, high=1, start=0.1)
        self.require(starts >= on - on.after(before))
        return on, starts

    def series(self, device: Device, symbol: str, **given: Operand) -> Expression:
        """A variable for each step. It starts midway between its bounds, and is as large as they are."""
        low, high = (lift(given.get(side, 0)).constant for side in ("low", "high"))
        given.setdefault("size", float(f"{np.maximum(abs(low), abs(high)).max():.2g}") or 1.0)
        made = self.variables(f"{device.name}_{symbol}", (self.problem.steps,), **given)
        if "start" not in given:
            self.guess(made, (low + high) / 2)
        return made

    def _add_device(self, device: Device) -> dict[str, Expression]:
        ratings = self.problem.ratings[device.name]
        self.remark(f"The {device.noun} {device.name}, at bus {device.bus}")
        p = self.series(device, "p", low=ratings.p_min_kw, high=ratings.p_max_kw)
        q = self.series(device, "q", low=ratings.q_min_kvar, high=ratings.q_max_kvar)
        if (tight := np.flatnonzero(ratings.reach_kva > ratings.s_max_kva)).size:
            self.circle(p[as_index(tight)], q[as_index(tight)], ratings.s_max_kva[tight])
        return {"p_kw": p, "q_kvar": q, **device.add_to(self, p, q)}


def on_switch(device: str) -> str:
    return f"{device} on"


def running(problem: Problem, decided: Switches) -> dict[str, Flags]:
    """By device."""
    return {d.name: decided[on_switch(d.name)] for d in problem.case.devices if on_switch(d.name) in decided}


def as_index(places: ArrayLike) -> slice | Indices:
    """A slice where one will do, since it prints better."""
    places = np.asarray(places, dtype=np.int64)
    return slice(int(places[0]), int(places[-1]) + 1) if (np.diff(places) == 1).all() else places
