"""The slopes of the power flow at a schedule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Indices, Phasors, Series
from tercet_dispatch.model.linearised import OF_FEEDER, Slopes, Tangent
from tercet_dispatch.network.flow import Flow, sequences, solved
from tercet_dispatch.network.responses import Injection, Input, Response, responses
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify import Schedule, replay
from tercet_dispatch.verify.replay import loadings

Inputs = tuple[tuple[str, str], ...]

NUDGE = 1e-3  # of the problem's base


def powers_of(problem: Problem) -> Inputs:
    """Those that can move."""
    return tuple(
        (name, power)
        for name, ratings in problem.ratings.items()
        for power, (low, high) in (("p_kw", ratings[:2]), ("q_kvar", ratings[2:4]))
        if (low < high).any()
    )


def values_of(schedule: Schedule, inputs: Inputs) -> Series:
    return np.array([getattr(schedule, what)[name] for name, what in inputs], dtype=float).reshape(
        -1, len(schedule.times)
    )


def slopes_at(problem: Problem, schedule: Schedule, corner: Corner) -> Slopes:
    """With the devices' powers. On a tree they are finite differences, which hold for an island too."""
    inputs = powers_of(problem)
    if not problem.suits_distflow:
        return Flows(problem, schedule, corner).slopes(inputs)

    def tables(given: Schedule) -> dict[str, Series]:
        flow = replay(problem, given, corner).flow
        return {
            name: np.nan_to_num(np.atleast_2d(getattr(flow, name)))
            for name in ("voltage", "current_a", *OF_FEEDER)
        }

    # Steps do not act on each other, so one power flow nudges a set-point in all of them.
    nudge, values, nudged = NUDGE * problem.base_kva, tables(schedule), []
    for name, power in inputs:
        set_points = getattr(schedule, power)
        nudged.append(tables(replace(schedule, **{power: set_points | {name: set_points[name] + nudge}})))
    tangents = {}
    for name, value in values.items():
        moved = np.array([each[name] for each in nudged]).reshape(-1, *value.shape)
        tangents[name] = Tangent(value, ((moved - value) / nudge).transpose(2, 0, 1), np.arange(len(value)))
    return Slopes(inputs, values_of(schedule, inputs), tangents)


class Flows:
    """A schedule on the circuit of each period. Positions may stand between whole numbers."""

    def __init__(
        self, problem: Problem, schedule: Schedule, corner: Corner, near: "Flows | None" = None
    ) -> None:
        self.problem, self.schedule, self.corner = problem, schedule, corner
        nears: Sequence[Flow | None] = near.flows if near else [None] * len(problem.periods)
        self.flows: list[Flow] = [*map(solved, loadings(problem, schedule, corner), nears)]
        self.conductors: list[tuple[Indices, Indices]] = near.conductors if near else []
        self.lines: Indices = near.lines if near else self._find_conductors()

    @cached_property
    def places(self) -> dict[str, Indices]:
        """Of each row, for the quantities that matter to the problem."""
        problem, limited = self.problem, {limit.series for limit in self.problem.limits}
        buses = {
            name: np.arange(len(problem.places(name))) for name in {"voltage"} | (limited & {"unbalance"})
        }
        return buses | dict.fromkeys(OF_FEEDER, np.zeros(1, dtype=np.int64)) | {"current_a": self.lines}

    @cached_property
    def values(self) -> dict[str, Series]:
        """By row and step."""
        values: dict[str, Series] = {
            name: np.zeros((len(places), self.problem.steps)) for name, places in self.places.items()
        }
        for (steps, case), flow, (conductors, rows) in zip(
            self.problem.periods, self.flows, self.conductors, strict=True
        ):
            values["voltage"][:, steps] = abs(flow.volts[case.circuit.place_nodes])
            values["current_a"][rows[:, None], steps] = abs(flow.amperes[conductors])
            for name, series in zip(
                OF_FEEDER, (flow.import_kva.real, flow.import_kva.imag, flow.loss_kw), strict=True
            ):
                values[name][:, steps] = series
            if "unbalance" in values:
                values["unbalance"][:, steps] = abs(_ratio(flow, flow.volts)[0])
        return values

    def slopes(self, inputs: Inputs) -> Slopes:
        count, steps = len(inputs), self.problem.steps
        kinds = {"voltage": np.float32, "current_a": np.complex64, "unbalance": np.complex64}
        slopes: dict[str, Any] = {
            name: np.zeros((steps, count, len(p)), kinds.get(name, float)) for name, p in self.places.items()
        }
        bend = np.zeros((steps, count, count))
        for period, flow, (conductors, rows) in zip(
            self.problem.periods, self.flows, self.conductors, strict=True
        ):
            for response in responses(flow, [*self._as_inputs(inputs)]) if inputs else ():
                at, imported = period.steps[response.steps], response.import_kva
                slopes["import_kw"][at, :, 0], slopes["import_kvar"][at, :, 0] = imported.real, imported.imag
                slopes["loss_kw"][at, :, 0], bend[at] = response.loss_kw
                nodes = flow.loading.circuit.place_nodes
                slopes["voltage"][at] = _along(
                    flow.volts[nodes][:, response.steps], response.volts[nodes]
                ).real
                now = flow.amperes[conductors][:, response.steps]
                slopes["current_a"][np.ix_(at, np.arange(count), rows)] = _along(
                    now, response.amperes(conductors)
                )
                if "unbalance" in slopes:
                    slopes["unbalance"][at] = _along(*_ratio(flow, flow.volts[:, response.steps], response))
        tangents = {
            name: Tangent(self.values[name], slopes[name], places) for name, places in self.places.items()
        }
        return Slopes(inputs, values_of(self.schedule, inputs), tangents, bend)

    def _as_inputs(self, inputs: Inputs) -> Iterator[Input]:
        case = self.problem.case
        for name, what in inputs:
            if what == "position":
                yield name
            else:
                device = case.devices_called(name)[0]
                yield Injection(
                    case.circuit.pairs_at(device.bus, name),
                    1j if what == "q_kvar" else self.corner.of(device),
                )

    def _find_conductors(self) -> Indices:
        """For each period, the conductors of lines with a limit, and their rows. Returns each row's line."""
        problem, rows = self.problem, dict[tuple[int, int], int]()
        limited = {
            name for k in problem.limits if k.series == "current_a" for b in k.blocks for name in b.names
        }
        for _, case in problem.periods:
            circuit, found = case.circuit, []
            of_line = circuit.conductors.line[circuit.rated]
            ranks = np.arange(len(of_line)) - np.searchsorted(of_line, of_line)
            for conductor, line, rank in zip(
                circuit.rated.tolist(), of_line.tolist(), ranks.tolist(), strict=True
            ):
                if (name := problem.line_names.get(circuit.lines[line])) in limited:
                    found.append((conductor, rows.setdefault((problem.line_index[name], rank), len(rows))))
            self.conductors.append((*np.array(found, dtype=np.int64).reshape(-1, 2).T,))
        return np.array([line for line, _ in rows], dtype=np.int64)


def _along(phasors: Phasors, changes: Phasors) -> Phasors:
    """Changes in the frame of their phasors, by step, input and row."""
    return np.asarray(changes * (phasors.conj() / abs(phasors).clip(1e-12))[..., None]).transpose(1, 2, 0)


def _ratio(flow: Flow, volts: Phasors, response: Response | None = None) -> tuple[Phasors, Any]:
    """The negative sequence over the positive, and its changes."""
    now = np.array(sequences(flow.loading.circuit, volts))
    is_reversed = abs(now[1]) > abs(now[0])
    positive, negative = np.where(is_reversed, now[::-1], now)
    if response is None:
        return negative / positive, None
    change = np.array(sequences(flow.loading.circuit, response.volts))
    of_positive, of_negative = np.where(is_reversed[..., None], change[::-1], change)
    return negative / positive, (of_negative - (negative / positive)[..., None] * of_positive) / positive[
        ..., None
    ]
