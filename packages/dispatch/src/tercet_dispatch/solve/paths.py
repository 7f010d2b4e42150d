"""The best path for one tap or capacitor under its cap on daily operations, by dynamic programming."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tercet_dispatch.arrays import Series
from tercet_dispatch.case import Control
from tercet_dispatch.spec import Problem

Path = NDArray[np.int64]

MOVE_PRICE = 1e-7  # settles ties in favour of standing still


def best_path(problem: Problem, control: Control, options: Path, scores: Series) -> Path:
    """The positions with the least total score. `scores` is step by option."""
    first = int(control.position_init - options[0])
    path = _cheapest(scores, problem.day, first, None, 0)
    daily = np.bincount(problem.day, abs(np.diff(path, prepend=first)))
    daily[problem.day[0]] += control.operations_init
    if control.max_operations is not None and daily.max() > control.max_operations:
        path = _cheapest(
            scores,
            problem.day,
            first,
            control.max_operations,
            min(control.operations_init, control.max_operations),
        )
    return options[path]


def _cheapest(scores: Series, day: Path, first: int, cap: int | None, used: int) -> Path:
    """A state is an option and the operations that the day may have used on the way to it."""
    options, spent, whole_day = np.arange(scores.shape[1]), int(cap is not None), cap or 0
    upward = list(pairwise(range(len(options))))
    single_moves = upward + [(high, low) for low, high in reversed(upward)]
    is_new_day = np.diff(day, prepend=day[0]) > 0

    least, entering = np.full((len(options), whole_day + 1), np.inf), []
    least[first, used:] = 0
    for t, score in enumerate(scores):
        if is_new_day[t]:
            least[:] = least[:, -1:]
        entering.append(least.copy())
        for source, to in single_moves:
            moved = least[source, : least.shape[1] - spent] + MOVE_PRICE
            least[to, spent:] = np.minimum(least[to, spent:], moved)
        least += score[:, None]

    path, at, allowed = np.empty(len(scores), dtype=np.int64), int(least[:, -1].argmin()), whole_day
    for t in reversed(range(len(scores))):
        path[t], moves = at, abs(options - at)
        left = allowed - spent * moves
        totals = entering[t][options, left.clip(0)] + MOVE_PRICE * moves
        at = int(np.where(left >= 0, totals, np.inf).argmin())
        allowed = whole_day if is_new_day[t] else int(left[at])
    return path
