"""Test a replayed schedule against every limit and rating."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.case import Control
from tercet_dispatch.devices import Device, Test
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.printing import cap_words
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.spec.wording import amount, corner_words, place_words
from tercet_dispatch.verify.additions import added_test
from tercet_dispatch.verify.operation import Operation


@dataclass(frozen=True)
class Finding:
    """One limit, and the point where the schedule comes closest to it or goes furthest past it."""

    what: str
    unit: str
    worst: float
    where: str
    when: str
    violations: int
    margin: float  # how far inside the limit that point is

    @property
    def passed(self) -> bool:
        return self.violations == 0

    @property
    def worst_words(self) -> str:
        value = round(self.worst, 5 if self.unit in ("p.u.", "%", "pf") else 2)
        return f"{amount(value, self.unit)} at {self.where}, {self.when}"

    @property
    def binds(self) -> bool:
        return abs(self.margin) <= 5 * UNITS[self.unit].tolerance

    @property
    def margin_words(self) -> str:
        if self.binds:
            return "none: it binds"
        return amount(round(self.margin, 4 if self.unit in ("p.u.", "%", "pf") else 1), self.unit)

    def __str__(self) -> str:
        verdict = "holds" if self.passed else f"broken {self.violations} times"
        return f"{self.what}: {verdict} (worst: {self.worst_words})"


@dataclass(frozen=True)
class Check:
    limits: tuple[Finding, ...]  # one for each of the problem's limits, in order
    devices: tuple[Finding, ...]  # their ratings, and the positions of taps and capacitors

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in (*self.limits, *self.devices) if not finding.passed]

    @property
    def passed(self) -> bool:
        return not self.failures


def check(operation: Operation) -> Check:
    problem = operation.problem
    tests = [(d.name, test) for d in problem.case.devices for test in _device_tests(operation, d)]
    tests += [(c.name, test) for c in problem.controls for test in _control_tests(operation, c)]
    tests += [("the request's own code", added_test(operation, problem.added))] if problem.added else []
    return Check(
        limits=tuple(_test_limit(operation, limit) for limit in problem.limits),
        devices=tuple(_finding(name, test, problem.times) for name, test in tests),
    )


def excess(operation: Operation, limit: Limit) -> Series:
    """How far past the limit each of its places is, by step; −∞ where the limit does not apply."""
    tables = []
    for block in limit.blocks:
        corner = operation.corners[block.corner] if block.corner else operation
        series = corner.series[limit.series]
        if (limit.series, limit.side) == ("current_a", "min"):  # it holds at both ends of a line
            series = dict(zip(series, corner.flow.least_current_a, strict=True))
        taken = limit.taken(np.array([series[name] for name in block.names]), block, operation.problem.hours)
        steps = limit.tested_at(block)
        tables.append(table := np.full((np.size(taken) // len(steps), operation.problem.steps), -np.inf))
        table[:, steps] = limit.sign * (np.reshape(taken, (-1, len(steps))) - limit.value)
    return np.concatenate(tables)


def _test_limit(operation: Operation, limit: Limit) -> Finding:
    past, problem = excess(operation, limit), operation.problem
    row, step = divmod(int(past.argmax()), past.shape[1])
    places = [(name, b.corner) for b in limit.blocks for name in b.names[: 1 if limit.rule.total else None]]
    where = place_words(limit, places[row][0]) + corner_words(problem.corners[places[row][1]])
    worst = float(limit.value + limit.sign * past[row, step])
    return Finding(
        limit.says,
        limit.unit,
        worst,
        where,
        problem.times[step],
        _count(past, limit.unit),
        -float(past[row, step]),
    )


def _finding(name: str, test: Test, times: tuple[str, ...]) -> Finding:
    past = np.maximum(test.low - test.values, test.values - test.high)
    t, what = int(past.argmax()), f"{name} {test.says}"
    return Finding(
        what, test.unit, float(test.values[t]), name, times[t], _count(past, test.unit), -float(past[t])
    )


def _device_tests(operation: Operation, device: Device) -> Iterator[Test]:
    x = operation.devices[device.name]
    if device.name in operation.problem.unavailable:
        yield Test("is out of service and injects nothing", "kVA", np.hypot(x["p_kw"], x["q_kvar"]), 0, 0)
    else:
        yield from device.tests(operation.problem, x)


def _control_tests(operation: Operation, control: Control) -> Iterator[Test]:
    low, high, day = control.position_min, control.position_max, operation.problem.day
    position = np.asarray(operation.schedule.position[control.name], dtype=float)
    nearest = position.round().clip(low, high)
    stands = f"stays at position {low}" if low == high else f"stands at whole positions from {low} to {high}"
    yield Test(stands, "", position, nearest, nearest)
    if (most := control.max_operations) is not None and not control.automatic:
        so_far = [operation.moves(control)[day == each].cumsum() for each in np.unique(day)]
        so_far[0] += min(control.operations_init, most)
        yield Test(cap_words(most), "", np.concatenate(so_far), high=most)


def _count(past: Series, unit: str) -> int:
    return int(np.count_nonzero(~(past <= UNITS[unit].tolerance)))  # written so that NaN fails
