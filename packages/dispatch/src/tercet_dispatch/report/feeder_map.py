"""A one-line diagram of the feeder, with each bus coloured by its furthest voltage from nominal."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from tercet_core.report import chart
from tercet_dispatch.case import Case
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Operation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Places = dict[str, tuple[int, int]]
MOST_BUSES_NAMED = 160
MOST_UNITS_NAMED = 24
LANE_INCHES, TALLEST_INCHES = 0.38, 14


def feeder_map(operation: Operation) -> Markup:
    place = layout(operation.problem.case)
    lanes = max(lane for _, lane in place.values()) + 1
    room = min(1.0, TALLEST_INCHES / (LANE_INCHES * lanes))  # of a lane's full height

    def draw(axes: "Axes") -> None:
        _draw_network(axes, operation, place, room)
        _draw_names(axes, operation.problem, place, room)
        axes.set_ylim(lanes - 1 + 0.6 / room, -0.8 / room)
        axes.set_axis_off()

    return chart(draw, "One-line diagram of the feeder", size=(11.5, 1.4 + LANE_INCHES * room * lanes))


def _draw_network(axes: "Axes", operation: Operation, place: Places, room: float) -> None:
    case, voltage = operation.problem.case, operation.flow.voltage
    ends = [(place[line.from_bus], place[line.to_bus]) for line in case.lines]
    xs = [x for (near, _), (far, _) in ends for x in (near, near, far, np.nan)]
    ys = [y for (_, near), (_, far) in ends for y in (near, far, far, np.nan)]
    axes.plot(xs, ys, color="#8a93a0", linewidth=max(room, 0.5), zorder=1)

    voltage = np.nan_to_num(voltage, nan=1.0)
    furthest = voltage[np.arange(len(voltage)), np.abs(voltage - 1).argmax(axis=1)]
    reach = max(0.05, float(np.abs(furthest - 1).max()))
    x, y = np.array([place[bus] for bus in case.buses]).T
    equipped = {*case.sources, *(unit.bus for unit in case.units)}
    sizes = [(70 if bus in equipped else 30) * max(room, 0.25) for bus in case.buses]
    dots = axes.scatter(
        x, y, sizes, furthest, cmap="RdBu", edgecolors="#39424e", linewidths=0.6 * max(room, 0.3)
    )
    dots.set_clim(1 - reach, 1 + reach)
    axes.figure.colorbar(dots, ax=axes, label="p.u.", fraction=0.02, aspect=18)


def _draw_names(axes: "Axes", problem: Problem, place: Places, room: float) -> None:
    case = problem.case
    equipment = defaultdict(list, {source: ["substation"] for source in case.sources})
    for unit in case.units if len(case.units) <= MOST_UNITS_NAMED else ():
        equipment[unit.bus].append(unit.name + " (out)" * (unit.name in problem.unavailable))
    for bus in case.buses if len(case.buses) <= MOST_BUSES_NAMED and room > 0.6 else equipment:
        axes.annotate(bus, place[bus], (3, -11), textcoords="offset points", fontsize=7, color="#5b6675")
    labelled = {place[bus] for bus in equipment}
    for bus, names in equipment.items():
        depth, lane = place[bus]
        shift = (0, 16 if (depth - 1, lane) in labelled else 7)  # clear of its neighbour's label
        axes.annotate(
            ", ".join(names),
            place[bus],
            shift,
            textcoords="offset points",
            ha="center",
            fontsize=8,
            weight="bold",
        )


def layout(case: Case) -> Places:
    """Each bus's depth and lane. The longest branch goes straight on; others take a lane that is clear."""
    children, reach = defaultdict(list), dict.fromkeys(case.buses, 0)
    for line in reversed(case.tree):
        children[line.from_bus].append(line.to_bus)
        reach[line.from_bus] = max(reach[line.from_bus], reach[line.to_bus] + 1)

    place: Places = {}
    leftmost: list[int] = []  # the least depth that each lane has in use
    branches = [(source, 0, -1) for source in reversed(case.sources)]
    while branches:
        bus, depth, parent_lane = branches.pop()
        end = depth + reach[bus]
        lane = max([parent_lane, *(n for n, used in enumerate(leftmost) if used <= end)]) + 1
        leftmost += [10**9] * (lane + 1 - len(leftmost))
        for crossed in range(parent_lane + 1, lane + 1):
            leftmost[crossed] = min(leftmost[crossed], depth - 1)
        while True:
            place[bus] = depth, lane
            if not children[bus]:
                break
            bus, *sides = sorted(children[bus], key=lambda child: -reach[child])
            depth += 1
            branches += [(side, depth, lane) for side in sides]
    return place
