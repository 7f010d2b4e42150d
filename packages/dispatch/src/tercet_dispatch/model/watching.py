"""Of a limit's thousands of linear rows, the few that may bind in each step."""

from collections.abc import Sequence

import numpy as np

from tercet_dispatch.arrays import Indices, Series

FEW, FEW_FOR_SIMPLEX = 3, 200
PROBES = (1.0, 0.1)  # shares of the way to each input's bounds


def at_risk(
    past: Series, slopes: Series, reach: Series, visited: Sequence[Series], every: bool
) -> tuple[Indices, Indices, Indices]:
    """Each chosen row's rank within its step, the row, and the step.

    A row is broken where `past` (by row and step) + `slopes` (by step, input and row) · moves > 0. `reach`
    holds the least and the greatest moves. The worst row is chosen here, at each point that was `visited`,
    and as each input moves alone, or all together, toward its bounds. A solver that adds rows lazily takes
    `every` row that may break, unless they are very many.
    """
    middle, half = reach.mean(axis=0).T[:, None], (reach[1] - reach[0]).T[:, None] / 2
    may_break = past.T + (middle @ slopes + half @ abs(slopes))[:, 0] > 0
    for t in np.flatnonzero(may_break.sum(axis=1) > (FEW_FOR_SIMPLEX if every else FEW)):
        rows, ends = np.flatnonzero(may_break[t]), reach[..., t]
        now, slope = past[rows, t].astype(slopes.dtype), slopes[t][:, rows]
        points = np.array([0 * ends[0], *ends, *(moves[:, t] for moves in visited)], dtype=slopes.dtype)
        worst = [(now + points @ slope).argmax(axis=1)]
        for moves in (share * end for share in PROBES for end in ends):
            alone = now + moves[moves != 0, None].astype(slopes.dtype) * slope[moves != 0]
            worst.append(alone.argmax(axis=1)[alone.max(axis=1) > 0])
        may_break[t] = False
        may_break[t, rows[np.concatenate(worst)]] = True
    steps, rows = np.nonzero(may_break)
    return np.arange(len(steps)) - np.searchsorted(steps, steps), rows, steps
