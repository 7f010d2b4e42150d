"""The rest of an earlier plan as a spec of its own, which starts from the state that the plan has reached."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tercet_core import InputError
from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, clock, parse_clock
from tercet_dispatch.spec import Problem, Rule, Spec, parse_spec, pose
from tercet_dispatch.spec.horizon import WHOLE_DAY
from tercet_dispatch.spec.overrides import CASE
from tercet_dispatch.spec.posing import TOTAL, limits_of
from tercet_dispatch.spec.quantities import SUBSTATION, SUMMED
from tercet_dispatch.spec.schema import Timed
from tercet_dispatch.stored import StoredRun
from tercet_dispatch.verify import Operation, replay

Values = Mapping[str, Mapping[str, Any]]  # by device, line, control or "case", and then by column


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
    for word, values in (*_state(past, step), *measured.items()):
        lasting = [change for change in changes.get(word, []) if not change.keys() & {"window", "days"}]
        merged = {column: value for change in (*lasting, values) for column, value in change.items()}
        changes[word] = [merged, *(change for change in changes.get(word, []) if change not in lasting)]
    for (
        word
    ) in measured:  # a name outranks its type, so what was measured for a type goes to each of its units
        for unit in problem.case.devices_called(word):
            changes.setdefault(unit.name, [{}])[0].update({**measured[word], **measured.get(unit.name, {})})
    window = [clock(problem.starts[step] % DAY), (spec.window or WHOLE_DAY)[1]]
    later = {
        "window": window,
        "days": [int(problem.day[step]), spec.days[1] if spec.days else int(problem.day[-1])]
        if case.days > 1
        else None,
        "set": {word: given for word, given in changes.items() if any(given)},
        "adjust": [dumped(change) for change in spec.adjust if remains(change)],
        "island": dumped(spec.island) if spec.island and remains(spec.island) else None,
        "rules": [dumped(rest) for rule in spec.rules if (rest := _rest_of_rule(past, rule, step))],
    }
    return parse_spec(spec.to_json() | later, "the new plan")


def _as_planned(run: StoredRun, case: Case) -> Operation:
    place, schedule = run.folder.path, run.schedule
    if schedule is None:
        raise InputError(f"{place}: has no schedule to go on from.")
    if any(line.startswith(("Beyond a spec", "Objective beyond")) for line in run.result["understood"]):
        raise InputError(f"{place}: its request goes beyond a spec, so ask for the rest of it afresh.")
    problem = pose(case, run.spec, str(place / "spec.json"))
    if problem.times != schedule.times:
        raise InputError(
            f"{case.folder}: its steps are no longer those of {place}, {schedule.times[0]} to "
            f"{schedule.times[-1]}. Keep the past rows of the profiles, and update the rest."
        )
    idle = {device.name: np.zeros(problem.steps) for device in case.devices}
    position = {c.name: schedule.position[c.name] for c in case.controls if c.name in schedule.position}
    return replay(
        problem,
        replace(schedule, p_kw=idle | schedule.p_kw, q_kvar=idle | schedule.q_kvar, position=position),
    )


def _step_at(problem: Problem, at: str) -> int:
    day, _, time = " ".join(at.split()).rpartition(" ") if at.strip()[-1:].isdigit() else ("", "", at)
    try:
        label = f"{day} {clock(parse_clock(time))}".strip()
    except ValueError as error:
        raise InputError(f"--at: {error}.") from None
    if label not in problem.times[1:]:
        steps = f"{problem.times[1]} to {problem.times[-1]}" if problem.steps > 1 else "none"
        raise InputError(
            f"--at: no later step of the plan starts at {label}. "
            f"They are every {problem.case.step_minutes} minutes: {steps}."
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
    for control in problem.movable:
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
