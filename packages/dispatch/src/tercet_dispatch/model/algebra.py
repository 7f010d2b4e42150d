"""Arrays of affine expressions. They broadcast as NumPy's do, and remember the formula that made them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Indices, Series

SUM, PRODUCT, SIGN, POWER, ATOM = range(1, 6)


class Formula(NamedTuple):
    """Python source. A slot such as `{:2}` takes a part, in brackets if that binds less tightly than 2."""

    template: str
    parts: tuple[Any, ...] = ()
    binds: int = ATOM


class Constraint(NamedTuple):
    low: float
    expression: "Expression"
    high: float
    formula: Formula


@dataclass(frozen=True, eq=False)
class Expression:
    """Each term adds `coefficient` × `variable` to one `entry` of the flattened constant."""

    constant: Series
    entry: Indices
    variable: Indices
    coefficient: Series
    formula: Any

    __array_ufunc__ = None  # so that `array * expression` comes here

    @property
    def shape(self) -> tuple[int, ...]:
        return self.constant.shape

    def at(self, x: Series) -> Series:
        terms = np.bincount(self.entry, self.coefficient * x[self.variable], self.constant.size)
        return self.constant + terms.reshape(self.shape)

    def __add__(self, other: "Operand") -> "Expression":
        return _sum(self, lift(other), Formula("{:1} + {:1}", (self, other), SUM))

    def __radd__(self, other: "Operand") -> "Expression":
        return self if isinstance(other, int) and not other else lift(other) + self  # as `sum` starts

    def __sub__(self, other: "Operand") -> "Expression":
        return _sum(self, -lift(other), Formula("{:1} - {:2}", (self, other), SUM))

    def __rsub__(self, other: "Operand") -> "Expression":
        return lift(other) - self

    def __neg__(self) -> "Expression":
        return self._times(-1, Formula("-{:2}", (self,), PRODUCT))

    def __mul__(self, other: "Operand") -> "Expression":
        scaled, factor = (self, lift(other)) if self.variable.size else (lift(other), self)
        return scaled._times(factor._known(), Formula("{:2} * {:2}", (self, other), PRODUCT))

    def __rmul__(self, other: "Operand") -> "Expression":
        return lift(other) * self

    def __truediv__(self, other: "Operand") -> "Expression":
        return self._times(1 / lift(other)._known(), Formula("{:2} / {:3}", (self, other), PRODUCT))

    def __pow__(self, power: int) -> "Expression":
        return lift(self._known() ** power, Formula("{:5}**{}", (self, power), POWER))

    def __matmul__(self, other: "Expression") -> "Expression":
        return lift(self._known() @ other._known(), Formula("{:2} @ {:3}", (self, other), PRODUCT))

    def __eq__(self, other: "Operand") -> Constraint:  # type: ignore[override]
        return Constraint(0, self - other, 0, Formula("m.equal({}, {})", (self, other)))

    def __le__(self, other: "Operand") -> Constraint:
        return Constraint(-np.inf, self - other, 0, Formula("m.at_most({}, {})", (self, other)))

    def __ge__(self, other: "Operand") -> Constraint:
        return Constraint(0, self - other, np.inf, Formula("m.at_least({}, {})", (self, other)))

    def __getitem__(self, index: Any) -> "Expression":
        axes = index if isinstance(index, tuple) else (index,)
        places, slots = self._places[index], ", ".join(["{}"] * len(axes))
        if places.shape == self.shape and (places == self._places).all():
            return self
        return self._picked(places, Formula(f"{{:5}}[{slots}]", (self, *axes)))

    def sum(self, axis: int | None = None) -> "Expression":
        constant = np.asarray(self.constant.sum(axis, keepdims=True))
        to = np.broadcast_to(np.arange(constant.size).reshape(constant.shape), self.shape).ravel()
        formula = Formula("total({})" if axis is None else f"total({{}}, axis={axis})", (self,))
        return replace(self, constant=constant.squeeze(axis), entry=to[self.entry], formula=formula)

    def sum_at(self, rows: Indices, count: int) -> "Expression":
        """Each of this table's entries is added to the row that `rows` gives it, in a table of `count`."""
        steps = self.shape[1]
        to = (rows.reshape(self.shape[0], -1) * steps + np.arange(steps)).ravel()
        constant = np.bincount(to, self.constant.ravel(), count * steps).reshape(count, steps).astype(float)
        formula = Formula("sum_at({}, {}, {})", (self, rows, count))
        return replace(self, constant=constant, entry=to[self.entry], formula=formula)

    def after(self, first: float, lag: int = 1) -> "Expression":
        """This series as it was `lag` steps earlier, with `first` before the plan."""
        formula = Formula(
            "before({}, {})" if lag == 1 else f"before({{}}, {{}}, {lag})", (self, float(first))
        )
        return join([lift(np.full(lag, first)), self[:-lag]], formula)

    def trailing(self, count: int) -> "Expression":
        """The sum over each step and those before it, `count` in all."""
        earlier = np.arange(self.shape[0]) - np.arange(count)[:, None]
        return (self[earlier.clip(0)] * (earlier >= 0)).sum(axis=0)

    def spread(self, shape: tuple[int, ...]) -> "Expression":
        return (
            self if shape == self.shape else self._picked(np.broadcast_to(self._places, shape), self.formula)
        )

    def _known(self) -> Series:
        if self.variable.size:
            raise TypeError("a model is linear, but for its circles and cones")
        return self.constant

    def _times(self, factor: ArrayLike, formula: Formula) -> "Expression":
        constant = np.asarray(self.constant * np.asarray(factor))
        if not self.variable.size:
            return Expression(constant, _NONE, _NONE, self.coefficient, formula)
        if not np.ndim(factor):
            return Expression(
                constant, self.entry, self.variable, self.coefficient * np.asarray(factor), formula
            )
        wide, by_entry = self.spread(constant.shape), np.broadcast_to(factor, constant.shape).ravel()
        return Expression(
            constant, wide.entry, wide.variable, wide.coefficient * by_entry[wide.entry], formula
        )

    @cached_property
    def _places(self) -> Indices:
        return np.arange(self.constant.size).reshape(self.shape)

    @cached_property
    def _terms_by_entry(self) -> tuple[Indices, Indices, Indices]:
        counts = np.bincount(self.entry, minlength=self.constant.size)
        return np.argsort(self.entry, kind="stable"), counts, counts.cumsum()

    def _picked(self, places: Indices, formula: Any) -> "Expression":
        (order, counts, ends), flat = self._terms_by_entry, np.ravel(places)
        entry = np.repeat(np.arange(flat.size), counts[flat])
        terms = order[np.arange(entry.size) + (ends[flat] - counts[flat].cumsum())[entry]]
        constant = np.asarray(self.constant.ravel()[places])
        return Expression(constant, entry, self.variable[terms], self.coefficient[terms], formula)


Operand = Expression | ArrayLike
_NONE = np.empty(0, dtype=np.int64)


def lift(value: Operand, formula: Formula | None = None) -> Expression:
    if isinstance(value, Expression):
        return value
    return Expression(np.asarray(value, dtype=float), _NONE, _NONE, np.empty(0), formula or value)


def join(parts: Sequence[Expression], formula: Formula | None = None) -> Expression:
    """End to end, along the first axis."""
    firsts = np.cumsum([0, *(part.constant.size for part in parts)])
    return Expression(
        np.concatenate([part.constant for part in parts]),
        np.concatenate([first + part.entry for first, part in zip(firsts, parts, strict=False)]),
        np.concatenate([part.variable for part in parts]),
        np.concatenate([part.coefficient for part in parts]),
        formula or Formula("np.concatenate({})", (list(parts),)),
    )


def stack(rows: Sequence[Expression]) -> Expression:
    return join(
        [replace(row, constant=row.constant[None]) for row in rows], Formula("np.array({})", (list(rows),))
    )


def _sum(one: Expression, other: Expression, formula: Formula) -> Expression:
    constant = np.asarray(one.constant + other.constant)
    if not other.variable.size or not one.variable.size:
        x = (other if other.variable.size else one).spread(constant.shape)
        return Expression(constant, x.entry, x.variable, x.coefficient, formula)
    a, b = one.spread(constant.shape), other.spread(constant.shape)
    entry, variable = np.concatenate([a.entry, b.entry]), np.concatenate([a.variable, b.variable])
    return Expression(constant, entry, variable, np.concatenate([a.coefficient, b.coefficient]), formula)
