"""What changed between two runs, in words and figures. It reads only what they stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tercet_core.terminal import without_controls
from tercet_dispatch.arrays import Series
from tercet_dispatch.clock import stretches
from tercet_dispatch.spec import Spec
from tercet_dispatch.spec.objectives import OBJECTIVES, Objective
from tercet_dispatch.spec.printing import sentences
from tercet_dispatch.spec.wording import listed
from tercet_dispatch.stored import BEYOND, OBJECTIVE_BEYOND, StoredRun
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

    @property
    def rows(self) -> list[tuple[str, str, str, str]]:
        """Each figure's label, its two values and its change, which is empty if it has not moved."""
        return [_row(label, *pair) for label, pair in self.figures.items()]

    def __str__(self) -> str:
        heading, table = f"From {self.names[0]} to {self.names[1]}", _table(("first", "second"), self.rows)
        parts = heading, _section("What was asked", self.asked), table, _section("What is done", self.done)
        return without_controls("\n\n".join(filter(None, parts)))

    def as_follow_up(self) -> str:
        """With only the figures that moved."""
        table = _table(("before", "now"), [row for row in self.rows if row[-1]])
        parts = (
            _section(f"Changed since {self.names[0]}", self.asked),
            table,
            _section("As a result", self.done),
        )
        return "\n\n".join(filter(None, parts))


def compared(first: StoredRun, second: StoredRun) -> Comparison:
    runs = first, second
    names, asked = (first.name, second.name), tuple(_asked(first, second))
    if first.schedule is None or second.schedule is None:
        return Comparison(names, asked, {}, tuple(map(_outcome, runs)))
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


def said(spec: Spec, beyond: Iterable[str] = (), objective_beyond: str | None = None) -> list[str]:
    """A request in today's sentences, whichever release stored it."""
    objective, *rest = sentences(spec)
    objective = f'{OBJECTIVE_BEYOND}"{objective_beyond}"' if objective_beyond else objective
    return [objective, *rest, *(f'{BEYOND}"{quote}"' for quote in beyond)]


def amendments(before: list[str], after: list[str]) -> list[str]:
    dropped = [f"No longer: {line}" for line in before if line not in after]
    return dropped + [f"Now: {line}" for line in after if line not in before]


def _asked(first: StoredRun, second: StoredRun) -> Iterator[str]:
    (a, b), lines = (run.result for run in (first, second)), []
    if a["case"] != b["case"]:
        lines.append(f"The case was {a['case']}, and is {b['case']}.")
    lines += amendments(*(said(run.spec, run.beyond, run.objective_beyond) for run in (first, second)))
    if not lines and a["uncontrolled"] and b["uncontrolled"]:
        shared = a["uncontrolled"].keys() & b["uncontrolled"].keys()
        if not all(np.isclose(a["uncontrolled"][name], b["uncontrolled"][name]) for name in shared):
            lines.append("The same, but the case has changed: its figures without control differ.")
    yield from lines or ["The same."]
    yield from (
        f"{run.name}: {caveat}" for run in (first, second) for caveat in run.result.get("made_up", ())
    )


def _outcome(run: StoredRun) -> str:
    if run.schedule is None:
        return f"{run.name} has no schedule."
    return f"{run.name} has a schedule, with an objective of {run.result['objective']:,.6g}."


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


def _table(columns: tuple[str, str], rows: list[tuple[str, str, str, str]]) -> str:
    width = max((len(row[0]) for row in rows), default=0)
    lines = [("", *columns, "change"), *rows] if rows else []
    return "\n".join(f"  {label:{width}}  {a:>12}  {b:>12}  {by:>20}".rstrip() for label, a, b, by in lines)


def _section(heading: str, lines: tuple[str, ...]) -> str:
    return "\n".join([f"{heading}:", *(f"  - {line}" for line in lines)])
