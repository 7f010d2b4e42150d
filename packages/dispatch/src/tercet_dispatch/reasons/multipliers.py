"""What each limit and each kW is worth at a schedule.

The model is linearised there, with its whole-numbered decisions held, and solved. At an optimum, that program
has the exact model's multipliers. So any stored schedule can be priced, whichever formulation found it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Indices, Series
from tercet_dispatch.devices import Device
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.model.algebra import Expression
from tercet_dispatch.model.assembly import Model, on_switch
from tercet_dispatch.model.linearised import Linearised, Slopes
from tercet_dispatch.model.objectives import best, has_ties, worth_of_kwh
from tercet_dispatch.model.rules import bounds
from tercet_dispatch.solve.continuous import least_of
from tercet_dispatch.solve.interior import Bend, minimise
from tercet_dispatch.solve.optimum import WORTHLESS, calm
from tercet_dispatch.solve.slopes import slopes_at
from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify import Operation

ANCHOR = 1e-3  # of the objective's largest term, for a move by the problem's base
NUDGE = 1e-3  # of a device's rating
WHOLE = ("on", "starts")
CURVED = ("power_factor", "curtailment_spread")  # whose rows are in kW, and not in the limit's unit


class Savings(NamedTuple):
    """What a set-point saves for each kW or kvar that it moves, in one step."""

    supply: float  # at the substation
    network: float  # in losses, or in the deviation of voltage
    own: float
    limits: dict[Limit, float]


def by_priority(operation: Operation) -> Iterator["Multipliers"]:
    """For each objective in turn, with those before it kept at what they reached. Cost breaks any ties."""
    problem = operation.problem
    ranks, ceilings = list(problem.spec.priorities), problem.ceilings
    if any(d.is_last_resort for d in problem.available) and not ranks[0].keys() & {"cost", "shedding"}:
        ranks.insert(0, {"shedding": 1.0})
    if has_ties(ranks[-1]) and {"cost": 1.0} not in ranks:
        ranks.append({"cost": 1.0})
    slopes = {corner: slopes_at(problem, operation.schedule, corner) for corner in problem.corners}
    for weights in ranks:
        spec = problem.spec.model_copy(update={"objective": weights})
        stage = replace(problem, spec=spec, ceilings=ceilings, near=operation.schedule)
        found = Multipliers(stage, operation, slopes)
        if found.is_wasteful and (calmed := calm(stage)):
            found = Multipliers(stage, operation, slopes, waste_price=calmed[1])
        yield found
        ceilings = (*ceilings, (weights, operation.value(weights) + least_of(weights) / 100))


class Multipliers:
    def __init__(
        self,
        problem: Problem,
        operation: Operation,
        slopes: Mapping[Corner, Slopes],
        waste_price: Series | None = None,
    ) -> None:
        self.problem, self.operation, self.weights = problem, operation, problem.spec.weights
        decided = {on_switch(name): on > 0 for name, on in operation.series["on"].items()}
        for number, corner in enumerate(operation.corners):
            decided[f"importing {number}" if number else "importing"] = corner.flow.import_kw > 0
        self.m = m = Model(problem, lambda m, corner: Linearised(m, slopes[corner], {}), decided)
        self.networks = [network for network in m.networks if isinstance(network, Linearised)]
        self.rows = {limit: self._add(limit) for limit in problem.limits if limit.series not in WHOLE}
        first = m.row_count
        m.problem = replace(problem, limits=())  # since they are in already
        self.goal = goal = best(m, waste_price, break_ties=False)
        defining = np.concatenate([each.equations for network in self.networks for each in network.defined])
        self.objective_rows = np.setdiff1d(np.arange(first, m.row_count), defining)

        # A slight pull toward the schedule stands in for the curvature that the slopes leave out.
        inputs, centre = self.networks[0].inputs.variable, np.zeros(m.count)
        centre[inputs] = slopes[Corner()].at.ravel()
        pull = np.full(inputs.size, ANCHOR * float(m.size_of(goal.minimised)) / problem.base_kva**2)
        bend = Bend(sparse.coo_array((pull, (inputs, inputs)), (m.count, m.count)), centre)
        if (found := minimise(m, goal.minimised, bend)) is None:
            raise PlanningError("the schedule could not be priced: the model has no solution near it.")
        value = max(abs(operation.value(self.weights)), least_of(self.weights))
        self.scale = goal.power * value ** (1 - 1 / goal.power)  # to the objective's own unit
        self.y, (self.linear, low, high) = found.multipliers * self.scale, m.linear_rows()
        self.is_tie = (low == high) & (np.arange(m.row_count) < self.networks[0].supply_rows.min())

    @property
    def is_wasteful(self) -> bool:
        """Whether losses cost nothing in some step, so that the plan gave them a price of its own."""
        usual = worth_of_kwh(self.problem) * self.problem.hours
        worth = -self.y[self.m.network.supply_rows] + self.weights.get("loss", 0) * self.problem.hours
        return bool(usual and not has_ties(self.weights) and (worth < WORTHLESS * usual).any())

    @property
    def usual(self) -> float:
        """Roughly what a kW is worth in one step."""
        value = max(self.operation.value(self.weights), least_of(self.weights))
        return (
            worth_of_kwh(self.problem) * self.problem.hours
            or value / self.problem.base_kva / self.problem.steps
        )

    @property
    def has_peak(self) -> bool:
        return any(
            "peak_import" in weights for weights in (self.weights, *(w for w, _ in self.problem.ceilings))
        )

    def may_stop(self, device: Device) -> bool:
        return on_switch(device.name) in self.m.switches

    def price(self, limit: Limit) -> float:
        """What is saved for each unit that it gives, at all its places and times."""
        return float(self.y[self.rows[limit]].sum())

    def savings(self, device: Device, power: str, step: int, way: int) -> Savings:
        own, flows = self._own_move(device, power, step, way), np.zeros(self.m.count)
        follows = -_change(self.linear, own)
        for defined in (each for network in self.networks for each in network.defined):
            flows[defined.variables.variable] = follows[defined.equations]
        supplied = np.zeros(self.m.count)
        supplied[self.m.network.import_kw.variable[step]] = -way * (power == "p_kw")
        saved = -self.y * _change(self.linear, own + flows)
        return Savings(
            supply=self._saved(supplied),
            network=self._saved(flows - supplied),
            own=self._saved(own),
            limits={limit: float(saved[rows].sum()) for limit, rows in self.rows.items()},
        )

    def _saved(self, move: Series) -> float:
        """In the objective, which reaches the peak and the energy bought through rows of its own."""
        in_rows = (self.y * _change(self.linear, move))[self.objective_rows]
        direct = self.scale * float(_change(self.goal.minimised, move))
        return -float(direct + in_rows.sum())

    def _own_move(self, device: Device, power: str, step: int, way: int) -> Series:
        """Of each of the device's variables: a level follows the kW, and so may a load's kvar."""
        series, before = self.m.devices[device.name], self.operation.devices[device.name]
        move, other = np.zeros((2, self.m.count))
        move[series[power].variable[step]], other[series["q_kvar"].variable[step]] = way, 1
        a, b = (_change(self.linear, each)[self.is_tie] for each in (move, other))
        if power == "p_kw" and (both := np.flatnonzero(a * b)).size:
            move -= other * a[both[0]] / b[both[0]]
        nudge = NUDGE * device.rating_kva or 1.0
        nudged = before | {power: before[power] + way * nudge * (np.arange(self.problem.steps) == step)}
        for name, after in device.measure(self.problem, nudged).items():
            if name in series and self._is_own_variable(series, name):
                move[series[name].variable] = (after - before[name]) / nudge
        return move

    def _add(self, limit: Limit) -> Indices:
        """As rows, which have multipliers. Eased by a hair, it yields to a rating of the same value."""
        m, rows = self.m, [np.empty(0, dtype=np.int64)]
        for name in {name for block in limit.blocks for name in block.names} & m.devices.keys():
            if limit.quantity.of == "device":
                self._start_at_schedule(name)
            if limit.series == "soc":  # or its own bounds, 0 and 1, would take a share
                m.columns[:2, m.devices[name]["soc"].variable] = [[-1], [2]]
        for table, _, value, _ in bounds(m, limit):
            past = limit.sign * (table - value)
            room = UNITS["kW"].tolerance
            if limit.series not in CURVED:
                room = past.at(m.columns[2]).clip(0) + UNITS[limit.unit].tolerance / 4
            rows.append(m.require(past + m.variables("none", (), low=0, high=0, size=1e-9) <= room))
        return np.concatenate(rows)

    def _start_at_schedule(self, name: str) -> None:
        series = self.m.devices[name]
        for quantity, values in self.operation.devices[name].items():
            if quantity in ("p_kw", "q_kvar") or (
                quantity in series and self._is_own_variable(series, quantity)
            ):
                self.m.guess(series[quantity], values)

    @staticmethod
    def _is_own_variable(series: Mapping[str, Expression], name: str) -> bool:
        """As against a number, or the power under another name."""
        variables = series[name].variable
        return variables.size == series[name].constant.size and variables[0] != series["p_kw"].variable[0]


def _change(x: Expression, move: Series) -> Series:
    return x.at(move) - x.constant
