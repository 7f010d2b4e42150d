"""What doing otherwise would cost. Each alternative is planned afresh."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tercet_dispatch.arrays import Indices, Positions
from tercet_dispatch.case import Control
from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.devices import Device
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.model.objectives import best
from tercet_dispatch.reasons.answers import Alternative, number
from tercet_dispatch.reasons.question import least_kw
from tercet_dispatch.reasons.solved import Solved, planned
from tercet_dispatch.solve import Explanation
from tercet_dispatch.solve.continuous import least_of, optimise
from tercet_dispatch.solve.discrete import fixed_at
from tercet_dispatch.spec import Rule, Weights, pose
from tercet_dispatch.spec.printing import cap_words
from tercet_dispatch.spec.wording import amount
from tercet_dispatch.verify import Operation, check, replay

SAME = 0.005  # of the least change in the objective that matters
NO_BETTER = 1e-4  # of the objective: two searches may differ by this much


def for_device(solved: Solved, device: Device, power: str, steps: Indices) -> Iterator[Alternative]:
    x = {name: abs(values[steps]).max() for name, values in solved.operation.devices[device.name].items()}
    name, small = device.name, least_kw(device)
    if not solved.is_whole:
        yield from _under_the_spec_alone(solved, device, power, steps)
    elif power == "q_kvar" and x[power] > small:
        yield _ruled(solved, f"With {name} at 0 kvar", steps, quantity=power, of=name, min=0, max=0)
    elif solved.ranks[0].may_stop(device):
        state, bound = ("off", {"max": 0}) if x["on"] else ("on", {"min": 1})
        yield _ruled(solved, f"With {name} {state}", steps, quantity="on", of=name, **bound)
    elif x.get("curtailed_kw", 0) > small:
        yield _ruled(solved, f"With {name} not curtailed", steps, quantity="curtailed_kw", of=name, max=0)
    elif x[power] > small:
        yield _ruled(solved, f"With {name} at 0 kW", steps, quantity=power, of=name, min=0, max=0)


def for_control(solved: Solved, control: Control, steps: Indices) -> Iterator[Alternative]:
    """One position either way, with the devices set again around it."""
    schedule, problem = solved.operation.schedule, replace(solved.problem, near=solved.operation.schedule)

    def around(position: Positions) -> Operation | None:
        point = optimise(problem, best, fixed_at(position), solved.ranks[0].m.decided)
        return point.operation if point else None

    before = around(schedule.position) or solved.operation
    for way in (1, -1):
        path = schedule.position[control.name].copy()
        path[steps] += way
        if not control.position_min <= path[steps[0]] <= control.position_max:
            yield Alternative(f"That is its {'highest' if way > 0 else 'lowest'} position.")
            continue
        words, position = f"At position {path[steps[0]]} then", {**schedule.position, control.name: path}
        after = around(position) or replay(problem, replace(schedule, position=position))
        if broken := [finding for finding in check(after).limits if not finding.passed]:
            says = f'"{broken[0].what}" breaks ({broken[0].worst_words})'
            yield Alternative(f"{words}, {says}, and no set-points were found that make up for it.")
            continue
        found = _compared(solved, words, before, after)
        if control.max_operations is not None and not check(after).passed:
            says = f"{found.says} It would break its cap: it {cap_words(control.max_operations)}."
            found = replace(found, says=says)
        yield found


def _ruled(solved: Solved, words: str, steps: Indices, **bounds: Any) -> Alternative:
    problem, words = solved.problem, f"{words} then"
    day, (first, last) = int(problem.day[steps[0]]), (problem.starts[t] % DAY for t in steps[[0, -1]])
    window = clock(first), clock(min(last + problem.case.step_minutes, DAY))
    rule = Rule(window=window, days=(day, day) if problem.case.days > 1 else None, **bounds)
    spec = problem.spec.model_copy(update={"rules": (*problem.spec.rules, rule)})
    try:
        other = planned(replace(pose(solved.case, spec), found=problem.found, near=solved.operation.schedule))
    except PlanningError:
        return Alternative(f"{words}, no schedule was found.")
    if not isinstance(other, Explanation):
        found = _compared(solved, words, solved.operation, other)
        is_better = solved.operation.objective - other.objective > _noise(other, problem.spec.weights)
        return replace(found, says=found.says + " The run's own search missed that." * is_better)
    known = {limit.says for limit in problem.limits}
    remedy = min(other.remedies, key=lambda remedy: remedy.limit.says not in known)
    return Alternative(f"{words}, no schedule {'exists' if other.proven else 'was found'}. {remedy}")


def _compared(solved: Solved, words: str, before: Operation, after: Operation) -> Alternative:
    """Objective by objective, as far as the first that changes."""
    changes = []
    for weights in (rank.weights for rank in solved.ranks):
        extra = after.value(weights) - before.value(weights)
        is_same = -_noise(before, weights) <= extra < SAME * least_of(weights)
        change = (
            "adds nothing to"
            if is_same
            else f"adds {number(extra)} to"
            if extra > 0
            else f"saves {number(-extra)} in"
        )
        changes.append(f"{change} {solved.label(weights)}")
        if not is_same:
            break
    says = f"{words}, planning afresh {', and '.join(changes)}."
    return Alternative(says, after.objective - before.objective)


def _noise(operation: Operation, weights: Weights) -> float:
    return NO_BETTER * max(abs(operation.value(weights)), least_of(weights))


def _under_the_spec_alone(
    solved: Solved, device: Device, power: str, steps: Indices
) -> Iterator[Alternative]:
    if isinstance(other := planned(solved.problem), Operation):
        mean = round(float(other.devices[device.name][power][steps].mean()), 1)
        found = _compared(solved, "Under the spec alone", solved.operation, other)
        there = (
            f" {device.name} then averages {amount(mean, 'kW' if power == 'p_kw' else 'kvar')} at that time."
        )
        yield replace(found, says=found.says + there)
