"""The moves that a model-free agent can play. Each is a substation, and a bit for each element on bus 2."""

from typing import NamedTuple, Self

import numpy as np
from grid2op.Observation import BaseObservation

from tercet_coach.grid.moves import WAIT, Bools, Move, connected
from tercet_coach.grid.wiring import Ints, Kind, Wiring
from tercet_core import InputError

MAX_ELEMENTS = 63  # bits


class Switchable(NamedTuple):
    """For each substation, the bits of its elements that are in service, and of those on bus 2.

    A substation that may not be switched has none in service.
    """

    in_service: Ints
    on_bus_2: Ints


class MoveSet:
    """It only grows, so a choice keeps its meaning. Row 0 waits."""

    def __init__(self, wiring: Wiring, rows: Ints) -> None:
        self._wiring = wiring
        self._bit = 1 << (np.arange(len(wiring.kind)) - wiring.first[wiring.substation])
        self._lines = self._bits(wiring.kind == Kind.LINE)
        self.rows = np.zeros((0, 2), dtype=np.int64)
        self.sides = np.zeros((2, 0, len(wiring.kind)), dtype=np.float32)  # buses × moves × elements
        self.extend(rows)

    @classmethod
    def first(cls, wiring: Wiring) -> Self:
        """Waiting, and each substation's merge."""
        if (sizes := np.diff(wiring.first)).max() > MAX_ELEMENTS:
            raise InputError(
                f"{wiring.name}: substation {sizes.argmax()} has {sizes.max()} elements, and the model-free "
                f"backbone takes at most {MAX_ELEMENTS}. Use --backbone screened."
            )
        return cls(wiring, np.array([(substation, 0) for substation in range(-1, wiring.n_substations)]))

    def __len__(self) -> int:
        return len(self.rows)

    def extend(self, rows: Ints) -> None:
        is_here = rows[:, :1] == self._wiring.substation
        is_apart = (rows[:, 1:] & self._bit) > 0
        self.rows = np.concatenate([self.rows, rows])
        self.sides = np.concatenate(
            [self.sides, [is_here & ~is_apart, is_here & is_apart]], 1, dtype="float32"
        )

    def switchable(self, obs: BaseObservation, may_switch: bool) -> Switchable:
        is_free = (obs.time_before_cooldown_sub == 0) & may_switch
        return Switchable(self._bits(obs.topo_vect > 0) * is_free, self._bits(obs.topo_vect == 2) * is_free)

    def is_legal(self, grids: Switchable) -> Bools:
        """Grids × moves: those that change something, and leave a line on each bus in use."""
        substations, bits = self.rows.T
        in_service = grids.in_service[:, substations]
        changed = (bits & in_service) ^ grids.on_bus_2[:, substations]
        lines = in_service & self._lines[substations]
        apart = bits & lines
        is_legal: Bools = (changed != 0) & (changed != in_service)
        is_legal &= (bits == 0) | ((apart != 0) & (apart != lines))
        is_legal[:, 0] = True
        return is_legal

    def move(self, obs: BaseObservation, choice: int) -> Move:
        if not choice:
            return WAIT
        substation, bits = self.rows[choice].tolist()
        apart = (bits & self._bit[connected(self._wiring, obs, substation)]) > 0
        return Move.of(self._wiring, obs, substation, apart)

    def including(self, obs: BaseObservation, move: Move) -> int:
        """The choice that makes this move here. It is added, unless one already does."""
        if move == WAIT:
            return 0
        here = self._bit[connected(self._wiring, obs, move.substation)]
        wanted, in_service = here[move.apart].sum(), here.sum()
        substations, bits = self.rows.T
        is_same = np.isin(bits & in_service, (wanted, in_service ^ wanted)) if wanted else bits == 0
        if not (is_same := is_same & (substations == move.substation)).any():
            self.extend(np.array([[move.substation, wanted]]))
            return len(self) - 1
        return int(is_same.argmax())

    def _bits(self, elements: Bools) -> Ints:
        bits: Ints = np.add.reduceat(self._bit * elements, self._wiring.first[:-1])
        return bits
