"""Charging and discharging stores. An order lasts one step of Δt hours. With energy E, the output p keeps

    −min(p_absorb, (E_max − E) / (η_charge Δt)) ≤ p ≤ min(p_produce, (E − E_min) η_discharge / Δt).

Stores are small and quick, so they are kept for overloads, and recharged in calm hours.
"""

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Floats
from tercet_coach.search.families.family import Controls, Family, Order

POWER_SHARE = 0.999  # Grid2Op refuses an order that passes a rating by a rounding error
PRICE = 1.5  # above that of the redispatch that recharging needs
HALF, SLACK = 0.5, 0.2  # of a store's capacity: recharging starts this far below half, and ends at half


class Storage(Family):
    name, keys = "storage", ("set_storage",)

    @classmethod
    def is_allowed(cls, env: Environment) -> bool:
        return bool(env.n_storage) and super().is_allowed(env)

    def controls(self, obs: BaseObservation, schedule: Floats, is_calm: bool) -> Controls:
        hours = obs.delta_time / 60
        room = (obs.storage_Emax - obs.storage_charge) / obs.storage_charging_efficiency / hours
        stock = (obs.storage_charge - obs.storage_Emin) * obs.storage_discharging_efficiency / hours
        low = -POWER_SHARE * np.clip(room, 0, obs.storage_max_p_absorb)
        high = POWER_SHARE * np.clip(stock, 0, obs.storage_max_p_prod)

        def order(wanted: Floats) -> Order:
            return {"set_storage": [(unit, -float(mw)) for unit, mw in enumerate(wanted) if mw]}

        offset, rest = -obs.storage_power.astype(float), np.zeros(obs.n_storage)
        if is_calm:
            lacking = HALF * obs.storage_Emax - obs.storage_charge
            rest = np.where(lacking > SLACK * obs.storage_Emax * (offset >= 0), low, 0)
            low, high = rest, np.zeros_like(rest)
        is_in_use = bool(offset.any() or rest.any())
        return Controls(
            self.name, self.layout.stores, offset, low, high, order, is_in_use, PRICE, rest, is_brief=True
        )
