"""The reports' drawings. Each function fills one set of axes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tercet_coach.grid.layout import Floats, Layout
from tercet_core.report import PALETTE
from tercet_core.statistics import wilson_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, *_ = PALETTE
PALE, INK, RED = "#c3c9d1", "#1c2430", "#b3261e"
CURVE_POINTS = 10
NAMED_LINES = 8  # in a cascade; more would hide the grid


def survival(axes: "Axes", episodes: Sequence[dict[str, Any]]) -> None:
    shares = [100 * episode["steps"] / episode["length"] for episode in episodes]
    axes.barh(range(len(shares)), shares, 0.6, color=[BLUE if share == 100 else ORANGE for share in shares])
    axes.set_yticks(range(len(shares)), [episode["scenario"] for episode in episodes])
    axes.set(xlabel="steps survived, %", xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))


def calibration(axes: "Axes", bands: Sequence[dict[str, Any]]) -> None:
    foretold, shares = 100 * np.array([(b["foretold"], b["blackouts"] / b["drills"]) for b in bands]).T
    ends = 100 * np.array([wilson_interval(b["blackouts"] / b["drills"], b["drills"]) for b in bands]).T
    axes.plot([0, 100], [0, 100], color=PALE)
    axes.errorbar(foretold, shares, np.abs(ends - shares), fmt="o", color=BLUE, markersize=4)
    axes.set(xlabel="risk foretold, %", ylabel="drills lost, %")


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


def checks(axes: "Axes", trainings: Mapping[str, Sequence[dict[str, Any]]]) -> None:
    """Each name's mean over its runs, with a band of one standard error."""
    for number, (name, runs) in enumerate(trainings.items()):
        count = min(len(run["curve"]) for run in runs)
        points = np.array([[(p["samples"], 100 * p["alive"]) for p in run["curve"][:count]] for run in runs])
        samples, mean = points.mean(axis=0).T
        style = "-" if number < len(PALETTE) else "--"
        [line] = axes.plot(samples, mean, style, marker="o", markersize=3, label=name)
        if len(runs) > 1:
            error = points[..., 1].std(axis=0, ddof=1) / len(runs) ** 0.5
            axes.fill_between(samples, mean - error, mean + error, color=line.get_color(), alpha=0.12, lw=0)
    axes.set(xlabel="decisions trained on", ylabel="overloads survived, %", xlim=(0, None))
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
    _network(axes, layout, picture, danger)
    line = int(np.argmax(picture["percent"]))
    _name_lines(axes, layout, {line: f"L{line}"})


def blackout(axes: "Axes", layout: Layout, blackout: dict[str, Any]) -> None:
    """The grid a step before, with the lines that went out numbered in their order."""
    from matplotlib.collections import LineCollection

    _network(axes, layout, blackout["grid"], danger=1.0)
    lost = [outage["line"] for outage in blackout["outages"]]
    routes = _routes(layout)
    axes.add_collection(
        LineCollection([routes[line] for line in lost], color=RED, alpha=0.18, lw=7, zorder=1)
    )
    x, y = layout.xy[blackout["island"]].T
    axes.scatter(x, y, 2.2 * _size(layout), "none", edgecolors=RED, lw=1.5, zorder=4)
    _name_lines(
        axes, layout, {line: f"{n}: L{line}" for n, line in enumerate(lost[:NAMED_LINES], start=1)}, 7
    )


def _routes(layout: Layout) -> list[Floats]:
    routes, drawn = [], set()
    for joins in layout.joins:
        ends = layout.xy[joins]
        if (pair := frozenset(joins)) in drawn:  # the second of two parallel lines bows out
            ends = np.insert(ends, 1, ends.mean(0) + 0.08 * (ends[1] - ends[0])[::-1] * (1, -1), axis=0)
        drawn.add(pair)
        routes.append(ends)
    return routes


def _size(layout: Layout) -> int:
    return 125 if layout.n_substations < 60 else 50


def _network(axes: "Axes", layout: Layout, picture: dict[str, Any], danger: float) -> None:
    from matplotlib.collections import LineCollection

    styles = defaultdict(list)
    for line, (route, percent) in enumerate(zip(_routes(layout), picture["percent"], strict=True)):
        colour = RED if percent >= 100 * danger else ORANGE if percent >= 80 else PALE
        style = (INK, 1.2, ":") if line in picture["out"] else (colour, 1 if colour == PALE else 2.6, "-")
        styles[style].append(route)
    for (colour, width, dashes), routes in styles.items():
        axes.add_collection(LineCollection(routes, color=colour, linewidth=width, linestyle=dashes))
    size = _size(layout)
    is_split = np.isin(np.arange(layout.n_substations), picture["split"])
    fills = [BLUE if split else "white" for split in is_split]
    axes.scatter(layout.xy[:, 0], layout.xy[:, 1], size, fills, edgecolors="#8a93a0", lw=0.6, zorder=3)
    for number, (x, y) in enumerate(layout.xy):
        ink = "white" if is_split[number] else INK
        axes.text(
            x, y, str(number), size=6.5 if size > 100 else 3.5, ha="center", va="center_baseline", c=ink
        )
    axes.set_axis_off()


def _name_lines(axes: "Axes", layout: Layout, labels: Mapping[int, str], size: float = 9) -> None:
    """Each label goes where it is furthest from any line or label, and a thread leads to its line."""
    reach = np.ptp(layout.xy, axis=0) * (0.07, 0.1)
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring = reach * np.column_stack([np.cos(angles), np.sin(angles)])
    origins, fars = layout.xy[layout.joins.T]
    inked, routes = np.linspace(origins, fars, 20).reshape(-1, 2), _routes(layout)
    for line, label in labels.items():
        middle = routes[line][1] if len(routes[line]) == 3 else routes[line].mean(0)
        places = middle + (ring if len(labels) == 1 else np.concatenate([ring, 1.7 * ring]))
        room = np.linalg.norm((places[:, None] - inked) / reach, axis=-1).min(1)
        place = places[np.minimum(room, 0.7).argmax()]  # the nearest that is clear enough
        inked = np.concatenate([inked, place + 0.75 * ring * (1, 0.5), np.linspace(middle, place, 5)])
        axes.annotate(
            label,
            middle,
            place,
            size=size,
            ha="center",
            va="center",
            weight="bold",
            zorder=5,
            bbox={"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": INK, "linewidth": 0.6},
            arrowprops={"arrowstyle": "-", "color": INK, "linewidth": 0.6, "shrinkB": 0},
        )
