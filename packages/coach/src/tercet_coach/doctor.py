"""The grid data's line in `tercet doctor`."""

import argparse
from importlib import metadata

from tercet_coach.config import TrainConfig
from tercet_coach.grid.environment import BUNDLED, open_grid


def check_grid_data(arguments: argparse.Namespace) -> str:
    home = BUNDLED / TrainConfig().env
    with open_grid(str(home), home / "chronics") as grid:
        grid.reset(grid.scenarios[0], 0)
    return (
        f"grid2op {metadata.version('grid2op')} ran its sample of {home.name} on LightSim2Grid. "
        "For more scenarios, see docs/coach.md."
    )
