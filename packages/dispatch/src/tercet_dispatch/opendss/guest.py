"""The confined process: it compiles one script, and then surveys it or plays days on it."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet_core.sandbox import Channel
from tercet_dispatch.opendss.engine import UNSETTLED, DSSException, Refusal, dss, run, taps
from tercet_dispatch.opendss.protocol import packed, unpacked
from tercet_dispatch.opendss.script import Script
from tercet_dispatch.opendss.survey import survey


def main(channel: Channel) -> None:
    """Controllers remember more than any command resets, so each request gets the circuit compiled afresh.

    That is done while Tercet works with the last answer.
    """
    request = unpacked(channel.receive())
    try:
        dss.Basic.DataPath(request["scratch"])
        script = Script(request["path"], request["shown"])
        digest = hashlib.sha256("\n".join(line for _, line in script.commands).encode()).hexdigest()
        while True:
            if "steps" not in request:
                channel.send(packed(survey(script) | {"digest": digest}))
            elif request["digest"] != digest:
                raise Refusal(f"{script.shown}: has changed since it was read. Run the command again.")
            else:
                for figures in _played(request):
                    channel.send(b"=" + figures.tobytes())
            script.again()
            request = unpacked(channel.receive())
    except Refusal as refusal:
        channel.send(packed({"refusal": str(refusal)}))
    except DSSException as error:
        channel.send(packed({"refusal": f"{request['shown']}: OpenDSS says: {error.args[1]:.300}"}))


def _played(request: dict[str, Any]) -> Iterator[Any]:
    """For each step: import, loss, each setting, the nodes' volts and the conductors' amperes, or nothing."""
    run(*request["setup"])
    nodes = conductors = None
    for commands in request["steps"]:
        run(*commands)
        if any(command.startswith(("Enable", "Disable")) for command in commands):
            nodes = None  # the engine numbers them afresh
        if not _is_solved():
            dss.YMatrix.SolutionInitialized(False)
            yield np.empty(0)
            continue
        if nodes is None:
            nodes, conductors = (
                _nodes(request["nodes"]),
                _conductors(request["elements"], request["conductors"]),
            )
        yield np.concatenate(
            [
                -dss.Circuit.TotalPower(),
                [dss.Circuit.Losses()[0] / 1000, *(_setting(*each) for each in request["settings"])],
                np.append(dss.Circuit.YNodeVArray().view(complex), 0)[nodes].view(float),
                abs(dss.PDElements.AllCurrents().view(complex)[conductors]),
            ]
        )


def _is_solved() -> bool:
    try:
        run("Solve")
    except DSSException as error:
        if error.args[0] != UNSETTLED:
            raise
        return False
    return bool(dss.Solution.Converged() and np.isfinite(dss.Circuit.TotalPower()).all())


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
        return taps(name)[winding - 1]
    dss.Capacitors.Name(name.partition(".")[2])
    return float(sum(dss.Capacitors.States()) * (not dss.CktElement.IsOpen(1, 0)))
