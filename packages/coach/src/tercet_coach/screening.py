"""Screening for any Grid2Op program: every single outage, or every split, estimated at once."""

from dataclasses import dataclass

import numpy as np
from grid2op.Action import BaseAction
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.grid import outages
from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.moves import Bools
from tercet_coach.grid.screening import Screen
from tercet_core import InputError

__all__ = ["Outages", "Screener", "Split"]


@dataclass(frozen=True, eq=False)
class Outages:
    """What the loss of each line would do at the next step. Row k of `rho` is for the loss of line k.

    `islands` marks the losses that cut off a part of the grid, whose rows are NaN. `worst` is each row's
    highest loading, and infinite for those.
    """

    rho: Floats
    islands: Bools

    @property
    def worst(self) -> Floats:
        return np.where(self.islands, np.inf, self.rho.max(axis=1))


@dataclass(frozen=True, eq=False)
class Split:
    """One arrangement of a `substation`, and the `action` that makes it.

    `buses` has 1 or 2 for each of its elements, or 0 for a line that is out. `rho` is each line's loading at
    the next step, and `worst` the highest.
    """

    substation: int
    buses: tuple[int, ...]
    rho: Floats
    action: BaseAction

    @property
    def worst(self) -> float:
        return float(self.rho.max())


class Screener:
    """For an environment on LightSim2Grid. It reads the grid once, and after that only observations."""

    def __init__(self, env: Environment) -> None:
        self._layout, self._space = Layout.of(env), env.action_space

    def outages(self, obs: BaseObservation) -> Outages:
        """The loss of each line, on the present topology."""
        estimates = outages.Outages(self._screen(obs).flow())
        return Outages(np.where(estimates.islands[:, None], np.nan, estimates.loading), estimates.islands)

    def splits(self, obs: BaseObservation, top: int = 16) -> list[Split]:
        """The best of all legal arrangements, best first. None cuts off a part, or changes nothing."""
        if top < 1:
            raise InputError(f"Screener.splits: top must be 1 or more, not {top}.")
        return [
            Split(each.move.substation, each.move.buses, each.loading, each.move.action(self._space))
            for each in self._screen(obs).shortlist(top)
        ]

    def _screen(self, obs: BaseObservation) -> Screen:
        layout = self._layout
        if not np.array_equal(np.append(obs.line_or_pos_topo_vect, obs.line_ex_pos_topo_vect), layout.ends):
            raise InputError(
                f"Screener: this observation is not of the grid {layout.name}. Make one for its own."
            )
        if not obs.line_status.any():
            raise InputError(
                "Screener: this observation is of a blackout, and has no flows. Reset the environment."
            )
        if obs.topo_vect.max() > 2:
            raise InputError(
                "Screener: this observation uses a third bus. Screening knows two in each substation."
            )
        return Screen(layout.rated_as(obs), obs)
