"""Pricing by expected cost. For each step that it stands, a threat costs

    the rate of its outage × the risk of a blackout after its remedy × the cost of a blackout now.

That is counted in MW moved for one step, so the linear program moves power just while that pays.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from scipy.special import expit

from tercet_coach.grid.moves import Bools
from tercet_coach.grid.wiring import Wiring
from tercet_coach.search.agent import SearchAgent
from tercet_coach.search.exposure import Exposure
from tercet_coach.search.learnt.attacks import Watch, opponent_of
from tercet_coach.search.learnt.blackouts import MOST_LOADING, features
from tercet_coach.search.learnt.risk import Risk
from tercet_coach.search.plans import Plan
from tercet_coach.search.pricing import WEIGHT, Pricing
from tercet_coach.search.program import Limit
from tercet_coach.search.threats import NOTICE, due_for_maintenance

logger = logging.getLogger("tercet.coach")

KNOTS = np.array([0.8, 0.87, 0.94, 1.01, 1.08])  # the risk is taken as linear in the loading between these
LEAST_WEIGHT = 100.0  # no MW changes a loading by more than about a hundredth, so less than this never pays
CAUTION = 0.3  # of the expected cost; all of it moved more power, and lost no fewer weeks of training
PRESSING = 200.0  # MW; a threat that costs more is looked at more often


class LearntPricing(Pricing):
    period = 400  # it starts with good remedies, and revisions were most of the search's power flows

    def __init__(self, env: Environment, risk: Risk, caution: float = CAUTION) -> None:
        super().__init__(caution)
        if (opponent := opponent_of(env)) != risk.opponent:
            logger.warning(
                "These risks were learnt against %s, not %s, so any rhythm in them is set aside.",
                risk.opponent,
                opponent,
            )
            risk = risk.model_copy(update={"attacks": risk.attacks.model_copy(update={"longest": 0})})
        self._risk, self._parameters = risk, env.parameters
        self.remedies = {line: [*map(np.array, settings)] for line, settings in risk.remedies.items()}
        tutor = f", with remedies from {risk.tutor}" if risk.tutor else ""
        self.origin = f"the risks that it learnt in {risk.drills:,} drills on {risk.grid}{tutor}"

    def reset(self) -> None:
        self._watch = Watch(self._parameters)

    def observe(self, obs: BaseObservation) -> None:
        self._obs = obs
        self._watch.observe(obs)

    def worth_guarding(self, threats: Bools) -> Bools:
        """Moving power takes time, so a rate counts from NOTICE steps before it holds."""
        obs, attacks, step = self._obs, self._risk.attacks, int(self._obs.current_step)
        is_due = due_for_maintenance(obs)
        rate = max(attacks.rate(at, len(self._watch.seen)) for at in (step, step + NOTICE))
        # The challenges charge a whole hour's price for each step of load that is not served.
        blackout_mw = (int(obs.max_step) - step) * float(obs.load_p.sum()) * 60 / float(obs.delta_time)
        rates = np.where(is_due, 1 / NOTICE, rate * attacks.shares(threats & ~is_due))
        self._stakes_mw = self.caution * blackout_mw * rates
        return threats & (self._stakes_mw > LEAST_WEIGHT)

    def best(self, remedies: Sequence[Plan]) -> Plan:
        """Few drills end in an overload or near an island, so the risk decides only among the others."""
        clearing = [r for r in remedies if r.after.loading < 1 and not r.after.islanding.any()]
        return min(clearing, key=self._log_odds) if len(clearing) > 1 else super().best(remedies)

    def shortfall(self, exposures: Sequence[Exposure]) -> float:
        return sum(map(self._cost_mw, exposures)) / WEIGHT

    def is_short(self, exposure: Exposure) -> bool:
        return self._cost_mw(exposure) > PRESSING

    def limits(self, lines: list[int], remedy: Plan) -> list[Limit]:
        """The risk's slope is held at its steepest beyond even odds, which keeps the program convex."""
        slope, middles = self._risk.blackouts.slope, KNOTS + np.diff(KNOTS).mean() / 2
        risks = expit(
            np.minimum(
                self._log_odds(remedy, lines[0])
                + slope * (middles - min(remedy.after.loading, MOST_LOADING)),
                0,
            )
        )
        slopes = self._stakes_mw[lines].sum() * slope * risks * (1 - risks)
        weights = np.diff(slopes * (slopes > LEAST_WEIGHT), prepend=0)
        return [Limit(remedy.after, *pair) for pair in zip(KNOTS, weights, strict=True) if pair[1] > 0]

    def _cost_mw(self, exposure: Exposure) -> float:
        risk = expit(self._log_odds(exposure.remedy, exposure.lines[0])) if exposure.remedy else 1
        return float(risk * self._stakes_mw[exposure.lines].sum())

    def _log_odds(self, remedy: Plan, line: int | None = None) -> float:
        return self._risk.blackouts.log_odds(features(remedy, self._obs, line))


def drilled(env: Environment, source: str | Path, danger: float) -> SearchAgent:
    """The search agent, with the risks in this file."""
    return SearchAgent(
        env, danger=danger, pricing=LearntPricing(env, Risk.read(Path(source), Wiring.of(env)))
    )
