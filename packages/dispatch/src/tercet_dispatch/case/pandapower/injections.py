"""Loads, shunts, generators and storage. Each is named for its table and index, such as `sgen3`."""

import re
from collections.abc import Iterator
from functools import partial

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.imported import NOT_LINEAR, Import
from tercet_dispatch.case.layout import STARTER
from tercet_dispatch.case.pandapower.frames import Frames, note
from tercet_dispatch.case.pandapower.profiles import OwnDay
from tercet_dispatch.case.pandapower.transformers import HELD
from tercet_dispatch.case.starter import BATTERY, BATTERY_HOURS

_KINDS = {"pv": r"(?<![a-z])pv(?![a-z])|solar|photovolt", "wind": r"wind|(?<![a-z])(wp|wt|wka)(?![a-z])"}


def unmodelled(case: Import, net: Frames) -> Iterator[tuple[str, list[str], str]]:
    """A table, the indexes of its rows that have no model, and what to do about them."""
    checks = (
        ("load", _depends_on_voltage, "voltage-dependent: set const_z and const_i to 0"),
        ("gen", _holds_a_voltage, "voltage-controlled: use an sgen, or make it controllable, with limits"),
        ("shunt", _has_a_characteristic, "its steps come from a characteristic: put in the present one"),
    )
    for table, applies, advice in checks:
        if table != "load" or net.options.get("voltage_depend_loads", True):
            yield (
                table,
                [i for i, row in net[table].items() if _is_live(case, net, row) and applies(row)],
                advice,
            )


def add_injections(case: Import, net: Frames, day: OwnDay) -> None:
    costs = {(row.text("et"), row.name("element")): row for row in net["poly_cost"].values()}
    for table in ("load", "shunt", "sgen", "gen", "storage"):
        for index, row in net[table].items():
            name = f"{table}{index}"
            if not _is_live(case, net, row):
                case.left_out[f"{table} elements out of service or without supply"] += 1
            elif table == "load":
                _add_load(case, row, name, day)
            elif table == "shunt":
                _add_shunt(case, row, name)
            elif table != "gen" and not row.optional("controllable"):
                _add_uncontrollable(case, row, table, name, day.column(table, row))
            elif table == "storage":
                _add_battery(case, row, name)
            elif not row.optional("slack"):
                _add_generator(case, row, name, costs.get((table, index)), day.column(table, row))
    case.left_out["costs that are not those of a generator"] = sum(
        et not in ("sgen", "gen") for et, _ in costs
    )


def _is_live(case: Import, net: Frames, row: Row) -> bool:
    return net.bus(row) in case.buses and row.is_set("in_service")


def _depends_on_voltage(load: Row) -> bool:
    return bool(_kva(load)) and any(
        load.optional(c) for c in load.cells if c.startswith(("const_z", "const_i"))
    )


def _holds_a_voltage(gen: Row) -> bool:
    """A controllable one is dispatched within its limits instead, as in pandapower's own OPF."""
    has_limits = all(map(gen.has, ("max_p_mw", "min_q_mvar", "max_q_mvar")))
    return not gen.optional("slack") and not (gen.optional("controllable") and has_limits)


def _has_a_characteristic(shunt: Row) -> bool:
    return bool(shunt.optional("step_dependency_table"))


def _kva(row: Row) -> complex:
    scaling = row.value("scaling") if "scaling" in row.cells else 1
    return 1000 * scaling * complex(row.value("p_mw"), row.value("q_mvar") if "q_mvar" in row.cells else 0)


def _kilo(row: Row, column: str) -> float | None:
    return 1000 * row.value(column) if row.has(column) else None


def _q_max_kvar(row: Row) -> float:
    """As much of its range as is equal on both sides, so that no set-point passes the file's limits."""
    lowest, highest = _kilo(row, "min_q_mvar"), _kilo(row, "max_q_mvar")
    own = abs(_kva(row).imag)
    if (reach := min(own if lowest is None else -lowest, own if highest is None else highest)) < 0:
        raise row.error(
            "min_q_mvar to max_q_mvar leaves out 0, and a device's range is ±q_max_kvar. "
            "Move the fixed part to a load, or set controllable to False."
        )
    return reach


def _kind(row: Row, p_kw: float) -> str:
    labels = [str(row.cells.get(column, "")).lower() for column in ("type", "name")]
    named = (kind for label in labels for kind, words in _KINDS.items() if re.search(words, label))
    return next(named, "dg") if p_kw > 0 else "dg" if p_kw else "svc"


def _add_load(case: Import, row: Row, name: str, day: OwnDay) -> None:
    """Where P and Q have a profile each, they get a row each."""
    kva, profile = _kva(row), day.column("load", row, "_pload")
    add = partial(case.table("loads").add, row.position, bus=row.name("bus"), note=note(row))
    add(name=name, p_kw=kva.real, q_kvar=0.0 if profile else kva.imag, profile=profile)
    if profile and kva.imag:
        add(name=f"{name}_q", p_kw=0.0, q_kvar=kva.imag, profile=day.column("load", row, "_qload"))


def _add_uncontrollable(case: Import, row: Row, table: str, name: str, profile: str | None) -> None:
    """pandapower counts what a storage unit draws as positive."""
    kva = -_kva(row) if table == "storage" else _kva(row)
    if not kva:
        case.left_out[f"{table} elements that are not controllable, and whose power or scaling is 0"] += 1
        return
    case.table("devices").add(
        row.position,
        name=name,
        type="bess" if table == "storage" else _kind(row, kva.real),
        bus=row.name("bus"),
        p_max_kw=kva.real,
        q_max_kvar=0.0,
        profile=profile,
        controllable=0.0,
        q_kvar=kva.imag or None,
        note=note(row),
    )


def _add_shunt(case: Import, row: Row, name: str) -> None:
    bus = case.buses[row.name("bus")]
    rated_kva = 1000 * complex(row.value("p_mw"), row.value("q_mvar"))  # a shunt has no scaling
    step_kva = rated_kva * (bus.kv / (row.optional("vn_kv", at_least=0.01) or bus.kv)) ** 2
    step, steps = row.value("step"), row.optional("max_step") or 1
    if step_kva.real or not step_kva or steps not in range(2, 101) or step not in range(int(steps) + 1):
        bus.shunt_kva += step * step_kva
        return
    case.table("controls").add(
        row.position,
        name=name,
        type="capacitor",
        bus=row.name("bus"),
        position_min=0.0,
        position_max=steps,
        position_init=step,
        step_kvar=-step_kva.imag,
        max_operations=0.0,
        note=HELD,
    )


def _add_generator(case: Import, row: Row, name: str, cost: Row | None, profile: str | None) -> None:
    is_free = row.has("max_p_mw")
    p_max_kw, q_max_kvar = 1000 * row.value("max_p_mw") if is_free else _kva(row).real, _q_max_kvar(row)
    if p_max_kw < 0:
        raise row.error("Tercet has no dispatchable load. Set controllable to False, or make it a load.")
    if not p_max_kw and not q_max_kvar:
        case.left_out["static generators whose power or scaling is 0"] += 1
        return
    if cost and cost.optional("cp2_eur_per_mw2"):
        case.notices.append(NOT_LINEAR.format(name))
        cost = None
    kind = _kind(row, p_max_kw)
    s_max_kva = _kilo(row, "sn_mva") or 0
    case.table("devices").add(
        row.position,
        name=name,
        type=kind,
        bus=row.name("bus"),
        p_max_kw=p_max_kw,
        p_min_kw=max(_kilo(row, "min_p_mw") or 0, 0) or None if is_free and kind == "dg" else None,
        q_max_kvar=q_max_kvar,
        s_max_kva=s_max_kva if s_max_kva >= max(abs(_kva(row)), 1e-9) else None,
        cost_per_kwh=cost.value("cp1_eur_per_mw") / 1000 if cost else None,
        profile=profile if kind in _KINDS else None,
        note=note(row),
    )


def _add_battery(case: Import, row: Row, name: str) -> None:
    """pandapower knows no efficiency, and often no capacity, so starter figures stand in."""
    most, least = _kilo(row, "max_p_mw"), _kilo(row, "min_p_mw")
    limits = {max(sign * kw, 0) for sign, kw in ((1, most), (-1, least)) if kw is not None}
    p_max_kw = min(limits - {0}, default=0) or _kilo(row, "sn_mva") or abs(_kva(row).real)
    capacity_kwh = _kilo(row, "max_e_mwh")
    if not p_max_kw:
        case.left_out["storage units with neither power nor a rating"] += 1
        return
    if 0 in limits:
        raise row.error(
            "min_p_mw to max_p_mw lets it only charge or only discharge, and a bess does both. "
            "Give it room both ways, or set controllable to False."
        )
    if len(limits) > 1:
        case.notices.append(
            f"{name} has other limits for charging than for discharging. Here {p_max_kw:g} kW holds for both."
        )
    figures, made_up = {**BATTERY, "soc_min": 0.0, "soc_max": 1.0}, ["efficiency"]
    if capacity_kwh:
        figures["soc_min"] = (_kilo(row, "min_e_mwh") or 0) / capacity_kwh
    else:
        made_up.append("capacity_kwh")
    if row.has("soc_percent"):
        figures["soc_init"] = row.value("soc_percent", 0, 100) / 100
        figures["soc_min"] = min(figures["soc_min"], figures["soc_init"])
    else:
        figures["soc_init"] = (figures["soc_min"] + 1) / 2
        made_up.append("soc_init")
    case.table("devices").add(
        row.position,
        name=name,
        type="bess",
        bus=row.name("bus"),
        p_max_kw=p_max_kw,
        q_max_kvar=_q_max_kvar(row),
        capacity_kwh=capacity_kwh or p_max_kw * BATTERY_HOURS,
        **figures,
        note=f"{STARTER}: made-up {', '.join(made_up)}. {note(row) or ''}".strip(),
    )
