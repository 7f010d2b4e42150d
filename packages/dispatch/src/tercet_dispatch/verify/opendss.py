"""A schedule played in OpenDSS, on the user's own file."""

from collections.abc import Sequence

import numpy as np

from tercet_dispatch.arrays import Phasors, Positions
from tercet_dispatch.case import Case
from tercet_dispatch.network.flow import unbalance
from tercet_dispatch.opendss.protocol import HUNTING
from tercet_dispatch.opendss.session import session
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify.operation import Schedule
from tercet_dispatch.verify.playlist import Playlist
from tercet_dispatch.verify.powerflow import PowerFlow


def play(problem: Problem, schedule: Schedule, corner: Corner) -> tuple[PowerFlow, Positions, str]:
    lines = {
        problem.line_names[line.name]: line.name for period in problem.periods for line in period.case.lines
    }
    playlist = Playlist.of(problem, schedule, corner)
    flow, found, events = _played(playlist, [lines[name] for name in problem.lines])
    mishaps = (
        _mishap(each, time, [*found]) for each, time in zip(events, problem.times, strict=True) if each
    )
    return flow, found, next(mishaps, "")


def nominal_flow(case: Case) -> PowerFlow:
    return _played(Playlist.nominal(case), [line.name for line in case.lines])[0]


def _mishap(event: str, time: str, automatic: list[str]) -> str:
    if event == HUNTING:
        return (
            f"in OpenDSS, the automatic controls ({', '.join(automatic)}) do not settle at {time}. Widen "
            'the dead band of the one that hunts, or schedule it with "max_operations" in a spec.'
        )
    return (
        f"in OpenDSS, {event} trips at {time}. The plan does not foresee protection: give the line that it "
        f"guards a max_a in a spec, or add `Disable {event}` to plan without it."
    )


def _played(playlist: Playlist, lines: list[str]) -> tuple[PowerFlow, Positions, Sequence[str]]:
    owned, circuit = playlist.owned, playlist.cases[0].circuit
    automatic = [control for control in playlist.controls if control.automatic]
    settings, of_line = (
        [owned.settings[control.name] for control in automatic],
        circuit.conductors.line[circuit.rated],
    )
    request = {
        "setup": playlist.setup(),
        "steps": [*playlist.steps()],
        "protection": owned.protection,
        "nodes": owned.nodes,
        "elements": owned.elements,
        "conductors": np.array([of_line, owned.within[circuit.rated]]),
        "settings": [(setting.element, setting.winding) for setting in settings],
    }
    ends = np.cumsum([3, len(settings), 2 * circuit.size, len(of_line)])
    events, steps = zip(*session().play(owned.path, owned.digest, request), strict=True)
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
            abs(circuit.at_places(volts)), most, least, kw, kvar, loss_kw, unbalance(circuit, volts)
        )
    found = {
        control.name: np.nan_to_num((path - s.at_zero) / s.step, nan=control.position_init)
        .round()
        .astype(int)
        for control, s, path in zip(automatic, settings, stood.T, strict=True)
    }
    return flow, found, events
