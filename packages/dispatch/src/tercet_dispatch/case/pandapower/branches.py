"""Lines, transformers, impedances and switches, from pandapower's own π section of each."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.feeder import Line
from tercet_dispatch.case.imported import Branch, Import
from tercet_dispatch.case.pandapower.engine import Model, Part, switched
from tercet_dispatch.case.pandapower.frames import Frames, note
from tercet_dispatch.case.topology import open_ended_kva

_ENDS = {
    "line": ("from_bus", "to_bus"),
    "trafo": ("hv_bus", "lv_bus"),
    "impedance": ("from_bus", "to_bus"),
    "switch": ("bus", "element"),
}


@dataclass(frozen=True)
class Link:
    name: str
    row: Row
    part: Part
    ends: tuple[str, str]
    rated_a: tuple[float, ...]  # at each end
    switchable: bool


def inner_buses(frames: Frames) -> Iterator[tuple[str, Row]]:
    """The source inside each xward and the star point of each trafo3w, in pandapower's order."""
    for table in ("xward", "trafo3w"):
        yield from ((f"{table}{index}", row) for index, row in frames[table].items())


def links(frames: Frames, numbers: dict[str, int]) -> list[Link]:
    """Where a network has any switch, a line in service without one cannot be opened."""
    switches: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in frames["switch"].values():
        switches[switched(row), row.name("element"), row.name("bus")].append(row)
    found = []
    for table in (*_ENDS, "xward", "trafo3w"):
        for number, (index, row) in enumerate(frames[table].items()):
            for winding, (suffix, ends, rated_a) in enumerate(_windings(frames, table, index, row)):
                at_ends = [switches.get((table, index, end), []) for end in ends]
                rated_a = tuple(
                    min([own, *map(_switch_a, at)]) for own, at in zip(rated_a, at_ends, strict=True)
                )
                switchable = table == "switch" or (
                    table == "line" and (any(at_ends) or not switches or not row.is_set("in_service"))
                )
                part = Part(table, number, (numbers[ends[0]], numbers[ends[1]]), winding)
                found.append(Link(f"{table}{index}{suffix}", row, part, ends, rated_a, switchable))
    return found


def require_impedances(frames: Frames) -> None:
    """pandapower divides by each."""
    for row in frames["line"].values():
        ohms = row.value("length_km", at_least=0) * complex(
            row.value("r_ohm_per_km", 0), row.value("x_ohm_per_km")
        )
        if not ohms and row.is_set("in_service"):
            raise row.error("has no impedance, so pandapower cannot solve it. Make it a bus-bus switch.")
    for row in (*frames["trafo"].values(), *frames["trafo3w"].values()):
        if row.optional("tap_dependent_impedance") and row.is_set("in_service"):
            raise row.error("its impedance comes from an object. Give it in trafo_characteristic_table.")
    for row in frames["trafo"].values():
        row.value("sn_mva", at_least=1e-6)
        row.value("vkr_percent", at_most=abs(row.value("vk_percent")))
    for row in frames["impedance"].values():
        one_way, back = ((row.value(f"r{way}_pu"), row.value(f"x{way}_pu")) for way in ("ft", "tf"))
        if one_way != back and row.is_set("in_service"):
            raise row.error(
                "Tercet's branches have one impedance both ways. Make rtf_pu and xtf_pu the same."
            )


def add_branch(case: Import, link: Link, standing: Model, apart: Model, kv: dict[str, float]) -> bool:
    """`standing` says what is connected, and `apart` has every impedance. Returns whether it is closed."""
    attached = _attached(link, standing, case)
    is_listed, closed = all(end in case.buses for end in link.ends), all(attached)
    if not is_listed and not any(attached):
        case.left_out["lines, transformers and switches without supply"] += 1
        return False
    line, more_kva = _line(link, apart, kv)
    if any(attached) and not closed:
        line = replace(line, open_at=link.ends[attached.index(False)])
    if is_listed:
        case.branches.append(Branch(link.row.position, link.name, line, closed, note(link.row)))
    else:
        for bus, kva in open_ended_kva([line], kv.__getitem__).items():
            case.buses[bus].shunt_kva += kva
    if any(attached):
        case.buses[link.ends[attached[1]]].shunt_kva += more_kva
    return closed


def ratio(link: Link, model: Model) -> float:
    from pandapower.pypower.idx_brch import TAP

    return 1.0 if (row := model.row(link.part)) is None else float(model.branches[row, TAP])


def _attached(link: Link, standing: Model, case: Import) -> list[bool]:
    """At each end. pandapower gives an end that is open a node of its own."""
    from pandapower.pypower.idx_brch import BR_STATUS, F_BUS, T_BUS

    supplied = [end in case.buses for end in link.ends]
    if link.part.table == "switch":
        return [all(supplied) and link.row.is_set("closed")] * 2
    branch = standing.branches[standing.row(link.part)]
    nodes = [int(branch[F_BUS]), int(branch[T_BUS])]
    is_live = branch[BR_STATUS] and all(map(standing.is_supplied, nodes))
    return [
        bool(is_live) and node == standing.node(bus) for node, bus in zip(nodes, link.part.ends, strict=True)
    ]


def _line(link: Link, model: Model, kv: dict[str, float]) -> tuple[Line, complex]:
    """Also what its shunt at `to_bus` draws beyond that at `from_bus`, where its halves are unequal."""
    from pandapower.pypower import idx_brch as column

    line, more_kva = Line(*link.ends, 0.0, 0.0, switchable=link.switchable), 0j
    if (row := model.row(link.part)) is not None:
        branch, base_ohm = model.branches[row].tolist(), kv[link.ends[1]] ** 2 / model.net.sn_mva
        line = replace(
            line,
            r_ohm=branch[column.BR_R] * base_ohm,
            x_ohm=branch[column.BR_X] * base_ohm,
            g_us=1e6 * branch[column.BR_G] / base_ohm,
            b_us=1e6 * branch[column.BR_B] / base_ohm,
            ratio=ratio(link, model),
            shift_deg=branch[column.SHIFT],
        )
        more_kva = 500 * model.net.sn_mva * complex(branch[column.BR_G_ASYM], -branch[column.BR_B_ASYM])
    if not 0.5 <= line.ratio <= 2:
        raise link.row.error("its rated voltages and tap are far from the voltages of its buses. Check them.")
    max_a = min(link.rated_a[0] * line.ratio * kv[link.ends[0]] / kv[link.ends[1]], link.rated_a[1])
    return replace(line, max_a=max_a if max_a < 1e12 else None), more_kva


def _windings(
    frames: Frames, table: str, index: str, row: Row
) -> Iterator[tuple[str, tuple[str, str], tuple[float, ...]]]:
    """What each adds to the element's name, its ends, and the current that it may carry at each."""
    inner = f"{table}{index}"
    if table == "xward":
        yield "", (frames.bus(row), inner), (math.inf, math.inf)
    elif table == "trafo3w":
        for side in ("hv", "mv", "lv"):
            bus, rated_a = frames.bus(row, f"{side}_bus"), _winding_a(row, side, f"sn_{side}_mva")
            way = 1 if side == "hv" else -1
            (one, other), ratings = (bus, inner)[::way], (rated_a, math.inf)[::way]
            yield f"_{side}", (one, other), ratings
    elif table != "switch" or switched(row) == "bus":
        one, other = (frames.bus(row, column) for column in _ENDS[table])
        if one == other:
            raise row.error(f"joins bus {one} to itself. Delete it.")
        if table == "trafo":
            ratings = _winding_a(row, "hv", "sn_mva"), _winding_a(row, "lv", "sn_mva")
        else:
            ratings = (_switch_a(row) if table == "switch" else _allowed(row, "max_i_ka"),) * 2
        yield "", (one, other), ratings


def _winding_a(row: Row, side: str, rating: str) -> float:
    return _allowed(row, rating) / (math.sqrt(3) * row.value(f"vn_{side}_kv", 0.01, 1200))


def _switch_a(switch: Row) -> float:
    return 1000 * (switch.optional("in_ka", at_least=0) or math.inf)


def _allowed(row: Row, rating: str) -> float:
    """In kVA for a rating in MVA, and in A for one in kA."""
    percent = row.optional("max_loading_percent", at_least=0) or 100
    factors = (row.optional(column, at_least=0) or 1 for column in ("df", "parallel"))
    return 1000 * (row.optional(rating, at_least=0) or math.inf) * math.prod(factors) * percent / 100
