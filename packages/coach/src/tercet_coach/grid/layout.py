"""What never changes about a grid: which element meets which substation, and the lines' physics."""

import hashlib
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from lightsim2grid import LightSimBackend
from numpy.typing import NDArray

from tercet_core import InputError

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class Kind(IntEnum):
    LINE = 0
    LOAD = 1  # storage too
    GENERATOR = 2
    SLACK = 3


@dataclass(frozen=True, eq=False)
class Layout:
    """An element is a place in grid2op's `topo_vect`. Line l has the two ends l and l + `n_lines`."""

    name: str
    substation: Ints  # of each element
    kind: Ints
    labels: tuple[str, ...]  # L7, G3, D12 and S0: a line's end, a generator, a demand and a store
    first: Ints  # substation s has the elements first[s] to first[s + 1]
    ends: Ints  # the element at each line end
    generators: Ints
    loads: Ints
    stores: Ints
    shunts: Ints  # the substation of each, where it stays on bus 1
    base_kv: Floats  # at each line end
    transfer: NDArray[np.complex128]  # admittance from each end to the other, in MVA at 1 p.u.
    limit_a: Floats
    xy: Floats  # where to draw each substation

    @classmethod
    def of(cls, env: Environment, name: str | None = None) -> Self:
        name = name or env.name.removesuffix("LightSimBackend")
        if not isinstance(env.backend, LightSimBackend):
            raise InputError(f"{name}: coach needs an environment made with backend=LightSimBackend().")
        model = env.backend._grid
        branches = [*model.get_lines(), *model.get_trafos()]  # grid2op's lines, in its order
        ends = np.concatenate([env.line_or_pos_topo_vect, env.line_ex_pos_topo_vect]).astype(int)
        generators, loads = env.gen_pos_topo_vect.astype(int), env.load_pos_topo_vect.astype(int)
        kind = np.full(env.dim_topo, Kind.LOAD)
        kind[ends], kind[generators] = Kind.LINE, Kind.GENERATOR
        kind[generators[np.argmax([g.slack_weight for g in model.get_generators()][: env.n_gen])]] = (
            Kind.SLACK
        )
        groups = [("L", ends[: env.n_line]), ("L", ends[env.n_line :]), ("G", generators), ("D", loads)]
        groups.append(("S", env.storage_pos_topo_vect))
        labels = {at: f"{letter}{n}" for letter, places in groups for n, at in enumerate(places)}
        return cls(
            name=name,
            substation=np.repeat(np.arange(env.n_sub), env.sub_info),
            kind=kind,
            labels=tuple(labels[at] for at in range(env.dim_topo)),
            first=np.concatenate([[0], np.cumsum(env.sub_info)]),
            ends=ends,
            generators=generators,
            loads=loads,
            stores=env.storage_pos_topo_vect.astype(int),
            shunts=env.shunt_to_subid.astype(int),
            base_kv=np.concatenate([env.backend.lines_or_pu_to_kv, env.backend.lines_ex_pu_to_kv]),
            transfer=model.get_sn_mva()
            * np.array([b.yac_12 for b in branches] + [b.yac_21 for b in branches]),
            limit_a=env.backend.get_thermal_limit().astype(float),
            xy=_coordinates(env),
        )

    @property
    def n_substations(self) -> int:
        return len(self.first) - 1

    @property
    def n_lines(self) -> int:
        return len(self.ends) // 2

    @property
    def joins(self) -> Ints:
        """For each line, its two substations."""
        return self.substation[self.ends].reshape(2, -1).T

    @property
    def wiring(self) -> str:
        """Equal for grids whose lines join the same substations, as in WCCI 2020 and NeurIPS 2020 track 1."""
        return hashlib.sha256(str(sorted(np.sort(self.joins).tolist())).encode()).hexdigest()[:16]

    def rated_as(self, obs: BaseObservation) -> Self:
        """With the observation's thermal limits, which a program may have set since this was made."""
        return replace(self, limit_a=obs.thermal_limit.astype(float))

    def elements(self, substation: int) -> slice:
        return slice(self.first[substation], self.first[substation + 1])


def _coordinates(env: Environment) -> Floats:
    if env.grid_layout:
        return np.array([env.grid_layout[name] for name in env.name_sub], dtype=float)
    angles = np.linspace(0, 2 * np.pi, env.n_sub, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)
