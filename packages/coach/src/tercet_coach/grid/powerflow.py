"""AC power flows of any topology and injections, in LightSim2Grid, without the cost of `obs.simulate`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from numpy.typing import NDArray

from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.sensitivity import forecast, output_mw
from tercet_coach.grid.wiring import Ints

ITERATIONS, TOLERANCE = 10, 1e-6


@dataclass(frozen=True, eq=False)
class Injections:
    gen_p: Floats
    gen_v: Floats
    load_p: Floats
    load_q: Floats
    storage_power: Floats  # drawn from the grid

    @classmethod
    def ahead(cls, obs: BaseObservation, schedule: Floats) -> Self:
        """At the next step, if redispatch, curtailment and storage stay as they are."""
        _, load_p, load_q = forecast(obs)
        return cls(output_mw(obs, schedule), obs.gen_v, load_p, load_q, obs.storage_power)

    def plus(self, layout: Layout, mw: Floats) -> Self:
        """With this much more into the grid from each element."""
        return replace(
            self,
            gen_p=self.gen_p + mw[layout.generators],
            storage_power=self.storage_power - mw[layout.stores],
        )


class PowerFlow:
    """A solution, under the names that an observation has for it, so that screening takes either."""

    def __init__(
        self, layout: Layout, buses: Ints, injections: Injections, ends: NDArray[np.float64]
    ) -> None:
        self.topo_vect, self.injections = buses, injections
        self.line_status = buses[layout.ends[: layout.n_lines]] > 0
        self.gen_p, self.storage_power = injections.gen_p, injections.storage_power
        self.load_p, self.load_q = injections.load_p, injections.load_q
        self.p_or, self.q_or, self.v_or, ka, self.theta_or = ends[0]
        self.p_ex, self.q_ex, self.v_ex, _, self.theta_ex = ends[1]
        self.rho: Floats = 1000 * ka / layout.limit_a


class Solver:
    """Works on a copy of the environment's grid, and never sees its future."""

    def __init__(self, env: Environment, layout: Layout) -> None:
        self.layout, self._model = layout, env.backend._grid.copy()
        self._gen_kv, self._flat = env.backend.prod_pu_to_kv, np.ones(env.backend.nb_bus_total, dtype=complex)
        self._injections: Injections | None = None
        self.solved = 0

    def __call__(self, buses: Ints, injections: Injections) -> PowerFlow | None:
        """None if a part is cut off, or the power flow diverges."""
        model = self._model
        self.solved += 1
        if injections is not self._injections:
            self._inject(injections)
        model.update_topo(np.ones(len(buses), dtype=bool), buses.astype(np.int32))
        start = model.dc_pf(self._flat, ITERATIONS, TOLERANCE)
        if not (start.size and model.ac_pf(start, ITERATIONS, TOLERANCE).size):
            return None
        lines = model.get_line_res1_full(), model.get_line_res2_full()
        transformers = model.get_trafo_res1_full(), model.get_trafo_res2_full()
        return PowerFlow(self.layout, buses, injections, np.concatenate([lines, transformers], axis=2))

    def _inject(self, injections: Injections) -> None:
        model, self._injections = self._model, injections
        for update, values in (
            (model.update_gens_p, injections.gen_p),
            (model.update_gens_v, injections.gen_v / self._gen_kv),
            (model.update_loads_p, injections.load_p),
            (model.update_loads_q, injections.load_q),
            (model.update_storages_p, injections.storage_power),
        ):
            update(np.ones(len(values), dtype=bool), values.astype(np.float32))
