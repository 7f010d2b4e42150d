"""A tap at the source, and capacitor banks. A position is the lowest, plus a ladder of binaries."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from relaxation.plan import BASE_KVA, Plan

LOWEST, HIGHEST = 0.9**2, 1.1**2  # of a squared voltage at a bank


class Controls:
    def __init__(self, plan: Plan, v: Any, binaries: Callable[..., Any] | None) -> None:
        case, steps = plan.case, len(plan.starts)
        self.constraints: list[Any] = []
        self.series: dict[str, dict[str, Any]] = {"position": {}, "moves": {}}
        self.source_squared: Any = case.slack_voltage**2
        self.injected_q: Any = 0  # by bus and step
        for c in case.controls:
            if binaries is None or (c.type == "tap" and c.bus != case.slack_bus):
                raise NotImplementedError("taps, but for one at the source, with binaries")
            if c.max_operations is not None or plan.spec.max_operations or plan.is_out(c):
                raise NotImplementedError("a cap on a control's operations")
            rungs = binaries(c.position_max - c.position_min, steps)
            self.constraints += [rungs[1:] <= rungs[:-1]] if rungs.shape[0] > 1 else []
            position = self.series["position"][c.name] = c.position_min + cp.sum(rungs, axis=0)
            self.series["moves"][c.name] = cp.abs(cp.diff(cp.hstack([c.position_init, position])))
            if c.type == "tap":
                squared = (
                    case.slack_voltage * (1 + c.step * np.arange(c.position_min, c.position_max + 1))
                ) ** 2
                self.source_squared = cp.reshape(squared[0] + np.diff(squared) @ rungs, (1, steps), order="F")
            else:
                at = case.buses.index(c.bus)
                kvar = c.step * (c.position_min * v[at] + sum(self._product(rung, v[at]) for rung in rungs))
                self.injected_q += cp.outer(np.eye(len(case.buses))[at], kvar / BASE_KVA)

    def _product(self, binary: Any, squared: Any) -> Any:
        both, off = cp.Variable(binary.shape), 1 - binary
        self.constraints += [both >= LOWEST * binary, both <= HIGHEST * binary]
        self.constraints += [squared - both >= LOWEST * off, squared - both <= HIGHEST * off]
        return both
