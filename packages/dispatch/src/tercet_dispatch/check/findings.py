"""Test a replayed schedule against every rule, rating and battery level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tercet_dispatch.case import Device, Series
from tercet_dispatch.check.operation import Operation
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.wording import UNITS, amount, limit_words, place_words

# How far past a limit still counts as on it: above solver noise, below what a meter resolves.
TOLERANCE = {"p.u.": 1e-5, "kW": 0.02, "kvar": 0.02, "kVA": 0.02, "A": 0.01, "%": 2e-5}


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
    devices: tuple[Finding, ...]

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
        devices=tuple(found for device in problem.case.devices for found in _test_device(operation, device)),
    )


def _test_limit(operation: Operation, limit: Limit) -> Finding:
    quantity, times = limit.rule.quantity, operation.problem.times
    values = np.concatenate([operation.series[quantity][name][list(steps)] for name, steps in limit.points])
    excess = values - limit.value if limit.side == "max" else limit.value - values
    points = [(name, step) for name, steps in limit.points for step in steps]
    name, step = points[worst := int(excess.argmax())]
    return Finding(
        what=limit_words(limit, operation.problem.case),
        unit=UNITS[quantity],
        worst=float(values[worst]),
        where=place_words(quantity, name),
        when=times[step],
        violations=_count(excess, UNITS[quantity]),
    )


def _test_device(operation: Operation, device: Device) -> Iterator[Finding]:
    problem = operation.problem
    p, q = operation.schedule.p_kw[device.name], operation.schedule.q_kvar[device.name]

    def between(
        what: str,
        unit: str,
        values: Series,
        low: float,
        high: float | Series,
        times: Sequence[str] = problem.times,
    ) -> Finding:
        excess = np.maximum(low - values, values - high)
        worst = int(excess.argmax())
        words = f"{device.name} {what}"
        return Finding(words, unit, float(values[worst]), device.name, times[worst], _count(excess, unit))

    if device.name in problem.unavailable:
        yield between("is out of service and injects nothing", "kVA", np.hypot(p, q), 0, 0)
        return
    if device.type == "pv":
        yield between("delivers no more than its forecast", "kW", p, 0, problem.forecast_kw(device))
    else:
        low = -device.p_max_kw if device.type == "bess" else device.p_min_kw
        yield between(f"keeps to {low:g} to {device.p_max_kw:g} kW", "kW", p, low, device.p_max_kw)
    yield between(
        f"keeps within ±{device.q_max_kvar:g} kvar", "kvar", q, -device.q_max_kvar, device.q_max_kvar
    )
    if device.s_max_kva is not None:
        yield between(
            f"keeps within {device.s_max_kva:g} kVA", "kVA", np.hypot(p, q), -np.inf, device.s_max_kva
        )
    if device.ramp_kw_per_h is not None and len(p) > 1:
        most = device.ramp_kw_per_h * problem.hours
        yield between(f"moves at most {most:g} kW a step", "kW", np.diff(p), -most, most, problem.times[1:])
    if device.type == "bess":
        soc = operation.series["soc"][device.name]
        allowed = f"{amount(device.soc_min, '%')} to {amount(device.soc_max, '%')}"
        yield between(f"stays {allowed} full", "%", soc, device.soc_min, device.soc_max)
        yield between(
            "ends no emptier than it starts", "%", soc[-1:], device.soc_init, np.inf, problem.times[-1:]
        )


def _count(excess: Series, unit: str) -> int:
    return int(np.count_nonzero(~(excess <= TOLERANCE[unit])))  # written so that NaN fails
