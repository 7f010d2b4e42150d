"""grid2op's readers of time series, made to read each scenario once, and to refuse one with gaps.

They otherwise read at every reset, keep the last figure where one is missing, and end where a file ends.
"""

import os
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from grid2op.Chronics import GridStateFromFileWithForecasts, GridStateFromFileWithForecastsWithMaintenance

from tercet_coach.grid.scenarios import MEASURED, series_file
from tercet_core import InputError

KEPT_SCENARIOS = 64
SPARE_ROWS = 2  # by which a scenario's files may differ in length, and none be taken as cut short
_OF_THE_EPISODE = ("space_prng", "seed_used", "action_space")

_loaded: OrderedDict[tuple[Any, ...], dict[str, Any]] = OrderedDict()


class FixedMaintenance(GridStateFromFileWithForecasts):  # type: ignore[misc]
    def initialize(self, *names: Any, **renaming: Any) -> None:
        changed = max(entry.stat().st_mtime_ns for entry in os.scandir(self.path))
        key = (type(self), self.path, changed, self.max_iter, *map(tuple, names[:3]))
        if key in _loaded:
            self.__dict__.update(_loaded[key])
            self.regenerate_with_new_seed()  # draws the maintenance, where it is random
            return
        super().initialize(*names, **renaming)
        self._end_with_the_data()
        _loaded[key] = {name: value for name, value in vars(self).items() if name not in _OF_THE_EPISODE}
        if len(_loaded) > KEPT_SCENARIOS:
            _loaded.popitem(last=False)

    def fast_forward(self, nb_timestep: int) -> None:
        """Move the cursor, where the parent reads every row on the way."""
        self.current_index += nb_timestep
        self.curr_iter += nb_timestep
        self.current_datetime += nb_timestep * self.time_interval

    def _get_data(self, series: str, *limits: Any) -> Any:
        if self._get_fileext(series) is None:
            return None
        path = series_file(Path(self.path), series)
        try:
            table = super()._get_data(series, *limits)
        except (EOFError, OSError, ValueError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"{path}: cannot be read ({cause}). Replace it with a whole copy.") from None
        numbers = _numbers(table, path, self.sep)
        count, things = (self.n_load, "loads") if series.startswith("load") else (self.n_gen, "generators")
        if len(numbers.columns) != count:  # the caller knows the grid's name, and adds it
            raise ValueError(f"{path.name} has {len(numbers.columns)} columns for {count} {things}")
        return numbers

    def _end_with_the_data(self) -> None:
        """grid2op takes the length from one file's lines, blank ones too, and never compares the others."""
        steps = {}
        for series in (*MEASURED, "prod_v", "maintenance", "hazards"):
            if (rows := getattr(self, series)) is not None:
                steps[series] = len(rows)
        for series in (*MEASURED, "prod_v"):
            if (rows := getattr(self, f"{series}_forecast")) is not None:
                steps[f"{series}_forecasted"] = len(rows) // self._nb_forecast
        shortest, longest = min(steps, key=steps.__getitem__), max(MEASURED, key=steps.__getitem__)
        if steps[longest] - steps[shortest] > SPARE_ROWS:
            raise InputError(
                f"{self.path}: {shortest} ends after {steps[shortest]} steps, and {longest} has "
                f"{steps[longest]}. Replace it with a whole copy, or cut all the files to one length."
            )
        self.n_: int = min(self.n_, steps[shortest])
        self._max_iter = self.n_ - 1


class RandomMaintenance(FixedMaintenance, GridStateFromFileWithForecastsWithMaintenance):  # type: ignore[misc]
    pass


def _numbers(table: pd.DataFrame, path: Path, separator: str) -> pd.DataFrame:
    """The table less any empty rows at its end, if every other cell holds a number."""
    if len(table.columns) == 1 and any(mark in table.columns[0] for mark in ",\t"):
        raise InputError(f"{path}: its columns must be separated by {separator!r}. Save it that way.")
    if not isinstance(table.index, pd.RangeIndex):  # pandas took the first column for labels
        raise InputError(f"{path}: its rows have more cells than its heading. Remove the extra ones.")
    if (last := table.last_valid_index()) is None:
        raise InputError(f"{path}: has no rows below its heading. Replace it with a whole copy.")
    table = table.loc[:last]
    numbers = table.apply(pd.to_numeric, errors="coerce")
    for row, column in np.argwhere(~np.isfinite(numbers.to_numpy(dtype=float)))[:1]:
        found = "is empty" if pd.isna(cell := table.iat[row, column]) else f"holds {str(cell)!r:.40}"
        raise InputError(
            f"{path}, row {row + 2}, column {table.columns[column]}: {found}. Give a number such as 21.5."
        )
    return numbers
