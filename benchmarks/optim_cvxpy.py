"""OptimCVXPY, of RTE's l2rpn-baselines, as an agent for `tercet coach evaluate`.

    pip install --no-deps l2rpn-baselines==0.8.0
    python benchmarks/optim_cvxpy.py TRAINING_SCENARIOS     # chooses TUNED
    tercet coach evaluate l2rpn_neurips_2020_track1 --agent benchmarks/optim_cvxpy.py:tuned

It redispatches by a DC optimal power flow, reconnects lines, and never splits a substation.
"""

import argparse
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import cvxpy as cp
import lightsim2grid.gridmodel
import numpy as np
from grid2op.Action import BaseAction
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.evaluate.episodes import play_one
from tercet_coach.grid.environment import open_grid

# It was written for NumPy 1, and imports a function for pandapower's back end that has since been renamed.
np.NaN = np.nan  # type: ignore[attr-defined]
with patch.object(lightsim2grid.gridmodel, "init", None, create=True):
    from l2rpn_baselines.OptimCVXPY import OptimCVXPY


class Settings(NamedTuple):
    """Those that count on a grid without storage or curtailment, with the library's defaults."""

    rho_danger: float = 0.95
    rho_safe: float = 0.85
    margin_th_limit: float = 0.9
    penalty_redispatching_unsafe: float = 0.03
    penalty_redispatching_safe: float = 0.0
    alpha_por_error: float = 0.5


CANDIDATES = (
    Settings(),
    Settings(0.95, 0.85, 0.9, 0),  # its example for WCCI 2022
    Settings(0.97, 0.95, 0.93, 0),  # and for 14 substations. None is published for 36
    Settings(0.95, 0.9, 0.92, 0.003, 0, 1),
    Settings(0.95, 0.94, 0.95, 0.003, 0, 1),
    Settings(0.95, 0.9, 0.8, 0.003),
    Settings(0.99, 0.98, 0.99, 0.003, 0, 1),
    Settings(0.97, 0.96, 0.93, 0.03, 10),
    Settings(0.92, 0.919, 0.92, 0),
    Settings(0.95, 0.949, 0.88, 0),
)
FINALISTS = 3
TUNED = CANDIDATES[2]  # the first of three that tied
SETTLED_MW = 0.05


class Optim(OptimCVXPY):  # type: ignore[misc]
    """The same programs, solved faster and not while all is calm. It also runs without curtailment."""

    def __init__(self, env: Environment, settings: Settings) -> None:
        self._may_curtail = env.action_space.supports_type("curtail")
        with patch.object(env.action_space, "supports_type", return_value=True):
            super().__init__(env.action_space, env, **settings._asdict())
        for name in ("bus_or", "bus_ex", "bus_load", "bus_gen", "bus_storage"):
            if (buses := getattr(self, name)) is not None:  # used as indices, which CVXPY now keeps as floats
                setattr(self, name, SimpleNamespace(value=buses.value.astype(int)))
        self.description = f"OptimCVXPY of l2rpn-baselines, with {settings}."

    def reset(self, obs: BaseObservation) -> None:
        self._skipped: BaseObservation | None = None
        self._asked_mw, self.flow_computed[:] = 0.0, np.nan
        super().reset(obs)

    def act(self, obs: BaseObservation, reward: float = 1.0, done: bool = False) -> BaseAction:
        if self._asked_mw < SETTLED_MW and self._is_calm(obs):
            self._skipped = obs
            return self.action_space()
        if self._skipped is not None:  # it corrects its DC flows by their error a step before
            self.flow_computed[:] = np.nan
            super().act(self._skipped)
            self._skipped = None
        action = super().act(obs, reward, done)
        self._asked_mw = np.abs(action.redispatch).max() if self._is_calm(obs) else np.inf
        return action

    def _is_calm(self, obs: BaseObservation) -> bool:
        """Once all is undone that can be, the optimum is to do nothing until a line nears its margin."""
        return bool(
            obs.rho.max() < min(self.rho_safe, self.margin_th_limit.value - 0.02)
            and not (~obs.line_status & (obs.time_before_cooldown_line == 0)).any()
            and not (obs.n_storage or self._may_curtail)
        )

    def _aux_compute_kcl(self, injections: Any, flows: Any) -> list[Any]:
        """The same balances as one matrix, less the slack bus's, which follows from the rest."""
        buses = np.arange(1, self.nb_max_bus)[:, None]
        return [injections[1:] + (1.0 * (buses == self.bus_or.value) - (buses == self.bus_ex.value)) @ flows]

    def _solve_problem(self, problem: cp.Problem) -> bool:
        """Its own solvers, OSQP and then SCS, take several times as long."""
        with suppress(cp.SolverError):
            problem.solve(cp.CLARABEL, ignore_dpp=True)
        return problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)

    def _remove_margin_rounding(self) -> None:
        if not self._may_curtail:
            self.curtail_up.value[:] = self.curtail_down.value[:] = 0.0
        super()._remove_margin_rounding()

    def to_grid2op(
        self, obs: BaseObservation, curtailment: Any, *more: Any, safe: bool = False
    ) -> BaseAction:
        return super().to_grid2op(
            obs, curtailment * self._may_curtail, *more, safe=safe and self._may_curtail
        )


def default(env: Environment) -> Optim:
    return Optim(env, Settings())


def tuned(env: Environment) -> Optim:
    return Optim(env, TUNED)


def tune(scenarios: Path) -> Settings:
    """Every candidate plays every second scenario, and those that survive longest play the rest."""
    survivals: dict[Settings, list[float]] = {settings: [] for settings in CANDIDATES}
    ranked = list(CANDIDATES)
    with open_grid("l2rpn_neurips_2020_track1", scenarios) as grid:
        agents = {settings: Optim(grid.env, settings) for settings in CANDIDATES}
        for half in (0, 1):
            for settings in ranked:
                for seed, scenario in list(enumerate(grid.scenarios))[half::2]:
                    survivals[settings].append(
                        play_one(grid, agents[settings], scenario, seed, None)[0].survival
                    )
                own = survivals[settings]
                print(f"{fmean(own):.1%} of {len(own)} scenarios: {tuple(settings)}", flush=True)
            ranked = sorted(ranked, key=lambda settings: -fmean(survivals[settings]))[:FINALISTS]
    return ranked[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Tune OptimCVXPY for NeurIPS 2020 track 1.")
    parser.add_argument("scenarios", type=Path, help="a folder of training scenarios")
    print(tune(parser.parse_args().scenarios))
