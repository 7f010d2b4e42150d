"""A problem's power flow on its circuits, kept at a schedule as a search moves, with its slopes there."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Flags, Indices, Phasors, Series
from tercet_dispatch.model.linearised import DEVIATION, OF_FEEDER, Inputs, Slopes, Tangent, deviation_by_step
from tercet_dispatch.network.flow import Flow, sequences, solved
from tercet_dispatch.network.responses import Injection, Input, Response, responses
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify import Schedule
from tercet_dispatch.verify.replay import loadings

_STORED_AS = {"voltage": np.float32, "current_a": np.complex64, "unbalance": np.complex64}


class Linearisation:
    """Call `stand_at` first. Positions may stand between whole numbers."""

    def __init__(self, problem: Problem, inputs: Inputs, corner: Corner) -> None:
        self.problem, self.inputs, self.corner = problem, inputs, corner
        self.conductors, lines = _limited_conductors(problem)
        of_buses = {"voltage"} | {limit.series for limit in problem.limits if limit.quantity.of == "bus"}
        self.places = {name: np.arange(len(problem.places(name))) for name in of_buses}
        self.places |= dict.fromkeys((*OF_FEEDER, DEVIATION), np.zeros(1, dtype=np.int64)) | {
            "current_a": lines
        }
        self.values: dict[str, Series] = {}  # by row and step
        self._flows: Sequence[Any] = [None] * len(problem.periods)
        self._slopes: dict[str, Any] = {
            name: np.zeros((problem.steps, len(inputs), len(places)), _STORED_AS.get(name, float))
            for name, places in self.places.items()
        }
        self._curvature = np.zeros((problem.steps, len(inputs), len(inputs)))

    def stand_at(self, schedule: Schedule) -> "Linearisation":
        self._at = schedule.values(self.inputs)
        self._flows = [*map(solved, loadings(self.problem, schedule, self.corner), self._flows)]
        self.values = {name: np.zeros((len(rows), self.problem.steps)) for name, rows in self.places.items()}
        for (steps, case), flow, (conductors, rows) in zip(
            self.problem.periods, self._flows, self.conductors, strict=True
        ):
            self.values["voltage"][:, steps] = abs(case.circuit.at_places(flow.volts))
            self.values["current_a"][rows[:, None], steps] = abs(flow.amperes[conductors])
            for name, series in zip(
                OF_FEEDER, (flow.import_kva.real, flow.import_kva.imag, flow.loss_kw), strict=True
            ):
                self.values[name][:, steps] = series
            if "unbalance" in self.values:
                self.values["unbalance"][:, steps] = abs(_ratio(flow, flow.volts)[0])
        self.values[DEVIATION] = deviation_by_step(self.values["voltage"])
        return self

    def slopes(self, afresh: Flags | bool = True) -> Slopes:
        """The other steps keep the slopes that they had."""
        afresh = np.broadcast_to(afresh, self.problem.steps) & bool(self.inputs)
        for (steps, _), flow, (conductors, rows) in zip(
            self.problem.periods, self._flows, self.conductors, strict=True
        ):
            for response in responses(flow, [*self._as_inputs()], np.flatnonzero(afresh[steps])):
                self._store(steps[response.steps], response, conductors, rows)
        tangents = {
            name: Tangent(self.values[name], self._slopes[name], rows) for name, rows in self.places.items()
        }
        return Slopes(self.inputs, self._at, tangents, self._curvature)

    def _store(self, at: Indices, response: Response, conductors: Indices, rows: Indices) -> None:
        slopes, flow, imported = self._slopes, response.flow, response.import_kva
        volts, at_places = flow.volts[:, response.steps], flow.loading.circuit.at_places
        slopes["import_kw"][at, :, 0], slopes["import_kvar"][at, :, 0] = imported.real, imported.imag
        slopes["loss_kw"][at, :, 0], self._curvature[at] = response.loss_kw
        slopes["voltage"][at] = _along(at_places(volts), at_places(response.volts)).real
        off = self.values["voltage"][:, at].T[..., None] - 1
        slopes[DEVIATION][at] = 2 * slopes["voltage"][at] @ off / self.values["voltage"].size
        currents = _along(flow.amperes[:, response.steps][conductors], response.amperes(conductors))
        slopes["current_a"][at[:, None], :, rows] = currents.swapaxes(1, 2)
        if "unbalance" in slopes:
            slopes["unbalance"][at] = _along(*_ratio(flow, volts, response))

    def _as_inputs(self) -> Iterator[Input]:
        case = self.problem.case
        for name, what in self.inputs:
            if what == "position":
                yield name
            else:
                device = case.devices_called(name)[0]
                yield Injection(
                    case.circuit.pairs_at(device.bus, name),
                    1j if what == "q_kvar" else self.corner.of(device),
                )


def _limited_conductors(problem: Problem) -> tuple[list[Indices], Indices]:
    """For each period, the conductors of lines with a limit, and their rows. Also the line of each row."""
    limited = {name for k in problem.limits if k.series == "current_a" for b in k.blocks for name in b.names}
    limited |= {*(problem.added.names("current_a") if problem.added else ())}
    found = []
    for _, case in problem.periods:
        circuit, names = case.circuit, [problem.line_names.get(name, "") for name in case.circuit.lines]
        of_line = circuit.conductors.line[circuit.rated]
        line = np.array([problem.line_index[name] if name in limited else -1 for name in names])[of_line]
        rank = np.arange(len(of_line)) - np.searchsorted(of_line, of_line)
        found.append(np.array([circuit.rated, line, rank])[:, line >= 0])
    width = max(each[2].max(initial=0) for each in found) + 1
    keys = np.unique(np.concatenate([line * width + rank for _, line, rank in found]))
    return [
        np.array([at, np.searchsorted(keys, line * width + rank)]) for at, line, rank in found
    ], keys // width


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
