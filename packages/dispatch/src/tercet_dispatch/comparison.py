"""What changed between two runs, in words and figures. It reads only what they stored."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tercet_core.terminal import without_controls
from tercet_dispatch.arrays import Series
from tercet_dispatch.clock import stretches
from tercet_dispatch.spec.objectives import OBJECTIVES, Objective
from tercet_dispatch.spec.wording import listed
from tercet_dispatch.stored import StoredRun
from tercet_dispatch.verify import Schedule

NOTICED = 0.02  # of a device's largest set-point
MOST_DEVICES = 12


@dataclass(frozen=True)
class Comparison:
    """`figures` holds each one's value in the first run and in the second."""

    names: tuple[str, str]
    asked: tuple[str, ...]
    figures: dict[str, tuple[float, float]]
    done: tuple[str, ...]

    def __str__(self) -> str:
        parts = [f"From {self.names[0]} to {self.names[1]}", _section("What was asked", self.asked)]
        if self.figures:
            rows = [
                ("", "first", "second", "change"),
                *(_row(label, *pair) for label, pair in self.figures.items()),
            ]
            width = max(len(row[0]) for row in rows)
            parts.append(
                "\n".join(
                    f"  {label:{width}}  {a:>12}  {b:>12}  {change:>20}".rstrip()
                    for label, a, b, change in rows
                )
            )
        return without_controls("\n\n".join([*parts, _section("What is done", self.done)]))


def compared(first: StoredRun, second: StoredRun) -> Comparison:
    runs = first, second
    names, asked = (str(first.folder.path), str(second.folder.path)), tuple(_asked(first, second))
    if first.schedule is None or second.schedule is None:
        lacking = [name for name, run in zip(names, runs, strict=True) if run.schedule is None]
        return Comparison(names, asked, {}, tuple(f"{name} has no schedule." for name in lacking))
    shared = _shared_times(first, second)
    minutes = {run.result.get("by_step", {}).get("minutes") for run in runs}
    currency = ", then ".join(dict.fromkeys(filter(None, (run.result.get("currency") for run in runs))))
    if first.schedule.times == second.schedule.times:
        before, after = (_figures(r.result["figures"], r.result.get("costs", {}), currency) for r in runs)
    elif shared and len(minutes) == 1 and None not in minutes:
        before, after = (_figures(*_over(run, shared), currency) for run in runs)
        asked += (f"The figures are for the {len(shared)} steps that both plan, from {shared[0]}.",)
    else:
        before, after = {}, {}
        asked += ("The two plan different times, so their figures cannot be compared.",)
    parts = {label: (before.get(label, 0.0), after.get(label, 0.0)) for label in before | after}
    has_parts = "costs" in first.result and "costs" in second.result
    figures = {
        label: pair
        for label, pair in parts.items()
        if (label in before and label in after) or (has_parts and label.startswith(" "))
        if not label.startswith(" ") or any(round(value, 2) for value in pair)
    }
    return Comparison(names, asked, figures, tuple(_done(first.schedule, second.schedule, shared)))


def _asked(first: StoredRun, second: StoredRun) -> Iterator[str]:
    (a, b), lines = (run.result for run in (first, second)), []
    if a["case"] != b["case"]:
        lines.append(f"The case was {a['case']}, and is {b['case']}.")
    lines += [f"No longer: {line}" for line in a["understood"] if line not in b["understood"]]
    lines += [f"Now: {line}" for line in b["understood"] if line not in a["understood"]]
    if not lines and a["uncontrolled"] and b["uncontrolled"]:
        shared = a["uncontrolled"].keys() & b["uncontrolled"].keys()
        if not all(np.isclose(a["uncontrolled"][name], b["uncontrolled"][name]) for name in shared):
            lines.append("The same, but the case has changed: its figures without control differ.")
    yield from lines or ["The same."]
    yield from (
        f"{run.folder.path}: {caveat}" for run in (first, second) for caveat in run.result.get("made_up", ())
    )


def _shared_times(first: StoredRun, second: StoredRun) -> list[str]:
    """Steps of different lengths are not the same steps, even where they start together."""
    assert first.schedule
    assert second.schedule
    a, b = first.schedule.times, second.schedule.times
    shared = sorted({*a} & {*b}, key=a.index)
    is_aligned = shared and all(
        times[times.index(shared[0]) :][: len(shared)] == (*shared,) for times in (a, b)
    )
    return shared if is_aligned else []


def _over(run: StoredRun, times: list[str]) -> tuple[dict[Objective, float], dict[str, float]]:
    """The objectives and the parts of the cost, for these steps alone."""
    assert run.schedule
    by_step, held = run.result["by_step"], np.isin(run.schedule.times, times)
    costs = {part: float(np.sum(money, where=held)) for part, money in by_step["costs"].items()}
    objectives: dict[Objective, float] = {
        "cost": sum(costs.values()),
        "loss": float(np.sum(by_step["loss_kwh"], where=held)),
        "peak_import": float(np.array(by_step["import_kw"])[held].max()),
    }
    return objectives, costs


def _figures(objectives: dict[Objective, float], costs: dict[str, float], currency: str) -> dict[str, float]:
    figures = {}
    for name, value in objectives.items():
        noun, unit = OBJECTIVES[name].noun, OBJECTIVES[name].unit or currency
        figures[noun[0].upper() + noun[1:] + (f" ({unit})" if unit else "")] = value
        if name == "cost":
            figures |= {f"  {part}": money for part, money in costs.items()}
    return figures


def _done(first: Schedule, second: Schedule, times: list[str]) -> Iterator[str]:
    if not times:
        yield "The two share no step."
        return
    rows = [np.flatnonzero(np.isin(each.times, times)) for each in (first, second)]
    for which, one, other in (("first", first, second), ("second", second, first)):
        if alone := [name for name in one.p_kw if name not in other.p_kw]:
            yield f"Only in the {which} run: {listed(alone)}."
    changes = []
    for name in (name for name in first.p_kw if name in second.p_kw):
        (p, q), (new_p, new_q) = (
            (s.p_kw[name][r], s.q_kvar[name][r]) for s, r in zip((first, second), rows, strict=True)
        )
        least = NOTICED * max(np.abs([p, q, new_p, new_q]).max(), 2.5)
        words = [*_moved(p, new_p, "kW", times, least), *_moved(q, new_q, "kvar", times, 5 * least)]
        if name in first.on and name in second.on:
            was, now = (s.on[name][r] for s, r in zip((first, second), rows, strict=True))
            words[:0] = [f"is on {_when(now, times)} (was {_when(was, times)})"] if (was != now).any() else []
        if words:
            changes.append((abs(new_p - p).sum() + abs(new_q - q).sum() / 5, f"{name} {'; '.join(words)}."))
    lines = [line for _, line in sorted(changes, reverse=True)]
    for name in (name for name in first.position if name in second.position):
        if (moved := first.position[name][rows[0]] != second.position[name][rows[1]]).any():
            lines.append(f"{name} stands elsewhere {_when(moved, times)}.")
    yield from lines[:MOST_DEVICES] or ["No set-point changes by more than 2% of its range."]
    if len(lines) > MOST_DEVICES:
        yield f"And {len(lines) - MOST_DEVICES} more devices change."


def _moved(before: Series, after: Series, unit: str, times: list[str], least: float) -> Iterator[str]:
    if (differs := abs(after - before) > least).any():
        t = int(abs(after - before).argmax())
        yield (
            f"changes its {unit} in {differs.sum()} of {len(times)} steps, most at {times[t]}: "
            f"from {round(before[t], 1) + 0:,.6g} to {round(after[t], 1) + 0:,.6g}"
        )


def _when(flags: np.ndarray, times: list[str]) -> str:
    ends = [*times[1:], "the end"]
    runs = [f"from {times[a]} to {ends[b]}" for a, b in stretches(np.flatnonzero(flags).tolist())]
    return listed(runs) if runs else "at no time"


def _row(label: str, before: float, after: float) -> tuple[str, str, str, str]:
    decimals = 5 if "p.u." in label else 2
    a, b, change = (round(value, decimals) + 0 for value in (before, after, after - before))
    share = f" ({change / a:+.1%})" if a > 0 and change else ""
    return (
        label,
        f"{a:,.{decimals}f}",
        f"{b:,.{decimals}f}",
        f"{change:+,.{decimals}f}{share}" if change else "",
    )


def _section(heading: str, lines: tuple[str, ...]) -> str:
    return "\n".join([f"{heading}:", *(f"  - {line}" for line in lines)])
