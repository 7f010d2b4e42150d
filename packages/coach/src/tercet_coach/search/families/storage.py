"""Charging and discharging stores. An order lasts one step, of Δt hours. With the energy E, the output p keeps

    −min(p_absorb, (E_max − E) / (η_charge Δt)) ≤ p ≤ min(p_produce, (E − E_min) η_discharge / Δt).
"""

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Floats
from tercet_coach.search.families.family import Controls, Family, Order

POWER_SHARE = 0.999  # Grid2Op refuses an order that passes a rating by a rounding error


class Storage(Family):
    name, key = "storage", "set_storage"

    @classmethod
    def is_allowed(cls, env: Environment) -> bool:
        return bool(env.n_storage) and super().is_allowed(env)

    def controls(self, obs: BaseObservation) -> Controls:
        hours = obs.delta_time / 60
        room = (obs.storage_Emax - obs.storage_charge) / obs.storage_charging_efficiency / hours
        stock = (obs.storage_charge - obs.storage_Emin) * obs.storage_discharging_efficiency / hours
        low = -POWER_SHARE * np.clip(room, 0, obs.storage_max_p_absorb)
        high = POWER_SHARE * np.clip(stock, 0, obs.storage_max_p_prod)

        def order(wanted: Floats) -> Order:
            return {"set_storage": [(unit, -float(mw)) for unit, mw in enumerate(wanted) if mw]}

        offset = -obs.storage_power.astype(float)
        return Controls(self.name, self.layout.stores, offset, low, high, order, offset.any(), is_brief=True)
