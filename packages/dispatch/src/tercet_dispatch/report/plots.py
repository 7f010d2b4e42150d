"""The report's charts over time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from tercet_core.report import PALETTE, chart
from tercet_dispatch.case import Series
from tercet_dispatch.check import Operation
from tercet_dispatch.clock import clock
from tercet_dispatch.spec import Problem, Quantity
from tercet_dispatch.spec.problem import SIDES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY, RED = "#9aa3af", "#b3261e"
MOST_IN_LEGEND = 12


def time_charts(before: Operation, after: Operation, name: str) -> Iterator[tuple[str, Markup]]:
    """Titles and charts. `name` is what the legends call `after`."""
    problem = after.problem

    def voltages(axes: "Axes") -> None:
        for operation, label, colour in ((before, "uncontrolled", GREY), (after, name, PALETTE[0])):
            low, high = operation.flow.voltage.min(axis=0), operation.flow.voltage.max(axis=0)
            axes.stairs(high, _edges(problem), baseline=low, fill=True, color=colour, alpha=0.5, label=label)
        _limits(axes, problem, "voltage")
        _finish(axes, problem, "p.u.")

    def imports(axes: "Axes") -> None:
        _line(axes, problem, before.flow.import_kw, label="uncontrolled", color=GREY)
        _line(axes, problem, after.flow.import_kw, label=name, color=PALETTE[0])
        _limits(axes, problem, "import_kw")
        _finish(axes, problem, "kW")

    yield "Voltage, lowest to highest bus", chart(voltages, "Range of bus voltages over time")
    yield "Import at the substation", chart(imports, "Import over time")
    yield from _device_charts(after)


def _device_charts(operation: Operation) -> Iterator[tuple[str, Markup]]:
    problem = operation.problem
    colours = {device.name: PALETTE[n % len(PALETTE)] for n, device in enumerate(problem.available)}
    dashes = {
        device.name: ("-", "--", ":")[n // len(PALETTE) % 3] for n, device in enumerate(problem.available)
    }
    panels: list[tuple[str, Quantity, str, list[str]]] = [
        (
            "Active power of PV and generators",
            "p_kw",
            "kW",
            [d.name for d in problem.available if d.type in ("pv", "dg")],
        ),
        ("Reactive power", "q_kvar", "kvar", [d.name for d in problem.available if d.q_max_kvar]),
        (
            "Battery power (negative is charging)",
            "p_kw",
            "kW",
            [d.name for d in problem.available if d.type == "bess"],
        ),
        ("Battery level", "soc", "%", [d.name for d in problem.available if d.type == "bess"]),
    ]
    for title, quantity, unit, names in panels:

        def draw(
            axes: "Axes", quantity: Quantity = quantity, unit: str = unit, names: list[str] = names
        ) -> None:
            for name in names:
                style = {
                    "label": f" {name}",
                    "color": colours[name],
                    "linestyle": dashes[name],
                }  # a leading _ would hide it
                values = operation.series[quantity][name]
                if quantity == "soc":
                    start = problem.case.devices_called(name)[0].soc_init
                    axes.plot(_edges(problem), 100 * np.append(start, values), linewidth=1.4, **style)  # type: ignore[arg-type]
                    axes.set_ylim(0, 100)
                else:
                    _line(axes, problem, values, **style)
            _finish(axes, problem, unit)

        if names:
            yield title, chart(draw, title)


def _edges(problem: Problem) -> Series:
    return np.append(problem.starts, problem.starts[-1] + problem.case.step_minutes) / 60


def _line(axes: "Axes", problem: Problem, values: Series, **style: str) -> None:
    axes.stairs(values, _edges(problem), baseline=None, linewidth=1.4, **style)


def _limits(axes: "Axes", problem: Problem, quantity: Quantity) -> None:
    """The loosest bound over the places that have one: no bus may lie outside it."""
    label = "limit"
    for side in SIDES:
        tighter, looser = (np.fmax, np.fmin) if side == "min" else (np.fmin, np.fmax)
        bounds: dict[str, Series] = {}
        for limit in problem.limits:
            for name, steps in limit.points if (limit.rule.quantity, limit.side) == (quantity, side) else ():
                row = bounds.setdefault(name, np.full(len(problem.times), np.nan))
                row[list(steps)] = tighter(row[list(steps)], limit.value)
        if bounds:
            _line(axes, problem, looser.reduce(list(bounds.values())), color=RED, linestyle="--", label=label)
            label = ""


def _finish(axes: "Axes", problem: Problem, unit: str) -> None:
    first, last = problem.starts[0], problem.starts[-1] + problem.case.step_minutes
    every = next(minutes for minutes in (5, 15, 30, 60, 120, 240) if (last - first) / minutes <= 6)
    ticks = range(first, last + 1, every)
    axes.set_xticks([minute / 60 for minute in ticks], [clock(minute) for minute in ticks])
    axes.set_xlim(first / 60, last / 60)
    axes.use_sticky_edges = False
    axes.set_ylabel(unit)
    if len(axes.get_legend_handles_labels()[1]) <= MOST_IN_LEGEND:
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=5,
            borderaxespad=0.2,
            handlelength=1.4,
            columnspacing=1,
        )
