"""A schedule played in OpenDSS, on the user's own file."""

import numpy as np

from tercet_dispatch.arrays import Phasors, Positions
from tercet_dispatch.case import Case
from tercet_dispatch.network.flow import unbalance
from tercet_dispatch.opendss.session import session
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify.operation import Schedule
from tercet_dispatch.verify.playlist import Playlist
from tercet_dispatch.verify.powerflow import PowerFlow


def play(problem: Problem, schedule: Schedule, corner: Corner) -> tuple[PowerFlow, Positions]:
    lines = {
        problem.line_names[line.name]: line.name for period in problem.periods for line in period.case.lines
    }
    return _played(Playlist.of(problem, schedule, corner), [lines[name] for name in problem.lines])


def nominal_flow(case: Case) -> PowerFlow:
    return _played(Playlist.nominal(case), [line.name for line in case.lines])[0]


def _played(playlist: Playlist, lines: list[str]) -> tuple[PowerFlow, Positions]:
    owned, circuit = playlist.owned, playlist.cases[0].circuit
    automatic = [control for control in playlist.controls if control.automatic]
    settings, of_line = (
        [owned.settings[control.name] for control in automatic],
        circuit.conductors.line[circuit.rated],
    )
    request = {
        "setup": playlist.setup(),
        "steps": [*playlist.steps()],
        "nodes": owned.nodes,
        "elements": owned.elements,
        "conductors": np.array([of_line, owned.within[circuit.rated]]),
        "settings": [(setting.element, setting.winding) for setting in settings],
    }
    ends = np.cumsum([3, len(settings), 2 * circuit.size, len(of_line)])
    steps = session().play(owned.path, owned.digest, request)
    table = np.array([step if step.size else np.full(ends[-1], np.nan) for step in steps])
    totals, stood, parts, amperes = np.split(table, ends[:-1], axis=1)
    volts: Phasors = np.ascontiguousarray(parts).view(complex).T / (1000 * owned.node_kv[:, None])

    numbers, first = np.unique(of_line, return_index=True)
    row = {circuit.lines[number]: n for n, number in enumerate(numbers.tolist())}
    most, least = (
        way.reduceat(amperes.T, first)[[row[line] for line in lines]] for way in (np.maximum, np.minimum)
    )
    kw, kvar, loss_kw = totals.T
    with np.errstate(invalid="ignore"):
        flow = PowerFlow(
            abs(volts[circuit.place_nodes]), most, least, kw, kvar, loss_kw, unbalance(circuit, volts)
        )
    return flow, {
        control.name: np.nan_to_num((path - s.at_zero) / s.step, nan=control.position_init)
        .round()
        .astype(int)
        for control, s, path in zip(automatic, settings, stood.T, strict=True)
    }
