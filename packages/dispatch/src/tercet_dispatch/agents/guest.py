"""Runs in the sandbox: calls `request(m)` on PyOptInterface variables, and writes down what it asked for.

Each variable stands for one step of a series of Tercet's model. Nothing is solved here.
"""

import json
import math
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyoptinterface as poi


class Recorder:
    """The part of a PyOptInterface model that a request needs."""

    def __init__(self, known: int) -> None:
        self.known, self.unknowns, self.rows = known, list[Any](), list[Any]()
        self.values: list[float] | None = None

    def add_variable(
        self,
        lb: float = -math.inf,
        ub: float = math.inf,
        start: float = 0.0,
        domain: poi.VariableDomain = poi.VariableDomain.Continuous,
        name: str = "",
    ) -> poi.VariableIndex:
        if (is_binary := domain == poi.VariableDomain.Binary) or domain == poi.VariableDomain.Continuous:
            low, high = (max(lb, 0), min(ub, 1)) if is_binary else (lb, ub)
            self.unknowns.append([_finite(low), _finite(high), float(start), is_binary])
            return poi.VariableIndex(self.known + len(self.unknowns) - 1)
        raise ValueError("a variable is Continuous or Binary. Write an integer as a sum of binaries.")

    def add(self, x: Any, sense: Any = None, value: Any = None, name: str = "") -> None:
        if isinstance(x, np.ndarray | list):
            raise TypeError("a constraint takes one expression, and not a series: add one for each step.")
        if sense is None:
            x, sense, value = x.lhs, x.sense, x.rhs
        if value is not None and not isinstance(value, int | float | np.number):
            x, value = poi.quicksum([x, -1 * value]), 0
        senses = {poi.Leq: (-math.inf, value), poi.Geq: (value, math.inf), poi.Eq: (value, value)}
        low, high = sense if value is None else senses[sense]
        bounds = {"low": _finite(low), "high": _finite(high)}
        self.rows.append(_terms(x) | bounds | {"line": sys._getframe(1).f_lineno})

    add_linear_constraint = add_quadratic_constraint = add

    def get_value(self, x: Any) -> float:
        if (at := self.values) is None:
            raise RuntimeError("there are no values before the solve.")
        terms = _terms(x)
        linear = sum(by * at[i] for i, by in terms["linear"])
        return float(terms["constant"] + linear + sum(by * at[i] * at[j] for i, j, by in terms["products"]))


def _finite(bound: float) -> float | None:
    return None if abs(bound) >= 1e19 else float(bound)


def _terms(x: Any) -> dict[str, Any]:
    whole = poi.ScalarQuadraticFunction(poi.quicksum([x]))
    part = whole.affine_part
    return {
        "constant": (part.constant or 0.0) if part else 0.0,
        "linear": [*zip(part.variables, part.coefficients, strict=True)] if part else [],
        "products": [*zip(whole.variable_1s, whole.variable_2s, whole.coefficients, strict=True)],
    }


def main() -> dict[str, Any]:
    case = json.loads(Path("frame.json").read_text(encoding="utf-8"))
    times, devices, steps = case["times"], case["devices"], range(len(case["times"]))
    model = Recorder(len(case["series"]) * len(steps))
    m = SimpleNamespace(
        model=model, add=model.add, load=np.array(case["load"]), **{k: {} for k in case["tables"]}
    )
    for number, (attribute, name) in enumerate(case["series"]):
        series: Any = np.array([poi.VariableIndex(number * len(steps) + t) for t in steps], dtype=object)
        if attribute in case["tables"]:
            getattr(m, attribute)[name] = [series] if attribute == "i2" else series
        else:
            setattr(m, attribute, series if name else series[0])

    def during(start: str, end: str) -> list[int]:
        clocks = [time.rpartition(" ")[2][:5] for time in times]
        return [
            t for t in steps if (start <= clocks[t] < end if start < end else not end <= clocks[t] < start)
        ]

    def units(kind: str) -> list[str]:
        return [name for name, unit in (devices | case["controls"]).items() if unit["type"] == kind]

    names = {"poi": poi, "np": np, "math": math, "T": steps, "during": during, "units": units}
    names |= {key: case[key] for key in ("times", "dt", "devices", "controls")}
    names |= {key: np.array(case[key]) for key in ("day", "price", "export_price")}
    exec(compile(Path("request.py").read_text(encoding="utf-8"), "request.py", "exec"), names)
    goal, reported = names["request"](m) or (None, float)
    if "values" in case:
        model.values = case["values"]
        return {"objective": float(reported(model.get_value(goal)))}
    return {"unknowns": model.unknowns, "rows": model.rows, "goal": None if goal is None else _terms(goal)}


if __name__ == "__main__":
    Path("result.json").write_text(json.dumps(main()), encoding="utf-8")
