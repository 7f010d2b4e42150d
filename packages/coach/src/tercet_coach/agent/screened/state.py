"""What the agent sees: the grid as a graph, and a row of screening's estimates for each candidate move."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from grid2op.Observation import BaseObservation
from numpy.typing import NDArray

from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import WAIT, connected, split_substations
from tercet_coach.grid.screening import Estimate
from tercet_coach.grid.situation import Situation
from tercet_coach.grid.wiring import Kind

LINE_FEATURES, SUBSTATION_FEATURES, MOVE_FEATURES = 6, 4, 18
LARGEST_FEATURE = 8


class ScreenedState(NamedTuple):
    lines: NDArray[np.float16]
    substations: NDArray[np.float16]
    moves: NDArray[np.float16]  # waiting, the shortlist, and a spare row for a tutor's move
    places: NDArray[np.int16]  # each move's substation
    is_legal: NDArray[np.bool_]


def state_with(situation: Situation, candidates: Sequence[Estimate]) -> ScreenedState:
    layout, obs, rows, count = situation.layout, situation.obs, situation.shortlist + 2, len(candidates)
    best = min(c.worst for c in candidates), min(c.score for c in candidates)
    moves, places = np.zeros((rows, MOVE_FEATURES)), np.zeros(rows, dtype=np.int16)
    moves[:count] = [_move_features(layout, obs, candidate, *best) for candidate in candidates]
    places[:count] = [max(candidate.move.substation, 0) for candidate in candidates]
    lines, substations, bounded = (
        np.clip(features, -LARGEST_FEATURE, LARGEST_FEATURE).astype(np.float16)
        for features in (_line_features(obs), _substation_features(layout, obs), moves)
    )
    return ScreenedState(lines, substations, bounded, places, np.arange(rows) < count)


def _line_features(obs: BaseObservation) -> np.ndarray:
    return np.column_stack(
        [
            2 * obs.rho - 1,
            5 * np.maximum(obs.rho - 0.9, 0),
            ~obs.line_status,
            obs.timestep_overflow / 2,
            np.minimum(obs.time_before_cooldown_line, 48) / 24,
            (obs.time_next_maintenance > 0) & (obs.time_next_maintenance <= 12),
        ]
    )


def _substation_features(layout: Layout, obs: BaseObservation) -> np.ndarray:
    is_split = np.isin(np.arange(layout.n_substations), split_substations(layout, obs))
    drawn = np.bincount(layout.substation[layout.loads], obs.load_p, layout.n_substations)
    drawn -= np.bincount(layout.substation[layout.generators], obs.gen_p, layout.n_substations)
    share = 5 * drawn / (np.abs(drawn).sum() + 1e-6)
    return np.column_stack([is_split, obs.time_before_cooldown_sub / 3, np.diff(layout.first) / 8, share])


def _move_features(
    layout: Layout, obs: BaseObservation, candidate: Estimate, least_worst: float, least_score: float
) -> list[float]:
    move, loading = candidate.move, candidate.loading
    highest = np.sort(loading)[::-1]
    fewest_lines = 0
    if move.apart.any():
        apart = move.apart[layout.kind[connected(layout, obs, move.substation)] == Kind.LINE]
        fewest_lines = min(apart.sum(), (~apart).sum())
    return [
        move == WAIT,
        move != WAIT and not move.apart.any(),
        move != WAIT and (obs.topo_vect[layout.elements(move.substation)] == 2).any(),
        fewest_lines == 1,
        fewest_lines == 2,
        candidate.islands,
        4 * (highest[0] - 1),
        4 * (highest[1] - 1),
        4 * (highest[:5].mean() - 1),
        4 * (highest[0] - obs.rho.max()),
        np.log1p(20 * (highest[0] - least_worst)),
        np.log1p(4 * candidate.score),
        np.log1p(20 * (candidate.score - least_score)),
        highest[0] > 1,
        (obs.timestep_overflow * (loading > 1)).max() / 2,  # lines trip after a few steps of overflow
        4 * (loading**2).mean(),
        4 * abs(candidate.angle),
        20 * abs(candidate.log_voltage),
    ]
