"""The L2RPN challenges' scores, as grid2op.utils computes them.

Those classes store statistics in the environment's folder and replay the agent themselves. Here the same
reward classes watch an episode that is being played anyway, and only the last formula is ours.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from grid2op import Reward
from grid2op.Action import BaseAction
from grid2op.Environment import Environment

COSTS = ("losses", "redispatch", "curtailment", "storage")


@dataclass(frozen=True)
class Part:
    """A share of the score beside operation's. Its reward class gives it on the last step."""

    weight: float
    reward: Any
    least: float = -np.inf


@dataclass(frozen=True)
class Challenge:
    name: str
    official: str  # the class in grid2op.utils
    cost: Any = Reward.L2RPNSandBoxScore
    parts: dict[str, Part] = field(default_factory=dict)

    @property
    def card(self) -> dict[str, str]:
        """What a result says of it."""
        return {"name": self.name, "official": self.official}


L2RPN_2020 = Challenge("L2RPN 2020", "ScoreL2RPN2020")
ICAPS_2021 = Challenge("ICAPS 2021", "ScoreICAPS2021", parts={"alarms": Part(0.3, Reward._AlarmScore)})
WCCI_2022 = Challenge("WCCI 2022", "ScoreL2RPN2022", Reward.L2RPNWCCI2022ScoreFun)
IDF_2023 = Challenge(
    "IDF 2023",
    "ScoreL2RPN2023",
    parts={
        "renewables": Part(0.15, Reward._NewRenewableSourcesUsageScore, -100),
        "alerts": Part(0.25, Reward._AlertTrustScore, -300),
    },
)


def challenge_of(env: Environment) -> Challenge | None:
    """Told by what the grid has, since a folder may have any name. None if its generators have no costs."""
    if not env.redispatching_unit_commitment_availble or not env.gen_cost_per_MW.max() > 0:
        return None
    if env.dim_alerts:
        return IDF_2023
    if env.dim_alarms:
        return ICAPS_2021
    return WCCI_2022 if env.n_storage else L2RPN_2020


def reward_note(env: Environment) -> str:
    """What the environment's own reward is, for a reader who would take it for the score."""
    reward = env.get_reward_instance()
    if isinstance(reward, Reward.AlarmReward):
        meaning = (
            "It grades alarms only: 0 at every step, and at a scenario's last step 1 if there was no "
            "blackout, or down to -1 for a blackout without a timely alarm. A scenario that is cut gets 0"
        )
    elif isinstance(reward, Reward.RedispReward):
        meaning = "It grows with each step survived, and falls with losses and redispatch"
    else:
        meaning = "It is summed over the steps"
    return f"The reward is the environment's {type(reward).__name__}, and no challenge's score. {meaning}."


class Meter:
    """Adds up one episode's costs. Make it after the reset, and call `read` after each step."""

    def __init__(self, env: Environment, challenge: Challenge) -> None:
        self._env, self.challenge = env, challenge
        self._cost = challenge.cost()
        self._rewards = {name: part.reward() for name, part in challenge.parts.items()}
        for reward in (self._cost, *self._rewards.values()):
            reward.initialize(env)
            reward.reset(env)
        self.costs = np.zeros(len(COSTS))
        self.parts: dict[str, float] = {}
        self.played = 0  # the step of a blackout included

    def read(self, action: BaseAction, is_blackout: bool, is_last: bool) -> None:
        env, cost = self._env, self._cost
        self.played += 1
        for name, reward in self._rewards.items():
            earned = 100 * float(reward(action, env, is_blackout, is_last, False, False))
            self.parts[name] = max(earned, self.challenge.parts[name].least)
        if not is_last:  # the official score leaves the last step out
            price = cost._get_marginal_cost(env)
            self.costs += (
                cost._get_loss_cost(env, price),
                cost._get_redisp_cost(env, price),
                cost._get_curtail_cost(env, price),
                cost._get_storage_cost(env, price),
            )


@dataclass(frozen=True)
class Reference:
    """What fixes the scale of one scenario with one seed."""

    unserved: list[float]  # the cost of a blackout after 0, 1, 2... steps
    do_nothing: float  # its cost, the blackout included
    no_trips: float  # the cost where lines never trip, and are reconnected after attacks

    def blackout(self, played: int) -> float:
        return self.unserved[played] if played < len(self.unserved) else 0.0


def scored(meter: Meter, reference: Reference) -> dict[str, Any]:
    """An episode's `cost` by part, its `score`, and that score's `parts`."""
    cost = dict(zip(COSTS, meter.costs.tolist(), strict=True), blackout=reference.blackout(meter.played))
    # 100 is meant for 80% of the losses, but grid2op takes these as load less load, so it stands at no cost.
    scale = [(0.0, 100), (reference.no_trips, 80), (reference.do_nothing, 0), (reference.blackout(0), -100)]
    if reference.no_trips == reference.do_nothing:
        del scale[1]
    total = float(meter.costs.sum()) + cost["blackout"]
    costs, scores = np.transpose(scale)
    operation = float(np.interp(total, costs, scores))
    weights = {name: part.weight for name, part in meter.challenge.parts.items()}
    score = (1 - sum(weights.values())) * operation + sum(weights[n] * meter.parts[n] for n in weights)
    return {"cost": cost, "score": score, "parts": {"operation": operation, **meter.parts}}
