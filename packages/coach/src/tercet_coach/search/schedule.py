"""Each generator's schedule for the next step: its output before redispatch and curtailment.

In the 2020 challenges, the forecast of a dispatchable generator is no more than its present output with
noise, so it lags when the load climbs. In later ones it is good. So the change in a schedule is taken as

    a · (the forecast's change) + b · (the last change),

with a and b fitted by least squares as the episode goes. What then fails to meet the forecast load is shared
among the generators that were moving.
"""

import numpy as np
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Floats
from tercet_coach.grid.sensitivity import forecast

PRIOR_MW2 = 10.0  # the weight of a = 1 and b = 0 at the start
AT_REST = 0.02  # of its ramp, is the share of a generator that was not moving


class Schedule:
    def __init__(self) -> None:
        self._normal, self._moments = PRIOR_MW2 * np.eye(2), np.array([PRIOR_MW2, 0])
        self._last: tuple[int, Floats, Floats] | None = None  # a step, its schedule, and its two changes

    def observe(self, obs: BaseObservation) -> Floats:
        """Call it at every step. Returns the schedule."""
        units, step = obs.gen_redispatchable, int(obs.current_step)
        now = (obs.gen_p - obs.gen_p_delta - obs.actual_dispatch + obs.curtailment_mw).astype(float)
        schedule, load_p, _ = forecast(obs)
        trend = np.zeros(units.sum())
        if self._last and self._last[0] == step - 1:
            _, before, changes = self._last
            trend = (now - before)[units]
            self._normal += changes @ changes.T
            self._moments += changes @ trend
        changes = np.array([(schedule - now)[units], trend])
        self._last = step, now, changes
        if units.any():
            change = np.linalg.solve(self._normal, self._moments) @ changes
            lacking = (load_p - obs.load_p).sum() - (schedule - now)[~units].sum() - change.sum()
            shares = np.abs(trend) + AT_REST * obs.gen_max_ramp_up[units]
            change = np.clip(
                change + lacking * shares / shares.sum(),
                -obs.gen_max_ramp_down[units],
                obs.gen_max_ramp_up[units],
            )
            schedule[units] = np.clip(now[units] + change, obs.gen_pmin[units], obs.gen_pmax[units])
        return schedule
