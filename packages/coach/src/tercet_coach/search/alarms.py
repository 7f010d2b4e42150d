"""Warning the operator, where the environment scores that: ICAPS 2021's alarms, and IDF 2023's alerts."""

import numpy as np
from grid2op.Action import BaseAction
from grid2op.Observation import BaseObservation

from tercet_coach.search.exposure import Exposure
from tercet_coach.search.plans import Plan

ALARM_GAP = 6  # steps, since an alarm counts for a blackout that comes up to an hour later
ALERT = 1.05  # the loading that an outage's remedy must leave


def raise_alarm(action: BaseAction, obs: BaseObservation, remedy: Plan) -> None:
    """For an overload that no switching clears, in the zone of its worst line."""
    if not (obs.dim_alarms and "raise_alarm" in action.authorized_keys) or remedy.after.loading < 1:
        return
    if obs.attention_budget[0] >= 1 and not 0 <= obs.time_since_last_alarm[0] < ALARM_GAP:
        zone = obs.alarms_lines_area[obs.name_line[remedy.after.solved.rho.argmax()]][0]
        action.raise_alarm = [list(obs.alarms_area_names).index(zone)]


def raise_alerts(action: BaseAction, obs: BaseObservation, exposures: list[Exposure]) -> None:
    """On each line whose loss would have no remedy. An alert lasts one step."""
    lines = [line for exposure in exposures if exposure.loading > ALERT for line in exposure.lines]
    if lines and obs.dim_alerts and "raise_alert" in action.authorized_keys:
        action.raise_alert = np.isin(obs.alertable_line_ids, lines)
