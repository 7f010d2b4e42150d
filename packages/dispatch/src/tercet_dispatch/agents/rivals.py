"""Other schedules to hold against the agents' one: if any meets the request and does better, theirs is poor.

The compiler's schedule is the best that ignores the requirements beyond the spec. Steps toward it, for all
devices or for one kind at a time, expose a schedule that gave up more than those requirements ask.
"""

from collections.abc import Iterator

from tercet_dispatch.solve import carry_out
from tercet_dispatch.verify import Operation, check

SHARES = (1.0, 0.3, 0.1)


def rivals(theirs: Operation, compiled: Operation) -> Iterator[Operation]:
    """Those that pass the AC check, starting with the compiler's own."""
    problem = theirs.problem
    everything = {(key, device.name) for key in ("p_kw", "q_kvar") for device in problem.available}
    by_type = [
        {("p_kw", device.name) for device in problem.available if device.type == kind}
        for kind in dict.fromkeys(device.type for device in problem.available if device.p_max_kw)
    ]
    reactive = {(key, name) for key, name in everything if key == "q_kvar"}
    yield compiled
    for moved in filter(None, (everything, *by_type, reactive)):
        for share in SHARES[1:] if moved is everything else SHARES:
            blend = {key: dict(getattr(theirs.schedule, key)) for key in ("p_kw", "q_kvar")}
            for key, name in moved:
                toward = getattr(compiled.schedule, key)[name]
                blend[key][name] = (1 - share) * blend[key][name] + share * toward
            if (rival := carry_out(problem, blend, theirs.schedule.position, theirs.schedule.on)) and check(
                rival
            ).passed:
                yield rival
