"""The confined process: it compiles one script, and then surveys it or plays days on it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tercet_core.files import read_text
from tercet_core.sandbox import Channel
from tercet_dispatch.opendss.engine import UNSETTLED, DSSException, Refusal, dss, numbers, properties, run
from tercet_dispatch.opendss.protocol import HUNTING, packed, unpacked
from tercet_dispatch.opendss.script import Script
from tercet_dispatch.opendss.survey import survey

read_text(Path(__file__))  # loads what decodes a script, since a guest can load no library


def main(channel: Channel) -> None:
    """Controllers remember more than any command resets, so each request gets the circuit compiled afresh.

    That is done while Tercet works with the last answer.
    """
    request = unpacked(channel.receive())
    try:
        dss.Basic.DataPath(request["scratch"])
        script = Script(request["path"], request["shown"], request["within"])
        digest = hashlib.sha256("\n".join(line for _, line in script.commands).encode()).hexdigest()
        while True:
            if "steps" not in request:
                channel.send(packed(survey(script) | {"digest": digest}))
            elif request["digest"] != digest:
                raise Refusal(f"{script.shown}: has changed since it was read. Run the command again.")
            else:
                for event, figures in _played(request):
                    channel.send(f"={event}\n".encode() + figures.tobytes())
            script.again()
            request = unpacked(channel.receive())
    except Refusal as refusal:
        channel.send(packed({"refusal": str(refusal)}))
    except DSSException as error:
        channel.send(packed({"refusal": f"{request['shown']}: OpenDSS says: {error.args[1]:.300}"}))


def _played(request: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """For each step, what went wrong, if that is known, and then its figures, if it has any.

    They are import, loss, each setting, the nodes' volts and the conductors' amperes.
    """
    run(*request["setup"])
    guarded = {name: properties(name, "switchedobj", "switchedterm") for name in request["protection"]}
    guarded = {name: terminal for name, terminal in guarded.items() if not _is_open(*terminal)}
    nodes = conductors = None
    for commands in request["steps"]:
        run(*commands)
        if any(command.startswith(("Enable", "Disable")) for command in commands):
            nodes = None  # the engine numbers them afresh
        is_settled = _settles()
        tripped = (name for name, terminal in guarded.items() if _is_open(*terminal))
        event = next(tripped, "" if is_settled else HUNTING)
        if not (is_settled and dss.Solution.Converged() and np.isfinite(dss.Circuit.TotalPower()).all()):
            dss.YMatrix.SolutionInitialized(False)
            yield event, np.empty(0)
            continue
        if nodes is None:
            nodes, conductors = (
                _nodes(request["nodes"]),
                _conductors(request["elements"], request["conductors"]),
            )
        figures = [
            -dss.Circuit.TotalPower(),
            [dss.Circuit.Losses()[0] / 1000, *(_setting(*each) for each in request["settings"])],
            np.append(dss.Circuit.YNodeVArray().view(complex), 0)[nodes].view(float),
            abs(dss.PDElements.AllCurrents().view(complex)[conductors]),
        ]
        yield event, np.concatenate(figures)


def _is_open(element: str, terminal: str) -> bool:
    """In any of its phases."""
    dss.Circuit.SetActiveElement(element)
    return bool(dss.CktElement.IsOpen(int(terminal), 0))


def _settles() -> bool:
    try:
        run("Solve")
    except DSSException as error:
        if error.args[0] != UNSETTLED:
            raise
        return False
    return True


def _nodes(names: list[str]) -> Any:
    index = {name.lower(): n for n, name in enumerate(dss.Circuit.YNodeOrder())}
    return np.array([index.get(name, -1) for name in names])


def _conductors(elements: list[str], wanted: Any) -> Any:
    """`wanted` has a row of elements, and a row of conductors within them."""
    widths = dss.PDElements.AllNumConductors() * dss.PDElements.AllNumTerminals()
    first = dict(zip(map(str.lower, dss.PDElements.AllNames()), np.cumsum(widths) - widths, strict=True))
    return np.array([first[name] for name in elements], dtype=int)[wanted[0]] + wanted[1]


def _setting(name: str, winding: int) -> float:
    """A winding's tap, or the number of a capacitor's steps that are in."""
    if winding:
        return numbers(name, "taps")[winding - 1]
    dss.Capacitors.Name(name.partition(".")[2])
    return float(sum(dss.Capacitors.States()) * (not dss.CktElement.IsOpen(1, 0)))
