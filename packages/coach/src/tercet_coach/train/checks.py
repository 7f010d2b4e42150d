"""The learning curve. At each check the agent plays the same overloads alone, on its first choice.

Whole scenarios are mostly calm and end at their first blackout, so they tell far less in the same time.
"""

from collections.abc import Sequence
from statistics import fmean

from grid2op.Observation import BaseObservation

from tercet_coach.agent.operators import Operator, operator_of
from tercet_coach.config import TrainConfig
from tercet_coach.grid.overloads import OverloadFinder, Start
from tercet_coach.grid.rules import Rules
from tercet_coach.train.progress import Progress
from tercet_coach.train.split import Part


class Checks:
    def __init__(self, config: TrainConfig, evaluation: Part, progress: Progress) -> None:
        self._config, self._progress, self._env = config, progress, evaluation.grid.env
        rules = Rules(evaluation.grid.layout, config.danger)
        self._finder = OverloadFinder(evaluation.grid, rules, evaluation.scenarios)
        self._starts: Sequence[Start] = []
        if config.checks:
            found = self._finder.distinct(config.check_overloads, config.first_eval_seed)
            self._starts = [start for start, _ in found]

    def catch_up(self) -> None:
        """Makes a check if one is due. It may move training's environment, so it is for between episodes."""
        config, progress = self._config, self._progress
        last = progress.curve[-1]["samples"] if progress.curve else 0
        if progress.samples * config.checks // config.steps > last * config.checks // config.steps:
            agent = operator_of(progress.sac.backbone, self._env.action_space, top=0)
            alive = fmean(self._survives(agent, self._finder.revisit(start)) for start in self._starts)
            progress.curve.append({"samples": progress.samples, "alive": alive})

    def _survives(self, agent: Operator, obs: BaseObservation) -> bool:
        for _ in range(min(self._config.horizon, int(obs.max_step - obs.current_step) - 1)):
            obs, _, is_over, _ = self._env.step(agent.act(obs))
            if is_over:
                return False
        return True
