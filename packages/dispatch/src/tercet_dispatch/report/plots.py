"""The report's charts over time."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from tercet_core.report import PALETTE, chart
from tercet_dispatch.arrays import Series
from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.limit import SIDES
from tercet_dispatch.spec.quantities import QUANTITIES
from tercet_dispatch.verify import Operation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY, RED = "#9aa3af", "#b3261e"
MOST_IN_LEGEND = 12
TICK_MINUTES = (5, 15, 30, 60, 120, 240, 360, 720)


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
    devices = operation.problem.available
    batteries = [device for device in devices if device.has("soc")]
    producers = [device for device in devices if device.p_max_kw and not device.has("soc")]
    has_wind = any(device.type == "wind" for device in devices)
    panels: list[tuple[str, str, list[Device]]] = [
        (f"Active power of PV{', wind' * has_wind} and generators", "p_kw", producers),
        ("Reactive power", "q_kvar", [device for device in devices if device.q_max_kvar]),
        ("Battery power (negative is charging)", "p_kw", batteries),
        ("Battery level", "soc", batteries),
    ]
    for title, quantity, shown in panels:
        if len(shown) > MOST_IN_LEGEND:
            title += ", all together" if quantity == "soc" else ", summed by type"
            yield title, chart(partial(_draw_types, operation, quantity, shown), title)
        elif shown:
            yield title, chart(partial(_draw_devices, operation, quantity, shown), title)
    if operation.problem.movable:
        title = "Positions of taps and capacitors"
        yield title, chart(partial(_draw_positions, operation), title)


def _draw_types(operation: Operation, quantity: str, devices: list[Device], axes: "Axes") -> None:
    problem = operation.problem
    for kind in dict.fromkeys(device.type for device in devices):
        units = [device for device in devices if device.type == kind]
        values = np.array([operation.series[quantity][unit.name] for unit in units])
        style = {"label": f"{kind} ({len(units)})", "color": PALETTE[[*KINDS].index(kind) % len(PALETTE)]}
        if quantity == "soc":
            levels = np.column_stack([np.array([dict(unit)["soc_init"] for unit in units]), values])
            _draw_level(axes, problem, np.average(levels, 0, [unit.stores_kwh for unit in units]), **style)
        else:
            _line(axes, problem, values.sum(axis=0), **style)
    _finish(axes, problem, QUANTITIES[quantity].unit)


def _draw_positions(operation: Operation, axes: "Axes") -> None:
    """Each line leaves from where the control stood, so that its first move shows."""
    problem = operation.problem
    for number, control in enumerate(problem.movable):
        position = np.append(control.position_init, operation.schedule.position[control.name])
        style = _style(control.name, number)
        axes.step(_edges(problem), position, where="pre", linewidth=1.4, clip_on=False, zorder=3, **style)
    axes.locator_params(axis="y", integer=True, min_n_ticks=1)
    _finish(axes, problem, "position")


def _draw_devices(operation: Operation, quantity: str, devices: list[Device], axes: "Axes") -> None:
    problem = operation.problem
    numbered = problem.available if len(problem.available) <= MOST_IN_LEGEND else devices
    for device in devices:
        values, style = operation.series[quantity][device.name], _style(device.name, numbered.index(device))
        if quantity == "soc":
            _draw_level(axes, problem, np.append(dict(device)["soc_init"], values), **style)
        else:
            _line(axes, problem, values, **style)
    _finish(axes, problem, QUANTITIES[quantity].unit)


def _draw_level(axes: "Axes", problem: Problem, levels: Series, **style: Any) -> None:
    axes.plot(_edges(problem), 100 * levels, linewidth=1.4, **style)
    axes.set_ylim(0, 100)


def _style(name: str, number: int) -> dict[str, Any]:
    return {
        "label": f" {name}",  # Matplotlib hides a label that starts with an underscore
        "color": PALETTE[number % len(PALETTE)],
        "linestyle": ("-", "--", ":")[number // len(PALETTE) % 3],
    }


def _edges(problem: Problem) -> Series:
    minutes = [*problem.starts, problem.starts[-1] + problem.case.step_minutes]
    return np.array([minute / 60 for minute in minutes])


def _line(axes: "Axes", problem: Problem, values: Series, **style: Any) -> None:
    axes.stairs(values, _edges(problem), baseline=None, linewidth=1.4, **style)


def _limits(axes: "Axes", problem: Problem, quantity: str) -> None:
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


def _tick(case: Case, minute: int) -> str:
    """Over several days, each midnight carries its day in place of a time."""
    if case.days == 1:
        return clock(minute)
    return clock(minute % DAY) if minute % DAY else case.time_label(minute).removesuffix(" 00:00")


def _finish(axes: "Axes", problem: Problem, unit: str) -> None:
    first, last = problem.starts[0], problem.starts[-1] + problem.case.step_minutes
    every = next(
        (m for m in TICK_MINUTES if (last - first) / m <= 6), ((last - first) // (6 * DAY) + 1) * DAY
    )
    ticks = range(first + -first % min(every, DAY), last + 1, every)
    axes.set_xticks([minute / 60 for minute in ticks], [_tick(problem.case, minute) for minute in ticks])
    axes.set_xlim(first / 60, last / 60)
    axes.use_sticky_edges = False
    axes.autoscale_view(scalex=False)
    axes.set_ylabel(unit)
    if len(axes.get_legend_handles_labels()[1]) <= MOST_IN_LEGEND:
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=6,
            borderaxespad=0.2,
            handlelength=1.4,
            columnspacing=1,
        )
