"""Which element meets which substation. Any Grid2Op environment tells this, whatever its back end."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from grid2op.Environment import Environment
from numpy.typing import NDArray

Ints = NDArray[np.int64]


class Kind(IntEnum):
    LINE = 0
    LOAD = 1  # storage too
    GENERATOR = 2
    SLACK = 3  # only a grid's model tells it from the other generators


@dataclass(frozen=True, eq=False)
class Wiring:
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

    @classmethod
    def of(cls, env: Environment, name: str | None = None) -> Self:
        ends = np.concatenate([env.line_or_pos_topo_vect, env.line_ex_pos_topo_vect]).astype(int)
        generators, loads = env.gen_pos_topo_vect.astype(int), env.load_pos_topo_vect.astype(int)
        kind = np.full(env.dim_topo, Kind.LOAD)
        kind[ends], kind[generators] = Kind.LINE, Kind.GENERATOR
        groups = [("L", ends[: env.n_line]), ("L", ends[env.n_line :]), ("G", generators), ("D", loads)]
        groups.append(("S", env.storage_pos_topo_vect))
        labels = {at: f"{letter}{n}" for letter, places in groups for n, at in enumerate(places)}
        return cls(
            name=name or env.name.removesuffix("LightSimBackend").removesuffix("PandaPowerBackend"),
            substation=np.repeat(np.arange(env.n_sub), env.sub_info),
            kind=kind,
            labels=tuple(labels[at] for at in range(env.dim_topo)),
            first=np.concatenate([[0], np.cumsum(env.sub_info)]),
            ends=ends,
            generators=generators,
            loads=loads,
            stores=env.storage_pos_topo_vect.astype(int),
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
    def graph_digest(self) -> str:
        """Equal for grids whose lines join the same substations, as in WCCI 2020 and NeurIPS 2020 track 1."""
        return _digest(sorted(np.sort(self.joins).tolist()))

    @property
    def elements_digest(self) -> str:
        """Equal only if every element also has the same number and the same place."""
        return _digest([self.labels, self.substation.tolist(), self.ends.tolist()])

    def elements(self, substation: int) -> slice:
        return slice(self.first[substation], self.first[substation + 1])


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:16]
