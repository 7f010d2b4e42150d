"""Opening a Grid2Op environment on LightSim2Grid. Nothing here downloads anything."""

import fileinput
import logging
import runpy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from textwrap import shorten
from typing import Any

import grid2op
from grid2op.Chronics import GridStateFromFileWithForecasts, GridStateFromFileWithForecastsWithMaintenance
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from lightsim2grid import LightSimBackend

from tercet_coach.grid.layout import Layout
from tercet_coach.grid.scenarios import has_random_maintenance, scenario_names, series_file
from tercet_coach.grid.series import FixedMaintenance, RandomMaintenance
from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_core.files import read_json

logger = logging.getLogger("tercet.coach")

BUNDLED = Path(grid2op.__file__).parent / "data"
_IN_MEMORY = {
    GridStateFromFileWithForecasts: FixedMaintenance,
    GridStateFromFileWithForecastsWithMaintenance: RandomMaintenance,
}


@dataclass(frozen=True)
class Grid:
    env: Environment
    layout: Layout
    folder: Path  # of the scenarios
    scenarios: tuple[str, ...]  # in name order

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """In name order. A scenario's own name is not taken for a pattern, even if it has brackets."""
        found: set[str] = set()
        for pattern in patterns:
            names = {pattern} & {*self.scenarios} or {n for n in self.scenarios if fnmatchcase(n, pattern)}
            if not names:
                raise InputError(
                    f"{self.folder}: no scenario matches {pattern!r}. {suggest(pattern, self.scenarios)}"
                )
            found |= names
        return sorted(found)

    def reset(self, scenario: str, seed: int) -> BaseObservation:
        with _blaming(self.folder / scenario, self.layout.name):
            return self.env.reset(seed=seed, options={"time serie id": self.scenarios.index(scenario)})


@contextmanager
def open_grid(name: str, scenarios: Path | None = None) -> Iterator[Grid]:
    """The environment of that name or path, on its own scenarios or those in a folder."""
    home = _locate(name)
    folder = scenarios or home / "chronics"
    names = scenario_names(folder)
    if scenarios is None and home.is_relative_to(BUNDLED):
        logger.info(
            "%s: using the sample that ships with grid2op, of %d scenario%s. Give --scenarios for others.",
            name,
            len(names),
            "s" * (len(names) > 1),
        )
    reader = _own_reader(home)
    if scenarios is not None:
        reader = RandomMaintenance if has_random_maintenance(folder, names) else FixedMaintenance
    options: dict[str, Any] = {"data_feeding_kwargs": {"gridvalueClass": reader}} if reader else {}
    with _blaming(folder / names[0], name), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # grid2op and pandapower warn about their own data
        try:
            env = grid2op.make(
                str(home),
                test=True,
                backend=LightSimBackend(),
                chronics_path=str(folder.resolve()),
                **options,
            )
        except Exception:
            read_json(home / "grid.json")  # if that is damaged, the scenario is not to blame
            raise
    with closing(env):
        grid = Grid(env, Layout.of(env, name), folder, names)
        _refuse_strangers(grid)
        yield grid


def _locate(name: str) -> Path:
    """A path, else a data set that grid2op has downloaded, else the sample that it ships."""
    family, _, mix = name.partition("/")
    sample = family.removesuffix("_small").removesuffix("_large")
    places = [
        Path(name),
        Path(grid2op.get_current_local_dir()) / name,
        BUNDLED / sample / mix,
        BUNDLED / f"{sample}_dev" / mix,
    ]
    for place in places if name.strip("./") else places[:1]:  # "." is a path, and no name
        if (place / "config.py").is_file() and (place / "grid.json").is_file():
            return place
        if mixes := sorted(grid.parent.name for grid in place.glob("*/grid.json")):
            raise InputError(f"{name}: holds several grids. Name one of them, as in {name}/{mixes[-1]}.")
    if Path(name).exists():
        raise InputError(
            f"{name}: not a Grid2Op environment, which is a folder with config.py and grid.json."
        )
    known = sorted(config.parent.name for config in BUNDLED.glob("l2rpn*/config.py"))
    raise InputError(f"{name}: no such Grid2Op environment or folder. {suggest(name, known)}")


def _own_reader(home: Path) -> Any:
    """Ours in place of the one that the environment names, if we have such a one."""
    try:
        config = runpy.run_path(str(home / "config.py"))["config"]
        own = (config.get("data_feeding_kwargs") or {}).get("gridvalueClass", config.get("grid_value_class"))
    except Exception as error:  # it is the user's Python
        raise InputError(
            f"{home / 'config.py'}: gives no Grid2Op config ({_cause(error)}). Mend it, or fetch it again."
        ) from error
    return _IN_MEMORY.get(own)


def _refuse_strangers(grid: Grid) -> None:
    """grid2op has read the first. Any whose loads are named otherwise is read now, and not hours from now."""
    headings: set[bytes] = set()
    for name in grid.scenarios:
        path = series_file(grid.folder / name, "load_p")
        try:
            with fileinput.hook_compressed(path, "rb") as file:
                heading = bytes(file.readline())
        except (EOFError, OSError):
            heading = b""  # the reader will say what is wrong with it
        if headings and heading not in headings:
            grid.reset(name, 0)
        headings.add(heading)


@contextmanager
def _blaming(scenario: Path, grid: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # grid2op raises anything from KeyError to its own errors for bad series
        raise InputError(
            f"{scenario}: not a scenario that the grid {grid} can run ({_cause(error)}). "
            "Is it for another grid?"
        ) from error


def _cause(error: Exception) -> str:
    return shorten(f"{type(error).__name__}: {error}", 200, placeholder=" …")
