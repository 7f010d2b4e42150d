"""Capping wind and sun. With the forecast f, a cap c gives the offset min(c, f) − f, from −f to 0."""

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Floats
from tercet_coach.search.families.family import Controls, Family, Order

LEAST_MW = 0.1  # a smaller cut lifts the cap
PRICE = 1.5  # above redispatch's, since the energy is lost


class Curtailment(Family):
    name, keys = "curtailment", ("curtail",)

    @classmethod
    def is_allowed(cls, env: Environment) -> bool:
        has_data = env.redispatching_unit_commitment_availble and env.gen_renewable.any()
        return bool(has_data) and super().is_allowed(env)

    def controls(self, obs: BaseObservation, schedule: Floats, is_calm: bool) -> Controls:
        units = np.flatnonzero(obs.gen_renewable)
        forecast, rating = np.maximum(schedule[units], 0), obs.gen_pmax[units]
        caps = obs.curtailment_limit[units]
        offset = np.where(caps < 1, np.minimum(caps * rating - forecast, 0), 0)

        def order(wanted: Floats) -> Order:
            new = np.where(wanted < -LEAST_MW, np.clip((forecast + wanted) / rating, 0, 1), 1)
            return {"curtail": [(int(units[at]), float(new[at])) for at in np.flatnonzero(new != caps)]}

        elements, is_in_use = self.layout.generators[units], bool((caps < 1).any())
        return Controls(self.name, elements, offset, -forecast, np.zeros(len(units)), order, is_in_use, PRICE)
