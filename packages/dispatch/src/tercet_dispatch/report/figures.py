"""What each chart over time shows. The report draws these with Matplotlib, and the console with Plotly."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.case import CONTROL_TYPES
from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.limit import SIDES
from tercet_dispatch.verify import Operation

MOST_LANES = 14
TICK_MINUTES = (5, 15, 30, 60, 120, 240, 360, 720)


@dataclass(frozen=True)
class Trace:
    label: str
    role: Literal["main", "second", "uncontrolled", "limit"]
    values: Series
    low: Series | None = None  # where it is a range


@dataclass(frozen=True)
class Lane:
    """Each device has one of its own, so that no trace hides another."""

    name: str
    colour: int  # by its type
    values: Series
    low: float  # what the lane's height stands for
    high: float
    outline: Series | None = None  # what was available, or when it ran


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    decimals: int
    traces: tuple[Trace, ...] = ()
    lanes: tuple[Lane, ...] = ()
    note: str = ""
    from_zero: bool = False


@dataclass(frozen=True)
class TimeAxis:
    """It counts hours into the plan, which go evenly where the clocks do not."""

    step_hours: float
    times: tuple[str, ...]
    ticks: tuple[tuple[float, str], ...]

    @property
    def edges(self) -> Series:
        return np.arange(len(self.times) + 1) * self.step_hours


def plan_figures(before: Operation, after: Operation, name: str) -> Iterator[Figure]:
    """`name` is what the legends call `after`."""
    problem = after.problem
    now, without = after.flow.voltage, before.flow.voltage
    voltages = (
        Trace(name, "main", now.max(axis=0), now.min(axis=0)),
        Trace("uncontrolled", "uncontrolled", without.max(axis=0), without.min(axis=0)),
    )
    yield Figure("Voltage, lowest to highest bus", "p.u.", 3, (*voltages, *_limits(problem, "voltage")))
    imports = (
        Trace(name, "main", after.flow.import_kw),
        Trace("uncontrolled", "uncontrolled", before.flow.import_kw),
    )
    yield Figure("Import at the substation", "kW", 0, (*imports, *_limits(problem, "import_kw")))
    yield _prices(problem)
    yield from (figure for figure in _by_device(after) if figure.lanes)


def forecast_figures(problem: Problem) -> Iterator[Figure]:
    weather = [
        problem.ratings[device.name].p_max_kw for device in problem.available if device.follows_weather
    ]
    traces = [Trace("load", "main", problem.total_load_kw)]
    if weather:
        traces.append(
            Trace("PV and wind" if problem.case.has_wind else "PV", "second", np.sum(weather, axis=0))
        )
    yield Figure("Power", "kW", 0, tuple(traces), from_zero=True)
    yield _prices(problem)


def time_axis(problem: Problem) -> TimeAxis:
    """Over several days, each midnight carries its day in place of a time."""
    case, length = problem.case, problem.steps * problem.case.step_minutes
    every = next((m for m in TICK_MINUTES if length / m <= 6.5), (length // (6 * DAY) + 1) * DAY)
    ticks: dict[int, float] = {}
    for step, start in enumerate([*problem.starts, problem.starts[-1] + case.step_minutes]):
        for minute in range(start + -start % min(every, DAY), start + case.step_minutes, every):
            is_due = every < DAY or (minute // DAY - problem.starts[0] // DAY) % (every // DAY) == 0
            if is_due and (at := step * problem.hours + (minute - start) / 60) <= length / 60:
                ticks.setdefault(minute, float(at))

    def label(minute: int) -> str:
        if case.days == 1:
            return clock(minute)
        return clock(minute % DAY) if minute % DAY else case.time_label(minute)[:-6]

    return TimeAxis(problem.hours, problem.times, tuple((at, label(minute)) for minute, at in ticks.items()))


def _prices(problem: Problem) -> Figure:
    traces = [Trace("import", "main", price := problem.profile("price"))]
    if (problem.export_price != price).any():
        traces.append(Trace("export", "second", problem.export_price))
    return Figure("Price", f"{problem.case.currency or 'money'} per kWh", 3, tuple(traces), from_zero=True)


def _by_device(operation: Operation) -> Iterator[Figure]:
    problem, soc = operation.problem, operation.series["soc"]
    levels = tuple(
        Lane(
            name,
            _colour(problem, units[0].type),
            100 * np.average([soc[unit.name] for unit in units], 0, [unit.stores_kwh for unit in units]),
            0,
            100,
        )
        for name, units in _groups([device for device in problem.available if device.stores_kwh]).items()
    )
    yield Figure("Battery level", "%", 0, lanes=levels, note="At the end of each step")
    outlines = "Outlines show a forecast, or when a generator is on"
    yield Figure("Active power", "kW", 0, lanes=tuple(_power_lanes(operation, "p_kw")), note=outlines)
    yield Figure("Reactive power", "kvar", 0, lanes=tuple(_power_lanes(operation, "q_kvar")))
    positions = tuple(
        Lane(
            c.name,
            _colour(problem, c.type),
            1.0 * operation.schedule.position[c.name],
            c.position_min,
            c.position_max,
        )
        for c in problem.movable[: 2 * MOST_LANES]
    )
    yield Figure("Positions of taps and capacitors", "", 0, lanes=positions)


def _colour(problem: Problem, kind: str) -> int:
    """By type. What follows the weather has the second, as in the forecasts."""
    weather = {name for name, device in KINDS.items() if device.follows_weather}
    others = {unit.type for unit in problem.case.units} - weather
    place = [*(each for each in (*KINDS, *CONTROL_TYPES) if each in others), kind].index(kind)
    return 1 if kind in weather else place + (place > 0)


def _groups(devices: list[Device]) -> dict[str, list[Device]]:
    """Each by itself, or by type where they are many."""
    if len(devices) <= MOST_LANES:
        return {device.name: [device] for device in devices}
    by_type = ([device for device in devices if device.type == kind] for kind in KINDS)
    return {f"{len(units)} × {units[0].type}": units for units in by_type if units}


def _power_lanes(operation: Operation, power: str) -> Iterator[Lane]:
    problem = operation.problem
    ranges = {name: r[:2] if power == "p_kw" else r[2:4] for name, r in problem.ratings.items()}
    for name, units in _groups(
        [device for device in problem.available if np.any(ranges[device.name])]
    ).items():
        low, high = np.sum([ranges[unit.name] for unit in units], axis=0)
        values, outline = np.sum([operation.series[power][unit.name] for unit in units], axis=0), None
        if power == "p_kw" and units[0].follows_weather:
            outline = high
        elif power == "p_kw" and units[0].has("on"):
            outline = np.sum(
                [ranges[u.name][1] * operation.devices[u.name].get("on", 1) for u in units], axis=0
            )
        yield Lane(
            name, _colour(problem, units[0].type), values, min(low.min(), 0), max(high.max(), 0), outline
        )


def _limits(problem: Problem, quantity: str) -> Iterator[Trace]:
    """The loosest bound over the places that have one. A bus's own band, often a wide one, is left out."""
    for side in SIDES:
        tighter, looser = (np.fmax, np.fmin) if side == "min" else (np.fmin, np.fmax)
        bounds: dict[str, Series] = {}
        for limit in (k for k in problem.limits if k.source != "band" or k.rule.of is None):
            if (limit.series, limit.side) == (quantity, side) and limit.rule.take in ("each", "last"):
                for name, steps in ((name, block.steps) for block in limit.blocks for name in block.names):
                    row = bounds.setdefault(name, np.full(problem.steps, np.nan))
                    row[steps] = tighter(row[steps], limit.value)
        if bounds:
            yield Trace("limit", "limit", looser.reduce(list(bounds.values())))
