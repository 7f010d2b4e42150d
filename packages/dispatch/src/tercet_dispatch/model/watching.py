"""Of a limit's thousands of linear rows, the few that may bind in each step."""

from collections.abc import Sequence

import numpy as np

from tercet_dispatch.arrays import Indices, Series

FEW, FEW_FOR_SIMPLEX = 3, 200
PROBES = (1.0, 0.1)  # shares of the way to each input's bounds


class Watch:
    """One quantity's `slopes` are by step, input and row. `reach` holds the least and greatest moves.

    The worst row is chosen at the present point, at each that was `visited`, and as each input moves alone,
    or all together, toward its bounds. A solver that adds rows lazily takes `every` row that may break,
    unless they are very many.
    """

    def __init__(self, slopes: Series, reach: Series, visited: Sequence[Series], every: bool) -> None:
        self.slopes, self.few = slopes, FEW_FOR_SIMPLEX if every else FEW
        self.points = np.array([*reach, 0 * reach[0], *visited], dtype=slopes.dtype).transpose(2, 0, 1)
        middle, half = self.points[:, :2].mean(axis=1), np.diff(self.points[:, :2], axis=1)[:, 0] / 2
        self.shift, self.spread = np.empty((2, len(slopes), slopes.shape[2]), dtype=slopes.dtype)
        for t, slope in enumerate(map(np.ascontiguousarray, slopes)):
            self.shift[t], self.spread[t] = middle[t] @ slope, half[t] @ abs(slope)

    def at_risk(self, past: Series, sign: int, rows: Indices, steps: Indices) -> tuple[Indices, Indices]:
        """The steps and rows to watch. `past` is how far these are past their limit, by row and step."""
        among = np.ix_(steps, rows)
        may_break = past.T + sign * self.shift[among] + self.spread[among] > 0
        for n in np.flatnonzero(may_break.sum(axis=1) > self.few):
            some = np.flatnonzero(may_break[n])
            may_break[n] = False
            may_break[
                n, some[self._worst(steps[n], past[some, n], sign * self.slopes[steps[n]][:, rows[some]])]
            ] = True
        at_step, at_row = np.nonzero(may_break)
        return steps[at_step], rows[at_row]

    def _worst(self, t: int, past: Series, slopes: Series) -> Indices:
        past, slopes = past.astype(slopes.dtype), np.ascontiguousarray(slopes)
        worst = [(past + self.points[t] @ slopes).argmax(axis=1)]
        for moves in (share * end for share in PROBES for end in self.points[t, :2]):
            alone = moves[:, None] * slopes + past
            rows = alone.argmax(axis=1)
            worst.append(rows[alone[np.arange(len(rows)), rows] > 0])
        return np.concatenate(worst)
