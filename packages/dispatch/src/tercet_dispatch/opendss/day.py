"""The day that a circuit's own shapes describe: the one in which the script leaves the engine's clock."""

import math
from typing import Any

import numpy as np

from tercet_dispatch.opendss.engine import dss, rebuild, run
from tercet_dispatch.opendss.protocol import FIXED, Properties, quoted
from tercet_dispatch.opendss.script import Script

MINUTES = 1440
MOST_NODE_STEPS = 1_000_000  # beyond which shapes are averaged, so that a day can be planned in one piece


def own_day(
    script: Script, loads: list[Properties], objects: dict[str, list[Properties]], day: int, is_yearly: bool
) -> dict[str, Any]:
    """Gives each of them its `shape`, and each PV system that has one the kW that it then has `available`."""
    panels, (first, second) = objects["pvsystem"], ("yearly", "daily") if is_yearly else ("daily", "yearly")
    for each in panels:
        each["heat"] = each[f"t{first}"] or each[f"t{second}"]
    for each in (*loads, *objects["generator"], *panels, *objects["vsource"]):
        each["shape"] = None if each.get("status") == FIXED else each[first] or each[second]
    for source in (each for each in objects["vsource"] if each["shape"]):
        raise script.refusal(source["name"], "follows a shape, but a source's voltage must be steady.")
    names = dict.fromkeys(each["shape"] for each in (*loads, *objects["generator"], *panels) if each["shape"])
    points = {name: _points(script, name) for name in names}
    ends = np.concatenate([[60], *(minutes for minutes, _ in points.values())]).round(3)
    finest = math.gcd(*np.ceil(ends).astype(int).tolist())
    least = min(MINUTES * dss.Circuit.NumNodes() / MOST_NODE_STEPS, 60)
    step = next(step for step in (finest, 5, 15, 30, 60) if step >= max(least, finest))
    minutes = day * MINUTES + np.arange(0, MINUTES + 1, step)
    shapes = {name: _sampled(name, minutes, *points[name]) for name in names}
    for load in (each for each in loads if each["shape"] and shapes[each["shape"]]["is_actual"]):
        load["loses_kvar"] = _loses_kvar(load, *points[load["shape"]])
    _available([each for each in panels if each["shape"]], shapes, minutes)
    is_cut = any(own[-1] > MINUTES + 0.5 for own, _ in points.values())
    return {
        "step_minutes": step,
        "shapes": shapes,
        "day": day + 1 if is_cut else None,
        "is_averaged": bool((ends % step).any()),
    }


def _points(script: Script, name: str) -> tuple[Any, list[Any]]:
    """The minute of each point, and its values of P and, if it has them, of Q."""
    dss.LoadShape.Name(name)
    count, interval = dss.LoadShape.Npts(), dss.LoadShape.MinInterval()
    parts = [dss.LoadShape.PMult(), *([dss.LoadShape.QMult()] if dss.Properties.Value("qmult") else [])]
    if not count or not np.isfinite(parts).all():
        raise script.refusal(f"loadshape.{name}", "needs a finite number for each of its points.")
    minutes = interval * np.arange(1, count + 1) if interval else 60 * dss.LoadShape.TimeArray()
    return minutes, parts


def _sampled(name: str, edges: Any, minutes: Any, parts: list[Any]) -> dict[str, Any]:
    """An even shape's point holds for the interval that it ends. Others run straight between points."""
    dss.LoadShape.Name(name)
    period = max(minutes[-1], 1e-9)
    if dss.LoadShape.MinInterval():
        rounds, rest = np.divmod(edges, period)
        areas = (np.append(0, np.cumsum(part)) * minutes[0] for part in parts)
        values = [np.diff(rounds * a[-1] + np.interp(rest, [0, *minutes], a)) / np.diff(edges) for a in areas]
    else:
        values = [np.interp(period - -edges[1:] % period, minutes, part) for part in parts]
    return {"parts": np.round(values, 10).tolist(), "is_actual": dss.LoadShape.UseActual()}


def _loses_kvar(load: Properties, minutes: Any, parts: list[Any]) -> bool:
    """Under a shape of actual kW alone, it keeps its power factor only if the script last gave it as `pf`."""
    if len(parts) > 1 or not load["kvar"]:
        return False
    run(f"Set Mode={'Daily' if load['shape'] == load['daily'] else 'Yearly'}")
    dss.Solution.DblHour(minutes[abs(parts[0]).argmax()] / 60)
    dss.YMatrix.LoadsNeedUpdating(True)
    dss.YMatrix.GetPCInjCurr()
    dss.Circuit.SetActiveElement(load["name"])
    return bool(abs(dss.CktElement.Powers()[1::2].sum()) < 1e-6 * abs(load["kvar"]))


def _available(panels: list[Properties], shapes: dict[str, Any], edges: Any) -> None:
    """The engine works it out, from the irradiance, temperature, efficiency and cut-in of each."""
    for n, each in enumerate(panels):
        values, heat = shapes[each["shape"]]["parts"][0], each["heat"]
        run(
            f"New Loadshape.tercet_sun{n} npts={len(values)} minterval={edges[1] - edges[0]} mult={values}",
            f"Edit {quoted(each['name'])} enabled=yes pf=1 daily=tercet_sun{n}"
            + (f" tdaily={quoted(heat)}" if heat else ""),
        )
        each["available"] = []
    if panels:
        run("Set Mode=Daily")
        rebuild()
        for minute in edges[1:].tolist():
            dss.Solution.DblHour(minute / 60)
            dss.YMatrix.LoadsNeedUpdating(True)
            dss.YMatrix.GetPCInjCurr()
            for each in panels:
                dss.PVsystems.Name(each["Name"])
                each["available"].append(dss.PVsystems.kW())
