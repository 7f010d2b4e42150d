"""Generators and storage, as devices. Each is named for its table and index, such as `sgen3`."""

import re
from collections.abc import Callable
from functools import partial

from tercet_dispatch.case.cells import Cell, Row
from tercet_dispatch.case.costs import Cost
from tercet_dispatch.case.imported import NO_LIMIT_MW, Import
from tercet_dispatch.case.layout import STARTER
from tercet_dispatch.case.pandapower.costs import Costs
from tercet_dispatch.case.pandapower.engine import UNITS
from tercet_dispatch.case.pandapower.frames import Frames, note
from tercet_dispatch.case.pandapower.loads import drawn_kva, live_rows
from tercet_dispatch.case.pandapower.profiles import Calendar
from tercet_dispatch.case.starter import BATTERY, BATTERY_HOURS

MOST_SELF_DISCHARGE = 1  # percent a day that a plan may pass over

_KINDS = {"pv": r"(?<![a-z])pv(?![a-z])|solar|photovolt", "wind": r"wind|(?<![a-z])(wp|wt|wka)(?![a-z])"}

Columns = dict[str, Cell | None]


def add_units(case: Import, frames: Frames, calendar: Calendar, costs: Costs) -> None:
    for table in UNITS:
        for index, row in live_rows(case, frames, table):
            name, profile = f"{table}{index}", partial(calendar.column, table, row)
            if table == "gen" and row.optional("slack"):
                continue
            if not _is_dispatched(row, table):
                if frames.options.get("enforce_q_lims") and table != "storage" and _has_q_limits(row):
                    raise row.error("user_pf_options sets enforce_q_lims, which Tercet cannot. Remove it.")
                columns = _uncontrollable(row, table, profile())
            else:
                case.fixed_cost_per_h += cost.per_h if (cost := costs.take(table, index)) else 0
                columns = (
                    _battery(case, row, name, cost) if table == "storage" else _generator(row, cost, profile)
                )
            if columns:
                columns = {"note": note(row)} | columns
                case.table("devices").add(row.position, name=name, bus=row.name("bus"), **columns)
            else:
                case.left_out[f"{table} elements with no power"] += 1
    for index, row in live_rows(case, frames, "xward"):
        held = {"controllable": 0.0, "voltage_pu": row.value("vm_pu", 0.5, 1.5), "p_max_kw": 0.0}
        case.table("devices").add(
            row.position, name=f"xward{index}_source", type="svc", bus=f"xward{index}", **held
        )


def _is_dispatched(row: Row, table: str) -> bool:
    """A gen without limits stays what it is in the power flow."""
    has_limits = all(_kilo(row, column) is not None for column in ("max_p_mw", "min_q_mvar", "max_q_mvar"))
    return (
        bool(row.optional("controllable")) and (has_limits or table != "gen") and table != "asymmetric_sgen"
    )


def _has_q_limits(row: Row) -> bool:
    limits = (_kilo(row, "min_q_mvar"), _kilo(row, "max_q_mvar"))
    return limits != (None, None) or bool(row.optional("reactive_capability_curve"))


def _kilo(row: Row, column: str) -> float | None:
    return 1000 * row.value(column) if row.has(column) and abs(row.value(column)) < NO_LIMIT_MW else None


def _kind(row: Row, p_kw: float) -> str:
    labels = [str(row.cells.get(column, "")).lower() for column in ("type", "name")]
    named = (kind for label in labels for kind, words in _KINDS.items() if re.search(words, label))
    return next(named, "dg") if p_kw > 0 else "dg" if p_kw else "svc"


def _uncontrollable(row: Row, table: str, profile: str | None) -> Columns | None:
    """pandapower counts what a storage unit draws as positive."""
    kva = drawn_kva(row, "asymmetric_load" if table == "asymmetric_sgen" else "load")
    kva, kind = (-kva, "bess") if table == "storage" else (kva, _kind(row, kva.real))
    columns: Columns = {"type": kind, "controllable": 0.0, "p_max_kw": kva.real, "profile": profile}
    if table == "gen":  # to which the type PV is a kind of bus
        return columns | {"type": kind if profile else "dg", "voltage_pu": row.value("vm_pu", 0.5, 1.5)}
    return columns | {"q_kvar": kva.imag or None} if kva else None


def _reactive_range(row: Row, sign: int) -> Columns:
    """Where a limit is not given, it is the unit's own Q."""
    if row.optional("reactive_capability_curve"):
        raise row.error("Tercet has no capability curves. Give min_q_mvar, max_q_mvar and sn_mva instead.")
    own, lowest, highest = (
        abs(drawn_kva(row, "load").imag),
        _kilo(row, "min_q_mvar"),
        _kilo(row, "max_q_mvar"),
    )
    if lowest is not None and highest is not None and lowest > highest:
        raise row.error("min_q_mvar is above max_q_mvar.")
    ends = (
        min(-own, highest or 0) if lowest is None else lowest,
        max(own, lowest or 0) if highest is None else highest,
    )
    low, high = sorted(sign * kvar + 0.0 for kvar in ends)
    return {"q_max_kvar": high, "q_min_kvar": None if low == -high else low}


def _generator(row: Row, cost: Cost | None, profile: Callable[[], str | None]) -> Columns | None:
    kva, most_kw, reactive = drawn_kva(row, "load"), _kilo(row, "max_p_mw"), _reactive_range(row, 1)
    p_min_kw, p_max_kw = _kilo(row, "min_p_mw") or 0, kva.real if most_kw is None else most_kw
    if min(p_min_kw, p_max_kw) < 0:
        raise row.error(
            "a generator that draws power cannot be dispatched. Make it a storage unit or a load."
        )
    if (kind := _kind(row, p_max_kw)) in _KINDS and p_min_kw:
        raise row.error(f"a {kind} unit can be curtailed to 0. Set min_p_mw to 0, or controllable to False.")
    if not p_max_kw and not any(reactive.values()):
        return None
    s_max_kva = _kilo(row, "sn_mva") or 0
    return {
        "type": kind,
        "p_max_kw": p_max_kw,
        "p_min_kw": p_min_kw or None,
        **reactive,
        "s_max_kva": s_max_kva if s_max_kva >= max(abs(kva), 1e-9) else None,
        "profile": profile() if kind in _KINDS else None,
        **(cost.of_device(kind) if cost and kind != "svc" else {}),
    }


def _battery(case: Import, row: Row, name: str, cost: Cost | None) -> Columns | None:
    rated_kw = _kilo(row, "sn_mva") or abs(drawn_kva(row, "load").real)
    most, least = _kilo(row, "max_p_mw"), _kilo(row, "min_p_mw")
    either_kw = rated_kw or max(most or 0, -(least or 0))
    charge_kw, discharge_kw = either_kw if most is None else most, either_kw if least is None else 0 - least
    if min(charge_kw, discharge_kw) < 0:
        raise row.error(
            "min_p_mw to max_p_mw leaves out 0, so it could never rest. Set controllable to False."
        )
    if cost and (cost.per_kwh or not cost.is_linear or any(cost.below_zero)):
        raise cost.row.error(
            "a battery's only cost is its wear. Delete this one, and give cost_per_kwh in the case."
        )
    if not (p_max_kw := max(charge_kw, discharge_kw)):
        return None
    if leak := row.optional("self-discharge_percent_per_day", at_most=MOST_SELF_DISCHARGE):
        case.notices.append(f"{name} is planned without its self-discharge of {leak:g}% a day.")
    return {
        "type": "bess",
        "p_max_kw": p_max_kw,
        "charge_max_kw": charge_kw if charge_kw < p_max_kw else None,
        "discharge_max_kw": discharge_kw if discharge_kw < p_max_kw else None,
        **_reactive_range(row, -1),
        **_store(row, p_max_kw),
    }


def _store(row: Row, p_max_kw: float) -> Columns:
    """Starter figures stand in for what the network does not give."""
    capacity_kwh, efficiency = _kilo(row, "max_e_mwh") or None, row.optional("efficiency_percent", 0.01, 100)
    soc_min = (_kilo(row, "min_e_mwh") or 0) / capacity_kwh if capacity_kwh else 0.0
    given = {
        "efficiency": efficiency
        and (efficiency / 100 if efficiency > 1 else efficiency),  # SimBench has 0.95
        "capacity_kwh": capacity_kwh,
        "soc_init": row.value("soc_percent", 0, 100) / 100 if row.has("soc_percent") else None,
    }
    made_up = {"efficiency": BATTERY["efficiency"], "capacity_kwh": p_max_kw * BATTERY_HOURS}
    made_up = {
        c: value for c, value in (made_up | {"soc_init": (soc_min + 1) / 2}).items() if given[c] is None
    }
    figures: Columns = {
        "soc_min": min(soc_min, given["soc_init"] if given["soc_init"] is not None else 1),
        "soc_max": 1.0,
    }
    marked = (
        {"note": f"{STARTER}: made-up {', '.join(made_up)}. {note(row) or ''}".strip()} if made_up else {}
    )
    return {**figures, **given, **made_up, **marked}
