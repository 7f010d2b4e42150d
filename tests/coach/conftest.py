import numpy as np
import pytest

from tercet_coach.agent.state import Situation
from tercet_coach.grid.environment import open_grid
from tercet_coach.grid.overloads import OverloadFinder
from tercet_coach.grid.rules import Rules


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
    return Situation.of(rules, obs, 16)
