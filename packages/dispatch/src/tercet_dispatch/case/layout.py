"""The tables of a case, their columns, and the headings that people give those."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from tercet_dispatch.case.feeder import MAX_BUSES, MAX_STEPS
from tercet_dispatch.devices import KINDS, Device, Uncontrollable

MAX_ROWS = 100_000
NOTE = "note"  # any table may have this column, which is for people
STARTER = "STARTER"  # a note that begins so marks its row as made up
FLAG_COLUMNS = ("closed", "controllable", "on_init", "automatic", "switchable")
TEXT_COLUMNS = {NOTE, *FLAG_COLUMNS, "name", "type", "profile", "time", "date", "setting", "arrive", "depart",
                "cost_tiers", "bus", "from_bus", "to_bus", "hv_bus", "lv_bus", "open_at"}  # fmt: skip

# Other units that a heading may name, with the power of ten that brings a number to the column's own.
_UNITS = {
    "kg_per_kwh": {"g_per_kwh": -3, "kg_per_mwh": -3, "t_per_mwh": 0},
    "per_kwh": {"per_mwh": -3, "ct_per_kwh": -2, "cent_per_kwh": -2, "cents_per_kwh": -2},
    "kw_per_h": {"mw_per_h": 3},
    "kw": {"mw": 3, "w": -3},
    "kvar": {"mvar": 3, "var": -3},
    "kva": {"mva": 3, "va": -3},
    "kwh": {"mwh": 3, "wh": -3},
    "kv": {"v": -3},
    "a": {"ka": 3},
    "ohm": {"ohms": 0},
    "us": {"s": 6},
}
_SHARES = {"soc_min", "soc_max", "soc_init", "efficiency", "max_loading", "source_voltage",
           "soc_final", "const_z_p", "const_i_p", "const_z_q", "const_i_q",
           "voltage_min", "voltage_max", "power_factor",
           "load", "pv", "wind"}  # fmt: skip
_SHARE_UNITS = {"percent": -2, "pu": 0, "p_u": 0}
_SYMBOLS = str.maketrans({"%": " percent ", "/": " per ", "ω": " ohm ", "μ": "u", "¢": " ct "})
_CURRENCY = re.compile(r"_(eur|usd|gbp|chf|sek|nok|dkk|pln|czk|aud|nzd|cad|inr|cny|jpy)(?=_per_|$)")


@dataclass(frozen=True)
class Layout:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    max_rows: int = MAX_ROWS
    takes_any_column: bool = False

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return (*self.required, *self.optional, NOTE)

    def column(self, name: str) -> tuple[str, int]:
        """The column that a `column_name` stands for, and the power of ten that its numbers need."""
        if self.takes_any_column and name.endswith("_percent"):
            return name.removesuffix("_percent"), -2
        return self._spellings.get(name, (name, 0))

    @cached_property
    def _spellings(self) -> dict[str, tuple[str, int]]:
        spellings = {"notes": (NOTE, 0)}
        for column in self.columns:
            full = f"{column}_per_kwh" if column.endswith("price") else column
            own = next((unit for unit in _UNITS if full.endswith(f"_{unit}")), "")
            stem = full.removesuffix(own) if own else f"{column}_"
            units = _SHARE_UNITS if column in _SHARES else _UNITS.get(own, {})
            spellings |= {stem + unit: (column, shift) for unit, shift in units.items()}
            spellings |= dict.fromkeys((full, column.replace("_", "")), (column, 0))
        return spellings


def column_name(heading: str) -> str:
    """`P (MW)` is `p_mw`, and `Price (EUR/MWh)` is `price_per_mwh`."""
    words = unicodedata.normalize("NFKC", heading[:200]).lower().translate(_SYMBOLS)
    return _CURRENCY.sub("", re.sub(r"[\W_]+", "_", words).strip("_"))


def _layout(required: str, optional: str = "", max_rows: int = MAX_ROWS, any_column: bool = False) -> Layout:
    return Layout(tuple(required.split()), tuple(optional.split()), max_rows, any_column)


_KINDS: list[type[Device]] = [*KINDS.values(), Uncontrollable]
_DEVICE_COLUMNS = {column: None for kind in _KINDS for column in kind.model_fields}
SETTINGS = _layout("setting value")  # a workbook's stand-in for case.toml
TABLES = {
    "buses": _layout(
        "bus p_kw q_kvar",
        "profile base_kv source_voltage shunt_kw shunt_kvar voltage_min voltage_max source_angle_deg x y",
        MAX_BUSES,
    ),
    "lines": _layout(
        "from_bus to_bus r_ohm x_ohm", "closed max_a b_us g_us tap_ratio shift_deg switchable open_at name"
    ),
    "transformers": _layout(
        "hv_bus lv_bus s_kva vk_percent vkr_percent",
        "hv_kv lv_kv tap_percent no_load_kw i0_percent max_loading closed shift_deg switchable name",
    ),
    "loads": _layout("name bus p_kw q_kvar", "profile const_z_p const_i_p const_z_q const_i_q"),
    "devices": _layout("name type bus", " ".join([*_DEVICE_COLUMNS, "controllable"][3:])),
    "controls": _layout(
        "name type bus position_min position_max",
        "position_init step_percent step_kvar max_operations operations_init automatic",
    ),
    "profiles": _layout(
        "time load pv price", "date wind export_price co2_kg_per_kwh", MAX_STEPS, any_column=True
    ),
}
# Written even where they are empty, for people to fill in.
USUAL_DEVICE_COLUMNS = ("p_max_kw", "q_max_kvar", "s_max_kva", "capacity_kwh", "soc_min", "soc_max",
                        "soc_init", "efficiency", "cost_per_kwh")  # fmt: skip
REQUIRED_TABLES = ("buses", "lines", "devices", "profiles")
