"""The reports' drawings. Each function fills one set of axes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tercet_coach.grid.layout import Layout
from tercet_core.report import PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, *_ = PALETTE
PALE, INK, RED = "#c3c9d1", "#1c2430", "#b3261e"
CURVE_POINTS = 10


def survival(axes: "Axes", episodes: Sequence[dict[str, Any]]) -> None:
    shares = [100 * episode["steps"] / episode["length"] for episode in episodes]
    axes.barh(range(len(shares)), shares, 0.6, color=[BLUE if share == 100 else ORANGE for share in shares])
    axes.set_yticks(range(len(shares)), [episode["scenario"] for episode in episodes])
    axes.set(xlabel="steps survived, %", xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))


def learning(
    axes: "Axes", trainings: Mapping[str, Sequence[dict[str, Any]]], measure: str, label: str
) -> None:
    """An episode's `measure`, averaged in windows of samples over all the runs of each name."""
    for number, (name, runs) in enumerate(trainings.items()):
        samples, values = np.array([(e["samples"], e[measure]) for run in runs for e in run["episodes"]]).T
        windows = np.minimum(CURVE_POINTS * samples // samples.max(), CURVE_POINTS - 1)
        points = [(samples[windows == w].mean(), values[windows == w].mean()) for w in np.unique(windows)]
        style = "-" if number < len(PALETTE) else "--"
        axes.plot(*np.array(points).T, style, marker="o", markersize=3, label=name)
    axes.set(xlabel="decisions trained on", ylabel=label, xlim=(0, None))
    if measure == "alive":
        axes.set_ylim(-0.03, 1.03)
    if len(trainings) > 1:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def spreads(axes: "Axes", rows: Mapping[str, dict[str, Any]], label: str, in_percent: bool) -> None:
    """For each row its values, their mean and its interval."""
    scale = 100 if in_percent else 1
    for place, row in enumerate(rows.values()):
        values = scale * np.array(row["values"])
        axes.plot(
            values, np.full(len(values), place), "o", color=INK, markersize=2.5, alpha=0.5, clip_on=False
        )
        axes.barh(place, scale * (row["high"] - row["low"]), 0.5, scale * row["low"], color=BLUE, alpha=0.3)
        axes.vlines(scale * row["mean"], place - 0.25, place + 0.25, color=BLUE, linewidth=2.5)
    axes.use_sticky_edges = False
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    if in_percent:
        axes.set_xlim(0, 101)


def grid(axes: "Axes", layout: Layout, picture: dict[str, Any], danger: float) -> None:
    percent, drawn = picture["percent"], set()
    for line, joins in enumerate(layout.joins):
        ends = layout.xy[joins]
        if (pair := frozenset(joins)) in drawn:  # the second of two parallel lines bows out
            ends = np.insert(ends, 1, ends.mean(0) + 0.08 * (ends[1] - ends[0])[::-1] * (1, -1), axis=0)
        drawn.add(pair)
        if line in picture["out"]:
            axes.plot(*ends.T, ":", color=INK, linewidth=1.2)
            continue
        colour = RED if percent[line] >= 100 * danger else ORANGE if percent[line] >= 80 else PALE
        axes.plot(*ends.T, color=colour, linewidth=1 if colour == PALE else 2.6)
    size = 125 if layout.n_substations < 60 else 50
    is_split = np.isin(np.arange(layout.n_substations), picture["split"])
    fills = [BLUE if split else "white" for split in is_split]
    axes.scatter(layout.xy[:, 0], layout.xy[:, 1], size, fills, edgecolors="#8a93a0", lw=0.6, zorder=3)
    for number, (x, y) in enumerate(layout.xy):
        ink = "white" if is_split[number] else INK
        axes.text(
            x, y, str(number), size=6.5 if size > 100 else 3.5, ha="center", va="center_baseline", c=ink
        )
    _name_line(axes, layout, int(np.argmax(percent)))
    axes.set_axis_off()


def _name_line(axes: "Axes", layout: Layout, line: int) -> None:
    """The label goes where it is furthest from any line, and a thread leads to the line."""
    middle, reach = layout.xy[layout.joins[line]].mean(0), np.ptp(layout.xy, axis=0) * (0.07, 0.1)
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    places = middle + reach * np.column_stack([np.cos(angles), np.sin(angles)])
    origins, fars = layout.xy[layout.joins.T]
    inked = np.linspace(origins, fars, 20).reshape(-1, 2)
    room = np.linalg.norm((places[:, None] - inked) / reach, axis=-1).min(1)
    axes.annotate(
        f"L{line}",
        middle,
        places[room.argmax()],
        ha="center",
        va="center",
        weight="bold",
        bbox={"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": INK, "linewidth": 0.6},
        arrowprops={"arrowstyle": "-", "color": INK, "linewidth": 0.6, "shrinkB": 0},
    )
