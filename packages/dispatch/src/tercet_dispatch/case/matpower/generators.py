"""MATPOWER's gen and gencost matrices, as sources and devices."""

import math

from tercet_core import InputError
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.costs import Cost, piecewise, polynomial
from tercet_dispatch.case.imported import Import, Source

HOLDS_VOLTAGE, SOURCE = 2, 3  # bus types
PIECEWISE, POLYNOMIAL = 1, 2


def add_generators(case: Import, buses: dict[str, Row], generators: list[Row], costs: list[Row]) -> None:
    """The first at each reference bus is the grid. Without costs there is no OPF, so a PV bus stays one."""
    if len(costs) not in (0, len(generators), 2 * len(generators)):
        raise costs[-1].error(f"mpc.gencost has {len(costs)} rows for {len(generators)} generators.")
    fed = set()
    for index, row in enumerate(generators):
        name, bus = f"gen{index + 1}", buses[bus_of(row, "bus", buses)]
        at, kind = bus.name("bus_i"), bus.value("type")
        if row.value("status") <= 0 or at not in case.buses:
            case.left_out["generators out of service"] += 1
            continue
        cost = _cost(costs[index]) if costs else None
        for reactive in costs[len(generators) + index :: len(generators)]:
            if not (curve := _cost(reactive)).is_linear or curve.per_kwh:
                raise reactive.error("Tercet puts no cost on reactive power. Delete these rows of gencost.")
        if kind == SOURCE and at not in fed:
            fed.add(at)
            limits = tuple(finite(row, column) for column in ("Pmin", "Pmax", "Qmin", "Qmax"))
            case.sources.append(Source(row, at, row.value("Vg", 0.5, 1.5), bus.value("Va"), limits, cost))
        elif kind == HOLDS_VOLTAGE and not costs:
            _add_holding(case, row, name, at)
        else:
            _add_dispatched(case, row, name, at, cost)
    if costs and any(bus.value("type") == HOLDS_VOLTAGE for bus in buses.values()):
        case.notices.append("as in MATPOWER's OPF, generators are dispatched, and do not hold Vg.")
    references = {name: row for name, row in buses.items() if row.value("type") == SOURCE}
    if not references:
        raise InputError(f"{case.path}: has no source. Give the substation's bus type 3.")
    for name in (name for name in references if name not in fed):
        raise references[name].error(
            f"bus {name} is a source (type 3), but no generator in service gives its voltage."
        )


def bus_of(row: Row, column: str, buses: dict[str, Row]) -> str:
    if (bus := row.name(column)) not in buses:
        raise row.error(f"unknown bus {bus} in {column}: it is not in mpc.bus.")
    return bus


def finite(row: Row, column: str) -> float | None:
    """A limit of Inf is none."""
    return None if row.cells[column] in (math.inf, -math.inf) else row.value(column)


def _add_holding(case: Import, row: Row, name: str, bus: str) -> None:
    case.table("devices").add(
        row.position,
        name=name,
        type="dg",
        bus=bus,
        p_max_kw=1000 * row.value("Pg"),
        controllable=0.0,
        voltage_pu=row.value("Vg", 0.5, 1.5),
    )


def _add_dispatched(case: Import, row: Row, name: str, bus: str, cost: Cost | None) -> None:
    if row.value("Pmin") < 0:
        raise row.error(
            "Pmin is below 0, as for a dispatchable load. Move it to Pd, and add a shed to the case."
        )
    q_max, q_min = 1000 * row.value("Qmax"), 1000 * row.value("Qmin", at_most=row.value("Qmax"))
    case.fixed_cost_per_h += cost.per_h if cost else 0
    case.table("devices").add(
        row.position,
        name=name,
        type="dg",
        bus=bus,
        p_max_kw=1000 * row.value("Pmax", at_least=0),
        p_min_kw=1000 * row.value("Pmin", 0, row.value("Pmax")) or None,
        q_max_kvar=q_max,
        q_min_kvar=None if q_min == -q_max else q_min,
        **(cost.of_device("dg") if cost else {}),
    )
    if row.optional("PC1") != row.optional("PC2"):
        raise row.error(
            "Tercet has no sloped capability curve. Set PC1 and PC2 to 0, and narrow Qmin to Qmax."
        )


def _cost(row: Row) -> Cost:
    model, count = row.whole("model", PIECEWISE, POLYNOMIAL), row.whole("n", at_least=0)
    if (needed := 4 + count * (2 if model == PIECEWISE else 1)) > len(row.cells):
        raise row.error(f"n is {count}, so this row of mpc.gencost needs {needed} numbers.")
    numbers = [row.value(column) for column in [*row.cells][4:needed]]
    if model == POLYNOMIAL:
        return polynomial(row, numbers[::-1])
    return piecewise(row, [*zip(numbers[::2], numbers[1::2], strict=True)])
