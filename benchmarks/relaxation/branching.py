"""The mixed-integer optimum of a small relaxation, by branch and bound over Clarabel."""

from typing import Any

import cvxpy as cp
import numpy as np

GAP = 3e-4
WHOLE = 1e-5


class Binaries:
    """Each is a variable between two parameters. Those that are made first are branched on first."""

    def __init__(self) -> None:
        self.made: list[Any] = []

    def __call__(self, *shape: int) -> Any:
        self.made.append(cp.Variable(shape))
        return self.made[-1]

    def solve(self, objective: Any, constraints: list[Any]) -> float | None:
        """A lower bound within `GAP` of the optimum, whose values the variables then hold."""
        z = cp.hstack([cp.vec(each, order="F") for each in self.made])
        rank = np.repeat(np.arange(len(self.made)), [each.size for each in self.made])
        low, high = cp.Parameter(z.size), cp.Parameter(z.size)
        program = cp.Problem(cp.Minimize(objective), [*constraints, z >= low, z <= high])

        def solved(bounds: Any) -> float:
            low.value, high.value = bounds
            program.solve(solver=cp.CLARABEL)
            return program.value if program.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) else np.inf

        best, chosen, bound, nodes = np.inf, None, np.inf, [np.array([np.zeros(z.size), np.ones(z.size)])]
        while nodes:
            value = solved(node := nodes.pop())
            if value == np.inf or value + GAP * abs(value) >= best:
                bound = min(bound, value)
            elif (off := abs(z.value - z.value.round())).max() < WHOLE:
                best, chosen = value, z.value.round()
            else:
                at = np.where(rank == rank[off >= WHOLE].min(), off, 0).argmax()
                for whole in (1 - z.value[at].round(), z.value[at].round()):
                    nodes.append(node.copy())
                    nodes[-1][:, at] = whole
        return None if chosen is None else min(bound, solved((chosen, chosen)))
