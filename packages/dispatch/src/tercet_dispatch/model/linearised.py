"""The power flow as its slopes at one schedule: the devices' variables are then the only ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Indices, Phasors, Series
from tercet_dispatch.model.algebra import Expression, Operand, lift, stack
from tercet_dispatch.model.assembly import Model, Ranges
from tercet_dispatch.model.watching import Watch
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.quantities import UNITS

Inputs = tuple[tuple[str, str], ...]  # a device with p_kw or q_kvar, or a control with its position

MATHEMATICS = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
OF_FEEDER = ("import_kw", "import_kvar", "loss_kw")
DEVIATION = "deviation"
USUAL = {"voltage": 0.05, "unbalance": 0.01}
LEAST_DEVIATION = 1e-3


class Tangent(NamedTuple):
    """One quantity. Where it is a phasor's size, the imaginary part of a slope is how that phasor turns."""

    values: Series  # by row and step
    slopes: Series | Phasors  # by step, input and row
    places: Indices  # of each row: a line has one for each conductor


@dataclass(frozen=True)
class Slopes:
    inputs: Inputs
    at: Series  # by input and step
    tangents: dict[str, Tangent]
    loss_curvature: Series | None = None  # by step, input and input


class Defined(NamedTuple):
    """Variables that stand for some of a quantity's rows and steps, and the equations that say so."""

    name: str
    rows: Indices
    steps: Indices
    variables: Expression
    equations: Indices


class Watched(NamedTuple):
    """A limit's rows and steps, and of those the ones that take part: the step and the value of each."""

    limit: Limit
    among: Indices
    covered: Indices
    steps: Indices
    value: Expression


class Linearised:
    """`visited` holds earlier values of the inputs. The limits that those would break are watched too."""

    def __init__(self, m: Model, slopes: Slopes, ranges: Ranges, visited: Sequence[Series] = ()) -> None:
        self.m, self.slopes, self.ranges, self.visited = m, slopes, ranges, visited
        inputs = [self._input(name, what, ranges) for name, what in slopes.inputs]
        self.inputs = stack(inputs) if inputs else lift(slopes.at)
        m.guess(self.inputs, slopes.at)
        self.moves = self.inputs - slopes.at
        self.defined: list[Defined] = []
        self._bounds = m.columns[:2, self.inputs.variable].reshape(2, *slopes.at.shape)
        self._watches: dict[str, Watch] = {}
        self.watched: list[Watched] = []
        self.import_kw, self.import_kvar, self.loss_kw = map(self._of_feeder, OF_FEEDER)
        self.supply_rows = self.defined[0].equations

    def bounded(self, limit: Limit, names: Sequence[str]) -> Iterator[tuple[Expression, Operand, ArrayLike]]:
        """Only the rows that may break take part, and those differ from step to step."""
        tangent, index = self.slopes.tangents[limit.series], self.m.problem.places(limit.series)
        among = np.flatnonzero(np.isin(tangent.places, [index[name] for name in names]))
        covered = np.unique(np.concatenate([block.steps for block in limit.blocks if block.names is names]))
        past = limit.sign * (tangent.values[np.ix_(among, covered)] - limit.value)
        steps, rows = self._watch(limit.series).at_risk(
            past - UNITS[limit.unit].tolerance / 4, limit.sign, among, covered
        )
        rank, usual = (
            np.arange(len(steps)) - np.searchsorted(steps, steps),
            USUAL.get(limit.series, max(limit.value, 1)),
        )
        if not rows.size:
            self.watched.append(Watched(limit, among, covered, steps, lift(np.empty(0))))
            return
        is_linear = self.m.form == "linear"
        value = (
            self._linear(tangent, rows, steps)
            if is_linear
            else self._defined(limit.series, tangent, rows, steps, usual)
        )
        self.watched.append(Watched(limit, among, covered, steps, value))
        table = np.full((rank.max() + 1, self.m.problem.steps), limit.value - limit.sign * usual)
        table[rank, steps] = value.constant
        yield (
            replace(value, constant=table, entry=(rank * table.shape[1] + steps)[value.entry]),
            limit.value,
            usual,
        )

    def squared(self, quantity: str, name: str) -> list[Expression]:
        m, tangent, squares = self.m, self.slopes.tangents[quantity], []
        for row in np.flatnonzero(tangent.places == m.problem.places(quantity)[name]):
            steps, now = np.arange(m.problem.steps), tangent.values[row]
            root = self._defined(quantity, tangent, 0 * steps + row, steps, size := max(now.max(), 1.0))
            if m.form == "linear":
                squares.append(2 * now * root - now**2)
            else:
                squares.append(m.variables("squared", now.shape, start=now**2, size=size**2))
                m.cone(root, 0, 1, squares[-1])
        return squares

    def squared_deviation(self) -> Expression:
        return self._squared_deviation

    def deviation(self) -> Expression:
        """The square root, as its tangent."""
        now = max(float(np.sqrt(self.slopes.tangents[DEVIATION].values.sum())), LEAST_DEVIATION)
        return (self._squared_deviation / now + now) / 2

    @cached_property
    def _squared_deviation(self) -> Expression:
        steps, tangent = np.arange(self.m.problem.steps), self.slopes.tangents[DEVIATION]
        size = max(tangent.values.max(), LEAST_DEVIATION**2 / len(steps))
        return self._defined(DEVIATION, tangent, 0 * steps, steps, size).sum()

    def _watch(self, name: str) -> Watch:
        if name not in self._watches:
            at, slopes = self.slopes.at, self.slopes.tangents[name].slopes.real
            visited = [earlier - at for earlier in self.visited]
            self._watches[name] = Watch(slopes, self._bounds - at, visited, every=self.m.form == "linear")
        return self._watches[name]

    def _input(self, name: str, what: str, ranges: Ranges) -> Expression:
        return self.m.position(name, *ranges[name]) if what == "position" else self.m.devices[name][what]

    def _of_feeder(self, name: str) -> Expression:
        steps, tangent = np.arange(self.m.problem.steps), self.slopes.tangents[name]
        usual = self.m.problem.base_kva * (0.1 if name == "loss_kw" else 4)
        return self._defined(name, tangent, 0 * steps, steps, max(usual, abs(tangent.values).max()))

    def _linear(self, tangent: Tangent, rows: Indices, steps: Indices) -> Expression:
        return (self.moves[:, steps] * tangent.slopes[steps, :, rows].real.T).sum(axis=0) + tangent.values[
            rows, steps
        ]

    def _defined(self, name: str, tangent: Tangent, rows: Indices, steps: Indices, size: float) -> Expression:
        made = self.m.variables(name, rows.shape, start=tangent.values[rows, steps], size=size)
        self.m.columns[4, made.variable] = steps
        equations = self.m.equation(made - self._linear(tangent, rows, steps))
        self.defined.append(Defined(name, rows, steps, made, equations))
        return made


def deviation_by_step(voltage: Series) -> Series:
    """One row, which adds up to the mean of (V − 1)²."""
    return np.asarray(np.square(voltage - 1).sum(axis=0, keepdims=True) / voltage.size)
