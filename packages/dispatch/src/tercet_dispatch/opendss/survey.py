"""All that Tercet needs of a compiled circuit. The circuit is left changed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet_dispatch.opendss.day import own_day
from tercet_dispatch.opendss.engine import (
    DSSException,
    Refusal,
    dss,
    enabled,
    numbers,
    properties,
    rebuild,
    run,
)
from tercet_dispatch.opendss.protocol import CONTROLLERS, DISPATCHING, UNITS, Element, Properties, quoted
from tercet_dispatch.opendss.script import Script

DEFAULT_AMPERES = 400
_KM = (1, 1.609344, 0.3048, 1, 1e-3, 3.048e-4, 2.54e-5, 1e-5, 1e-6)  # by the engine's number for a unit
_OFF = -1  # of ControlMode
_YEARLY = 2  # of Mode
_UNKNOWN = """isource vccs upfc upfccontrol espvlcontrol indmach012 gicsource gicline gictransformer
    vsconverter fault"""
_PATIENT = "Set Tolerance=1e-8 MaxIterations=300 MaxControlIter=300"


def survey(script: Script) -> dict[str, Any]:
    """`setup` takes the circuit from where the script leaves it to the state that is described."""
    if not dss.Basic.NumCircuits():
        raise Refusal(f"{script.shown}: defines no circuit. Give the file that holds `New Circuit`.")
    controls_are_on, hour = dss.Solution.ControlMode() != _OFF, dss.Solution.DblHour()
    mode = dss.Solution.Mode()
    _refuse_unknown(script, controls_are_on)
    objects = {kind: enabled(kind) for kind in (*UNITS, *CONTROLLERS, "vsource")}
    _solve(script, setup := ["Set Mode=Snapshot"] * bool(mode) + [_PATIENT, "Solve"])
    for unit in (each for kind in UNITS for each in objects[kind]):
        dss.Circuit.SetActiveElement(unit["name"])
        unit["nodes"] = _node_names()
        unit["multiplier"] = 1.0 if unit.get("status") else dss.Solution.GenMult()
    off = [f"Disable {kind}.*" for kind in (*DISPATCHING, *UNITS) if objects[kind]]
    if off:
        _solve(script, off := [*off, *_idling(objects["storage"]), "Solve"])
    held = ["Set ControlMode=Off", *(f"Disable {kind}.*" for kind in CONTROLLERS if objects[kind])]
    _solve(script, [*held, "Solve"])

    index, volts = _node_index(), dss.Circuit.YNodeVArray().view(complex)
    found = {"nodes": [*index], "volts": volts, "buses": dict(_buses()), "loads": _loads()}
    currents = {each["name"]: _currents(each["name"]) for each in objects["vsource"]}
    banks, taps = dict(_banks()), dict(_taps())
    for name, (_, steps, _) in banks.items():  # so that its admittance is that of one step
        run(f"Edit {quoted(name)} states=[1{' 0' * int(steps - 1)}]", f"Close {quoted(name)} 1")
    rebuild()
    elements, blocks = zip(*_elements(script, index, [*currents]), strict=True)
    day = own_day(script, found["loads"], objects, day=int(hour // 24), is_yearly=mode == _YEARLY)
    return found | day | {
        "name": dss.Circuit.Name(),
        "setup": setup + off + held,
        "controls_are_on": controls_are_on,
        "band": [dss.Settings.NormVminpu(), dss.Settings.NormVmaxpu()],
        "objects": objects,
        "elements": elements,
        "admittances": np.concatenate(blocks),
        "source_amperes": np.concatenate([*currents.values()]),
        "banks": banks,
        "taps": taps,
        "places": script.places,
    }  # fmt: skip


def _refuse_unknown(script: Script, controls_are_on: bool) -> None:
    causes = dict.fromkeys(_UNKNOWN.split(), "is of a class that Tercet cannot model")
    if controls_are_on:
        causes |= dict.fromkeys(("invcontrol", "expcontrol"), "would overrule a schedule for its inverters")
    for kind, cause in causes.items():
        dss.Basic.SetActiveClass(kind)
        for name in (f"{kind}.{each}" for each in dss.ActiveClass.AllNames() if dss.ActiveClass.Count()):
            if dss.Circuit.SetActiveElement(name) >= 0 and dss.CktElement.Enabled():
                raise script.refusal(name, f"{cause}. To plan without it, add `Disable {name}`.")
    if dss.Solution.Year() > 1:
        raise Refusal(f"{script.shown}: Set Year grows the loads, which is not read. Use Set LoadMult.")


def _solve(script: Script, commands: list[str]) -> None:
    try:
        run(*commands)
    except DSSException as error:
        raise Refusal(
            f"{script.shown}: OpenDSS cannot solve it: {' '.join(error.args[1].split()):.300}"
        ) from None
    if not dss.Solution.Converged() or not np.isfinite(dss.Circuit.YNodeVArray()).all():
        raise Refusal(f"{script.shown}: OpenDSS finds no power flow for it. Check its loads and impedances.")


def _idling(batteries: list[Properties]) -> Iterator[str]:
    """What a battery loses whatever it does, as a load beside it."""
    for each in batteries:
        if kw := each["kwrated"] * each["%idlingkw"] / 100:
            yield (
                f"New {quoted('Load.tercet_idling_' + each['Name'])} phases={each['phases']} "
                f"bus1={quoted(each['bus1'])} conn={'delta' if each['conn'] else 'wye'} kV={each['kv']} "
                f"kW={kw} kvar=0 status=fixed vminpu=0.6 vmaxpu=2"
            )


def _node_index() -> dict[str, int]:
    return {name.lower(): n for n, name in enumerate(dss.Circuit.YNodeOrder())}


def _node_names() -> list[str]:
    """Of the active element's conductors."""
    buses, width = _bus_names(), dss.CktElement.NumConductors()
    return [f"{buses[n // width]}.{node}" for n, node in enumerate(dss.CktElement.NodeOrder())]


def _bus_names() -> list[str]:
    return [bus.partition(".")[0].lower() for bus in dss.CktElement.BusNames()]


def _buses() -> Iterator[tuple[str, list[float]]]:
    """The base kV to neutral, and then any coordinates."""
    for n, name in enumerate(dss.Circuit.AllBusNames()):
        dss.Circuit.SetActiveBusi(n)
        yield name, [dss.Bus.kVBase(), *((dss.Bus.X(), dss.Bus.Y()) if dss.Bus.Coorddefined() else ())]


def _loads() -> list[Properties]:
    loads, multiplier = enabled("load"), dss.Solution.LoadMult()
    for load in loads:
        dss.Circuit.SetActiveElement(load["name"])
        load["nodes"] = (dss.CktElement.NodeRef() - 1).tolist()
        load["multiplier"] = 1.0 if load["status"] else multiplier
    return loads


def _currents(name: str) -> Any:
    dss.Circuit.SetActiveElement(name)
    return dss.CktElement.Currents().view(complex)


def _elements(script: Script, index: dict[str, int], sources: list[str]) -> Iterator[tuple[Element, Any]]:
    """An open line comes as it is, since one end may still charge it, and then as it would be if closed."""
    opened = []

    def active(name: str, nodes: list[int], is_shunt: bool, is_open: bool) -> tuple[Element, Any]:
        block = dss.CktElement.YPrim().view(complex)
        return Element(name, _bus_names(), nodes, is_shunt, is_open, **_nameplate(script, name)), block

    for name in (*sources, *map(str.lower, dss.PDElements.AllNames())):
        dss.Circuit.SetActiveElement(name)
        is_line, is_enabled = name.startswith("line."), dss.CktElement.Enabled()
        if is_open := is_line and (not is_enabled or _is_open(1) or _is_open(2)):
            opened.append(name)
        if is_enabled:
            is_shunt = name in sources or is_open or dss.PDElements.IsShunt()
            yield active(name, (dss.CktElement.NodeRef() - 1).tolist(), is_shunt, False)
    for name in map(quoted, opened):
        run(f"Enable {name}", f"Close {name} 1", f"Close {name} 2")
    if opened:
        rebuild()
    for name in opened:
        dss.Circuit.SetActiveElement(name)
        if all(node in index or node.endswith(".0") for node in _node_names()):
            yield active(name, [index.get(node, -1) for node in _node_names()], False, True)


def _is_open(terminal: int) -> bool:
    is_open = dss.CktElement.IsOpen
    return is_open(terminal, 1) and all(is_open(terminal, n + 1) for n in range(dss.CktElement.NumPhases()))


def _nameplate(script: Script, name: str) -> dict[str, Any]:
    """A rating that nobody gave is none."""
    kind, _, own = name.partition(".")
    amperes = {"normal_a": max(dss.CktElement.NormalAmps(), 0), "emergency_a": dss.CktElement.EmergAmps()}
    if kind != "line":
        return amperes if kind in ("transformer", "autotrans") or name in script.rated else {}
    dss.Lines.Name(own)
    is_given = {name, f"linecode.{dss.Lines.LineCode()}"} & script.rated or dss.Lines.Geometry()
    return {
        **(amperes if is_given or amperes["normal_a"] != DEFAULT_AMPERES else {}),
        "km": dss.Lines.Length() * _KM[dss.Lines.Units()],
        "is_switch": dss.Lines.IsSwitch(),
    }


def _banks() -> Iterator[tuple[str, list[float]]]:
    """Of each shunt bank with equal steps: a step's kvar, the number of steps, and how many are in."""
    for name in (f"capacitor.{name}" for name in dss.Capacitors.AllNames() if dss.Capacitors.Count()):
        states, kvar, *rest = (numbers(name, key) for key in ("states", "kvar", "cuf", "r", "xl"))
        is_even = dss.CktElement.Enabled() and all(len({*each}) <= 1 for each in (kvar, *rest))
        if is_even and len({*_bus_names()}) == 1 and dss.CktElement.IsOpen(1, 0) == _is_open(1):
            yield name, [kvar[0], len(states), round(sum(states)) * (not _is_open(1))]


def _taps() -> Iterator[tuple[str, list[Any]]]:
    """By RegControl, on or off: its transformer, winding, tap, lowest and highest tap, and steps."""
    for control in (f"regcontrol.{name}" for name in dss.RegControls.AllNames() if dss.RegControls.Count()):
        name, winding = properties(control, "transformer", "tapwinding")
        name = f"{'transformer' if name in dss.Transformers.AllNames() else 'autotrans'}.{name}"
        run(f"Edit {quoted(name)} wdg={winding}")
        figures = properties(name, "tap", "mintap", "maxtap", "numtaps")
        yield control, [name, int(winding), *map(float, figures)]
