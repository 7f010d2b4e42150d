"""Columns, files and sheets under names of their own that seem to hold data which a case uses."""

import difflib
import re
from collections.abc import Collection

from tercet_dispatch.case.layout import NOTE

_PROFILE = "profiles?|shape|curve|pattern"
_CO2 = "co2|carbon|emissions?"
_RATING = r"rat(ing|ed)s?|limit|capacity|thermal"
# Words that people head each optional column with. The first that fits is the one suggested.
_COLUMN_WORDS = {
    "closed": "status|state|open|opened|closed|switch(ed)?|service|active|enabled|connected|energi[sz]ed|nop",
    "controllable": r"(un|non)?(controllable|dispatchable|curtailable)|fixed|must_?run",
    "max_a": rf"{_RATING}|ampacity|amps?|amperes?|current|i_?(max|nom|n|z)|max_?i|rate_?a|[km]va|k?a$",
    "b_us": r"^[bc]|susceptance|charging|capacitance|[nu]f",
    "g_us": r"^g|conductance|leakage",
    "tap_ratio": "taps?|ratio|turns",
    "tap_percent": "taps?|ratio",
    "hv_kv": r"(hv|primary)\w*_(k?v|voltage)|[uv]n?_hv",
    "lv_kv": r"(lv|secondary)\w*_(k?v|voltage)|[uv]n?_lv",
    "no_load_kw": "p_?fe|p_?0|iron|core|no_?load",
    "i0_percent": r"i_?0|magneti[sz]ing",
    "max_loading": f"(over)?loading|{_RATING}",
    "source_voltage": "source|slack|set_?point|v_?set",
    "voltage_min": r"[uv]m?_?min|min(imum)?_([uv]m?|voltage)",
    "voltage_max": r"[uv]m?_?max|max(imum)?_([uv]m?|voltage)",
    "base_kv": "kv|[uv]_?n(om)?|voltage",
    "shunt_kvar": r"shunt|cap(acitors?)?|compensation|reactor|bs|[km]var",
    "shunt_kw": "shunt|gs",
    "ramp_kw_per_h": r"ramp\w*|gradient|slew",
    "p_min_kw": r"p_?min|min(imum)?_(p|[km]w|power|output|load|gen\w*|stable)",
    "q_min_kvar": r"q_?min|min(imum)?_q",
    "start_cost": r"start_?up|start\w*_(cost|price)",
    "no_load_cost": r"no_?load|idl(e|ing)",
    "min_up_h": r"min(imum)?_(up|run\w*|on)|up_?time",
    "min_down_h": r"min(imum)?_(down|rest|off)|down_?time",
    "soc_final": r"soc_(end|target)|(final|end|target)_soc",
    "co2_kg_per_kwh": _CO2,
    "power_factor": r"pf|cos_?phi",
    "q_kvar": r"^q_m?var",
    "position_init": r"init(ial)?|start(ing)?|present|current|^pos(ition)?$",
    "max_operations": "operations|ops|moves|switchings?|changes",
    "step_percent": r"step\w*",
    "step_kvar": r"step\w*|[km]var",
    "profile": _PROFILE,
}
_TABLE_WORDS = {
    "loads": "loads?(?!_?(profile|shape|curve|flow))|demands?|consumers|customers",
    "transformers": "transformers?|trafos?|xfmrs?|txs?",
    "controls": r"controls?|capacitors?|caps|cap_?banks?|taps?|tap_?changers?|oltcs?|regulators?",
    "devices": "devices?|ders?|generators?|gens|sgens?|batter(y|ies)|bess|storage",
    "profiles": f"{_PROFILE}|forecasts?|time_?series|prices",
}
_EQUIPMENT = "ders|generators?|gens|sgens?|batter(y|ies)|bess|storage"


def column_meant(name: str, empty: Collection[str]) -> str | None:
    """Which of the columns that hold nothing this unknown one seems to stand in for."""
    if name.startswith(NOTE):
        return None
    close = difflib.get_close_matches(name, empty, n=1, cutoff=0.8)
    worded = (column for column, words in _COLUMN_WORDS.items() if column in empty and _has(name, words))
    return close[0] if close else next(worded, None)


def table_meant(name: str, absent: Collection[str]) -> str | None:
    """The table that an unknown file or sheet seems to be, or to be a part of."""
    if name.startswith(NOTE):
        return None
    if close := difflib.get_close_matches(name, absent, n=1, cutoff=0.8):
        return close[0]
    if re.fullmatch(_EQUIPMENT, name):
        return "devices"
    return next(
        (table for table, words in _TABLE_WORDS.items() if table in absent and _has(name, words)), None
    )


def profile_meant(name: str, absent: Collection[str]) -> str | None:
    words = {"export_price": r"export|feed_?in|sell\w*", "co2_kg_per_kwh": _CO2}
    return next((column for column in words if column in absent and _has(name, words[column])), None)


def _has(name: str, words: str) -> bool:
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", name))
