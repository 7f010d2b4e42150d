"""Any network: linearise the power flow at a schedule, solve for a better one, and go on until the two agree.

Each round is a small convex program in the devices' variables. The result is a local optimum, with no bound.
"""

from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.assembly import Model, Switches
from tercet_dispatch.model.distflow import Ranges
from tercet_dispatch.model.linearised import OF_FEEDER, Linearised
from tercet_dispatch.model.objectives import Aim, Goal
from tercet_dispatch.model.stretching import least_stretch
from tercet_dispatch.solve.curvature import Worth, curvature
from tercet_dispatch.solve.interior import Bend, Optimum
from tercet_dispatch.solve.pairs import minimise_apart
from tercet_dispatch.solve.slopes import Flows, Inputs, powers_of, values_of
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify import Schedule
from tercet_dispatch.verify.baseline import SHARES_OF_SUPPORT, supporting

MOST_ROUNDS, PATIENT_ROUNDS = 40, 12
MOST_RESTORATIONS, MOST_HALVINGS = 2, 8
FIRST_DAMPING, FIRMER = 1e-5, 6.0  # of the objective's largest term, for a move by the problem's base
USUAL_POSITIONS = 8
CLOSE = 1e-4  # of the problem's base: how well import and losses are foreseen, where no limit needs better


class Round(NamedTuple):
    m: Model
    goal: Goal
    found: Optimum


def settle(problem: Problem, aim: Aim, ranges: Ranges, decided: Switches | None) -> Round | None:
    """None if the linearised limits cannot be met, even from the schedule that comes nearest."""
    loose = tuple((name, "position") for name, (low, high) in ranges.items() if (low < high).any())
    search, restorations = _Search(problem, (*powers_of(problem), *loose), ranges, decided), 0
    for number in range(MOST_ROUNDS if search.start() else 0):
        if done := search.solve(aim):
            if search.move(done, is_late=number >= PATIENT_ROUNDS):
                return done._replace(found=replace(done.found, bound=-np.inf))
            continue
        # Far from the solution, the slopes may hold no schedule though the network does.
        search.worth, restorations = None, restorations + 1
        if restorations > MOST_RESTORATIONS or not (done := search.solve(least_stretch)):
            break
        search.move(done, is_late=False)
        search.worth = None
    return None


class _Search:
    def __init__(self, problem: Problem, inputs: Inputs, ranges: Ranges, decided: Switches | None) -> None:
        self.problem, self.inputs, self.ranges, self.decided = problem, inputs, ranges, decided
        self.unit = np.array(
            [USUAL_POSITIONS if what == "position" else problem.base_kva for _, what in inputs]
        )
        self.damping, self.strides = np.full(problem.steps, FIRST_DAMPING), np.full(problem.steps, np.inf)
        self.visited: list[Series] = []
        self.flows: list[Flows] = []  # for each corner
        self.worth: list[Worth] | None = None

    def start(self) -> bool:
        """From a known schedule, or the devices left alone, or their holding up a voltage that fails."""
        problem = self.problem
        for schedule in filter(
            None, chain([problem.near], (supporting(problem, share) for share in (0, *SHARES_OF_SUPPORT)))
        ):
            position: Any = {
                name: path.clip(*self.ranges[name])
                for name, path in problem.positions(schedule.position).items()
            }
            if not self._stand_at(replace(schedule, position=position)).any():
                return True
        return False

    def solve(self, aim: Aim) -> Round | None:
        slopes = {flows.corner: flows.slopes(self.inputs) for flows in self.flows}
        m = Model(
            self.problem,
            lambda m, corner: Linearised(m, slopes[corner], self.ranges, self.visited),
            self.decided,
        )
        goal, networks = aim(m), _networks(m)
        if self.worth is None:  # no multipliers are known, but the objective's own slopes are near them
            slope: Any = np.bincount(goal.minimised.variable, goal.minimised.coefficient, m.count)
            self.worth = [[(d, -slope[d.variables.variable]) for d in each.defined] for each in networks]
        blocks = float(m.size_of(goal.minimised)) * self.damping[:, None, None] * np.diag(1.0 / self.unit**2)
        blocks += sum(map(curvature, slopes.values(), self.worth))
        variables = networks[0].inputs.variable.reshape(-1, self.problem.steps).T
        rows, columns = map(np.ravel, np.broadcast_arrays(variables[:, :, None], variables[:, None]))
        bend = Bend(sparse.coo_array((blocks.ravel(), (rows, columns)), (m.count,) * 2), m.columns[2].copy())
        if (found := minimise_apart(m, goal.minimised, bend)) is None:
            return None
        self.worth = [[(d, found.multipliers[d.equations]) for d in each.defined] for each in networks]
        return Round(m, goal, found)

    def move(self, done: Round, is_late: bool) -> bool:
        """Go to a round's schedule, and say whether the power flow there is as the round foresaw."""
        networks, schedule = _networks(done.m), self.flows[0].schedule
        before, at = values_of(schedule, self.inputs), networks[0].inputs.at(done.found.x)
        self.visited.append(before)
        for _ in range(MOST_HALVINGS):
            if not (collapsed := self._stand_at(_with(schedule, self.inputs, at))).any():
                break
            at[:, collapsed] = (at + before)[:, collapsed] / 2
        else:
            self._stand_at(schedule)
            self.damping *= FIRMER**2
            return False
        is_off = np.any(
            [_is_off(*pair, done.found.x) for pair in zip(networks, self.flows, strict=True)], axis=0
        )
        # Where a step's moves do not shrink, some curvature is missing, and damping stands in for it.
        strides = np.linalg.norm((at - before) / self.unit[:, None], axis=0)
        self.damping[is_off & (is_late | (strides > self.strides / 2))] *= FIRMER
        self.strides = strides
        return not is_off.any()

    def _stand_at(self, schedule: Schedule) -> Any:
        """Returns the steps that collapse there."""
        nears: list[Any] = self.flows or [None] * len(self.problem.corners)
        self.flows = [
            Flows(self.problem, schedule, *pair) for pair in zip(self.problem.corners, nears, strict=True)
        ]
        return np.isnan([flows.values["import_kw"][0] for flows in self.flows]).any(axis=0)


def _networks(m: Model) -> list[Linearised]:
    return [network for network in m.networks if isinstance(network, Linearised)]


def _with(schedule: Schedule, inputs: Inputs, at: Series) -> Schedule:
    parts: dict[str, Any] = {what: dict(getattr(schedule, what)) for _, what in inputs}
    for (name, what), values in zip(inputs, at.copy(), strict=True):
        parts[what][name] = values
    return replace(schedule, **parts)


def _is_off(network: Linearised, flows: Flows, x: Series) -> Any:
    """By step: whether a limit is further past than was foreseen, or the exchange is not as was foreseen."""
    problem = network.m.problem
    is_limited = problem.ceilings or any(limit.quantity.of == "feeder" for limit in problem.limits)
    enough = min(CLOSE * problem.base_kva, UNITS["kW"].tolerance / 4 if is_limited else np.inf)
    is_off = np.any(
        [abs(flows.values[name][0] - getattr(network, name).at(x)) > enough for name in OF_FEEDER], axis=0
    )
    for limit, among, covered, steps, value in network.watched:
        foreseen = np.zeros(problem.steps)
        np.maximum.at(foreseen, steps, limit.sign * (value.at(x) - limit.value))
        past = (limit.sign * (flows.values[limit.series][among][:, covered] - limit.value)).max(axis=0)
        is_off[covered] |= past > foreseen[covered] + UNITS[limit.unit].tolerance / 2
    return is_off
