"""Made-up devices and profiles for a network that comes without, each row marked as such."""

from collections.abc import Mapping
from dataclasses import replace

from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.layout import STARTER
from tercet_dispatch.case.network import Network
from tercet_dispatch.case.phased import PhasedNetwork
from tercet_dispatch.case.table import Table

MADE_UP = f"{STARTER}: made up"
BATTERY = {"soc_min": 0.1, "soc_max": 0.9, "soc_init": 0.5, "efficiency": 0.95}
BATTERY_HOURS = 2
VOLTAGE_RISE = 0.02  # that the starter PV may cause, in p.u.
SHARE_OF_BAND = 0.85  # that the starter load may use up, as reckoned without losses

# By hour. Nominal load is usually a feeder's yearly peak, so an ordinary day stays below it.
_DAY = {
    "load": (40, 37, 35, 35, 36, 40, 49, 59, 63, 62, 61, 61, 62, 60, 59, 60, 65, 74, 80, 80, 75, 66, 56, 46),
    "pv": (0, 0, 0, 0, 0, 0, 4, 18, 38, 58, 75, 86, 90, 86, 75, 58, 38, 18, 4, 0, 0, 0, 0, 0),
    "wind": (62, 66, 70, 68, 63, 57, 50, 44, 38, 33, 30, 28, 29, 32, 36, 39, 41, 42, 45, 49, 53, 56, 58, 60),
    "price": (7, 7, 7, 7, 7, 7, 9, 14, 14, 12, 10, 9, 9, 9, 10, 12, 14, 22, 24, 24, 20, 14, 10, 8),
}


def with_starter_tables(draft: Draft) -> Draft:
    tables, network = dict(draft.tables), PhasedNetwork(draft.phased) if draft.phased else Network(draft)
    if "devices" not in tables:
        tables["devices"] = _devices(draft, network)
    if "profiles" not in tables:
        tables["profiles"] = _profiles(draft, _lightening(network) if isinstance(network, Network) else 1)
    return replace(draft, tables=tables)


def made_up(profile: str, hour: int) -> float:
    return _DAY[profile][hour] / 100


def _lightening(network: Network) -> float:
    """The load is lighter on a feeder that could not otherwise keep its tightest band."""
    settings = network.draft.settings
    drop = max(_drops(network, _load_behind_kva(network)).values()) * max(_DAY["load"]) / 100
    floors = [settings.voltage_min, *(band.get("voltage_min", 0) for band in network.bus_band.values())]
    room = (settings.slack_voltage - max(floors)) * SHARE_OF_BAND
    return max(room / drop, 0.5) if drop > max(room, 0) else 1


def _profiles(draft: Draft, lighter: float) -> Table:
    table = Table(f"{draft.path}, starter profiles", headings=draft.price_heading)
    has_wind = any(str(row.cells.get("type")).lower() == "wind" for row in draft.rows("devices"))
    for hour in range(24):
        shares = {name: made_up(name, hour) for name in _DAY if has_wind or name != "wind"}
        shares["load"] = round(shares["load"] * lighter, 2)
        table.add(f"row {hour + 2}", time=f"{hour:02}:00", **shares | draft.prices, note=MADE_UP)
    return table


def _devices(draft: Draft, network: Network | PhasedNetwork) -> Table:
    """PV and a battery, at the bus where power moves the voltage most among those with a fair load behind."""
    behind_kw = {bus: abs(kva.real) for bus, kva in _load_behind_kva(network).items()}
    rise_per_kw = _drops(network, dict.fromkeys(network.kv, 1))
    fair_kw = max(map(behind_kw.__getitem__, rise_per_kw)) / 5
    bus = max((bus for bus in rise_per_kw if behind_kw[bus] >= fair_kw), key=rise_per_kw.__getitem__)
    most_kw = min(max(behind_kw[bus], 1), VOLTAGE_RISE / max(rise_per_kw[bus], 1e-6))
    kw = max(float(f"{most_kw:.2g}"), 0.01)

    table = Table(f"{draft.path}, starter devices")
    both = {"bus": bus, "note": MADE_UP}
    table.add("row 2", name="starter_pv", type="pv", p_max_kw=kw, q_max_kvar=kw * 2 / 5, s_max_kva=kw, **both)
    table.add(
        "row 3",
        name="starter_bess",
        type="bess",
        p_max_kw=kw / 2,
        q_max_kvar=0.0,
        capacity_kwh=kw / 2 * BATTERY_HOURS,
        **BATTERY,
        **both,
    )
    return table


def _load_behind_kva(network: Network | PhasedNetwork) -> dict[str, complex]:
    behind = dict.fromkeys(network.kv, 0j)
    for bus, kva in network.nominal_loads():
        behind[bus] += kva
    for line in reversed(network.tree):
        behind[line.from_bus] += behind[line.to_bus]
    return behind


def _drops(network: Network | PhasedNetwork, entering_kva: Mapping[str, complex]) -> dict[str, float]:
    """How far each bus's voltage is below its source's, in p.u. and to first order."""
    drops: dict[str, float] = {}
    for line in network.tree:
        kva, kv = entering_kva[line.to_bus], network.kv[line.to_bus]
        own = (line.r_ohm * kva.real + line.x_ohm * kva.imag) / (1000 * kv**2)
        drops[line.to_bus] = drops.get(line.from_bus, 0) + own
    return drops
