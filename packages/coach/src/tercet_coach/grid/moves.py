"""A move rearranges one substation over its two buses, or waits."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from grid2op.Action import ActionSpace, BaseAction
from grid2op.Observation import BaseObservation
from numpy.typing import NDArray

from tercet_coach.grid.wiring import Ints, Kind, Wiring

Bools = NDArray[np.bool_]
MAX_SPLITS = 2**17  # all those of 18 elements; a larger substation gets a fixed sample of this many


@dataclass(frozen=True)
class Move:
    substation: int
    buses: tuple[int, ...]  # for each of its elements: 1, 2, or 0 for a line that is out and stays out

    @classmethod
    def of(cls, layout: Wiring, obs: BaseObservation, substation: int, apart: Bools) -> Self:
        """`apart` marks which of the connected elements leave the others. The first stays on bus 1."""
        connected = obs.topo_vect[layout.elements(substation)] > 0
        buses = np.zeros(len(connected), dtype=int)
        buses[connected] = 1 + (apart ^ apart[:1])
        return cls(substation, tuple(buses.tolist()))

    @classmethod
    def merge(cls, layout: Wiring, obs: BaseObservation, substation: int) -> Self:
        return cls(substation, tuple((obs.topo_vect[layout.elements(substation)] > 0).astype(int).tolist()))

    @property
    def apart(self) -> Bools:
        return np.array([bus == 2 for bus in self.buses if bus], dtype=bool)

    def action(self, space: ActionSpace) -> BaseAction:
        if self == WAIT:
            return space({})
        return space({"set_bus": {"substations_id": [(self.substation, list(self.buses))]}})


WAIT = Move(-1, ())


def connected(layout: Wiring, obs: BaseObservation, substation: int) -> Ints:
    at = layout.elements(substation)
    elements: Ints = at.start + np.flatnonzero(obs.topo_vect[at] > 0)
    return elements


def present(layout: Wiring, obs: BaseObservation, substation: int) -> Move:
    """The move that would change nothing."""
    return Move.of(layout, obs, substation, obs.topo_vect[connected(layout, obs, substation)] == 2)


def split_substations(layout: Wiring, obs: BaseObservation) -> list[int]:
    return sorted(set(layout.substation[obs.topo_vect >= 2].tolist()))


def free_substations(obs: BaseObservation) -> list[int]:
    """Those that no cooldown holds."""
    return [int(substation) for substation in np.flatnonzero(obs.time_before_cooldown_sub == 0)]


def objection(layout: Wiring, obs: BaseObservation, move: Move) -> str | None:
    """Why the move may not be made now, if there is a reason."""
    if move == WAIT:
        return None
    if steps := obs.time_before_cooldown_sub[move.substation]:
        return f"substation {move.substation} may not be switched for {steps} more step(s)"
    if move == present(layout, obs, move.substation):
        return f"substation {move.substation} is already arranged that way"
    is_line = layout.kind[connected(layout, obs, move.substation)] == Kind.LINE
    if move.apart.any() and not (is_line[move.apart].any() and is_line[~move.apart].any()):
        return "each of the two buses needs at least one line"
    return None


def arrangements(layout: Wiring, obs: BaseObservation, substation: int) -> Bools:
    """A row of `apart` for every way to arrange a substation with a line on each bus. Row 0 merges it."""
    return arrangements_of(tuple(layout.kind[connected(layout, obs, substation)].tolist()))


@lru_cache(maxsize=512)
def arrangements_of(kinds: tuple[int, ...]) -> Bools:
    count = 2 ** max(len(kinds) - 1, 0)
    if count <= MAX_SPLITS:
        apart = ((2 * np.arange(count)[:, None] >> np.arange(len(kinds))) & 1).astype(bool)
    else:
        apart = np.random.default_rng(0).random((MAX_SPLITS, len(kinds))) < 0.5
        apart[0] = apart[:, 0] = False
    valid = has_lines_on_both(kinds, apart)
    valid[0] = True
    rows: Bools = apart[valid]
    return rows


def has_lines_on_both(kinds: tuple[int, ...], apart: Bools) -> Bools:
    lines = apart[:, np.array(kinds) == Kind.LINE]
    return np.asarray(lines.any(axis=1) & ~lines.all(axis=1))


def legal_moves(layout: Wiring, obs: BaseObservation, substation: int) -> list[Move]:
    now = present(layout, obs, substation)
    moves = (Move.of(layout, obs, substation, apart) for apart in arrangements(layout, obs, substation))
    return [move for move in moves if move != now]
