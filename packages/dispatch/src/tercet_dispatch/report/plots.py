"""The charts over time, as SVG."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from tercet_core.report import PALETTE, chart
from tercet_dispatch.report.figures import Figure, TimeAxis, plan_figures, time_axis
from tercet_dispatch.verify import Operation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY, RED, INK = "#9aa3af", "#b3261e", "#1c2430"
_LINES: dict[str, dict[str, Any]] = {
    "main": {"color": PALETTE[0], "linewidth": 1.8},
    "second": {"color": PALETTE[1], "linewidth": 1.4, "linestyle": "--"},
    "uncontrolled": {"color": INK, "linewidth": 1.2, "linestyle": ":"},
    "limit": {"color": RED, "linewidth": 1.6, "linestyle": (0, (4, 3))},
}


def time_charts(before: Operation, after: Operation, name: str) -> Iterator[tuple[str, Markup]]:
    """Titles and charts. `name` is what the legends call `after`."""
    time = time_axis(after.problem)
    for figure in plan_figures(before, after, name):
        if not (lanes := len(figure.lanes)):
            yield figure.title, chart(partial(_draw_traces, figure, time), figure.title)
            continue
        title = ". ".join(filter(None, [", ".join(filter(None, [figure.title, figure.unit])), figure.note]))
        size = 5.6, max(0.6 + 0.42 * lanes, 2.9 if lanes < 4 else 0)
        yield title, chart(partial(_draw_lanes, figure, time), title, size)


def _draw_traces(figure: Figure, time: TimeAxis, axes: "Axes") -> None:
    legend = {}
    for trace in figure.traces:
        if trace.role == "main" and trace.low is not None:
            legend[trace.label] = axes.stairs(
                trace.values, time.edges, baseline=trace.low, fill=True, color=PALETTE[0], alpha=0.45
            )
            continue
        for values in (each for each in (trace.values, trace.low) if each is not None):
            legend[trace.label] = axes.stairs(values, time.edges, baseline=None, **_LINES[trace.role])
    if figure.from_zero:
        axes.update_datalim([(0, 0)])
    _mark_times(axes, time)
    axes.use_sticky_edges = False
    axes.autoscale_view(scalex=False)
    axes.set_ylabel(figure.unit)
    axes.legend(
        legend.values(),
        legend,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=6,
        borderaxespad=0.2,
        handlelength=1.8,
        columnspacing=1,
    )


def _draw_lanes(figure: Figure, time: TimeAxis, axes: "Axes") -> None:
    for number, lane in enumerate(figure.lanes):
        scale, colour = 0.8 / ((lane.high - lane.low) or 1), PALETTE[lane.colour % len(PALETTE)]
        zero = -number - 0.4 - lane.low * scale
        axes.axhspan(-number - 0.4, -number + 0.4, color="#f2f4f7", zorder=0)
        axes.stairs(
            zero + lane.values * scale, time.edges, baseline=zero, fill=True, color=colour, alpha=0.85
        )
        if lane.outline is not None:
            axes.stairs(zero + lane.outline * scale, time.edges, baseline=None, color=INK, linewidth=0.7)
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
    axes.set_yticks(-np.arange(len(figure.lanes)), [lane.name[:24] for lane in figure.lanes])
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    _mark_times(axes, time)
    axes.set_ylim(0.45 - len(figure.lanes), 0.45)


def _mark_times(axes: "Axes", time: TimeAxis) -> None:
    axes.set_xticks([at for at, _ in time.ticks], [label for _, label in time.ticks])
    axes.set_xlim(0, time.edges[-1])
