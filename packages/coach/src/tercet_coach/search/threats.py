"""The outages that an environment's rules allow: its planned maintenance, and its opponent's targets."""

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from grid2op.Opponent import BaseOpponent

from tercet_coach.grid.moves import Bools

NOTICE = 18  # steps before its maintenance that a line becomes a threat


def due_for_maintenance(obs: BaseObservation) -> Bools:
    is_due: Bools = (obs.time_next_maintenance > 0) & (obs.time_next_maintenance <= NOTICE)
    return is_due


class Threats:
    """Reads which lines an opponent may attack, as a challenge publishes it, and never when or which it will.

    An opponent that names no lines may attack any.
    """

    def __init__(self, env: Environment) -> None:
        settings = env.get_kwargs(with_backend=False, with_chronics_handler=False)
        names = list((settings["kwargs_opponent"] or {}).get("lines_attacked", env.name_line))
        has_budget = settings["opponent_init_budget"] > 0 or settings["opponent_budget_per_ts"] > 0
        if settings["opponent_class"] is BaseOpponent or not has_budget:
            names = []  # an opponent that is turned off keeps its list
        areas = names if names and not isinstance(names[0], str) else [names]
        self._areas = [np.isin(env.name_line, area) for area in areas]
        self._own_cooldown = int(env.parameters.NB_TIMESTEP_COOLDOWN_LINE)

    def at(self, obs: BaseObservation) -> Bools:
        """A line counts as attacked if its cooldown is too long for a switching, and is no maintenance's."""
        threats = due_for_maintenance(obs)
        is_attacked = (obs.time_next_maintenance != 0) & (obs.time_before_cooldown_line > self._own_cooldown)
        for area in self._areas:
            if not (area & is_attacked).any():  # an opponent holds one line of an area at a time
                threats |= area
        return threats
