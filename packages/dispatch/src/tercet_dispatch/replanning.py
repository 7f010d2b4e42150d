"""The rest of an earlier plan as a spec of its own, which starts from the state that the plan has reached."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tercet_core import InputError
from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, clock, parse_clock
from tercet_dispatch.spec import Problem, Rule, Spec, parse_spec
from tercet_dispatch.spec.horizon import WHOLE_DAY
from tercet_dispatch.spec.overrides import CASE
from tercet_dispatch.spec.posing import limits_of
from tercet_dispatch.spec.quantities import QUANTITIES, SUBSTATION, SUMMED
from tercet_dispatch.spec.schema import TOTAL, Timed
from tercet_dispatch.stored import StoredRun
from tercet_dispatch.verify import Operation

Values = Mapping[str, Mapping[str, Any]]  # by device, line, control or "case", and then by column

_AT = re.compile(r"(?:(?P<day>day ?\d{1,4}|\d{4}-\d\d-\d\d)[ t])?(?P<time>.*?)(?:(?<=:\d\d)\+\d\d:\d\d)?")


def rest_of(run: StoredRun, case: Case, at: str, measured: Values) -> Spec:
    """Whatever is not `measured` is taken to have gone as planned."""
    past = _as_planned(run, case)
    problem, spec = past.problem, run.spec
    step = _step_at(problem, at)

    def remains(timed: Timed) -> bool:
        return bool(problem.during(timed)[step:].any())

    def dumped(part: Timed) -> dict[str, Any]:
        return part.model_dump(mode="json", exclude_defaults=True)

    changes = {
        word: [dumped(change) for change in given if remains(change)] for word, given in spec.set.items()
    }
    for word, values in (*_state(past, step), *_by_unit(case, measured)):
        lasting = [change for change in changes.get(word, []) if not change.keys() & {"window", "days"}]
        merged = {column: value for change in (*lasting, values) for column, value in change.items()}
        changes[word] = [merged, *(change for change in changes.get(word, []) if change not in lasting)]
    window = [clock(problem.starts[step] % DAY), (spec.window or WHOLE_DAY)[1]]
    later = {
        "window": window,
        "days": [int(problem.day[step]), spec.days[1] if spec.days else int(problem.day[-1])]
        if case.days > 1
        else None,
        "set": {word: given for word, given in changes.items() if any(given)},
        "adjust": [dumped(change) for change in spec.adjust if remains(change)],
        "island": dumped(spec.island) if spec.island and remains(spec.island) else None,
        "rules": [
            dumped(rest)
            for rule in spec.rules
            for rest in (_rest_of_rule(past, rule, step), *_first_change(past, rule, step))
            if rest
        ],
    }
    return parse_spec(spec.to_json() | later, "the new plan")


def _by_unit(case: Case, measured: Values) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """A name outranks its type, so what is given for a type goes to each of its units, before names."""
    names = {unit.name for unit in case.units}
    for word, values in sorted(measured.items(), key=lambda pair: pair[0] in names):
        if not isinstance(values, Mapping):
            raise InputError(f'set.{word}: needs columns and their values, such as {{"soc_init": 0.4}}.')
        called = case.units_called(word)
        yield from ((name, values) for name in [unit.name for unit in called] or [word])


def _as_planned(run: StoredRun, case: Case) -> Operation:
    if run.schedule is None:
        raise InputError(f"{run.name}: has no schedule to go on from.")
    if run.quotes_beyond:
        raise InputError(f"{run.name}: its request goes beyond a spec, so ask for the rest of it afresh.")
    return run.replayed(case)


def _step_at(problem: Problem, at: str) -> int:
    if problem.steps == 1:
        raise InputError(f"--at: the plan has only one step, at {problem.times[0]}, so it has no rest.")
    match = _AT.fullmatch(" ".join(at.lower().split()))
    assert match  # its `time` takes anything
    try:
        minutes = parse_clock(match["time"])
    except ValueError as error:
        raise InputError(f"--at: {error}.") from None
    is_one_day = problem.day[0] == problem.day[-1]
    day = match["day"] or f"day {problem.day[0]}" * bool(is_one_day)
    if day.startswith("day") and 1 <= int(day[3:]) <= problem.case.days:
        label = problem.case.time_label((int(day[3:]) - 1) * DAY + minutes)
    else:
        label = f"{day} {clock(minutes)}".strip()
    if twice := [time for time in problem.times if time[:-6] == label and time[-6] in "+-"]:
        raise InputError(
            f"--at: {label} comes twice as the clocks go back, so a plan cannot start there. "
            f"Take a step before {twice[0]}, or one after the repeated hour."
        )
    if label not in problem.times[1:]:
        raise InputError(
            f"--at: no later step of the plan starts at {label}. "
            f"They are every {problem.case.step_minutes} minutes: {problem.times[1]} to {problem.times[-1]}."
        )
    return problem.times.index(label)


def _state(past: Operation, step: int) -> Iterator[tuple[str, dict[str, Any]]]:
    problem = past.problem
    for device in problem.available:
        values = device.state(problem, past.devices[device.name], step)
        if kept := {
            c: v if v is None else round(float(v), 6) for c, v in values.items() if v != dict(device)[c]
        }:
            yield device.name, kept
    today = problem.day[:step] == problem.day[step]
    for control in (each for each in problem.controls if each.automatic or not each.is_fixed):
        used = past.moves(control)[:step][today].sum() + control.operations_init * today[0]
        yield (
            control.name,
            {
                "position_init": int(past.schedule.position[control.name][step - 1]),
                "operations_init": int(used),
            },
        )
    if problem.case.demand_charge:
        peak_kw = max(problem.case.peak_so_far_kw or 0, past.flow.import_kw[:step].max())
        yield CASE, {"peak_so_far_kw": round(float(peak_kw), 3)}


def _rest_of_rule(past: Operation, rule: Rule, step: int) -> Rule | None:
    """None if it binds no later step. A sum counts what has gone into it."""
    limits = [*limits_of(past.problem, rule)]
    ahead = [(limit, block) for limit in limits for block in limit.blocks if block.steps.max() >= step]
    if not ahead or rule.take not in SUMMED:
        return rule if ahead else None
    limit, block = min(ahead, key=lambda pair: pair[1].steps.min())
    if not (gone := block.steps[block.steps < step]).size:
        return rule.model_copy(update={"so_far": {}})
    table = np.array([past.series[limit.series][name] for name in block.names])
    used = np.atleast_1d(limit.taken(table, block._replace(steps=gone), past.problem.hours))
    # What was planned up to a cap may pass it by the check's tolerance.
    if rule.max is not None and (table >= 0).all():
        used = used.clip(max=rule.max)
    keys = [TOTAL] if rule.total or block.names == (SUBSTATION,) else block.names
    return rule.model_copy(
        update={"so_far": {key: x for key, x in zip(keys, used.round(3).tolist(), strict=True) if x}}
    )


def _first_change(past: Operation, rule: Rule, step: int) -> Iterator[Rule]:
    """The new plan has no step before its first, so a limit on a change of power becomes one on its level."""
    problem, quantity = past.problem, QUANTITIES[rule.quantity]
    if rule.take != "change" or rule.quantity == "soc":
        return
    names = next((b.names for k in limits_of(problem, rule) for b in k.blocks if step in b.steps), ())
    start, day = problem.starts[step] % DAY, int(problem.day[step])
    for group in [names] if rule.total and names else [(name,) for name in names]:
        before = round(float(sum(past.series[rule.quantity][name][step - 1] for name in group)), 3)
        low, high = (None if by is None else max(before + by, quantity.low) for by in (rule.min, rule.max))
        yield Rule(
            quantity=rule.quantity,
            of=group if quantity.of == "device" else None,
            total=rule.total,
            min=low,
            max=high,
            window=(clock(start), clock(min(start + problem.case.step_minutes, DAY))),
            days=(day, day) if problem.case.days > 1 else None,
        )
