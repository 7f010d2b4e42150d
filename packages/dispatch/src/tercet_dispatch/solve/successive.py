"""Any network: linearise the power flow at a schedule, solve for a better one, and go on until the two agree.

Each round is a small convex program in the devices' variables. The result is a local optimum, with no bound.
"""

from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.assembly import Model, Ranges, Switches
from tercet_dispatch.model.linearised import OF_FEEDER, Inputs, Linearised
from tercet_dispatch.model.objectives import Aim, Goal
from tercet_dispatch.model.stretching import least_stretch
from tercet_dispatch.solve.curvature import Worth, curvature
from tercet_dispatch.solve.interior import Bend, Optimum
from tercet_dispatch.solve.linearisation import Linearisation
from tercet_dispatch.solve.pairs import minimise_apart
from tercet_dispatch.solve.slopes import powers_of
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.quantities import QUANTITIES, UNITS
from tercet_dispatch.verify import Schedule
from tercet_dispatch.verify.baseline import SHARES_OF_SUPPORT, supporting

MOST_ROUNDS, PATIENT_ROUNDS = 40, 12
MOST_RESTORATIONS, MOST_RETREATS, MOST_HALVINGS = 2, 2, 8
FIRST_DAMPING, FIRMER = 1e-5, 6.0  # of the objective's largest term, for a move by the problem's base
USUAL_POSITIONS = 8
NEAR = 0.05  # of each input's range: a step that has moved less keeps its slopes
CLOSE = 1e-4  # of the objective: how well the last round must foresee it
SMALLEST_MOVE = 1e-4  # of the problem's base: less than this teaches nothing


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
            if search.move(done, is_late=number >= PATIENT_ROUNDS) and not search.backs_off():
                return done._replace(found=replace(done.found, bound=-np.inf))
            continue
        # Far from the solution, the slopes may hold no schedule though the network does.
        search.forget()
        if (restorations := restorations + 1) > MOST_RESTORATIONS or not (
            done := search.solve(least_stretch)
        ):
            break
        search.move(done, is_late=False)
        search.forget()
    return None


class _Search:
    def __init__(self, problem: Problem, inputs: Inputs, ranges: Ranges, decided: Switches | None) -> None:
        self.problem, self.inputs, self.ranges, self.decided = problem, inputs, ranges, decided
        self.unit = np.array(
            [USUAL_POSITIONS if what == "position" else problem.base_kva for _, what in inputs]
        )
        self.damping, self.retreats = FIRST_DAMPING, 0
        self.corners = {corner: Linearisation(problem, inputs, corner) for corner in problem.corners}
        self.sloped_at = np.full((len(inputs), problem.steps), np.inf)  # where each step's slopes were taken
        self.near = NEAR * np.array([np.ptp(_ends(problem, ranges, *each)) for each in inputs]).reshape(-1, 1)
        self.learnt = np.zeros((problem.steps, len(inputs), len(inputs)))  # curvature that moves have shown
        self.visited: list[Series] = []
        self.worth: list[Worth] | None = None

    def start(self) -> bool:
        """From a known schedule, or the devices left alone, or their holding up a voltage that fails."""
        problem = self.problem
        supported = (supporting(problem, share) for share in (0, *SHARES_OF_SUPPORT))
        for schedule in filter(None, chain([problem.near], supported)):
            position: Any = {
                name: path.clip(*self.ranges[name])
                for name, path in problem.positions(schedule.position).items()
            }
            if not self._stand_at(replace(schedule, position=position)).any():
                return True
        return False

    def forget(self) -> None:
        """Worth and curvature belong to one aim."""
        self.worth, self.learnt[:], self.sloped_at[:] = None, 0, np.inf

    def solve(self, aim: Aim) -> Round | None:
        at = self.schedule.values(self.inputs)
        afresh = (abs(at - self.sloped_at) > self.near).any(axis=0)
        self.sloped_at[:, afresh] = at[:, afresh]
        slopes = {corner: flows.slopes(afresh) for corner, flows in self.corners.items()}
        m = Model(
            self.problem,
            lambda m, corner: Linearised(m, slopes[corner], self.ranges, self.visited),
            self.decided,
        )
        goal, networks = aim(m), _networks(m)
        if self.worth is None:  # no multipliers are known, but the objective's own slopes are near them
            slope: Any = np.bincount(goal.minimised.variable, goal.minimised.coefficient, m.count)
            self.worth = [[(d, -slope[d.variables.variable]) for d in each.defined] for each in networks]
        damping = float(m.size_of(goal.minimised)) * self.damping * np.diag(1.0 / self.unit**2)
        blocks = self._curvature(networks) + damping
        variables = networks[0].inputs.variable.reshape(-1, self.problem.steps).T
        rows, columns = map(np.ravel, np.broadcast_arrays(variables[:, :, None], variables[:, None]))
        bend = Bend(sparse.coo_array((blocks.ravel(), (rows, columns)), (m.count,) * 2), np.zeros(m.count))
        bend.centre[variables] = self.sloped_at.T
        if (found := minimise_apart(m, goal.minimised, bend)) is None:
            return None
        self.worth = [[(d, found.multipliers[d.equations]) for d in each.defined] for each in networks]
        return Round(m, goal, found)

    def move(self, done: Round, is_late: bool) -> bool:
        """Go to a round's schedule, and say whether the power flow there is as the round foresaw."""
        networks, schedule = _networks(done.m), self.schedule
        before, at = schedule.values(self.inputs), networks[0].inputs.at(done.found.x)
        self.visited.append(before)
        for _ in range(MOST_HALVINGS):
            if not (collapsed := self._stand_at(_with(schedule, self.inputs, at))).any():
                break
            at[:, collapsed] = (at + before)[:, collapsed] / 2
        else:
            self._stand_at(schedule)
            self.damping *= FIRMER**2
            return False
        pairs, x = [*zip(networks, self.corners.values(), strict=True)], done.found.x
        is_off = np.any([_is_off(*pair, x) for pair in pairs], axis=0)
        unforeseen = np.sum([_unforeseen(*pair, done.found) for pair in pairs], axis=0)
        moves, is_fresh = (at - before).T, (before == self.sloped_at).all(axis=0)
        allowed = np.einsum("ti,tij,tj->t", moves, self._curvature(networks), moves) / 2
        if len(self.visited) > 1:  # the first move is too long to teach anything about the solution
            self._learn(moves, (unforeseen - allowed).clip(0) * is_fresh)
        if is_late:
            self.damping *= FIRMER
            self.sloped_at[:] = np.inf
        scale = max(abs(done.goal.minimised.at(x)), done.m.size_of(done.goal.minimised) / 10)
        return not is_off.any() and (is_late or np.maximum(abs(unforeseen), allowed).sum() < CLOSE * scale)

    def backs_off(self) -> bool:
        """Near a voltage at which a load jumps there are two power flows, and a replay may find the other.

        The limits on voltage then move in by as much as the two differ.
        """
        problem, tolerance = self.problem, UNITS["p.u."].tolerance
        if self.retreats == MOST_RETREATS or not problem.case.circuit.loads.has_jumps:
            return False
        apart = np.array(
            [
                Linearisation(problem, (), corner).stand_at(self.schedule).values["voltage"]
                - flows.values["voltage"]
                for corner, flows in self.corners.items()
            ]
        )
        if not abs(apart).max() > tolerance:
            return False
        limits = (
            k.moved_to(k.value - k.sign * ((k.sign * apart).max() + tolerance))
            if k.series == "voltage"
            else k
            for k in problem.limits
        )
        self.problem, self.retreats = replace(problem, limits=tuple(limits)), self.retreats + 1
        return True

    def _curvature(self, networks: list[Linearised]) -> Series:
        return sum(map(curvature, (each.slopes for each in networks), self.worth or ()), self.learnt)

    def _learn(self, moves: Series, missing: Series) -> None:
        """Where a move cost more than the curvature allowed for, add what is missing along that move."""
        way = moves / self.unit**2
        way /= (way * moves).sum(axis=1, keepdims=True) + SMALLEST_MOVE**2
        self.learnt += 2 * missing[:, None, None] * way[:, :, None] * way[:, None]

    def _stand_at(self, schedule: Schedule) -> Any:
        """Returns the steps that collapse there."""
        self.schedule = schedule
        imports = [flows.stand_at(schedule).values["import_kw"][0] for flows in self.corners.values()]
        return np.isnan(imports).any(axis=0)


def _ends(problem: Problem, ranges: Ranges, name: str, what: str) -> Series:
    if what == "position":
        return np.array(ranges[name])
    return np.array(problem.ratings[name][:2] if what == "p_kw" else problem.ratings[name][2:4])


def _networks(m: Model) -> list[Linearised]:
    return [network for network in m.networks if isinstance(network, Linearised)]


def _with(schedule: Schedule, inputs: Inputs, at: Series) -> Schedule:
    parts: dict[str, Any] = {what: dict(getattr(schedule, what)) for _, what in inputs}
    for (name, what), values in zip(inputs, at.copy(), strict=True):
        parts[what][name] = values
    return replace(schedule, **parts)


def _unforeseen(network: Linearised, flows: Linearisation, found: Optimum) -> Series:
    """By step: how far the power flow is from its tangents, at what each quantity is worth."""
    total = np.zeros(network.m.problem.steps)
    for name, rows, steps, variables, equations in network.defined:
        off = flows.values[name][rows, steps] - variables.at(found.x)
        np.add.at(total, steps, -found.multipliers[equations] * off)
    return total


def _is_off(network: Linearised, flows: Linearisation, x: Series) -> Any:
    """By step: whether a limit is further past than was foreseen, or may be."""
    problem = network.m.problem
    is_off = np.zeros(problem.steps, dtype=bool)
    if problem.ceilings or any(limit.quantity.of == "feeder" for limit in problem.limits):
        for name in OF_FEEDER:
            is_off |= abs(flows.values[name][0] - getattr(network, name).at(x)) > UNITS["kW"].tolerance / 4
    for name, rows, steps, variables, _ in network.defined if problem.added else ():
        if name in OF_FEEDER or (problem.added and problem.added.names(name)):
            off = abs(flows.values[name][rows, steps] - variables.at(x))
            is_off[steps[off > UNITS[QUANTITIES[name].unit].tolerance / 4]] = True
    for limit, among, covered, steps, value in network.watched:
        foreseen = np.zeros(problem.steps)
        np.maximum.at(foreseen, steps, limit.sign * (value.at(x) - limit.value))
        past = (limit.sign * (flows.values[limit.series][np.ix_(among, covered)] - limit.value)).max(axis=0)
        is_off[covered] |= past > foreseen[covered] + UNITS[limit.unit].tolerance / 2
    return is_off
