"""MATPOWER's bus, branch and gen matrices, in per unit and MW, as a case in ohms and kW."""

import math
from pathlib import Path

from tercet_core import InputError
from tercet_core.files import read_text
from tercet_dispatch.case.cells import Row, by_name
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.feeder import MAX_BUSES, Line
from tercet_dispatch.case.imported import Branch, Bus, Import
from tercet_dispatch.case.layout import MAX_ROWS
from tercet_dispatch.case.matpower.arithmetic import Matrix
from tercet_dispatch.case.matpower.generators import add_generators, bus_of, finite
from tercet_dispatch.case.matpower.script import read_fields
from tercet_dispatch.case.matpower.tokens import NotUnderstoodError

MAX_BYTES = 8 * 2**20
ISOLATED = 4  # a bus type
NO_ANGLE_LIMIT = 90  # no branch runs beyond these degrees
STAND_IN_KV = 10

_COLUMNS = {  # as case files head them, as far as they are read
    "bus": "bus_i type Pd Qd Gs Bs area Vm Va baseKV zone Vmax Vmin",
    "gen": "bus Pg Qg Qmax Qmin Vg mBase status Pmax Pmin",
    "branch": "fbus tbus r x b rateA rateB rateC ratio angle status",
    "gencost": "model startup shutdown n",
    "dcline": "fbus tbus status",
}
_OPTIONAL = {"gen": "PC1 PC2", "branch": "angmin angmax"}
_CONSTRAINTS = {"A", "N", "if", "reserves", "softlims", "user_constraints"}


def read_matpower(path: Path) -> Draft:
    try:
        fields, others = read_fields(read_text(path, MAX_BYTES), {"baseMVA", *_COLUMNS})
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
    for name in _CONSTRAINTS.intersection(others):
        raise InputError(f"{path}: mpc.{name} adds to MATPOWER's OPF, and Tercet cannot keep it. Delete it.")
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
    add_generators(case, buses, rows["gen"], rows["gencost"])
    for number, row in enumerate(rows["branch"], start=1):
        _add_branch(case, buses, row, f"branch{number}", base_mva.item())
    if unread := [f"mpc.{name}" for name in others if name != "version"]:
        case.notices.append(f"not used: {', '.join(unread):.300}.")
    return case.draft(path.stem)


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
    columns += _OPTIONAL.get(name, "").split()
    columns += [f"column {n + 1}" for n in range(len(columns), width if name == "gencost" else 0)]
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
            band=(finite(row, "Vmin"), finite(row, "Vmax")),
        )


def _add_branch(case: Import, buses: dict[str, Row], row: Row, name: str, base_mva: float) -> None:
    ends = bus_of(row, "fbus", buses), bus_of(row, "tbus", buses)
    if not all(end in case.buses for end in ends):
        return
    kv, is_transformer = case.kv(ends[1]), bool(row.value("ratio"))
    base_ohm, rate_mva = kv**2 / base_mva, finite(row, "rateA")
    line = Line(
        *ends,
        r_ohm=row.value("r", at_least=-math.inf if is_transformer else 0) * base_ohm,
        x_ohm=row.value("x") * base_ohm,
        max_a=1000 * row.value("rateA", at_least=0) / (math.sqrt(3) * kv) if rate_mva else None,
        b_us=1e6 * row.value("b") / base_ohm,
        ratio=row.value("ratio", 0.5, 2) if is_transformer else 1.0,
        shift_deg=row.value("angle"),
        switchable=not is_transformer and case.kv(ends[0]) == kv,
    )
    closed = bool(row.whole("status", 0, 1))
    if closed and any(
        0 < abs(finite(row, c) or 0) < NO_ANGLE_LIMIT for c in ("angmin", "angmax") if row.has(c)
    ):
        raise row.error("Tercet has no limit on the angle across a branch. Set angmin and angmax to 0.")
    case.branches.append(Branch(row.position, name, line, closed))
