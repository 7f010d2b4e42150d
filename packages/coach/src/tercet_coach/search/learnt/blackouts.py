"""The risk of a blackout in the hours after an outage, given the remedy that is planned for it.

It is a logistic regression on a few features. Drills are too few for more.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from grid2op.Observation import BaseObservation
from pydantic import BaseModel, ConfigDict, field_validator
from scipy.optimize import minimize
from scipy.special import expit

from tercet_coach.search.plans import Plan

Features = Mapping[str, float]
PENALTY = 0.5  # on each weight's square
LOADING_UNIT = 0.05
MOST_LOADING = 1.4
# The agent can change these, so no accident of the drills may teach it that more of them is safer.
HARMFUL = ("loading", "shock", "other strain", "lines out", "power moved")


def features(remedy: Plan, obs: BaseObservation, line: int | None = None) -> dict[str, float]:
    """Each is scaled so that a change of 1 may matter, since all weights have the same penalty."""
    lost, after = remedy.before, remedy.after
    angle = 2 * np.pi * (obs.hour_of_day + obs.minute_of_hour / 60) / 24
    found = {
        "loading": (min(after.loading, MOST_LOADING) - 1) / LOADING_UNIT,
        "shock": 3 * (min(lost.loading / lost.protections.hard, MOST_LOADING) - 0.7),
        "other strain": (after.least_risk - after.loading) / LOADING_UNIT,
        "lines out": np.count_nonzero(~lost.solved.line_status) - 1,
        "maintenance": ((obs.time_next_maintenance > 0) & (obs.time_next_maintenance < 48)).any(),
        "power moved": np.abs(obs.actual_dispatch).sum() / max(obs.gen_max_ramp_up.sum(), 1),
        "day sin": np.sin(angle),
        "day cos": np.cos(angle),
        "half day sin": np.sin(2 * angle),
        "half day cos": np.cos(2 * angle),
        **({} if line is None else {f"line {line}": 1}),
    }
    return {name: float(value) for name, value in found.items()}


class Blackouts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    intercept: float
    weights: dict[str, float]  # a feature that no drill had weighs nothing

    @field_validator("weights")
    @classmethod
    def _harm_is_no_help(cls, weights: dict[str, float]) -> dict[str, float]:
        if "loading" not in weights or any(weights.get(name, 0) < 0 for name in HARMFUL):
            raise ValueError(f"needs loading, and none of {', '.join(HARMFUL)} may be below 0")
        return weights

    @classmethod
    def fitted(cls, drills: Sequence[Features], blackouts: Sequence[bool]) -> Self:
        names = list(dict.fromkeys(["loading", *(name for drill in drills for name in drill)]))
        rows = np.array([[1, *(drill.get(name, 0) for name in names)] for drill in drills])
        outcomes, penalty = np.array(blackouts, dtype=float), np.array([0.01, *[PENALTY] * len(names)])

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = rows @ weights
            misfit = (np.logaddexp(0, logits) - outcomes * logits).sum()
            return misfit + penalty @ weights**2, rows.T @ (expit(logits) - outcomes) + 2 * penalty * weights

        bounds = [(0 if name in HARMFUL else None, None) for name in ("", *names)]
        intercept, *weights = minimize(loss, np.zeros(len(penalty)), jac=True, bounds=bounds).x.tolist()
        return cls(intercept=intercept, weights=dict(zip(names, weights, strict=True)))

    def log_odds(self, drill: Features) -> float:
        return self.intercept + sum(self.weights.get(name, 0) * value for name, value in drill.items())

    @property
    def slope(self) -> float:
        """Of the log-odds, in the loading that the remedy leaves."""
        return self.weights["loading"] / LOADING_UNIT
