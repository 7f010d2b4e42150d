"""A result in words and one table, for the terminal, the report and Prefect."""

from collections.abc import Iterable, Iterator

from tercet_core.markdown import escape_markdown
from tercet_core.terminal import without_controls
from tercet_dispatch.case import Case
from tercet_dispatch.request import Reading
from tercet_dispatch.result import Result
from tercet_dispatch.solve import Explanation
from tercet_dispatch.spec import Objective, Problem
from tercet_dispatch.spec.wording import OBJECTIVES, assumed, listed, objective_words, understood
from tercet_dispatch.verify import Operation, check

MOST_REMEDIES = 8

_DECIMALS: dict[Objective, int] = {
    "cost": 2,
    "loss": 1,
    "peak_import": 1,
    "curtailment": 1,
    "voltage_deviation": 5,
}


def as_text(result: Result) -> str:
    parts = [reading_text(result.reading, result.uncontrolled.problem), "\n".join(verdict(result))]
    if result.operation:
        rows = [("", "Uncontrolled", "Schedule"), *comparison(result)]
        width = max(len(label) for label, _, _ in rows)
        parts.append(
            "\n".join(f"  {label:{width}}  {before:>12}  {after:>12}" for label, before, after in rows)
        )
    parts.append(f"Report: {result.folder / 'report.html'}")
    return without_controls("\n\n".join(parts))


def as_markdown(result: Result) -> str:
    def items(lines: Iterable[str]) -> str:
        return "\n".join(f"- {escape_markdown(line)}" for line in lines)

    reading, problem = result.reading, result.uncontrolled.problem
    first, *rest = verdict(result)
    parts = [f"### {escape_markdown(first)}", items(line.removeprefix("  - ") for line in rest)]
    if result.operation:
        rows = [("", "Uncontrolled", "Schedule"), ("---", "---:", "---:"), *comparison(result)]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    parts += [
        f"**Understood** by {escape_markdown(reading.reader)}",
        items(understood_lines(reading, problem)),
    ]
    parts += ["**Assumed**", items(assumed_lines(reading, problem))]
    return "\n\n".join([*parts, f"Report: {escape_markdown(str(result.folder.resolve() / 'report.html'))}"])


def reading_text(reading: Reading, problem: Problem) -> str:
    heading = f"Understood by {reading.reader}:" if reading.request else "The spec says:"
    lines = [heading, *(f"  - {line}" for line in understood_lines(reading, problem))]
    return "\n".join([*lines, "Assumed:", *(f"  - {line}" for line in assumed_lines(reading, problem))])


def understood_lines(reading: Reading, problem: Problem) -> list[str]:
    objective, *rest = understood(problem)
    if reading.objective_beyond:
        objective = f'Objective beyond a spec: "{reading.objective_beyond}"'
    return [objective, *rest, *(f'Beyond a spec: "{quote}"' for quote in reading.beyond)]


def assumed_lines(reading: Reading, problem: Problem) -> list[str]:
    return [*reading.notes, *assumed(problem)]


def verdict(result: Result) -> list[str]:
    """The headline, then what backs it."""
    if explanation := result.explanation:
        lines = [f"  - {remedy}" for remedy in explanation.remedies[:MOST_REMEDIES]]
        if more := len(explanation.remedies) - len(lines):
            lines.append(f"  - And {more} more, which result.json lists.")
        return [explanation.headline, explanation.advice, *lines, *_hints(result, explanation)]
    if result.check is None:
        return [
            "The agents wrote no program that passed the checks.",
            result.agents.failure_words if result.agents else "",
        ]
    count = len(result.check.limits) + len(result.check.devices)
    return [
        f"Schedule confirmed by AC power flow: all {count} limits hold.",
        *_provenance(result),
        *_optimality(result),
    ]


def headline(result: Result) -> str:
    """For a list of runs."""
    case, first = result.uncontrolled.problem.case.name, verdict(result)[0]
    if result.objective is None or result.reading.objective_beyond:
        return f"{case}: {first}"
    objective = result.reading.spec.objective
    label = _label(objective, result.uncontrolled.problem.case)
    return f"{case}: {label} {figure(objective, result.objective)}, confirmed by AC power flow"


def comparison(result: Result) -> list[tuple[str, str, str]]:
    """Each figure without control (PV and wind at forecast, all else off), and under the schedule."""
    case, before = result.uncontrolled.problem.case, _figures(result.uncontrolled)
    if result.uncontrolled.collapsed:
        before = dict.fromkeys(before, "collapses")
    after = _figures(result.operation) if result.operation else dict.fromkeys(before, "")
    minimised = (
        _label(result.reading.spec.objective, case)
        if result.operation and not result.reading.objective_beyond
        else None
    )
    return [(label + ", minimised" * (label == minimised), before[label], after[label]) for label in before]


def figure(objective: Objective, value: float) -> str:
    return f"{round(value, _DECIMALS[objective]) + 0:,.{_DECIMALS[objective]}f}"


def _label(objective: Objective, case: Case) -> str:
    name, unit = objective_words(objective, case), OBJECTIVES[objective][1]
    return name[0].upper() + name[1:] + (f" ({unit})" if unit else "")


def _figures(operation: Operation) -> dict[str, str]:
    problem = operation.problem
    moves = sum(operation.moves(control).sum() for control in problem.movable)
    return {
        **{_label(name, problem.case): figure(name, value) for name, value in operation.objectives.items()},
        "Lowest voltage (p.u.)": f"{operation.flow.voltage.min():.4f}",
        "Highest voltage (p.u.)": f"{operation.flow.voltage.max():.4f}",
        **({"Tap and capacitor operations": f"{moves:,.0f}"} if problem.movable else {}),
        "Limits broken (points in time and place)": f"{sum(f.violations for f in check(operation).limits):,}",
    }


def _hints(result: Result, explanation: Explanation) -> Iterator[str]:
    """What to do where the trouble lies in the case, and not in the request."""
    problem, before = result.uncontrolled.problem, result.uncontrolled
    of_the_case = [remedy for remedy in explanation.remedies if remedy.limit.source != "request"]
    if band := {remedy.limit.side: remedy.nearest for remedy in of_the_case if remedy.limit.source == "band"}:
        low, high = before.flow.voltage.min(), before.flow.voltage.max()
        if low < problem.case.voltage_min or high > problem.case.voltage_max:
            yield f"The feeder is outside its band without control too, at {low:.4f} to {high:.4f} p.u."
        said = " and ".join(f"at {'least' if side == 'min' else 'most'} {pu:g}" for side, pu in band.items())
        keys = " and ".join(f"voltage_{side}" for side in band)
        yield f'To plan as it is, add "Keep voltage {said}" to the request, or change {keys} in the case.'
    if any(remedy.limit.source == "rating" for remedy in of_the_case):
        yield "A request cannot loosen a rating. If one is wrong, change it in the case."
    if of_the_case and (held := [c.name for c in problem.case.controls if c.max_operations == 0]):
        yield f"The case holds {listed(held)} still: raising max_operations there may help."
    if of_the_case and problem.case.caveats:
        yield "The made-up starter figures may not suit this feeder. Try your own before you loosen a limit."


def _provenance(result: Result) -> list[str]:
    if not (work := result.agents) or not (accepted := work.accepted):
        return [f"Model written by the compiler; solved as exact DistFlow{' by Ipopt' * result.by_ipopt}."]
    why = "" if result.reading.is_whole else ", since the request goes beyond a spec"
    lines = [f"Model written by the agents ({work.model}){why}; accepted at attempt {len(work.attempts)}."]
    lines += [f"  - Checked by model-written code: {measurement}" for measurement in accepted.measurements]
    if result.reading.objective_beyond:
        lines.append(f"  - Objective, as model-written code measured it: {accepted.objective:,.2f}")
    return lines


def _optimality(result: Result) -> list[str]:
    if result.bound is None or result.gap is None:
        return ["No lower bound is known, so a better schedule may exist."]
    objective = result.reading.spec.objective
    bound = f"{figure(objective, result.bound)} {OBJECTIVES[objective][1]}".strip()
    line = f"Lower bound {bound}; gap {result.gap:.2%}."
    if result.status == "optimal":
        return [line]
    if result.reading.beyond:
        return [f"{line} The bound leaves out the requirements beyond the spec."]
    if result.uncontrolled.problem.movable:
        return [f"{line} The bound lets taps and capacitors stand between positions and move at will."]
    return [f"{line} The bound comes from a relaxation, and may not be reachable."]
