"""Moving generators off their schedule.

With the schedule s, the present output p and the offset d, the next step must keep

    p_min ≤ s + d ≤ p_max,   −ramp_down ≤ s + d − p ≤ ramp_up.

A generator at one of its limits cannot follow the load, and too many such end the episode. So in calm hours
no offset takes one within a ramp of a limit.
"""

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Floats
from tercet_coach.search.families.family import Controls, Family, Order

RAMP_SHARE = 0.999  # Grid2Op refuses an order that passes a ramp by a rounding error
LEAST_MW = 1e-3
# Grid2Op keeps generators within their limits only while some target is unmet. Otherwise one can drift so far
# past its rating that no ramp brings it back, and the next order ends the episode. So targets never add up.
UNMET_MW = 0.5


class Redispatch(Family):
    name, keys = "redispatch", ("redispatch",)

    @classmethod
    def is_allowed(cls, env: Environment) -> bool:
        has_data = env.redispatching_unit_commitment_availble and env.gen_redispatchable.any()
        return bool(has_data) and super().is_allowed(env)

    def controls(self, obs: BaseObservation, schedule: Floats, is_calm: bool) -> Controls:
        units = np.flatnonzero(obs.gen_redispatchable)
        down, up = RAMP_SHARE * obs.gen_max_ramp_down[units], RAMP_SHARE * obs.gen_max_ramp_up[units]
        schedule, output = schedule[units], (obs.gen_p - obs.gen_p_delta)[units]  # less the slack's share
        offset, target = obs.actual_dispatch[units].astype(float), obs.target_dispatch[units]
        least = np.minimum(obs.gen_pmin[units] + is_calm * down - schedule, 0)
        most = np.maximum(obs.gen_pmax[units] - is_calm * up - schedule, 0)
        lowest = np.maximum(output - down - schedule, offset - down)
        highest = np.minimum(output + up - schedule, offset + up)
        low, high = np.clip([least, most], np.minimum(lowest, highest), highest)

        def order(wanted: Floats) -> Order:
            change = np.clip(wanted - target, -down, up)  # an order adds to the target
            if wanted.any() and abs(unmet := (target + change - wanted).sum()) < UNMET_MW:
                unit = (up - change).argmax()
                change[unit] = min(change[unit] + UNMET_MW - unmet, up[unit])
            return {"redispatch": [(int(u), float(mw)) for u, mw in zip(units, change, strict=True) if mw]}

        is_in_use = bool(np.abs(target).max() > LEAST_MW)
        elements = self.layout.generators[units]
        return Controls(self.name, elements, offset, low, high, order, is_in_use, is_balancing=True)
