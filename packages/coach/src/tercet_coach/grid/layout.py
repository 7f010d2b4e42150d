"""What never changes about a grid: its wiring, and the lines' physics."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from lightsim2grid import LightSimBackend
from numpy.typing import NDArray

from tercet_coach.grid.wiring import Ints, Kind, Wiring
from tercet_core import InputError

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Layout(Wiring):
    shunts: Ints  # the substation of each, where it stays on bus 1
    base_kv: Floats  # at each line end
    transfer: NDArray[np.complex128]  # admittance from each end to the other, in MVA at 1 p.u.
    limit_a: Floats
    xy: Floats  # where to draw each substation

    @classmethod
    def of(cls, env: Environment, name: str | None = None) -> Self:
        wiring = Wiring.of(env, name)
        if not isinstance(env.backend, LightSimBackend):
            raise InputError(
                f"{wiring.name}: coach needs an environment made with backend=LightSimBackend()."
            )
        model = env.backend._grid
        branches = [*model.get_lines(), *model.get_trafos()]  # grid2op's lines, in its order
        slack = np.argmax([generator.slack_weight for generator in model.get_generators()][: env.n_gen])
        wiring.kind[wiring.generators[slack]] = Kind.SLACK
        return cls(
            **vars(wiring),
            shunts=env.shunt_to_subid.astype(int),
            base_kv=np.concatenate([env.backend.lines_or_pu_to_kv, env.backend.lines_ex_pu_to_kv]),
            transfer=model.get_sn_mva()
            * np.array([b.yac_12 for b in branches] + [b.yac_21 for b in branches]),
            limit_a=env.backend.get_thermal_limit().astype(float),
            xy=_coordinates(env),
        )

    def rated_as(self, obs: BaseObservation) -> Self:
        """With the observation's thermal limits, which a program may have set since this was made."""
        return replace(self, limit_a=obs.thermal_limit.astype(float))


def _coordinates(env: Environment) -> Floats:
    if env.grid_layout:
        return np.array([env.grid_layout[name] for name in env.name_sub], dtype=float)
    angles = np.linspace(0, 2 * np.pi, env.n_sub, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)
