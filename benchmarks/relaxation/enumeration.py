"""The mixed-integer optimum of a small case: every way to run its generators, each solved by Clarabel."""

from itertools import groupby, product
from typing import Any

import cvxpy as cp
import numpy as np

from relaxation.model import relax
from relaxation.plan import plan_of
from tercet_dispatch.case import Case
from tercet_dispatch.spec import Spec


def enumerated(case: Case, spec: Spec) -> tuple[float, int]:
    """The least objective, and how many patterns were solved. Each generator with a start_cost may stop."""
    plan = plan_of(case, spec)
    generators = [d for d in plan.case.devices if getattr(d, "start_cost", None) is not None]
    on = {d.name: cp.Parameter(len(plan.starts)) for d in generators}
    relaxation = relax(case, spec, on)
    program = cp.Problem(cp.Minimize(relaxation.objective()), relaxation.constraints)
    optima = []
    for patterns in product(*(_patterns(d, len(plan.starts), plan.hours) for d in generators)):
        for parameter, pattern in zip(on.values(), patterns, strict=True):
            parameter.value = np.array(pattern)
        optima.append(program.solve(solver=cp.CLARABEL))
    return float(min(optima)), len(optima)


def _patterns(generator: Any, steps: int, hours: float) -> list[tuple[int, ...]]:
    """The first spell began before the plan, and the last may be cut short by its end."""

    def is_allowed(pattern: tuple[int, ...]) -> bool:
        spells = [(on, len([*spell])) for on, spell in groupby((int(generator.on_init), *pattern))]
        return all(
            n * hours >= (generator.min_up_h if on else generator.min_down_h) for on, n in spells[1:-1]
        )

    return [*filter(is_allowed, product((0, 1), repeat=steps))]
