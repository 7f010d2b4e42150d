"""From a question about a schedule to its answer."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Flags, Indices, Series
from tercet_dispatch.case import Case, Control
from tercet_dispatch.devices import Device
from tercet_dispatch.reasons.alternatives import for_control, for_device
from tercet_dispatch.reasons.answers import Answer, Reason
from tercet_dispatch.reasons.prices import prices
from tercet_dispatch.reasons.question import Question, least_kw, read_question
from tercet_dispatch.reasons.solved import Solved
from tercet_dispatch.reasons.worth import worth
from tercet_dispatch.report.summary import MOST_REMEDIES, made_up
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.wording import amount, listed
from tercet_dispatch.stored import StoredRun

MOST_UNITS = 4


def answer(run: StoredRun, case: Case, text: str = "") -> Answer:
    """The `case` is the run's own."""
    if run.schedule is None:
        remedies = [remedy["says"] for remedy in run.result.get("explanation", {}).get("remedies", ())]
        return Answer(notes=(f"{run.name} has no schedule.", *remedies[:MOST_REMEDIES]))
    solved = Solved.of(run, case)
    question, notes = read_question(text, solved.problem), [*_left_out(run, solved)]
    if not question.units:
        found = prices(solved, [k for k, steps in solved.binding.items() if steps[question.during].any()])
        when = "" if question.during.all() else f" {solved.when(np.flatnonzero(question.during))}"
        notes += [f"The question names no device, so here is what binds{when}."] * bool(text.strip())
        notes += [f"No limit holds the plan back{when}, but for the devices' ratings."] * (not found)
        return Answer((), found, tuple(notes))
    if rest := [unit.name for unit in question.units[MOST_UNITS:]]:
        notes.append(f"Ask by name for {listed(rest)}.")
    each = [
        _of_control(solved, unit, question)
        if isinstance(unit, Control)
        else _of_device(solved, unit, question)
        for unit in question.units[:MOST_UNITS]
    ]
    behind = dict.fromkeys(limit for _, limits in each for limit in limits)
    return Answer(tuple(reason for reason, _ in each), prices(solved, behind), tuple(notes))


def _left_out(run: StoredRun, solved: Solved) -> Iterator[str]:
    yield from made_up(solved.case)
    if quotes := [f'"{quote}"' for quote in run.quotes_beyond]:
        yield (
            f"This leaves out {listed(quotes)}, which the agents added to the model. "
            "The real reason may lie there, and no limit can be priced without it."
        )
    if solved.problem.found:
        yield f"The prices hold {listed([*solved.problem.found])} where their own controllers put them."


def _of_device(solved: Solved, device: Device, question: Question) -> tuple[Reason, list[Limit]]:
    problem, x, small = solved.problem, solved.operation.devices[device.name], least_kw(device)
    ratings, is_so = problem.ratings[device.name], question.holds(device, x)
    has_kw = (ratings.p_min_kw < ratings.p_max_kw).any() or device.name in problem.unavailable
    is_reactive = (question.is_reactive and not device.is_load) or (not has_kw and device.controllable)
    power = "q_kvar" if is_reactive else "p_kw"
    size = question.size(x, power) if (is_so & question.during).any() else abs(x[power])
    modes = [
        _doing(device, {name: row[t] for name, row in x.items()}, is_reactive) for t in range(problem.steps)
    ]
    steps = _telling(solved, modes, question.during, is_so, size)
    step = int(steps[np.lexsort((solved.operation.flow.import_kw[steps], size[steps].round()))[-1]])

    given = {"kW": x["p_kw"][steps], "kvar": x["q_kvar"][steps]}
    figures = [_range(values, unit) for unit, values in given.items() if abs(values).max() > small]
    does = f"is {modes[step]} {solved.when(steps)}" + (f": {listed(figures)}" if figures else "")
    reason = _reason(solved, device.name, question, is_so, steps, does)
    low, high = (side[step] for side in (ratings[2:4] if is_reactive else ratings[:2]))
    if low == high:
        return replace(reason, does=f"{reason.does} {_without_choice(solved, device, is_reactive, low)}"), []
    if not solved.ranks:
        return reason, [k for k, met in solved.binding.items() if met[step]]

    def ways(power: str, low: float, high: float) -> list[tuple[str, int]]:
        if abs(now := x[power][step]) > small:
            return [(power, int(np.sign(now)))]
        return [(power, way) for way, end in ((1, high), (-1, low)) if way * end > 0]

    moves = ways(power, low, high)
    if not is_reactive and abs(x["p_kw"][step]) <= small < abs(x["q_kvar"][step]):
        moves += ways("q_kvar", 0, 0)
    worths = [worth(solved, device, what, step, way) for what, way in moves]
    limits = [limit for _, limits in worths for limit in limits]
    limits += [k for k in solved.binding if k.series in ("on", "starts") and device.name in dict(k.points)]
    otherwise = tuple(for_device(solved, device, power, steps))
    return replace(reason, worths=tuple(found for found, _ in worths), otherwise=otherwise), limits


def _of_control(solved: Solved, control: Control, question: Question) -> tuple[Reason, list[Limit]]:
    position = solved.operation.schedule.position[control.name]
    is_so = question.holds_of_position(control, position)
    steps = _telling(
        solved, position, question.during, is_so, np.abs(position - float(control.position_init))
    )
    does = f"stands at position {position[steps[0]]} {solved.when(steps)}"
    reason = _reason(solved, control.name, question, is_so, steps, does)
    reason = replace(reason, does=reason.does.replace(" running ", " on ", 1))
    if control.is_fixed:
        why = "Its own controller puts it there" if control.automatic else "The plan may not move it"
        return replace(reason, does=f"{reason.does} {why}."), []
    limits = [k for k, met in solved.binding.items() if k.quantity.is_of_network and met[steps].any()]
    return replace(
        reason, otherwise=tuple(for_control(solved, control, steps) if solved.ranks else ())
    ), limits


def _telling(solved: Solved, modes: Any, during: Flags, is_so: Flags, size: Series) -> Indices:
    """Of the stretches in one mode and one day, the largest in which the premise holds, if it ever does."""
    allowed = during & is_so if (during & is_so).any() else during
    keys = [*zip(allowed, modes, solved.problem.day, strict=True)]
    runs = [np.array([*steps]) for key, steps in groupby(range(len(keys)), keys.__getitem__) if key[0]]
    return max(runs, key=lambda steps: (round(size[steps].sum()), len(steps)))


def _reason(solved: Solved, name: str, question: Question, is_so: Flags, steps: Indices, does: str) -> Reason:
    says, holds = f"{name} {does}.", bool(is_so[steps].all())
    if not holds:
        ever = "throughout" if question.is_denied else "at any time"
        says = f"{name} {question.denial} {ever if question.during.all() else 'then'}. It {does}."
    return Reason(name, tuple(solved.problem.times[t] for t in steps), says, holds)


def _doing(device: Device, x: dict[str, float], is_reactive: bool) -> str:
    small = least_kw(device)
    kvar = f"{'giving' if x['q_kvar'] > 0 else 'absorbing'} kvar" * bool(abs(x["q_kvar"]) > small)
    if is_reactive:
        return kvar or "at 0 kvar"
    if x.get("curtailed_kw", 0) > small:
        return "curtailed"
    if x["p_kw"] > small:
        words = {"on": "running", "shed_kw": "shedding load", "discharge_kw": "discharging"}
        return next((said for quantity, said in words.items() if quantity in x), "delivering")
    if x["p_kw"] < -small:
        return "charging" if "discharge_kw" in x else "drawing"
    if kvar:
        return f"only {kvar}"
    return "idle" if "on" not in x else "on at no load" if x["on"] else "off"


def _without_choice(solved: Solved, device: Device, is_reactive: bool, kw: float) -> str:
    if device.name in solved.problem.unavailable:
        return "It is out of service."
    if not device.controllable:
        return "It is not controllable, so it follows its profile."
    if is_reactive:
        return "It has no range of kvar then."
    if device.has("drawn_kwh") and not kw:
        return "That is outside its hours."
    return "Its forecast is 0 then." if device.follows_weather else "It has no range of kW then."


def _range(values: Series, unit: str) -> str:
    low, high = (round(float(end), 1) for end in (values.min(), values.max()))
    return amount(low, unit) if low == high else f"{amount(low, '')} to {amount(high, unit)}"
