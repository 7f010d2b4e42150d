"""Rows of lines and of transformers, as the π sections that the rest of the package works with."""

import math
from collections.abc import Mapping

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.feeder import Line

MOST_LOADING = 10


def read_line(row: Row, from_bus: str, to_bus: str, bus_kv: Mapping[str, float]) -> Line:
    if bus_kv[from_bus] != bus_kv[to_bus] and not row.has("tap_ratio") and row.is_set("closed"):
        raise row.error(
            f"bus {from_bus} is at {bus_kv[from_bus]:g} kV, and bus {to_bus} at {bus_kv[to_bus]:g} kV. "
            "Give both the same base_kv or, if this line is a transformer, give it a tap_ratio such as 1."
        )
    if (open_at := row.name("open_at") if row.has("open_at") else None) not in (None, from_bus, to_bus):
        raise row.error(f"open_at is {open_at!r:.40}, but must be one of its ends, {from_bus} or {to_bus}.")
    least = -math.inf if row.has("tap_ratio") else 0  # a leg of a transformer's equivalent may be negative
    return Line(
        from_bus,
        to_bus,
        r_ohm=row.value("r_ohm", at_least=least),
        x_ohm=row.value("x_ohm"),
        max_a=row.rating("max_a"),
        b_us=row.optional("b_us") or 0.0,
        g_us=row.optional("g_us", at_least=least) or 0.0,
        ratio=row.optional("tap_ratio", 0.5, 2) or 1.0,
        switchable=row.is_set("switchable"),
        open_at=open_at,
        shift_deg=row.optional("shift_deg", -360, 360) or 0.0,
    )


def read_transformer(row: Row, hv_bus: str, lv_bus: str, bus_kv: Mapping[str, float]) -> Line:
    """From its nameplate: a T with half the leakage on each side of the core, turned into the equal π."""
    s_kva, vk = row.value("s_kva", at_least=0.001), row.value("vk_percent", at_least=0.001)
    vkr, tap = row.value("vkr_percent", 0, vk), 1 + (row.optional("tap_percent", -50, 50) or 0) / 100
    hv_kv = row.optional("hv_kv", bus_kv[hv_bus] / 2, bus_kv[hv_bus] * 2) or bus_kv[hv_bus]
    lv_kv = row.optional("lv_kv", bus_kv[lv_bus] / 2, bus_kv[lv_bus] * 2) or bus_kv[lv_bus]
    if bus_kv[hv_bus] < bus_kv[lv_bus]:
        raise row.error(f"hv_bus {hv_bus} has a lower base_kv than lv_bus {lv_bus}. Swap them.")
    if bus_kv[hv_bus] == bus_kv[lv_bus] and not row.has("lv_kv"):
        raise row.error(
            f"buses {hv_bus} and {lv_bus} are both at {lv_kv:g} kV. Give the buses on each side their "
            "base_kv or, if this transformer joins equal levels, give it that lv_kv."
        )

    base_ohm = 1000 * lv_kv**2 / s_kva
    leakage = complex(vkr, math.sqrt(vk**2 - vkr**2)) / 100
    iron = (row.optional("no_load_kw", 0, s_kva) or 0) / s_kva
    no_load = (row.optional("i0_percent", 0, 100) or 0) / 100
    core = complex(iron, -math.sqrt(max(no_load**2 - iron**2, 0)))
    star_to_delta = 1 + leakage * core / 4
    ohms, microsiemens = leakage * star_to_delta * base_ohm, 1e6 * core / star_to_delta / base_ohm
    rated_a = s_kva / (math.sqrt(3) * lv_kv) * min(1, tap)  # on a low tap, the HV winding gets there first
    return Line(
        hv_bus,
        lv_bus,
        r_ohm=max(ohms.real, 0),
        x_ohm=ohms.imag,
        max_a=rated_a * (row.optional("max_loading", 0.01, MOST_LOADING) or 1),
        b_us=microsiemens.imag,
        g_us=microsiemens.real,
        ratio=tap * (hv_kv / bus_kv[hv_bus]) / (lv_kv / bus_kv[lv_bus]),
        switchable=row.has("switchable") and row.is_set("switchable"),
        shift_deg=row.optional("shift_deg", -360, 360) or 0.0,
    )
