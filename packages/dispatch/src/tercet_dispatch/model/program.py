"""An optimisation problem: bounded variables, and equations that are linear but for terms (a² + b²)/d."""

import re
from dataclasses import replace
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Flags, Indices, Series
from tercet_dispatch.model.algebra import Constraint, Expression, Formula, Operand, join, lift

NOISE = 1e-9
SIDES, TANGENTS = 16, 9  # that stand in for a circle and a square, in a linear program


Form = Literal["exact", "relaxed", "linear"]


class Cones(NamedTuple):
    """Adds (a_weight·a² + b_weight·b²)/d to a row, where a, b and d > 0 are variables."""

    row: Indices
    a: Indices
    b: Indices
    d: Indices
    a_weight: Series
    b_weight: Series


class Rows(NamedTuple):
    expression: Expression
    low: Series
    high: Series
    is_lazy: bool  # few of them bind, so a solver may leave each out until it is broken


class Program:
    """Each method that adds to the problem keeps a statement, which calls its namesake in `standalone.py`."""

    def __init__(self, form: Form = "exact") -> None:
        self.form, self.is_impossible, self.count, self.row_count = form, False, 0, 0
        self.rows: list[Rows] = []
        self.cones = [Cones(*np.empty((4, 0), dtype=np.int64), *np.empty((2, 0)))]
        self.pairs: list[tuple[Expression, Expression]] = []
        self.statements: list[Formula] = []
        self.data: dict[str, Any] = {}
        self._names: set[str] = set()
        self._table = np.empty((5, 0))
        self._one = self._new((), 1, 1, 1, 1)

    @property
    def columns(self) -> Series:
        """Of every variable: its lower bound, upper bound, start, size and step."""
        return self._table[:, : self.count]

    def variables(self, name: str, shape: tuple[int, ...], **given: Operand) -> Expression:
        """Takes `low`, `high`, `start` and `size`, the magnitude that they are expected to have."""
        made = self._new(shape, **{key: lift(value).constant for key, value in given.items()})
        slots = "".join(f", {key}={{:={_identifier(name)}_{key}}}" for key in given)
        return self.define(name, made, Formula(f"m.variables({shape}{slots})", tuple(given.values())))

    def guess(self, variables: Expression, start: ArrayLike) -> None:
        self._table[2, variables.variable] = np.broadcast_to(start, variables.shape).ravel()

    def given(self, name: str, values: ArrayLike) -> Expression:
        """Data under a name of its own."""
        return lift(values, Formula(self.keep(name, np.asarray(values))))

    def keep(self, name: str, values: Any) -> str:
        self.data[name := self._free(name)] = values
        return name

    def define(self, name: str, value: Expression, formula: Formula | None = None) -> Expression:
        self.statements.append(Formula(f"{(name := self._free(name))} = {{}}", (formula or value,)))
        return replace(value, formula=Formula(name))

    def remark(self, words: str) -> None:
        self.statements.append(Formula("\n# " + re.sub(r"([{}])", r"\1\1", " ".join(words.split()))))

    def require(self, constraint: Constraint, *, lazily: bool = False) -> Indices:
        """An entry with one variable narrows its bounds. Returns the rows that the others became."""
        self.statements.append(constraint.formula)
        x = _without_zeros(constraint.expression)
        low, high = (np.ravel(side - x.constant) for side in (constraint.low, constraint.high))
        terms = np.bincount(x.entry, minlength=low.size)
        self.is_impossible |= bool(((low > NOISE) | (high < -NOISE))[terms == 0].any())
        if (alone := terms[x.entry] == 1).any():
            ends = np.array([low[x.entry[alone]], high[x.entry[alone]]]) / x.coefficient[alone]
            np.maximum.at(self._table[0], x.variable[alone], ends.min(axis=0))
            np.minimum.at(self._table[1], x.variable[alone], ends.max(axis=0))
        if not (is_row := terms > 1).any():
            return np.empty(0, dtype=np.int64)
        rest = x if is_row.all() else x[is_row.reshape(x.shape)]
        return self._add_rows(rest, constraint.low, constraint.high, lazily)

    def cone(self, a: Operand, b: Operand, d: Operand, c: Operand, loose: Flags | bool = False) -> None:
        """a² + b² = d·c. Where `loose`, the relaxation has ≤ instead, which is convex."""
        self.statements.append(Formula("m.cone({}, {}, {}, {}, loose={:=loose})", (a, b, d, c, loose)))
        self._add_cones(a, b, d, c, np.asarray(loose) & (self.form == "relaxed"))

    def circle(self, a: Expression, b: Expression, radius: Series) -> None:
        """a² + b² ≤ radius²"""
        if self.form == "linear":
            angle = np.arange(SIDES)[:, None] * 2 * np.pi / SIDES
            self.require(np.cos(angle).round(9) * a + np.sin(angle).round(9) * b <= radius, lazily=True)
            return
        self.statements.append(Formula("m.circle({}, {}, {:=radius})", (a, b, radius)))
        self._add_cones(a, b, 1, radius**2, np.True_)

    def square(self, name: str, x: Expression) -> Expression:
        """At least x², for bounded variables x. It is x² wherever that costs something."""
        low, high = self._table[:2, x.variable]
        most = np.maximum(low**2, high**2).max() or 1.0
        squared = self.variables(name, x.shape, low=-most, high=2 * most, start=most / 2, size=most)
        if self.form == "linear":
            at = np.linspace(low, high, TANGENTS)
            self.require(squared >= 2 * at * x - at**2)
        else:
            self.statements.append(Formula("m.square({}, {})", (x, squared)))
            self._add_cones(x, 0, 1, squared, np.True_)
        return squared

    def equation(self, x: Expression) -> Indices:
        """x = 0, with a row for every entry, and so a multiplier."""
        return self._add_rows(_without_zeros(x), 0.0, 0.0)

    def either(self, a: Expression, b: Expression) -> None:
        """In each step, one of the two is 0. That is not convex, so the solver prices the lesser out."""
        self.statements.append(Formula("m.either({}, {})", (a, b)))
        self.pairs.append((a, b))

    def linear_rows(self) -> tuple[Expression, Series, Series]:
        """The linear part of every row, and its lower and upper bounds."""
        flat = [replace(rows.expression, constant=rows.expression.constant.ravel()) for rows in self.rows]
        low, high = (np.concatenate([getattr(rows, side) for rows in self.rows]) for side in ("low", "high"))
        return join(flat), low, high

    def size_of(self, x: Expression) -> Series:
        """Of each entry's largest term."""
        size = np.zeros(x.constant.size)
        np.maximum.at(size, x.entry, abs(x.coefficient) * self._table[3, x.variable])
        return np.where(size > 0, size, np.maximum(abs(x.constant.ravel()), NOISE)).reshape(x.shape)

    def _new(
        self,
        shape: tuple[int, ...],
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
        start: ArrayLike = 0.0,
        size: ArrayLike = 1.0,
    ) -> Expression:
        first, more = self.count, int(np.prod(shape))
        if (end := first + more) > self._table.shape[1]:  # doubles its room, so that additions copy little
            self._table = np.hstack([self.columns, np.empty((5, max(first, more)))])
        step = np.arange(shape[-1]) if shape else 0
        for row, values in zip(self._table, (low, high, start, size, step), strict=True):
            row[first:end].reshape(shape)[...] = values
        self.count = end
        return Expression(np.zeros(shape), np.arange(more), np.arange(first, end), np.ones(more), None)

    def _add_rows(self, x: Expression, low: ArrayLike, high: float, lazily: bool = False) -> Indices:
        self.rows.append(
            Rows(x, np.broadcast_to(low, x.shape).ravel(), np.full(x.constant.size, high), lazily)
        )
        self.row_count += x.constant.size
        return np.arange(self.row_count - x.constant.size, self.row_count)

    def _add_cones(self, a: Operand, b: Operand, d: Operand, c: Operand, loose: Any) -> None:
        shape = lift(a).shape
        (a, a_by), (b, b_by), (d, d_by) = (self._monomial(lift(x).spread(shape)) for x in (a, b, d))
        rows = self._add_rows(-lift(c).spread(shape), np.where(loose, -np.inf, 0.0), 0.0)
        self.cones.append(Cones(rows, a, b, d, a_by**2 / d_by, b_by**2 / d_by))

    def _monomial(self, x: Expression) -> tuple[Indices, Series]:
        """Each entry as a multiple of one variable. A number is a multiple of the variable that is 1."""
        x = _without_zeros(x)
        variable, factor = np.full(x.constant.size, self._one.variable[0]), x.constant.flatten()
        if factor[x.entry].any() or np.bincount(x.entry).max(initial=0) > 1:
            raise TypeError("only a multiple of one variable can be squared")
        variable[x.entry], factor[x.entry] = x.variable, x.coefficient
        return variable, factor

    def _free(self, wanted: str) -> str:
        stem = _identifier(wanted)
        numbered = (stem if n == 1 else f"{stem}_{n}" for n in count(1))
        name = next(each for each in numbered if each not in self._names)
        self._names.add(name)
        return name


def _identifier(name: str) -> str:
    """The names of devices reach code in no other way."""
    return re.sub(r"\W+|^(?=\d)", "_", name, flags=re.ASCII)


def _without_zeros(x: Expression) -> Expression:
    if (used := x.coefficient != 0).all():
        return x
    return Expression(x.constant, x.entry[used], x.variable[used], x.coefficient[used], x.formula)
