"""The agent `llm`: a language model with no network beside it."""

from pathlib import Path

from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.agent.operators import Operator
from tercet_coach.config import ActorOptions, EvaluateConfig
from tercet_coach.evaluate.baselines import rules_for
from tercet_coach.grid.moves import WAIT, Move
from tercet_coach.tutor.actor import Actor, finish
from tercet_coach.tutor.model import ModelProposer, open_model


class ModelAlone(Operator):
    """Makes the model's first legal move, unsimulated, and waits if it names none."""

    def __init__(self, env: Environment, danger: float, config: EvaluateConfig, log: Path | None) -> None:
        super().__init__(env.action_space, rules_for(env, danger))
        self._config = config
        self.actor = Actor(ModelProposer(open_model(config, log)), ActorOptions(), danger)

    def decide(self, obs: BaseObservation) -> Move:
        situation = self.situation(obs, self._config.shortlist)
        lesson = finish(self.actor.advise(situation, (self._config.seed, int(obs.current_step))))
        return (lesson.accepted.proposal.move if lesson.accepted else None) or WAIT
