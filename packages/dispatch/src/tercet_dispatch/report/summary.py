"""A result in words and one table, for the terminal, the report and Prefect."""

import json
from collections.abc import Iterator

from tercet_core.summary import Summary, Table
from tercet_dispatch.case import Case
from tercet_dispatch.language import Reading
from tercet_dispatch.report.plots import time_charts
from tercet_dispatch.result import Result
from tercet_dispatch.solve import Explanation
from tercet_dispatch.spec import Limit, Problem, Weights
from tercet_dispatch.spec.objectives import OBJECTIVES
from tercet_dispatch.spec.overrides import CASE
from tercet_dispatch.spec.wording import assumed, listed, understood, weights_words
from tercet_dispatch.stored import BEYOND, OBJECTIVE_BEYOND
from tercet_dispatch.verify import Operation, check

MOST_REMEDIES = 8
THIN_MARGIN = 0.03
FILES = {
    "actions.html": "Action sheet",
    "schedule.xlsx": "Schedule (Excel)",
    "schedule.csv": "Schedule (CSV)",
    "schedule.dss": "Schedule (OpenDSS)",
    "voltages.csv": "Voltages",
    "spec.json": "Spec",
    "model.py": "Model",
    "result.json": "Result",
}


def summarise(result: Result) -> Summary:
    problem, said = result.uncontrolled.problem, verdict(result)
    parts: list[str | Table] = [
        reading_text(result.reading, problem),
        "\n".join([*made_up(problem.case), *said]),
        [("", "Uncontrolled", "Schedule"), *comparison(result)] if result.operation else "",
        result.changes.as_follow_up() if result.changes else "",
    ]

    def plots() -> dict[str, str]:
        return (
            dict(time_charts(result.uncontrolled, result.operation, "schedule")) if result.operation else {}
        )

    unmet = " ".join(line.removeprefix("  - ") for line in said) if result.explanation else None
    return Summary(result.folder, parts, plots, FILES, unmet)


def reading_text(reading: Reading, problem: Problem) -> str:
    heading = f"Understood by {reading.reader}:" if reading.request else "The spec says:"
    lines = [heading, *(f"  - {line}" for line in understood_lines(reading, problem))]
    return "\n".join([*lines, "Assumed:", *(f"  - {line}" for line in assumed_lines(reading, problem))])


def understood_lines(reading: Reading, problem: Problem) -> list[str]:
    objective, *rest = understood(problem)
    if reading.objective_beyond:
        objective = f'{OBJECTIVE_BEYOND}"{reading.objective_beyond}"'
    return [objective, *rest, *(f'{BEYOND}"{quote}"' for quote in reading.beyond)]


def assumed_lines(reading: Reading, problem: Problem) -> list[str]:
    return [*reading.notes, *assumed(problem)]


def verdict(result: Result) -> list[str]:
    """The headline, then what backs it."""
    if explanation := result.explanation:
        remedies = [*explanation.remedies, *explanation.unmet]
        lines = [f"  - {remedy}" for remedy in remedies[:MOST_REMEDIES]]
        if more := len(remedies) - len(lines):
            lines.append(f"  - And {more} more, which result.json lists.")
        return [explanation.headline, explanation.advice, *lines, *_hints(result, explanation)]
    if result.check is None:
        return [
            "The agents wrote no program that passed the checks.",
            result.agents.failure_words if result.agents else "",
        ]
    count = len(result.check.limits) + len(result.check.devices)
    return [
        f"Schedule confirmed by {confirmer(result)}: all {count} limits hold.",
        *_provenance(result),
        *_optimality(result),
        *margin_lines(result),
    ]


def confirmer(result: Result) -> str:
    return (result.operation and result.operation.engine) or "AC power flow"


def made_up(case: Case) -> list[str]:
    return [f"NOT YOUR DATA, so do not act on this: {caveat}" for caveat in case.caveats]


def margin_lines(result: Result) -> list[str]:
    if result.margins is None:
        return []
    (less, more), spec = result.margins, result.reading.spec
    amounts = [f"{'over ' * (m.breaks is None)}{100 * abs(m.share):.1f}%" for m in (more, less)]
    lines = [f"Left as it is, it bears {amounts[0]} more load than forecast, and {amounts[1]} less."]
    if (tightest := min(more, less, key=lambda margin: abs(margin.share))).breaks:
        lines[0] += f' The first limit to go is "{tightest.breaks}".'
    if abs(tightest.share) < THIN_MARGIN and not (spec.forecast_error or spec.island):
        lines.append('To keep a margin, plan with "forecast_error": {"load": 0.03} in a spec.')
    return lines


def headline(result: Result) -> str:
    """For a list of runs."""
    case, weights = result.uncontrolled.problem.case, result.reading.spec.weights
    name = case.name + " (made-up data)" * bool(case.caveats)
    if result.objective is None or result.reading.objective_beyond:
        return f"{name}: {verdict(result)[0]}"
    reached = f"{_label(weights, case)} {figure(weights, result.objective)}"
    return f"{name}: {reached}, confirmed by {confirmer(result)}"


def comparison(result: Result) -> list[tuple[str, str, str]]:
    """Each figure without control, and under the schedule."""
    case, before = result.uncontrolled.problem.case, _figures(result.uncontrolled)
    if result.uncontrolled.collapsed:
        before = dict.fromkeys(before, "collapses")
    after = _figures(result.operation) if result.operation else dict.fromkeys(before, "")
    ranks = result.reading.spec.priorities if result.operation and not result.reading.objective_beyond else ()
    minimised = [_label(weights, case) for weights in ranks]
    return [(label + ", minimised" * (label in minimised), before[label], after[label]) for label in before]


def bill(result: Result) -> list[tuple[str, str, str]]:
    """The parts of the cost, without control and under the schedule."""
    if result.operation is None:
        return []
    sums = [
        {part: money.sum() for part, money in each.costs.items()}
        for each in (result.uncontrolled, result.operation)
    ]
    rows = {part: [each.get(part, 0) for each in sums] for part in sums[1]} | {
        "total": [sum(each.values()) for each in sums]
    }
    return [
        (
            part[0].upper() + part[1:],
            "collapses" if result.uncontrolled.collapsed else _money(before),
            _money(after),
        )
        for part, (before, after) in rows.items()
        if part == "total" or round(before, 2) or round(after, 2)
    ]


def figure(weights: Weights, value: float) -> str:
    decimals = max(OBJECTIVES[name].decimals for name in weights) if len(weights) == 1 else 2
    return f"{round(value, decimals) + 0:,.{decimals}f}"


def _money(value: float) -> str:
    return figure({"cost": 1}, value)


def _unit(weights: Weights, case: Case) -> str:
    (name, weight), *others = weights.items()
    return "" if others or weight != 1 else OBJECTIVES[name].unit or case.currency or ""


def _label(weights: Weights, case: Case) -> str:
    name, unit = weights_words(weights, case), _unit(weights, case)
    return name[0].upper() + name[1:] + (f" ({unit})" if unit else "")


def _figures(operation: Operation) -> dict[str, str]:
    problem = operation.problem
    shown: list[Weights] = [{name: 1} for name in operation.objectives]
    shown = [*(weights for weights in problem.spec.priorities if weights not in shown), *shown]
    moves = sum(operation.moves(control).sum() for control in problem.movable)
    return {
        **{_label(weights, problem.case): figure(weights, operation.value(weights)) for weights in shown},
        "Lowest voltage (p.u.)": f"{operation.flow.voltage.min():.4f}",
        "Highest voltage (p.u.)": f"{operation.flow.voltage.max():.4f}",
        **({"Tap and capacitor operations": f"{moves:,.0f}"} if problem.movable else {}),
        "Limits broken (points in time and place)": f"{sum(f.violations for f in check(operation).limits):,}",
    }


def _hints(result: Result, explanation: Explanation) -> Iterator[str]:
    """What to do where the trouble lies in the case, and not in the request."""
    problem, before = result.uncontrolled.problem, result.uncontrolled
    of_the_case = [remedy for remedy in explanation.remedies if remedy.limit.source in ("band", "rating")]
    if band := {remedy.limit.side: remedy.nearest for remedy in of_the_case if remedy.limit.source == "band"}:
        low, high = before.flow.voltage.min(), before.flow.voltage.max()
        if low < problem.case.voltage_min or high > problem.case.voltage_max:
            yield f"The feeder is outside its band without control too, at {low:.4f} to {high:.4f} p.u."
        said = " and ".join(f"at {'least' if side == 'min' else 'most'} {pu:g}" for side, pu in band.items())
        keys = " and ".join(f"voltage_{side}" for side in band)
        yield f'To plan as it is, add "Keep voltage {said}" to the request, or change {keys} in the case.'
    if any(remedy.limit.source == "rating" for remedy in of_the_case):
        yield "A rule cannot loosen a rating. If one is wrong, change it in the case."
    if named := next((r for r in explanation.remedies if r.limit.column), None):
        setting = json.dumps(
            {named.limit.rule.of or CASE: {named.limit.column: named.nearest}}, ensure_ascii=False
        )
        yield f'For this plan alone, a spec can say "set": {setting}.'
    yield from _clashes(problem, [remedy.limit for remedy in explanation.remedies])
    if automatic := [control.name for control in problem.controls if control.automatic]:
        kinds = {c.type: 8 if c.type == "tap" else 4 for c in problem.controls if c.automatic}
        schedule = f'A spec can schedule them instead, with "max_operations": {json.dumps(kinds)}.'
        yield f"The plan cannot choose the positions of {listed(automatic)}. {schedule}"
    if of_the_case and (
        held := [c.name for c in problem.case.controls if c.max_operations == 0 and not c.automatic]
    ):
        yield f"The case holds {listed(held)} still: raising max_operations there may help."
    if of_the_case and problem.case.caveats:
        yield "The made-up starter figures may not suit this feeder. Try your own before you loosen a limit."


def _clashes(problem: Problem, blamed: list[Limit]) -> Iterator[str]:
    """A rule on several devices may contradict a rule of each, and then no one of those is a remedy."""

    def points(limit: Limit) -> set[tuple[str, int]]:
        return {(name, step) for name, steps in limit.points for step in steps}

    for asked in (k for k in blamed if k.source == "request" and k.rule.take in ("each", "last")):
        own = [
            k
            for k in problem.limits
            if k.source == "device" and k.column and k.series == asked.series and not asked.rule.total
            if k.side != asked.side and asked.sign * (k.value - asked.value) > 0 and points(k) & points(asked)
        ]
        if len(own) > 1:
            says = listed([f'"{k.says}"' for k in own])
            setting: dict[object, dict[object, float]] = {}
            for k in own:
                setting.setdefault(k.rule.of, {})[k.column] = asked.value
            yield (
                f"Your limit contradicts the devices' own: {says}. To loosen those instead, a spec can say "
                f'"set": {json.dumps(setting, ensure_ascii=False)}.'
            )


def _provenance(result: Result) -> list[str]:
    if not (work := result.agents) or not (accepted := work.accepted):
        is_exact = result.uncontrolled.problem.suits_distflow
        how = (
            f"as exact DistFlow{' by Ipopt' * result.by_ipopt}" if is_exact else "by successive linearisation"
        )
        engine = result.operation and result.operation.engine
        replayed = [f"Replayed in {engine} on your own network: every figure of the schedule is {engine}'s."]
        return [f"Model written by the compiler; solved {how}.", *(replayed if engine else ())]
    why = "" if result.reading.is_whole else ", since the request goes beyond a spec"
    lines = [f"Model written by the agents ({work.model}){why}; accepted at attempt {len(work.attempts)}."]
    lines += [f"  - Checked by model-written code: {measurement}" for measurement in accepted.measurements]
    if result.reading.objective_beyond:
        lines.append(f"  - Objective, as model-written code measured it: {accepted.objective:,.2f}")
    return lines


def _optimality(result: Result) -> list[str]:
    if result.bound is None or result.gap is None:
        return ["No useful lower bound is known, so a better schedule may exist."]
    weights, problem = result.reading.spec.weights, result.uncontrolled.problem
    bound = f"{figure(weights, result.bound)} {_unit(weights, problem.case)}".strip()
    line = f"Lower bound {bound}; gap {result.gap:.2%}."
    if result.status == "optimal":
        return [line]
    if result.reading.beyond:
        return [f"{line} The bound leaves out the requirements beyond the spec."]
    if result.uncontrolled.problem.movable:
        return [f"{line} The bound lets taps and capacitors stand between positions and move at will."]
    return [f"{line} The bound comes from a relaxation, and may not be reachable."]
