"""Voltage against distance from the source, phase by phase, when it is lowest and when it is highest."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from tercet_core.report import PALETTE, chart
from tercet_dispatch.report.feeder_map import MOST_SHAPES
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.report.plots import GREY, RED
from tercet_dispatch.verify import Operation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SERVICE = "services"
LOW_VOLTAGE_KV = 1
_STYLES = {SERVICE: (GREY, "-"), "": (PALETTE[0], "-")}
_STYLES |= {f"phase {n + 1}": (PALETTE[n], dashes) for n, dashes in enumerate(("-", "--", ":"))}


def voltage_profiles(operation: Operation, layout: Layout) -> Iterator[tuple[str, Markup]]:
    voltage, problem = np.nan_to_num(operation.flow.voltage, nan=1), operation.problem
    (distance, unit), segments = layout.distances, _segments(layout)

    def draw(t: int, axes: "Axes") -> None:
        for name, (colour, dashes) in _STYLES.items():
            if pairs := segments.get(name):
                x = [[distance.get(bus, np.nan) for bus, _ in pair] + [np.nan] for pair in pairs]
                y = [[voltage[row, t] for _, row in pair] + [np.nan] for pair in pairs]
                is_crowded = len(voltage) > MOST_SHAPES
                width = 0.5 if name == SERVICE else 1 if is_crowded else 1.6
                axes.plot(
                    np.ravel(x),
                    np.ravel(y),
                    dashes,
                    color=colour,
                    linewidth=width,
                    label=name,
                    rasterized=is_crowded,
                )
        for limit in (k for k in problem.limits if k.series == "voltage" and k.rule.of is None):
            if any(t in block.steps for block in limit.blocks):
                axes.axhline(limit.value, color=RED, linewidth=1, linestyle="--")
        axes.set(xlabel=unit, ylabel="p.u.")
        if layout.case.phased:
            axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)

    lowest, highest = int(voltage.min(axis=0).argmin()), int(voltage.max(axis=0).argmax())
    if lowest == highest:
        title = f"Voltage along the feeder at {problem.times[lowest]}, when it is both lowest and highest"
        yield title, chart(partial(draw, lowest), title, size=(11.5, 3.2))
        return
    for t, which in ((lowest, "lowest"), (highest, "highest")):
        title = f"Voltage along the feeder at {problem.times[t]}, when it is {which}"
        yield title, chart(partial(draw, t), title)


def _segments(layout: Layout) -> dict[str, list[list[tuple[str, int]]]]:
    """By phase: the bus and the row at each end. The two legs of a service are not phases of the feeder."""
    case, segments = layout.case, defaultdict(list)
    for far, (near, _) in layout.feeding.items():
        for node in layout.phases[far]:
            phase = node.removeprefix(far)
            before = near + phase if near + phase in case.bus_index else layout.phases[near][0]
            is_service = case.kv(node) < LOW_VOLTAGE_KV < case.base_kv and len(layout.phases[far]) < 3
            name = "" if not phase else SERVICE if is_service else f"phase {phase[1:]}"
            segments[name].append([(near, case.bus_index[before]), (far, case.bus_index[node])])
    return segments
