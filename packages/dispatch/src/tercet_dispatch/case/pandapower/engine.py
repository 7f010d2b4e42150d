"""The user's network in pandapower itself, built afresh from plain rows, and pandapower's model of it.

Rows are numbered from 0 here, since pandapower makes arrays as long as the largest index.
"""

import copy
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from tercet_core import InputError
from tercet_dispatch.arrays import Series
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.imported import LineKey
from tercet_dispatch.case.pandapower.frames import Frames

Net = Any  # a pandapowerNet

# The columns that hold each kind of load's P, and its Q.
LOADS = {
    "load": (("p_mw",), ("q_mvar",)),
    "ward": (("ps_mw",), ("qs_mvar",)),
    "xward": (("ps_mw",), ("qs_mvar",)),
    "motor": (("pn_mech_mw",), ()),
    "asymmetric_load": (("p_a_mw", "p_b_mw", "p_c_mw"), ("q_a_mvar", "q_b_mvar", "q_c_mvar")),
}
UNITS = ("sgen", "gen", "storage", "asymmetric_sgen")
SWITCHED = {"b": "bus", "l": "line", "t": "trafo", "t3": "trafo3w"}  # by a switch's `et`
CHARACTERISTICS = ("trafo_characteristic_table", "shunt_characteristic_table")
TABLES = ("bus", "line", "trafo", "trafo3w", "impedance", "switch", "ext_grid", "shunt", *LOADS, *UNITS)

_NEEDED = re.compile(
    r"parallel|df|scaling|step|length_km|[rxc]_\w+_per_km|vm_pu|vn_.v_kv|vkr?(_.v)?_percent"
    r"|pfe_kw|i0_percent|shift(_.v)?_degree|[rx](ft|tf)_pu|[rx]_ohm|[pq][sz]?_(mw|mvar)|sn_.v_mva"
)
_MODEL_OPTIONS = {  # of `user_pf_options`, with what each may be. The rest only steer the solver.
    "trafo_model": ("t", "pi"),
    "trafo3w_losses": ("hv", "mv", "lv", "star"),
    "calculate_voltage_angles": (True, False, "auto"),
    "voltage_depend_loads": (True, False),
    "consider_line_temperature": (True, False),
    "neglect_open_switch_branches": (True, False),
    "tdpf": (False,),
    "distributed_slack": (False,),
    "enforce_p_lims": (False,),
}


class Part(NamedTuple):
    """One of pandapower's branches: an element, or a winding of one."""

    table: str
    number: int
    ends: tuple[int, int]  # buses
    winding: int = 0


@dataclass(frozen=True)
class Original:
    """What a replay needs: the network, and where in it the case's names lead."""

    net: Net
    buses: dict[str, int]
    elements: dict[str, tuple[str, int]]  # table and row
    parts: dict[LineKey, list[Part]]
    closed: frozenset[Part]
    ratios: dict[Part, float]  # with the file's taps, at which ratings are given


@dataclass(frozen=True)
class Model:
    """The matrices of pandapower's last power flow, in per unit. Their columns are MATPOWER's."""

    net: Net

    def node(self, bus: int) -> int:
        """Buses that closed switches join share one. Those inside xwards, then trafo3ws, follow the net's."""
        return int(self._lookups["bus"][bus])

    def is_supplied(self, node: int) -> bool:
        from pandapower.pypower.idx_bus import BUS_TYPE, NONE

        return bool(self.nodes[node, BUS_TYPE] != NONE)

    @property
    def nodes(self) -> Series:
        return np.asarray(self.net._ppc["bus"])

    @property
    def branches(self) -> Series:
        return np.asarray(self.net._ppc["branch"].real)

    def row(self, part: Part) -> int | None:
        """None for a switch that is open or has no impedance."""
        if part.table == "switch" and part.number not in self._switches:
            return None
        first, end = self._lookups["branch"][part.table]
        number = self._switches[part.number] if part.table == "switch" else part.number
        return int(first + part.winding * (end - first) // 3 + number)

    @cached_property
    def _lookups(self) -> Any:
        return self.net._pd2ppc_lookups

    @cached_property
    def _switches(self) -> dict[int, int]:
        return {at: n for n, at in enumerate(np.flatnonzero(self.net._impedance_bb_switches).tolist())}


@contextmanager
def quietly() -> Iterator[None]:
    """pandapower warns of its optional libraries, of older columns, and on the way to not converging."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def run(net: Net, **options: Any) -> bool:
    """Whether the power flow converged."""
    import pandapower

    with quietly(), suppress(pandapower.LoadflowNotConverged):
        pandapower.runpp(net, numba=False, lightsim2grid=False, **options)
        return True
    return False


def modelled(net: Net, frames: Frames, **changes: dict[str, Any]) -> Model:
    """Of a copy in which each table's columns have these values. Nothing is solved."""
    net = copy.deepcopy(net)
    for table, columns in changes.items():
        net[table] = net[table].assign(**columns)
    with _blamed_on(frames):
        run(net, init="flat", max_iteration=0)
    return Model(net)


def built(frames: Frames) -> Net:
    with quietly():
        import pandapower
        import pandas

    net = copy.deepcopy(empty_network())
    net.f_hz, net.user_pf_options = frames.f_hz, _options(frames)
    net.version = net.format_version = frames.version
    numbers = {table: {index: n for n, index in enumerate(frames[table])} for table in SWITCHED.values()}
    for table in (*TABLES, *CHARACTERISTICS):
        if rows := [*frames[table].values()]:
            kinds = dict(net[table].dtypes) if table in net else {}
            columns = {
                c: _column(frames, rows, c, kinds.get(c), numbers) for c in rows[0].cells if c != "geo"
            }
            net[table] = pandas.DataFrame(columns)
    with _blamed_on(frames), quietly():
        for table in (table for table in CHARACTERISTICS if table in net):
            if net[table].duplicated(["id_characteristic", "step"]).any():
                raise InputError(f"{frames.path}, {table}: a step is given twice. Keep one.")
        return pandapower.convert_format(net, donot_open_newer=False)


@cache
def empty_network() -> Net:
    import pandapower

    return pandapower.create_empty_network(add_stdtypes=False)


@contextmanager
def _blamed_on(frames: Frames) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # pandapower has no class of its own for bad data
        raise InputError(f"{frames.path}: pandapower cannot model this network ({error!r:.300}).") from None


def _options(frames: Frames) -> dict[str, Any]:
    options = {
        key: frames.options[key] for key in (*_MODEL_OPTIONS, "switch_rx_ratio") if key in frames.options
    }
    for key, allowed in _MODEL_OPTIONS.items():
        if key in options and options[key] not in allowed:
            raise InputError(
                f"{frames.path}: user_pf_options sets {key} to {options[key]!r:.40}, which changes the power "
                "flow in a way that Tercet cannot follow. Remove the option."
            )
    return options


def _column(
    frames: Frames, rows: list[Row], column: str, kind: Any, numbers: dict[str, dict[str, int]]
) -> Any:
    if column in ("bus", "from_bus", "to_bus", "hv_bus", "mv_bus", "lv_bus"):
        return [numbers["bus"][frames.bus(row, column)] for row in rows]
    if column == "element":
        return [numbers[table][frames.index(row, column, table)] for row in rows for table in [switched(row)]]
    if column in ("in_service", "closed"):
        return [row.is_set(column) for row in rows]
    if str(kind) == "bool" or column.endswith(("_phase_shifter", "_dependency_table")):
        return [bool(row.optional(column)) for row in rows]
    if _NEEDED.fullmatch(column):
        return [row.value(column) for row in rows]
    is_text = str(kind) == "object" or (
        kind is None and any(isinstance(r.cells[column], str) and r.has(column) for r in rows)
    )
    if is_text:
        return np.array([row.cells[column] if row.has(column) else None for row in rows], dtype=object)
    return np.array([row.optional(column) for row in rows], dtype=float)


def switched(switch: Row) -> str:
    """The table of its element."""
    if switch.text("et") not in SWITCHED:
        raise switch.error(f"et is {switch.text('et')!r:.40}, but must be one of {', '.join(SWITCHED)}.")
    return SWITCHED[switch.text("et")]
