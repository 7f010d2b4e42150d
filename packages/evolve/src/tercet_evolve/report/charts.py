"""The reports' drawings. Each function fills one set of axes."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from tercet_core.report import PALETTE
from tercet_evolve.designer.brief import Candidate
from tercet_evolve.evidence import Evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE = PALETTE[0]
GREY, PALE, RED = "#5d5d5d", "#c3c9d1", "#b3261e"
MAX_LABELS = 40
_COLOURS = (*(colour for colour in PALETTE if colour != GREY), RED)  # one for each method


CURVE = "Learning curve, with exploration noise"
FRESH = "Interquartile mean, its 95% interval, and each seed"


def colours(names: Sequence[str]) -> dict[str, str]:
    """The first is the baseline, which is always grey."""
    return dict(zip(names, (GREY, *_COLOURS), strict=False))


def fresh_returns(axes: "Axes", rows: Mapping[str, Evidence]) -> None:
    for place, ((name, evidence), colour) in enumerate(
        zip(rows.items(), colours(list(rows)).values(), strict=True)
    ):
        returns = [value for value in evidence.returns if value is not None]
        axes.plot(returns, [place + 0.27] * len(returns), "o", color=colour, markersize=3.5, alpha=0.7)
        if iqm := evidence.iqm:
            axes.barh(place, iqm.high - iqm.low, 0.3, iqm.low, color=colour, alpha=0.35, label=name)
            axes.vlines(iqm.value, place - 0.15, place + 0.15, color=colour, linewidth=2.5)
    axes.use_sticky_edges = False
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel="return on fresh seeds", ylim=(len(rows) - 0.4, -0.5))


def mean_curves(axes: "Axes", rows: Mapping[str, Sequence[Sequence[tuple[int, float]]]]) -> None:
    """The mean over seeds, and with few enough rows to read, the range."""
    for name, colour in colours(list(rows)).items():
        if not (curves := [np.array(curve).T for curve in rows[name] if curve]):
            continue
        steps = np.unique(np.concatenate([curve[0] for curve in curves]))
        returns = np.array([np.interp(steps, *curve) for curve in curves])
        axes.plot(steps, returns.mean(0), color=colour, label=name, marker="o" if len(steps) < 3 else None)
        if len(rows) <= 2:
            axes.fill_between(steps, returns.min(0), returns.max(0), color=colour, alpha=0.15, linewidth=0)
    _label_curves(axes)


def first_rung_curves(axes: "Axes", candidates: Sequence[Candidate], best: Candidate | None) -> None:
    for candidate in candidates:
        if candidate.rungs and (curve := candidate.rungs[0][0].curve):
            special, label = _highlight(candidate, best)
            style: dict[str, Any] = {
                "color": special or PALE,
                "zorder": 3 if special else 2,
                "linewidth": 1.8 if special else 1,
            }
            axes.plot(*zip(*curve, strict=True), label=label, marker="o" if len(curve) < 3 else None, **style)
    _label_curves(axes)


def best_so_far(axes: "Axes", candidates: Sequence[Candidate]) -> None:
    _running_best(axes, candidates, BLUE, "best on rung 1")
    for rung in range(max((len(candidate.means) for candidate in candidates), default=0)):
        points = [(c.number, c.means[rung]) for c in candidates if len(c.means) > rung]
        colour, marker = PALETTE[rung % len(PALETTE)], "osD^"[rung % 4]
        axes.plot(*zip(*points, strict=True), marker, color=colour, markersize=4, label=f"rung {rung + 1}")
    _label_candidates(axes)


def best_so_far_by_method(axes: "Axes", searches: Mapping[str, Sequence[Candidate]]) -> None:
    for (name, candidates), colour in zip(searches.items(), _COLOURS, strict=False):
        _running_best(axes, candidates, colour, name)
    _label_candidates(axes)


def against_parameters(axes: "Axes", candidates: Sequence[Candidate], best: Candidate | None) -> None:
    for candidate in candidates:
        if candidate.means:
            special, label = _highlight(candidate, best)
            axes.plot(candidate.parameters, candidate.means[0], "o", color=special or PALE, label=label)
    axes.set(xlabel="parameters", ylabel="return on rung 1")
    axes.xaxis.set_major_formatter(_short)
    _legend(axes)


def lineage(axes: "Axes", candidates: Sequence[Candidate], best: Candidate | None) -> None:
    places: dict[str, tuple[int, int]] = {}
    for generation, members in groupby(candidates, lambda candidate: candidate.generation):
        places |= {candidate.id: (generation, row) for row, candidate in enumerate(members)}
    ancestors = {best.id} if best else set()
    for candidate in reversed(candidates):
        if is_ancestor := candidate.id in ancestors:
            ancestors.update(candidate.parents)
        colour, point = BLUE if is_ancestor else PALE, places[candidate.id]
        for parent in candidate.parents:
            # Bent, so that a line which skips a generation does not seem to pass through it.
            line = {"arrowstyle": "-", "color": colour, "connectionstyle": "arc3,rad=0.12"}
            axes.annotate("", point, places[parent], arrowprops=line, zorder=1 + is_ancestor)
        failed = candidate.status != "ok"
        marker = "x" if failed else "*" if candidate is best else "o"
        size = 15 if candidate is best else 4 + 2 * len(candidate.rungs)
        axes.plot(
            *point, marker, color=RED if failed else BLUE if is_ancestor else GREY, markersize=size, zorder=3
        )
        if len(candidates) <= MAX_LABELS or is_ancestor:
            axes.annotate(candidate.id, point, (7, 5), textcoords="offset points", fontsize=8)
    axes.set(xlabel="generation", yticks=[], xticks=sorted({generation for generation, _ in places.values()}))
    axes.margins(0.1)
    axes.invert_yaxis()
    axes.grid(False)
    axes.spines["left"].set_visible(False)


def _running_best(axes: "Axes", candidates: Sequence[Candidate], colour: str, label: str) -> None:
    scored = [candidate for candidate in candidates if candidate.means]
    best = list(accumulate((candidate.means[0] for candidate in scored), max))
    axes.step([candidate.number for candidate in scored], best, where="post", color=colour, label=label)


def _label_candidates(axes: "Axes") -> None:
    axes.set(xlabel="candidate", ylabel="return")
    axes.locator_params(axis="x", integer=True)
    _legend(axes)


def _label_curves(axes: "Axes") -> None:
    axes.set(xlabel="steps", ylabel="return while training")
    axes.xaxis.set_major_formatter(_short)
    if not axes.lines:
        axes.text(0.5, 0.5, "No training episode ended.", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
    _legend(axes)


def _legend(axes: "Axes") -> None:
    if count := len(axes.get_legend_handles_labels()[0]):
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=4 if count == 4 else 3,
            fontsize=8,
            borderaxespad=0.2,
        )


def _highlight(candidate: Candidate, best: Candidate | None) -> tuple[str | None, str | None]:
    """A colour and a label for the winner and the baseline, and neither for the rest."""
    if candidate is best or candidate.operator == "manual":
        return BLUE if candidate is best else GREY, _title(candidate)
    return None, None


def _title(candidate: Candidate) -> str:
    return "baseline" if candidate.operator == "manual" else f"{candidate.id}, the winner"


def _short(value: float, position: float) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"
