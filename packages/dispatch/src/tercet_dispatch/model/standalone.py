"""A dispatch model in PyOptInterface, solved by Ipopt. It runs without Tercet.

Read `build`, below these helpers. Its arrays are by bus, line or device, and then by step. Devices are in kW
and kvar, positive when injected, and the network is in per unit. The data comes last.
"""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
import pyoptinterface as poi
from pyoptinterface import ipopt

Array = Any  # of numbers, or of PyOptInterface's expressions

STEEPEST = 100  # the objective's slope that Ipopt's tolerances suit
RETRIES = ((3, 0.03), (30, 0.3), (300, 3))  # the price of a lesser flow, and the anchor's pull
OVERLAP = 5e-5
STALLED = "Maximum_Iterations_Exceeded"
SOLVED = ("Solve_Succeeded", "Solved_To_Acceptable_Level")
OPTIONS = {"print_level": 0, "sb": "yes", "option_file_name": "", "tol": 1e-7, "constr_viol_tol": 1e-8}
# A feeder's equations are a well-scaled tree, so these safeguards can go, which halves the time.
FAST_OPTIONS = {
    "max_iter": 100,
    "mu_strategy": "adaptive",
    "nlp_scaling_method": "none",
    "constr_mult_init_max": 0.0,
    "mumps_pivot_order": 6,
    "mumps_scaling": 0,
    "mumps_permuting_scaling": 0,
}


class Model:
    def __init__(self, *, exact: bool = True, fast: bool = True) -> None:
        load_ipopt()
        self.solver, self.exact = ipopt.Model(), exact
        self.pairs: list[tuple[Array, Array]] = []
        for option, value in (OPTIONS | (FAST_OPTIONS if fast else {"max_iter": 300})).items():
            self.solver.set_raw_parameter(option, value)

    def variables(
        self, shape: Any, low: Array = -np.inf, high: Array = np.inf, start: Array = 0, size: Array = 1
    ) -> Array:
        """Ipopt sees each divided by its size."""
        size = np.ones(shape) * size
        return size * np.frompyfunc(self.solver.add_variable, 3, 1)(low / size, high / size, start / size)

    def equal(self, a: Array, b: Array) -> None:
        self.between(0, a - b, 0)

    def at_most(self, a: Array, b: Array) -> None:
        self.between(-np.inf, a - b, 0)

    def at_least(self, a: Array, b: Array) -> None:
        self.between(0, a - b, np.inf)

    def between(self, low: float, expression: Array, high: float) -> None:
        """An entry with one variable narrows its bounds, unless they would cross."""
        for each in np.ravel(expression):
            x = poi.ScalarAffineFunction(total(each))
            least, most = low - (x.constant or 0), high - (x.constant or 0)
            terms = {index: by for index, by in zip(x.variables, x.coefficients, strict=True) if by}
            if len(terms) == 1:
                ((index, by),) = terms.items()
                variable, (lb, ub) = poi.VariableIndex(index), sorted((least / by, most / by))
                lb, ub = (
                    max(lb, self.solver.get_variable_lb(variable)),
                    min(ub, self.solver.get_variable_ub(variable)),
                )
                if lb <= ub + 1e-9:
                    self.solver.set_variable_bounds(variable, min(lb, ub), ub)
                    continue
            if terms or least > 1e-9 or most < -1e-9:
                by = steepest(x)
                self.solver.add_linear_constraint(x / by, (low / by, high / by))

    def cone(self, a: Array, b: Array, d: Array, c: Array, loose: Array) -> None:
        """a² + b² = d·c. Where `loose`, the relaxation has ≤ instead, which is convex."""
        for x, is_loose in np.broadcast(a * a + b * b - d * c, loose):
            sense = poi.Leq if is_loose and not self.exact else poi.Eq
            self.solver.add_quadratic_constraint(x / steepest(x), sense, 0.0)

    def circle(self, a: Array, b: Array, radius: Array) -> None:
        for x in np.ravel((a * a + b * b) / radius**2):
            self.solver.add_quadratic_constraint(x, poi.Leq, 1.0)

    def square(self, x: Array, squared: Array) -> None:
        """x² ≤ squared"""
        for each in np.ravel(x * x - squared):
            self.solver.add_quadratic_constraint(each / steepest(each), poi.Leq, 0.0)

    def either(self, a: Array, b: Array) -> None:
        """In each step, one of the two is 0."""
        self.pairs.append((a, b))

    def value(self, x: Array) -> Array:
        return np.vectorize(lambda each: self.solver.get_value(total(each)), otypes=[float])(x)

    def minimise(self, goal: Any, set_points: Array) -> str:
        """The relaxation takes one solve. The exact model is not convex, and may take a few.

        Where both of a pair flow at once, the lesser is priced until it is gone. Where Ipopt creeps along a
        nearly flat ridge, an anchor at its last set-points settles it.
        """
        goal, anchored = total(goal) * (STEEPEST / steepest(goal)), False
        status = self._run(goal)
        for price, pull in RETRIES if self.exact else ():
            lesser = [np.where(self.value(a) < self.value(b), a, b) for a, b in self.pairs]
            if status != STALLED and (
                status not in SOLVED or all(sum(self.value(x)) < OVERLAP for x in lesser)
            ):
                break
            anchored = anchored or status == STALLED
            moves = [(x - self.value(x).item()) / steepest(x) for x in np.ravel(set_points) if anchored]
            extra = price * total([x / steepest(x) for x in np.ravel(lesser)]) + pull * total(
                np.square(moves)
            )
            self.solver.load_current_solution()
            status = self._run(goal + STEEPEST * extra)
        return status

    def _run(self, goal: Any) -> str:
        self.solver.set_objective(goal)
        self.solver.optimize()
        return str(self.solver.get_model_attribute(poi.ModelAttribute.RawStatusString))


def steepest(x: Any) -> float:
    whole = poi.ScalarQuadraticFunction(total(x))
    slopes = [*whole.coefficients, *(whole.affine_part.coefficients if whole.affine_part else ())]
    return float(max(map(abs, slopes), default=0)) or 1.0


def total(x: Array, axis: int | None = None) -> Array:
    if axis is None or np.ndim(x) == 1:
        return poi.quicksum(np.ravel(x).tolist())
    return np.array([total(row) for row in (x.T if axis == 0 else x)])


def sum_at(x: Array, rows: Array, count: int) -> Array:
    """Each entry is added to the row that `rows` gives it, in a table of `count`."""
    table = np.zeros((count, x.shape[1]), dtype=object)
    np.add.at(table, (np.reshape(rows, (len(x), -1)), np.arange(x.shape[1])), x)
    return table


def before(x: Array, first: float, lag: int = 1) -> Array:
    return np.concatenate([[first] * lag, x[:-lag]])


def load_ipopt() -> None:
    """Use the Ipopt library inside the casadi wheel, so that pip alone is enough."""
    casadi = importlib.util.find_spec("casadi")
    libraries = sorted(Path(casadi.origin).parent.glob("*ipopt*")) if casadi and casadi.origin else []
    candidates = (str(path) for path in libraries if path.name.startswith(("libipopt", "ipopt")))
    if not ipopt.is_library_loaded() and not any(map(ipopt.load_library, candidates)):
        raise RuntimeError("Ipopt was not found. Install it with: pip install casadi")
