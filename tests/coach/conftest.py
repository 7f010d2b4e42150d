from copy import deepcopy
from functools import cache
from io import StringIO
from pathlib import Path

import numpy as np
import pandapower
import pytest

from tercet_coach import run
from tercet_coach.grid.environment import open_grid
from tercet_coach.grid.overloads import OverloadFinder
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.situation import Situation


@cache
def parsed(text, read=pandapower.from_json):
    return read(StringIO(text))


@pytest.fixture(scope="module", autouse=True)
def _each_grid_is_parsed_once():
    """Parsing grid.json is most of the time that making an environment takes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pandapower, "from_json", lambda path: deepcopy(parsed(Path(path).read_text())))
        yield


@pytest.fixture(scope="session")
def grid():
    """The 36 substations of NeurIPS 2020 track 1, with its opponent."""
    with open_grid("l2rpn_neurips_2020_track1") as opened:
        yield opened


@pytest.fixture(scope="session")
def rules(grid):
    return Rules(grid.layout)


@pytest.fixture(scope="session")
def finder(grid, rules):
    return OverloadFinder(grid, rules, grid.scenarios)


@pytest.fixture(scope="session")
def overloads(finder):
    return list(finder.distinct(6, seed=7))


@pytest.fixture(scope="session")
def situation(rules, overloads):
    """Lines 11 and 13 are at about 109%, with line 18 out."""
    _, obs = overloads[0]
    assert np.flatnonzero(obs.rho > 1).tolist() == [11, 13]
    return Situation(rules, obs, 16)


@pytest.fixture
def cut_short():
    """Trains, saving after every episode, until Ctrl-C comes after 24 decisions. Gives the progress then."""

    def interrupt(progress, *_):
        if progress.samples > 24:
            raise KeyboardInterrupt(progress)

    def train(config):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("tercet_coach.train.job._report", interrupt)
            patch.setattr("tercet_coach.train.job.SAVE_EVERY_S", 0)
            patch.setattr("tercet_coach.train.job.monotonic", lambda: 0)
            with pytest.raises(KeyboardInterrupt) as cut:
                run(config)
        return cut.value.args[0]

    return train
