"""The schedule that comes nearest to limits that cannot be met, and which of them hold it back."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from tercet_dispatch.model.assembly import Switches
from tercet_dispatch.model.objectives import WEIGHT
from tercet_dispatch.model.stretching import least_stretch
from tercet_dispatch.solve.continuous import optimise
from tercet_dispatch.solve.discrete import reach, whole_points
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Operation

LOOSE_PULL = 0.02


@dataclass(frozen=True)
class Stretched:
    operation: Operation
    decided: Switches
    in_conflict: list[int]  # the elastic limits that hold the solution back, strongest first


def stretch(problem: Problem, elastic: Collection[int]) -> Stretched | None:
    """`elastic` indexes the problem's limits. None if stretching those is not enough."""
    aim = partial(least_stretch, elastic=elastic)
    if (loose := optimise(problem, aim, reach(problem))) is None:
        return None
    points = whole_points(problem, loose, aim, partial(optimise, problem, aim))
    best = min((point for point in points if point.operation), key=lambda point: point.value, default=None)
    if best is None or best.operation is None:
        return None
    pulls = {index: max(pull, loose.pulls[index]) for index, pull in best.pulls.items()}
    # A limit on whole-numbered decisions may hold a schedule back with no pull to show for it.
    counts = {index for index in pulls if problem.limits[index].series in ("on", "starts")}
    in_conflict = [index for index, pull in pulls.items() if pull > LOOSE_PULL * WEIGHT or index in counts]
    return Stretched(best.operation, best.decided, sorted(in_conflict, key=lambda index: -pulls[index]))
