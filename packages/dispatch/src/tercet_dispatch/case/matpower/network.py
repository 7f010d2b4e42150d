"""MATPOWER's bus, branch and gen matrices, in per unit and MW, as a case in ohms and kW."""

import math
from pathlib import Path

from tercet_core import InputError
from tercet_core.files import read_text
from tercet_dispatch.case.cells import Row, by_name
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.feeder import MAX_BUSES, Line
from tercet_dispatch.case.imported import NOT_LINEAR, Branch, Bus, Import
from tercet_dispatch.case.layout import MAX_ROWS
from tercet_dispatch.case.matpower.arithmetic import Matrix
from tercet_dispatch.case.matpower.script import read_fields
from tercet_dispatch.case.matpower.tokens import NotUnderstoodError

MAX_BYTES = 8 * 2**20
HOLDS_VOLTAGE, SOURCE, ISOLATED = 2, 3, 4  # bus types
POLYNOMIAL = 2
STAND_IN_KV = 10

_COLUMNS = {  # as case files head them, as far as they are read
    "bus": "bus_i type Pd Qd Gs Bs area Vm Va baseKV zone Vmax Vmin",
    "gen": "bus Pg Qg Qmax Qmin Vg mBase status Pmax Pmin",
    "branch": "fbus tbus r x b rateA rateB rateC ratio angle status",
    "dcline": "fbus tbus status",
}


def read_matpower(path: Path) -> Draft:
    try:
        fields, others = read_fields(read_text(path, MAX_BYTES), {"baseMVA", "gencost", *_COLUMNS})
    except NotUnderstoodError as error:
        raise InputError(
            f"{path}, line {error.line}: {error}. Tercet does not run MATLAB: mend the line, "
            "or write the case out as plain numbers with MATPOWER's savecase."
        ) from None
    for name in ("baseMVA", "bus", "gen", "branch"):
        if name not in fields or not fields[name].numbers.size:
            raise InputError(f"{path}: not a whole MATPOWER case, since it sets no mpc.{name}.")
    if "bus3p" in others:
        raise InputError(f"{path}: mpc.bus3p is an unbalanced network, and Tercet models only balanced ones.")
    base_mva = fields["baseMVA"].numbers
    if base_mva.size != 1 or not 1e-6 <= base_mva.item() <= 1e6:
        raise InputError(f"{path}: baseMVA must be one number above 0, such as 100.")
    rows = {name: _rows(path, name, fields[name]) if name in fields else [] for name in _COLUMNS}
    for row in rows["dcline"]:
        if row.value("status"):
            raise row.error(
                "a DC line changes the power flow, and Tercet has no model of one. Set its status to 0."
            )

    case, buses = Import(path), by_name(rows["bus"], "bus_i")
    _add_buses(case, buses)
    generators = _add_sources(case, buses, rows["gen"])
    for row in rows["branch"]:
        _add_branch(case, buses, row, base_mva.item())
    draft = case.draft(path.stem)
    for index, row in generators.items():
        cost_per_kwh = _cost_per_kwh(case, fields.get("gencost"), index)
        _add_device(case, row, f"gen{index + 1}", buses[row.name("bus")], cost_per_kwh)
    if unread := [f"mpc.{name}" for name in others if name != "version"]:
        case.notices.append(f"not used: {', '.join(unread):.300}.")
    return case.finished(draft)


def _rows(path: Path, name: str, matrix: Matrix) -> list[Row]:
    columns, (count, width) = _COLUMNS[name].split(), matrix.numbers.shape
    if count > (limit := MAX_BUSES if name == "bus" else MAX_ROWS):
        raise InputError(f"{path}: mpc.{name} has more than the limit of {limit:,} rows.")
    positions = [f"line {line}" for line in matrix.lines]
    if len(positions) != count:
        positions = [f"row {number} of mpc.{name}" for number in range(1, count + 1)]
    if count and width < len(columns):
        raise InputError(
            f"{path}, {positions[0]}: mpc.{name} has {width} columns, "
            f"and needs {len(columns)}: {_COLUMNS[name]}."
        )
    return [
        Row(str(path), position, dict(zip(columns, numbers, strict=False)))
        for position, numbers in zip(positions, matrix.numbers[:, : len(columns)].tolist(), strict=True)
    ]


def _add_buses(case: Import, buses: dict[str, Row]) -> None:
    if not (has_kv := any(row.value("baseKV") for row in buses.values())):
        case.notices.append(
            f"every baseKV is 0, so {STAND_IN_KV} kV stands in. Powers and per-unit voltages are right all "
            "the same, but ohms and amperes are not."
        )
    for name, row in buses.items():
        if row.whole("type", 1, 4) == ISOLATED:
            case.left_out["isolated buses (type 4), with all that is on them"] += 1
            continue
        case.buses[name] = Bus(
            row.position,
            kv=row.value("baseKV", 0.01, 1200) if has_kv else STAND_IN_KV,
            load_kva=1000 * complex(row.value("Pd"), row.value("Qd")),
            shunt_kva=1000 * complex(row.value("Gs"), -row.value("Bs")),
            band=(_finite(row, "Vmin"), _finite(row, "Vmax")),
        )


def _add_sources(case: Import, buses: dict[str, Row], generators: list[Row]) -> dict[int, Row]:
    """The first generator at each reference bus is the grid. Returns the others, which are dispatched."""
    others = {}
    for index, row in enumerate(generators):
        bus = _bus(row, "bus", buses)
        if row.value("status") <= 0 or bus not in case.buses:
            case.left_out["generators out of service"] += 1
        elif buses[bus].value("type") == SOURCE and not case.buses[bus].source_voltage:
            case.buses[bus].source_voltage = row.value("Vg", 0.5, 1.5)
            case.left_out["power limits and costs of sources"] += 1
        else:
            others[index] = row
    references = {name: row for name, row in buses.items() if row.value("type") == SOURCE}
    if not references:
        raise InputError(f"{case.path}: has no source. Give the substation's bus type 3.")
    for name, row in references.items():
        if not case.buses[name].source_voltage:
            raise row.error(
                f"bus {name} is a source (type 3), but no generator in service gives its voltage."
            )
    return others


def _add_device(case: Import, row: Row, name: str, bus: Row, cost_per_kwh: float | None) -> None:
    if row.value("Pmin") < 0:
        raise row.error(
            "Pmin is below 0. Tercet has no dispatchable load: move it to Pd, or add a battery later."
        )
    q_max, q_min = row.value("Qmax"), row.value("Qmin")
    if not q_min <= 0 <= q_max:
        raise row.error(
            "Qmin to Qmax leaves out 0, and a device's range is ±q_max_kvar. Move the fixed part to Qd."
        )
    case.table("devices").add(
        row.position,
        name=name,
        type="dg",
        bus=bus.name("bus_i"),
        p_max_kw=1000 * row.value("Pmax", at_least=0),
        p_min_kw=1000 * row.value("Pmin", 0, row.value("Pmax")) or None,
        q_max_kvar=1000 * min(q_max, -q_min),
        cost_per_kwh=cost_per_kwh,
    )
    case.left_out["reactive ranges, beyond the part that is equal on both sides"] += q_max != -q_min
    if row.value("Pg") > row.value("Pmax"):
        case.notices.append(
            f"{name} makes {row.value('Pg'):g} MW in MATPOWER's power flow, but here at most its Pmax, "
            f"{row.value('Pmax'):g} MW."
        )
    if bus.value("type") == HOLDS_VOLTAGE:
        case.notices.append(
            f"{name} holds {row.value('Vg'):g} p.u. at bus {bus.name('bus_i')} in MATPOWER's power flow. "
            "Here it is dispatched within its limits, as in MATPOWER's OPF. A rule can ask for that voltage."
        )


def _cost_per_kwh(case: Import, costs: Matrix | None, index: int) -> float | None:
    """The slope of a linear cost, which is per MWh."""
    row: list[float] = costs.numbers[index].tolist() if costs and index < len(costs.numbers) else []
    if len(row) > 4 and row[0] == POLYNOMIAL and row[3] in range(1, len(row) - 3):
        *curved, linear, _ = [0.0, *row[4 : 4 + int(row[3])]]
        if not any(curved):
            return float(linear / 1000)
    if row:
        case.notices.append(NOT_LINEAR.format(f"gen{index + 1}"))
    return None


def _add_branch(case: Import, buses: dict[str, Row], row: Row, base_mva: float) -> None:
    ends = _bus(row, "fbus", buses), _bus(row, "tbus", buses)
    if not all(end in case.buses for end in ends):
        return
    kv = case.kv(ends[1])
    base_ohm, rate_mva = kv**2 / base_mva, _finite(row, "rateA")
    line = Line(
        *ends,
        r_ohm=row.value("r", at_least=0) * base_ohm,
        x_ohm=row.value("x") * base_ohm,
        max_a=1000 * row.value("rateA", at_least=0) / (math.sqrt(3) * kv) if rate_mva else None,
        b_us=1e6 * row.value("b") / base_ohm,
        ratio=row.value("ratio", 0.5, 2) if row.value("ratio") else 1.0,
    )
    closed = bool(row.whole("status", 0, 1))
    case.branches.append(Branch(row.position, line, closed))
    if closed:
        case.leave_out_shift(row, *ends, row.value("angle"))


def _bus(row: Row, column: str, buses: dict[str, Row]) -> str:
    if (bus := row.name(column)) not in buses:
        raise row.error(f"unknown bus {bus} in {column}: it is not in mpc.bus.")
    return bus


def _finite(row: Row, column: str) -> float | None:
    """A limit of Inf is none."""
    return None if row.cells[column] in (math.inf, -math.inf) else row.value(column)
