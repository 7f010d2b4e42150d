"""The power flow as its slopes at one schedule: the devices' variables are then the only ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.algebra import Expression, Operand, lift, stack
from tercet_dispatch.model.assembly import Model
from tercet_dispatch.spec import Limit


@dataclass(frozen=True)
class Slopes:
    """Each quantity of the network, by place and step, and its slope with each set-point."""

    inputs: tuple[tuple[str, str], ...]  # a device, and p_kw or q_kvar
    at: Series  # by input and step
    values: dict[str, Series]
    slopes: dict[str, Series]  # by input, and then as the values


class Linearised:
    def __init__(self, m: Model, slopes: Slopes) -> None:
        self.m, self.slopes = m, slopes
        self.moves = stack([m.devices[device][power] for device, power in slopes.inputs]) - slopes.at
        for (device, power), at in zip(slopes.inputs, slopes.at, strict=True):
            m.guess(m.devices[device][power], at)
        self.import_kw, self.import_kvar, self.loss_kw = (
            self._table(name, [0])[0] for name in ("import_kw", "import_kvar", "loss_kw")
        )

    def bounded(self, limit: Limit, names: Sequence[str]) -> Iterator[tuple[Expression, Operand, ArrayLike]]:
        problem, is_bus = self.m.problem, limit.quantity.of == "bus"
        index = problem.case.bus_index if is_bus else problem.line_index
        yield (
            self._table(limit.series, [index[name] for name in names]),
            limit.value,
            0.05 if is_bus else max(limit.value, 1),
        )

    def squared_deviation(self) -> Expression:
        off = self.slopes.values["voltage"] - 1
        slope: Series = (2 * off * self.slopes.slopes["voltage"]).sum(axis=1)
        return ((self.moves * slope).sum() + float(np.square(off).sum())) / off.size

    def _table(self, name: str, rows: list[int]) -> Expression:
        change = self.slopes.slopes[name][:, rows] * self.moves[:, None]
        return lift(self.slopes.values[name][rows]) + change.sum(axis=0)
