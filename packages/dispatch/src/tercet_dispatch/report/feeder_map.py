"""The feeder drawn: each bus in the colour of its furthest voltage, and each line in that of its loading."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from tercet_core.report import chart
from tercet_dispatch.case import Line
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Operation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BUSES_NAMED, MOST_UNITS_NAMED, MOST_SHAPES = 160, 24, 600
LANE_INCHES, TALLEST_INCHES, MAP_INCHES = 0.38, 14, 7.5
UNRATED = "#8a93a0"
LOADING_COLOURS = ("#c9ced6", "#e3b04b", "#d9622b", "#6b1248")


def feeder_map(operation: Operation, layout: Layout) -> Markup:
    lanes = max(lane for _, lane in layout.places.values()) + 1
    if layout.is_geographic:
        room, inches = min(1.0, 8 / np.sqrt(len(layout.places))), MAP_INCHES
    else:
        room = min(1.0, TALLEST_INCHES / (LANE_INCHES * lanes))  # of a lane's full height
        inches = 1.4 + LANE_INCHES * room * lanes

    def draw(axes: "Axes") -> None:
        _draw_lines(axes, operation, layout, room)
        _draw_buses(axes, operation, layout, room)
        _draw_names(axes, operation.problem, layout, room)
        if layout.is_geographic:
            axes.margins(0.08)  # for the names
            axes.set_aspect(layout.aspect, adjustable="datalim")
        else:
            axes.set_ylim(lanes - 1 + 0.6 / room, -0.8 / room)
        axes.set_axis_off()

    return chart(draw, "Map of the feeder", size=(11.5, max(inches, 2.6)))


def _draw_lines(axes: "Axes", operation: Operation, layout: Layout, room: float) -> None:
    """Width tells what colour does: the loading of a rated line, and the current of any other."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    problem, place, case = operation.problem, layout.places, layout.case

    def path(line: Line) -> list[tuple[float, float]]:
        ends = [(by, far) for far in line.ends if (by := layout.feeding.get(far, [""])[0]) in line.ends]
        near, far = (place[bus] for bus in (ends[0] if ends else (line.from_bus, line.to_bus)))
        return [near, (near[0], far[1]), far] if ends and not layout.is_geographic else [near, far]

    closed, ties = ([k for k in lines if k.ends <= place.keys()] for lines in (case.lines, case.open_lines))
    most_a = np.nan_to_num(operation.flow.current_a).max(axis=1)
    amperes = np.array(
        [most_a[n] if (n := problem.line_index.get(k.name)) is not None else 0 for k in closed]
    )
    percent = 100 * amperes / np.array([line.max_a or np.nan for line in closed])
    kva = amperes * [case.kv(line.to_bus) for line in closed]
    weight = np.where(np.isnan(percent), kva / (kva.max() or 1), percent.clip(0, 100) / 100)
    colours = LinearSegmentedColormap.from_list("loading", LOADING_COLOURS).with_extremes(bad=UNRATED)
    style: dict[str, Any] = {"zorder": 1, "rasterized": len(closed) > MOST_SHAPES}
    lines = LineCollection([*map(path, closed)], linewidths=(1 + 3.5 * weight) * max(room, 0.6), **style)
    lines.set(array=percent, cmap=colours, norm=Normalize(0, 100))
    axes.add_collection(lines)
    if layout.is_geographic:  # a schematic has no room for them
        axes.add_collection(LineCollection([*map(path, ties)], colors=UNRATED, linestyles=":", **style))
    if not np.isnan(percent).all():
        axes.figure.colorbar(lines, ax=axes, label="loading, %", fraction=0.02, aspect=18, pad=0.02)


def _draw_buses(axes: "Axes", operation: Operation, layout: Layout, room: float) -> None:
    case, off = layout.case, np.nan_to_num(operation.flow.voltage - 1)
    by_node = off[np.arange(len(off)), abs(off).argmax(axis=1)].tolist()
    furthest = np.array(
        [max((by_node[case.bus_index[at]] for at in layout.phases[bus]), key=abs) for bus in layout.places]
    )
    reach, equipped = (
        max(0.05, abs(furthest).max()),
        {*case.sources, *(_bus(layout, unit.bus) for unit in case.units)},
    )
    sizes = [
        (70 if bus in equipped else 30) * max(room, 0.25 if bus in equipped else 0.15)
        for bus in layout.places
    ]
    x, y = np.array([*layout.places.values()]).T
    is_crowded = len(x) > MOST_SHAPES
    dots = axes.scatter(
        x,
        y,
        sizes,
        1 + furthest,
        cmap="RdBu",
        edgecolors="#39424e",
        linewidths=0.6 * max(room, 0.15),
        rasterized=is_crowded,
    )
    dots.set_clim(1 - reach, 1 + reach)
    axes.figure.colorbar(dots, ax=axes, label="voltage, p.u.", fraction=0.02, aspect=18, pad=0.02)


def _draw_names(axes: "Axes", problem: Problem, layout: Layout, room: float) -> None:
    case, place = problem.case, layout.places
    equipment = defaultdict(list)
    for source in case.sources:
        equipment[place[source]].append("substation")
    units = next((some for some in (case.units, case.devices) if len(some) <= MOST_UNITS_NAMED), ())
    for unit in (unit for unit in units if _bus(layout, unit.bus) in place):
        equipment[place[_bus(layout, unit.bus)]].append(
            unit.name + " (out)" * (unit.name in problem.unavailable)
        )
    is_roomy = len(place) <= MOST_BUSES_NAMED and room > 0.6
    for xy, bus in {xy: bus for bus, xy in reversed(place.items()) if is_roomy or xy in equipment}.items():
        axes.annotate(bus, xy, (3, -11), textcoords="offset points", fontsize=7, color="#5b6675")
    backing = (
        {"boxstyle": "square,pad=0.1", "color": "white", "alpha": 0.75} if layout.is_geographic else None
    )
    for (x, y), names in equipment.items():
        shift = (0, 16 if (x - 1, y) in equipment else 7)  # clear of its neighbour's label
        axes.annotate(
            ", ".join(names),
            (x, y),
            shift,
            textcoords="offset points",
            ha="center",
            fontsize=8,
            weight="bold",
            bbox=backing,
        )


def _bus(layout: Layout, at: str) -> str:
    return at.partition(".")[0].lower() if layout.case.phased else at
