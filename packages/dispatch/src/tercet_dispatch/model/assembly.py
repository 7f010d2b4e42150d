"""The devices of a problem on a formulation of its network."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Indices
from tercet_dispatch.devices import Device
from tercet_dispatch.model.algebra import Expression, Operand, lift
from tercet_dispatch.model.program import Program
from tercet_dispatch.spec import Limit, Problem


class Network(Protocol):
    """What rules and objectives need of a formulation. Series are by step."""

    import_kw: Expression
    import_kvar: Expression

    @property
    def loss_kw(self) -> Expression: ...

    def bounded(self, limit: Limit, names: Sequence[str]) -> Iterator[tuple[Expression, Operand, ArrayLike]]:
        """For a limit on buses or lines: a table by step, the limit in its units, and a unit of stretch."""

    def squared_deviation(self) -> Expression:
        """The mean of (V − 1)² over buses and steps."""


class Model(Program):
    def __init__(
        self, problem: Problem, formulation: Callable[["Model"], Network], exact: bool = True
    ) -> None:
        super().__init__(exact=exact)
        self.problem = problem
        self.devices = {device.name: self._add_device(device) for device in problem.case.devices}
        self.network = formulation(self)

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


def as_index(places: ArrayLike) -> slice | Indices:
    """A slice where one will do, since it prints better."""
    places = np.asarray(places, dtype=np.int64)
    return slice(int(places[0]), int(places[-1]) + 1) if (np.diff(places) == 1).all() else places
