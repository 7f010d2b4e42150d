"""A folder of scenarios, as files. Where one is missing, grid2op would play on with stale figures."""

import hashlib
from pathlib import Path

from tercet_core import InputError

MEASURED = ("load_p", "load_q", "prod_p")
FORECASTS = tuple(f"{series}_forecasted" for series in MEASURED)
_ENDINGS = (".csv", ".csv.bz2", ".zip", ".csv.gzip", ".csv.xz")  # in the order that grid2op tries
_RANDOM_MAINTENANCE = "maintenance_meta.json"


def scenario_names(folder: Path) -> tuple[str, ...]:
    """In grid2op's order. Each must have every series that a step and a simulation need."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of scenarios.")
    names = sorted(
        entry.name
        for entry in folder.iterdir()
        if entry.is_dir() and entry.name != "__pycache__" and not entry.name.startswith(".")
    )
    if not names:
        raise InputError(f"{folder}: holds no scenarios. Name the folder that has a sub-folder for each.")
    for name in names:
        for series in (*MEASURED, *FORECASTS):
            series_file(folder / name, series)
    return tuple(names)


def series_file(scenario: Path, series: str) -> Path:
    for ending in _ENDINGS:
        if (path := scenario / f"{series}{ending}").is_file():
            return path
    advice = "No move can be simulated without forecasts." if series in FORECASTS else "Is it a scenario?"
    raise InputError(
        f"{scenario}: has no {series}.csv, plain or compressed. {advice} Complete it, or move it elsewhere."
    )


def has_random_maintenance(folder: Path, names: tuple[str, ...]) -> bool:
    """One reader serves the whole folder, so its scenarios must agree."""
    random = [name for name in names if (folder / name / _RANDOM_MAINTENANCE).exists()]
    if random and (fixed := [name for name in names if name not in random]):
        raise InputError(
            f"{folder}: {random[0]} has a {_RANDOM_MAINTENANCE}, and {fixed[0]} has none. "
            "Keep scenarios with random maintenance in a folder of their own."
        )
    return bool(random)


def fingerprint(scenario: Path) -> bytes:
    """Equal for a scenario and its copies, whatever they are called."""
    return b"".join(
        hashlib.sha256(series_file(scenario, series).read_bytes()).digest() for series in ("load_p", "prod_p")
    )
