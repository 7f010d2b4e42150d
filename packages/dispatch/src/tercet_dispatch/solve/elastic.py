"""The model with some limits made elastic: it stretches them as little as it can."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pyoptinterface as poi

from tercet_dispatch.check import Operation, check
from tercet_dispatch.model import distflow
from tercet_dispatch.model.compiler import compile_problem, limit_entries
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.spec import Limit, Problem

WEIGHT = 1000.0
EVERY_STEP_SHARE = 0.01  # a slight pull on every step, so that only the steps that must stretch do
THRIFT = 3e-3  # a slight cost settles the set-points that no limit cares about, and keeps the cones tight
LOOSE_PULL = 0.02


@dataclass(frozen=True)
class Stretched:
    operation: Operation
    in_conflict: list[int]  # the elastic limits that hold the solution back, strongest first
    proven: bool  # the relaxation, which is convex and holds every real schedule, had to stretch too


def stretch(problem: Problem, elastic: Collection[int]) -> Stretched | None:
    """`elastic` indexes the problem's limits. None if stretching those is not enough."""
    proven = False
    for exact in (False, True):
        m, goal, constraints = _build(problem, elastic, exact)
        loss, in_kwh = distflow.loss(m)
        status = distflow.optimise(m, goal + THRIFT * (loss + distflow.cost(m)[0]))
        if status == "Infeasible_Problem_Detected":
            return None
        if status not in distflow.SOLVED:
            continue
        proven = proven or (not exact and m.solver.get_value(goal) > 1e-4 * WEIGHT)
        operation = carry_out(problem, distflow.set_points(m))
        if operation and (exact or _is_real(operation, in_kwh(m.solver.get_value(loss)))):
            pull = {i: sum(abs(m.solver.get_constraint_dual(c)) for c in cs) for i, cs in constraints.items()}
            in_conflict = [index for index in pull if pull[index] > LOOSE_PULL * WEIGHT]
            return Stretched(operation, sorted(in_conflict, key=lambda index: -pull[index]), proven)
    return None


def _is_real(operation: Operation, claimed_loss_kwh: float) -> bool:
    """Whether the relaxation invented neither losses nor room in a battery."""
    losses_agree = math.isclose(operation.objectives["loss"], claimed_loss_kwh, rel_tol=1e-3)
    return losses_agree and all(finding.passed for finding in check(operation).devices)


def _build(
    problem: Problem, elastic: Collection[int], exact: bool
) -> tuple[distflow.Model, Any, dict[int, list[Any]]]:
    m = distflow.build(compile_problem(problem, exact=exact))
    goal, constraints = poi.ExprBuilder(), {}
    for index, limit in enumerate(problem.limits):
        if index in elastic:
            constraints[index] = _add_elastic(m, problem, limit, goal)
        else:
            for entry in limit_entries(problem, limit):
                distflow.add_limit(m, entry)
    return m, goal, constraints


def _add_elastic(m: distflow.Model, problem: Problem, limit: Limit, goal: Any) -> list[Any]:
    most = m.solver.add_variable(lb=0, start=1)
    by_step: dict[int, Any] = defaultdict(lambda: m.solver.add_variable(lb=0, start=1))
    # One unit of stretch is about 5% of voltage, and about a quarter of the feeder's load otherwise.
    give = 0.1 if limit.rule.quantity == "voltage" else 1.0
    rows = []
    for entry in limit_entries(problem, limit):
        for name in entry["of"]:
            for t in entry["steps"]:
                variable, side, bound = distflow.as_bound(m, entry, name, t)
                sign = (1 if side == "max" else -1) / give
                rows.append(
                    m.solver.add_linear_constraint(sign * variable - by_step[t], poi.Leq, sign * bound)
                )
    goal += WEIGHT * most
    for stretch_now in by_step.values():
        m.solver.add_linear_constraint(stretch_now - most, poi.Leq, 0.0)
        goal += WEIGHT * EVERY_STEP_SHARE / len(by_step) * stretch_now
    return rows
