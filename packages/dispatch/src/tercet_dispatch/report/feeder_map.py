"""The feeder as SVG: each bus in the colour of its furthest voltage, and each line in that of its loading."""

from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from tercet_core.report import chart
from tercet_dispatch.report.diagram import Diagram, diagram
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.verify import Operation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BUSES_NAMED, MOST_SHAPES = 160, 600
LANE_INCHES, TALLEST_INCHES, MAP_INCHES = 0.38, 14, 7.5
UNRATED = "#8a93a0"
LOADING_COLOURS = ("#c9ced6", "#e3b04b", "#d9622b", "#6b1248")


def feeder_map(operation: Operation, layout: Layout) -> Markup:
    feeder = diagram(operation, layout)
    lanes = max(bus.at[1] for bus in feeder.buses) + 1
    if feeder.aspect:
        room, inches = min(1.0, 8 / np.sqrt(len(feeder.buses))), MAP_INCHES
    else:
        room = min(1.0, TALLEST_INCHES / (LANE_INCHES * lanes))  # of a lane's full height
        inches = 1.4 + LANE_INCHES * room * lanes

    def draw(axes: "Axes") -> None:
        _draw_lines(axes, feeder, room)
        _draw_buses(axes, feeder, room)
        _draw_names(axes, feeder, room)
        if feeder.aspect:
            axes.margins(0.08)  # for the names
            axes.set_aspect(feeder.aspect, adjustable="datalim")
        else:
            axes.set_ylim(lanes - 1 + 0.6 / room, -0.8 / room)
        axes.set_axis_off()

    return chart(draw, "Map of the feeder", size=(11.5, max(inches, 2.6)))


def _draw_lines(axes: "Axes", feeder: Diagram, room: float) -> None:
    """Width tells what colour does: the loading of a rated line, and the current of any other."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    share = feeder.extremes.current_a / [branch.full_a for branch in feeder.branches]
    percent = np.where([branch.is_rated for branch in feeder.branches], 100 * share, np.nan)
    colours = LinearSegmentedColormap.from_list("loading", LOADING_COLOURS).with_extremes(bad=UNRATED)
    style: dict[str, Any] = {"zorder": 1, "rasterized": len(feeder.branches) > MOST_SHAPES}
    widths = (1 + 3.5 * share.clip(0, 1)) * max(room, 0.6)
    lines = LineCollection([branch.path for branch in feeder.branches], linewidths=widths, **style)
    lines.set(array=percent, cmap=colours, norm=Normalize(0, 100))
    axes.add_collection(lines)
    if feeder.ties:
        axes.add_collection(LineCollection(feeder.ties, colors=UNRATED, linestyles=":", **style))
    if not np.isnan(percent).all():
        axes.figure.colorbar(lines, ax=axes, label="loading, %", fraction=0.02, aspect=18, pad=0.02)


def _draw_buses(axes: "Axes", feeder: Diagram, room: float) -> None:
    voltage = np.nan_to_num(feeder.extremes.voltage, nan=1)
    reach = max(0.05, abs(voltage - 1).max())
    sizes = [70 * max(room, 0.25) if bus.is_equipped else 30 * max(room, 0.15) for bus in feeder.buses]
    x, y = np.array([bus.at for bus in feeder.buses]).T
    dots = axes.scatter(
        x,
        y,
        sizes,
        voltage,
        cmap="RdBu",
        edgecolors="#39424e",
        linewidths=0.6 * max(room, 0.15),
        rasterized=len(x) > MOST_SHAPES,
    )
    dots.set_clim(1 - reach, 1 + reach)
    axes.figure.colorbar(dots, ax=axes, label="voltage, p.u.", fraction=0.02, aspect=18, pad=0.02)


def _draw_names(axes: "Axes", feeder: Diagram, room: float) -> None:
    labels = {bus.at: bus.label for bus in feeder.buses if bus.label}
    is_roomy = len(feeder.buses) <= MOST_BUSES_NAMED and room > 0.6
    for xy, name in {bus.at: bus.name for bus in reversed(feeder.buses) if is_roomy or bus.label}.items():
        axes.annotate(name, xy, (3, -11), textcoords="offset points", fontsize=7, color="#5b6675")
    backing = {"boxstyle": "square,pad=0.1", "color": "white", "alpha": 0.75} if feeder.aspect else None
    for (x, y), label in labels.items():
        shift = (0, 16 if (x - 1, y) in labels else 7)  # clear of its neighbour's label
        axes.annotate(
            label,
            (x, y),
            shift,
            textcoords="offset points",
            ha="center",
            fontsize=8,
            weight="bold",
            bbox=backing,
        )
