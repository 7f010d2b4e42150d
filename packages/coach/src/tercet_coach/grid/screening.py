"""Estimating every legal move at once, without a power flow.

Splitting a bus lets one side's line ends shift together, by an angle δ and a log voltage ν, until no power
crosses between the sides. So each split is two linear equations, and a rank-two update of all currents.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from grid2op.Observation import BaseObservation
from numpy.typing import NDArray

from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.moves import (
    WAIT,
    Bools,
    Move,
    arrangements_of,
    connected,
    free_substations,
    has_lines_on_both,
    present,
    split_substations,
)
from tercet_coach.grid.sensitivity import LinearFlow, Measured
from tercet_coach.grid.wiring import Ints, Kind

Singles = NDArray[np.float32]
BATCH = 2048  # splits at a time
SAMPLE, LEADERS, CLIMBS = 1024, 16, 4  # of the local search
COMFORTABLE = 0.85  # a loading above this counts against a move
MERGE_BONUS = 0.04  # taken off a merge's score, so that splits that do no good are offered for undoing
ISLAND = 2e-5  # a side this much less stiff than its substation is held by rounding errors alone
PER_SUBSTATION = 0.5  # the most of a shortlist that one substation may fill


@dataclass(frozen=True, eq=False)
class Estimate:
    move: Move
    loading: Floats  # of each line, one step later
    angle: float = 0.0  # δ and ν between the buses; the larger they are, the rougher the estimate
    log_voltage: float = 0.0
    islands: bool = False

    @property
    def worst(self) -> float:
        return float(self.loading.max())

    @cached_property
    def score(self) -> float:
        return float(_score(self.loading**2))


class Screen:
    """The estimates for one observation."""

    def __init__(self, layout: Layout, obs: BaseObservation, is_ahead: bool = True) -> None:
        self._layout, self._obs = layout, obs
        self._measured = Measured(layout, obs, is_ahead)
        self._flows: dict[int | None, LinearFlow] = {}
        self._split = split_substations(layout, obs)
        self.screened = 0  # moves ranked so far

    def estimate(self, move: Move) -> Estimate:
        if move == WAIT:
            return Estimate(move, self.flow().loading)
        if not move.apart.any():
            return Estimate(move, self.flow(move.substation).loading)
        return self._splitter(move.substation, _Splitter).estimate(move)

    def shortlist(self, size: int) -> list[Estimate]:
        """The best legal moves, best first. None islands a part of the grid, or changes nothing."""
        splitters = {s: self._splitter(s, _Splitter) for s in free_substations(self._obs)}
        return [splitters[move.substation].estimate(move) for move in self._best(size, splitters)]

    def search(self, size: int, substations: Iterable[int], weights: Floats) -> list[Move]:
        """The same at these substations, with loadings weighted. A large substation is searched locally."""
        return self._best(size, {s: self._splitter(s, _LocalSplitter, weights) for s in substations})

    def _best(self, size: int, splitters: dict[int, "_Splitter"]) -> list[Move]:
        share = int(np.ceil(size * PER_SUBSTATION))
        ranked = []
        for substation, splitter in splitters.items():
            now = present(self._layout, self._obs, substation).apart
            ranked += [(score, substation, apart) for score, apart in splitter.best(share, now)]
            self.screened += len(splitter.arrangements) - 1
        ranked.sort(key=lambda entry: entry[0])
        return [Move.of(self._layout, self._obs, substation, apart) for _, substation, apart in ranked[:size]]

    def flow(self, merged: int | None = None) -> LinearFlow:
        merged = merged if merged in self._split else None
        if merged not in self._flows:
            self._flows[merged] = LinearFlow(self._measured, merged)
        return self._flows[merged]

    def _splitter(self, substation: int, kind: type["_Splitter"], weights: Floats | float = 1) -> "_Splitter":
        elements = connected(self._layout, self._obs, substation)
        return kind(self._layout, self.flow(substation), elements, weights)


@dataclass(frozen=True)
class _Sides:
    """Of each split, the side that shifts: one with no generator if there is one, and never the slack's."""

    members: Singles  # elements × splits
    lines: Singles  # the rows of `members` that are line ends
    is_regulated: Bools  # both sides have generators, so ν = 0


def _sides(kinds: tuple[int, ...], apart: Bools) -> _Sides:
    kind = np.array(kinds)
    generators = apart[:, kind >= Kind.GENERATOR]
    is_regulated = np.asarray(generators.any(axis=1) & ~generators.all(axis=1))
    other = np.where(is_regulated, apart[:, kind == Kind.SLACK].any(axis=1), generators.any(axis=1))
    members = np.ascontiguousarray((apart ^ other[:, None]).T, dtype=np.float32)
    return _Sides(members, members[kind == Kind.LINE], is_regulated)


@lru_cache(maxsize=256)
def _batches(kinds: tuple[int, ...]) -> list[_Sides]:
    rows = arrangements_of(kinds)
    return [_sides(kinds, rows[start : start + BATCH]) for start in range(0, len(rows), BATCH)]


class _Splitter:
    """The splits of one substation, from the flows with its buses merged."""

    def __init__(self, layout: Layout, flow: LinearFlow, elements: Ints, weights: Floats | float) -> None:
        self._kinds = tuple(layout.kind[elements].tolist())
        self.arrangements = arrangements_of(self._kinds)
        ends = np.nonzero(elements[:, None] == layout.ends)[1]
        response = flow.response(ends)
        self._drawn = _real_rows(flow.drawn[None, elements])
        self._stiffness = _real_rows(np.concatenate(np.hsplit(response.power, 2)))
        self._current = _real_rows((np.vstack([response.current.T, flow.current]) * weights).T)
        self._floor = ISLAND * np.abs(layout.transfer[ends]).sum()

    def best(self, count: int, now: Bools) -> list[tuple[float, Bools]]:
        """Scores and arrangements. Of those that part the lines alike, only the best is kept."""
        scores = self._all_scores()
        scores[0] -= MERGE_BONUS
        is_line = np.array(self._kinds) == Kind.LINE
        enough = min((count + 1) * 2 ** int((~is_line).sum()), len(scores))
        rows = np.sort(np.argpartition(scores, enough - 1)[:enough])
        rows = rows[np.isfinite(scores[rows]) & (self.arrangements[rows] != now).any(axis=1)]
        rows = rows[np.argsort(scores[rows], kind="stable")]
        lines = self.arrangements[rows][:, is_line]
        parting = (lines ^ lines[:, :1]) @ (1 << np.arange(is_line.sum()))
        rows = rows[np.sort(np.unique(parting, return_index=True)[1])[:count]]
        return [(scores[row], self.arrangements[row]) for row in rows]

    def _all_scores(self) -> Singles:
        return np.concatenate([self._scores(sides) for sides in _batches(self._kinds)])

    def _scores(self, sides: _Sides) -> Singles:
        squares, _, _, islands = self._solve(sides)
        scores = _score(squares)
        scores[islands] = np.inf
        return scores

    def estimate(self, move: Move) -> Estimate:
        squares, angle, log_voltage, islands = self._solve(_sides(self._kinds, move.apart[None]))
        loading = np.sqrt(squares[:, 0], dtype=float)
        return Estimate(move, loading, float(angle[0]), float(log_voltage[0]), bool(islands[0]))

    def _solve(self, sides: _Sides) -> tuple[Singles, Singles, Singles, Bools]:
        """Squared loadings (lines × splits), δ, ν, and which splits leave an island."""
        lines = sides.lines
        p, q = self._drawn @ sides.members
        pulls = (self._stiffness @ lines).reshape(4, *lines.shape)
        p_angle, p_voltage, q_angle, q_voltage = np.einsum("kmn,mn->kn", pulls, lines)
        is_loose = np.abs(p_angle) <= self._floor
        is_free = ~(sides.is_regulated | is_loose)
        p_angle[is_loose] = np.inf
        ratio = q_angle / p_angle
        log_voltage = np.divide(ratio * p - q, q_voltage - ratio * p_voltage, np.zeros_like(p), where=is_free)
        angle = -(p + p_voltage * log_voltage) / p_angle
        parts = self._current @ np.concatenate([angle * lines, log_voltage * lines, np.ones_like(p)[None]])
        parts *= parts
        half = len(parts) // 2
        return parts[:half] + parts[half:], angle, log_voltage, is_loose & lines.any(axis=0)


class _LocalSplitter(_Splitter):
    """Climbs from a fixed sample, by moving each element of the best splits to the other bus."""

    def _all_scores(self) -> Singles:
        if len(self.arrangements) <= BATCH:
            return super()._all_scores()
        tried, sides = _sample(self._kinds)
        scores, bits = self._scores(sides), 1 << np.arange(len(self._kinds))
        flips = np.append(bits[1:], bits[1:].sum())  # the first element stays, so all the others move
        for _ in range(CLIMBS):
            leaders = tried[np.argpartition(scores, LEADERS)[:LEADERS]] @ bits
            apart = (np.setdiff1d(leaders[:, None] ^ flips, tried @ bits)[:, None] & bits) > 0
            apart = apart[has_lines_on_both(self._kinds, apart)]
            tried = np.concatenate([tried, apart])
            scores = np.concatenate([scores, self._scores(_sides(self._kinds, apart))])
        self.arrangements = tried
        return scores


@lru_cache(maxsize=256)
def _sample(kinds: tuple[int, ...]) -> tuple[Bools, _Sides]:
    """Row 0 merges the substation."""
    rows = arrangements_of(kinds)
    rows = rows[np.append(0, 1 + np.random.default_rng(0).choice(len(rows) - 1, SAMPLE, replace=False))]
    return rows, _sides(kinds, rows)


def _score(squares: np.ndarray) -> np.ndarray:
    """Lower is better. Every strained line counts, since a bad overload takes several moves to clear."""
    strain = np.maximum(squares, COMFORTABLE**2)
    strain -= COMFORTABLE**2
    return np.asarray(
        0.5 * np.sqrt(np.einsum("l...,l...", strain, strain)) + 0.1 * np.sqrt(squares.max(axis=0))
    )


def _real_rows(values: NDArray[np.complex128]) -> Singles:
    return np.concatenate([values.real, values.imag], dtype=np.float32)
