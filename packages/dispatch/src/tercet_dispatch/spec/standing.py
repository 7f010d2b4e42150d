"""The limits that hold without being asked for: the voltage band, ratings, and each device's own rules."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Flags
from tercet_dispatch.case.feeder import IMPORT_LIMITS
from tercet_dispatch.spec.limit import SIDES, Block, Limit, each_step, sides
from tercet_dispatch.spec.printing import during_words, rule_words
from tercet_dispatch.spec.problem import Problem
from tercet_dispatch.spec.quantities import SUBSTATION
from tercet_dispatch.spec.schema import Rule
from tercet_dispatch.spec.wording import amount


def standing_limits(problem: Problem) -> tuple[Limit, ...]:
    """`problem` holds the request's limits."""
    return (
        *_island(problem),
        *_band(problem),
        *_line_ratings(problem),
        *_source_limits(problem),
        *_duties(problem),
    )


def _island(problem: Problem) -> Iterator[Limit]:
    if island := problem.spec.island:
        blocks = (Block((SUBSTATION,), np.flatnonzero(problem.islanded)),)
        for quantity, unit in (("import_kw", "kW"), ("import_kvar", "kvar")):
            for side in sides(Rule(quantity=quantity, min=0, max=0)):
                way = "needs" if side.min is None else "has left over"
                says = f"the island {way} no {unit}{during_words(island, problem.case)}"
                yield Limit(side, "island", says, blocks, quantity)


def _band(problem: Problem) -> Iterator[Limit]:
    """Each bus's band, or else the case's, wherever no rule sets that bound."""
    case = problem.case
    for side in SIDES:
        column = f"voltage_{side}"
        bound = np.empty((len(case.buses), problem.steps))
        for period in problem.periods:
            bound[:, period.steps] = getattr(period.case, column)
        own = {bus: band[column] for bus, band in case.bus_band.items() if column in band}
        for bus, value in own.items():
            bound[case.bus_index[bus]] = value
        for limit in problem.limits:
            if (limit.series, limit.side) == ("voltage", side):
                for block in limit.blocks:
                    bound[np.array([[case.bus_index[bus]] for bus in block.names]), block.steps] = np.nan
        for value in np.unique(bound[~np.isnan(bound)]).tolist():
            alike, holds = defaultdict(list), bound == value
            for bus, steps in zip(case.buses, holds, strict=True):
                if steps.any():
                    alike[bus in own, steps.tobytes()].append(bus)
            for is_own in sorted({is_own for is_own, _ in alike}):
                groups = [tuple(buses) for (flag, _), buses in alike.items() if flag == is_own]
                rule = Rule.model_validate(
                    {"quantity": "voltage", side: value, "of": sum(groups, ()) if is_own else None}
                )
                blocks = tuple(
                    Block(buses, np.flatnonzero(holds[case.bus_index[buses[0]]])) for buses in groups
                )
                whose = "its own" if is_own else "the case's"
                yield Limit(rule, "band", f"{rule_words(rule, case)} ({whose} band)", blocks, "voltage")


def _line_ratings(problem: Problem) -> Iterator[Limit]:
    rated: dict[tuple[str, float], Flags] = defaultdict(lambda: np.zeros(problem.steps, dtype=bool))
    for period in problem.periods:
        for line in period.case.lines:
            if line.max_a is not None:
                rated[problem.line_names[line.name], line.max_a][period.steps] = True
    alike = defaultdict(list)  # thousands of lines in an OpenDSS file share a few ratings
    for (name, max_a), steps in rated.items():
        alike[max_a, steps.tobytes() if problem.case.phased else name].append(name)
    for (max_a, _), names in alike.items():
        is_one, blocks = len(names) == 1, (Block(tuple(names), np.flatnonzero(rated[names[0], max_a])),)
        rule = Rule(quantity="current_a", of=names[0] if is_one else tuple(names), max=max_a)
        says = f"{rule_words(rule, problem.case)} (its rating)"
        if not is_one:
            says = f"current is at most {amount(max_a, 'A')} in the {len(names):,} lines with that rating"
        yield Limit(rule, "rating", says, blocks, "current_a", "max_a" if is_one else None)


def _source_limits(problem: Problem) -> Iterator[Limit]:
    connected = np.flatnonzero(~problem.islanded)
    for key, (quantity, side) in IMPORT_LIMITS.items():
        if (value := getattr(problem.case, key)) is not None and connected.size:
            rule = Rule.model_validate({"quantity": quantity, side: value})
            says = f"{rule_words(rule, problem.case)} (the source's limit)"
            yield Limit(rule, "source", says, (Block((SUBSTATION,), connected),), quantity, key)


def _duties(problem: Problem) -> Iterator[Limit]:
    for device in problem.available:
        for duty in device.duties(problem):
            bounds: dict[str, Any] = {"min": duty.min, "max": duty.max, "take": duty.take}
            rule = Rule(quantity=duty.quantity, of=device.name, **bounds)
            if blocks := each_step(rule, (device.name,), np.arange(problem.steps)[duty.steps]):
                says, series = f"{device.name} {duty.says}", duty.series or duty.quantity
                yield from (Limit(side, "device", says, blocks, series, duty.column) for side in sides(rule))
