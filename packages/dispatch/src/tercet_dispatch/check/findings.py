"""Test a replayed schedule against every rule, rating and battery level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tercet_dispatch.case import Control, Device, Series
from tercet_dispatch.check.operation import Operation
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.wording import UNITS, amount, cap_words, limit_words, place_words

# How far past a limit still counts as on it: above solver noise, below what a meter resolves.
TOLERANCE = {"p.u.": 1e-5, "kW": 0.02, "kvar": 0.02, "kVA": 0.02, "A": 0.01, "%": 2e-5, "": 0.0}


@dataclass(frozen=True)
class Finding:
    """One limit, and the point where the schedule comes closest to it or goes furthest past it."""

    what: str
    unit: str
    worst: float
    where: str
    when: str
    violations: int

    @property
    def passed(self) -> bool:
        return self.violations == 0

    @property
    def worst_words(self) -> str:
        value = round(self.worst, 5 if self.unit in ("p.u.", "%") else 2)
        return f"{amount(value, self.unit)} at {self.where}, {self.when}"

    def __str__(self) -> str:
        verdict = "holds" if self.passed else f"broken {self.violations} times"
        return f"{self.what}: {verdict} (worst: {self.worst_words})"


@dataclass(frozen=True)
class Check:
    limits: tuple[Finding, ...]  # one for each of the problem's limits, in order
    devices: tuple[Finding, ...]  # taps and capacitors too

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in (*self.limits, *self.devices) if not finding.passed]

    @property
    def passed(self) -> bool:
        return not self.failures


def check(operation: Operation) -> Check:
    problem = operation.problem
    return Check(
        limits=tuple(_test_limit(operation, limit) for limit in problem.limits),
        devices=(
            *(found for device in problem.case.devices for found in _test_device(operation, device)),
            *(found for control in problem.controls for found in _test_control(operation, control)),
        ),
    )


def excess(operation: Operation, limit: Limit) -> Series:
    """How far past the limit each of its places is, by step; −∞ where the limit does not apply."""
    series, blocks = operation.limited_by(limit), []
    for names, steps in limit.blocks:
        blocks.append(block := np.full((len(names), len(operation.problem.times)), -np.inf))
        block[:, steps] = limit.sign * (np.array([series[name] for name in names])[:, steps] - limit.value)
    return np.concatenate(blocks)


def _test_limit(operation: Operation, limit: Limit) -> Finding:
    quantity, past = limit.rule.quantity, excess(operation, limit)
    row, step = divmod(int(past.argmax()), past.shape[1])
    name = [name for names, _ in limit.blocks for name in names][row]
    return Finding(
        what=limit_words(limit, operation.problem.case),
        unit=UNITS[quantity],
        worst=float(operation.limited_by(limit)[name][step]),
        where=place_words(quantity, name),
        when=operation.problem.times[step],
        violations=_count(past, UNITS[quantity]),
    )


def _between(
    name: str,
    times: Sequence[str],
    what: str,
    unit: str,
    values: Series,
    low: float | Series,
    high: float | Series,
) -> Finding:
    past = np.maximum(low - values, values - high)
    worst = int(past.argmax())
    return Finding(f"{name} {what}", unit, float(values[worst]), name, times[worst], _count(past, unit))


def _test_device(operation: Operation, device: Device) -> Iterator[Finding]:
    problem, name = operation.problem, device.name
    p, q = operation.schedule.p_kw[name], operation.schedule.q_kvar[name]
    between = partial(_between, name, problem.times)
    if name in problem.unavailable:
        yield between("is out of service and injects nothing", "kVA", np.hypot(p, q), 0, 0)
        return
    if not device.controllable:
        off_kva = np.hypot(p - problem.forecast_kw(device), q - problem.forecast_kvar(device))
        yield between("is not controllable and strays nowhere from its profile", "kVA", off_kva, 0, 0)
        return
    (low, high), (q_min, q_max) = problem.p_range_kw(device), problem.q_range_kvar(device)
    keeps = f"keeps to {low.max():g} to {device.p_max_kw:g} kW"
    yield between(
        "delivers no more than its forecast" if device.follows_weather else keeps, "kW", p, low, high
    )
    yield between(f"keeps within ±{device.q_max_kvar:g} kvar", "kvar", q, q_min, q_max)
    if device.s_max_kva is not None:
        yield between(
            f"keeps within {device.s_max_kva:g} kVA", "kVA", np.hypot(p, q), -np.inf, device.s_max_kva
        )
    if device.ramp_kw_per_h is not None and len(p) > 1:
        moves = f"moves at most {device.ramp_kw_per_h * problem.hours:g} kW a step"
        most = problem.ramp_kw(device)
        yield _between(name, problem.times[1:], moves, "kW", np.diff(p), -most, most)
    if device.type == "bess":
        soc = operation.series["soc"][name]
        allowed = f"{amount(device.soc_min, '%')} to {amount(device.soc_max, '%')}"
        yield between(f"stays {allowed} full", "%", soc, device.soc_min, device.soc_max)
        ends = "ends no emptier than it starts"
        yield _between(name, problem.times[-1:], ends, "%", soc[-1:], device.soc_init, np.inf)


def _test_control(operation: Operation, control: Control) -> Iterator[Finding]:
    problem, low, high = operation.problem, control.position_min, control.position_max
    position = np.asarray(operation.schedule.position[control.name], dtype=float)
    nearest = position.round().clip(low, high)
    stands = f"stays at position {low}" if low == high else f"stands at whole positions from {low} to {high}"
    yield _between(control.name, problem.times, stands, "", position, nearest, nearest)
    if (most := control.max_operations) is not None:
        moves, day = operation.moves(control), problem.day
        so_far = np.concatenate([moves[day == each].cumsum() for each in np.unique(day)])
        yield _between(control.name, problem.times, cap_words(most), "", so_far, -np.inf, most)


def _count(past: Series, unit: str) -> int:
    return int(np.count_nonzero(~(past <= TOLERANCE[unit])))  # written so that NaN fails
