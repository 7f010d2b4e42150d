"""A unit is out only if the words say so of the unit itself, and of the plan rather than of a sum."""

from itertools import pairwise

from tercet_dispatch.request.tuned.building.devices import THINGS
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found


def check_outage(clause: Clause, previous: Clause | None) -> None:
    follows = previous is not None and previous.sentence == clause.sentence and previous.kind != "outage"
    if clause.says("uncounted") or (follows and clause.says("left_out_of_it")):
        raise DoubtError(clause, "it could take the unit out of service, or only out of a sum")
    if clause.says("was_so") and not any(map(clause.says, ("always", "is_still_so"))):
        raise DoubtError(clause, "it does not say whether the unit is still out")
    things = clause.of(*THINGS)
    for one, other in pairwise(things):
        between = clause.before(other).removeprefix(clause.before(one))
        is_listed = found("unit_joint", between) or other in clause.playing("spared")
        if one.kind == other.kind == "device" and one.value != other.value and not is_listed:
            raise DoubtError(clause, "it is not clear which of the units is out")
    if not things or clause.says("taken_up") or clause.playing("spared"):
        return
    if found("part_of_a_unit", clause.before(things[0])) or found("its_part", clause.after(things[-1])):
        raise DoubtError(clause, "it could be the unit that is out, or only something of the unit's")
