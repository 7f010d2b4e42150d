"""The report's charts over time. Each device has a lane of its own, so that no trace hides another."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from tercet_core.report import PALETTE, chart
from tercet_dispatch.arrays import Series
from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.limit import SIDES
from tercet_dispatch.verify import Operation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY, RED, INK = "#9aa3af", "#b3261e", "#1c2430"
MOST_LANES = 14
TICK_MINUTES = (5, 15, 30, 60, 120, 240, 360, 720)


@dataclass(frozen=True)
class Lane:
    name: str
    kind: str
    values: Series
    low: float  # what the lane's height stands for
    high: float
    outline: Series | None = None  # what was available, or when it ran


def time_charts(before: Operation, after: Operation, name: str) -> Iterator[tuple[str, Markup]]:
    """Titles and charts. `name` is what the legends call `after`."""
    problem = after.problem

    def voltages(axes: "Axes") -> None:
        low, high = after.flow.voltage.min(axis=0), after.flow.voltage.max(axis=0)
        axes.stairs(high, _edges(problem), baseline=low, fill=True, color=PALETTE[0], alpha=0.45, label=name)
        for extreme, label in ((np.min, "uncontrolled"), (np.max, "")):
            _line(axes, problem, extreme(before.flow.voltage, axis=0), color=INK, linestyle=":", label=label)
        _limits(axes, problem, "voltage")
        _finish(axes, problem, "p.u.")

    def imports(axes: "Axes") -> None:
        _line(
            axes, problem, before.flow.import_kw, label="uncontrolled", color=GREY, linewidth=3.5, alpha=0.6
        )
        _line(axes, problem, after.flow.import_kw, label=name, color=PALETTE[0])
        _limits(axes, problem, "import_kw")
        _finish(axes, problem, "kW")

    def prices(axes: "Axes") -> None:
        _line(
            axes, problem, price := problem.profile("price"), label="import", color=PALETTE[0], linewidth=2.5
        )
        if (problem.export_price != price).any():
            _line(axes, problem, problem.export_price, label="export", color=PALETTE[1], linestyle="--")
        axes.update_datalim([(0, 0)])
        _finish(axes, problem, f"{problem.case.currency or 'money'} per kWh")

    yield "Voltage, lowest to highest bus", chart(voltages, "Range of bus voltages over time")
    yield "Import at the substation", chart(imports, "Import over time")
    yield "Price", chart(prices, "Prices over time")
    for title, lanes in _lanes(after):
        if lanes:
            yield (
                title,
                chart(
                    partial(_draw_lanes, problem, lanes),
                    title,
                    (5.6, max(0.6 + 0.42 * len(lanes), 2.9 if len(lanes) < 4 else 0)),
                ),
            )


def _lanes(operation: Operation) -> Iterator[tuple[str, list[Lane]]]:
    problem, devices = operation.problem, operation.problem.available
    stores = [device for device in devices if device.stores_kwh]
    levels = [
        Lane(
            name,
            units[0].type,
            100
            * np.average([operation.series["soc"][u.name] for u in units], 0, [u.stores_kwh for u in units]),
            0,
            100,
        )
        for name, units in _groups(stores).items()
    ]
    yield "Battery level, % at the end of each step", levels
    yield (
        "Active power, kW. Outlines show a forecast, or when a generator is on",
        _power_lanes(operation, "p_kw"),
    )
    yield "Reactive power, kvar", _power_lanes(operation, "q_kvar")
    yield "Positions of taps and capacitors", [
        Lane(c.name, c.type, 1.0 * operation.schedule.position[c.name], c.position_min, c.position_max)
        for c in problem.movable[: 2 * MOST_LANES]
    ]  # fmt: skip


def _groups(devices: list[Device]) -> dict[str, list[Device]]:
    """Each by itself, or by type where they are many."""
    if len(devices) <= MOST_LANES:
        return {device.name: [device] for device in devices}
    by_type = ([device for device in devices if device.type == kind] for kind in KINDS)
    return {f"{len(units)} × {units[0].type}": units for units in by_type if units}


def _power_lanes(operation: Operation, power: str) -> list[Lane]:
    problem, lanes = operation.problem, []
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
        lanes.append(Lane(name, units[0].type, values, min(low.min(), 0), max(high.max(), 0), outline))
    return lanes


def _draw_lanes(problem: Problem, lanes: list[Lane], axes: "Axes") -> None:
    kinds = [*dict.fromkeys([*KINDS, *(lane.kind for lane in lanes)])]
    for number, lane in enumerate(lanes):
        scale, colour = 0.8 / ((lane.high - lane.low) or 1), PALETTE[kinds.index(lane.kind) % len(PALETTE)]
        zero = -number - 0.4 - lane.low * scale
        axes.axhspan(-number - 0.4, -number + 0.4, color="#f2f4f7", zorder=0)
        axes.stairs(
            zero + lane.values * scale, _edges(problem), baseline=zero, fill=True, color=colour, alpha=0.85
        )
        if lane.outline is not None:
            _line(axes, problem, zero + lane.outline * scale, color=INK, linewidth=0.7)
        if lane.low < 0 < lane.high:
            axes.axhline(zero, color=GREY, linewidth=0.5)
        for at, value, side in ((0.4, lane.high, "top"), (-0.4, lane.low, "bottom")):
            place: dict[str, Any] = {
                "xycoords": ("axes fraction", "data"),
                "va": side,
                "fontsize": 7,
                "color": "#5b6675",
            }
            axes.annotate(
                f"{value + 0:,.4g}" if abs(value) < 1000 else f"{value:,.0f}", (1.01, at - number), **place
            )
    axes.set_yticks(-np.arange(len(lanes)), [lane.name[:24] for lane in lanes])
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    _time_axis(axes, problem)
    axes.set_ylim(0.45 - len(lanes), 0.45)


def _edges(problem: Problem) -> Series:
    """Hours into the plan, which go evenly where the clocks do not."""
    return np.arange(problem.steps + 1) * problem.hours


def _line(axes: "Axes", problem: Problem, values: Series, **style: Any) -> None:
    style.setdefault("linewidth", 1.4)
    axes.stairs(values, _edges(problem), baseline=None, **style)


def _limits(axes: "Axes", problem: Problem, quantity: str) -> None:
    """The loosest bound over the places that have one. A bus's own band, often a wide one, is left out."""
    label = "limit"
    for side in SIDES:
        tighter, looser = (np.fmax, np.fmin) if side == "min" else (np.fmin, np.fmax)
        bounds: dict[str, Series] = {}
        for limit in (k for k in problem.limits if k.source != "band" or k.rule.of is None):
            if (limit.series, limit.side) == (quantity, side) and limit.rule.take in ("each", "last"):
                for name, steps in ((name, block.steps) for block in limit.blocks for name in block.names):
                    row = bounds.setdefault(name, np.full(problem.steps, np.nan))
                    row[steps] = tighter(row[steps], limit.value)
        if bounds:
            values = looser.reduce(list(bounds.values()))
            _line(axes, problem, values, color=RED, linestyle=(0, (2, 3)), linewidth=2, label=label)
            label = ""


def _time_axis(axes: "Axes", problem: Problem) -> None:
    """Over several days, each midnight carries its day in place of a time."""
    case, length = problem.case, problem.steps * problem.case.step_minutes
    every = next((m for m in TICK_MINUTES if length / m <= 6.5), (length // (6 * DAY) + 1) * DAY)
    ticks: dict[int, float] = {}
    for start, edge in zip(
        [*problem.starts, problem.starts[-1] + case.step_minutes], _edges(problem), strict=True
    ):
        for minute in range(start + -start % min(every, DAY), start + case.step_minutes, every):
            is_due = every < DAY or (minute // DAY - problem.starts[0] // DAY) % (every // DAY) == 0
            if is_due and (at := edge + (minute - start) / 60) <= length / 60:
                ticks.setdefault(minute, at)
    labels = [
        clock(minute)
        if case.days == 1
        else clock(minute % DAY)
        if minute % DAY
        else case.time_label(minute)[:-6]
        for minute in ticks
    ]
    axes.set_xticks([*ticks.values()], labels)
    axes.set_xlim(0, length / 60)


def _finish(axes: "Axes", problem: Problem, unit: str) -> None:
    _time_axis(axes, problem)
    axes.use_sticky_edges = False
    axes.autoscale_view(scalex=False)
    axes.set_ylabel(unit)
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=6, borderaxespad=0.2, handlelength=1.8, columnspacing=1
    )
