"""The agent `llm`: a language model with no network beside it."""

from pathlib import Path

from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.agent.operators import ScreeningOperator
from tercet_coach.config import ActorOptions, EvaluateConfig
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import WAIT, Move
from tercet_coach.grid.rules import Rules
from tercet_coach.tutor.actor import Actor, finish
from tercet_coach.tutor.model import ModelProposer, open_model


class ModelAlone(ScreeningOperator):
    """Makes the model's first legal move, unsimulated, and waits if it names none."""

    def __init__(self, env: Environment, danger: float, config: EvaluateConfig, log: Path | None) -> None:
        super().__init__(env.action_space, Rules(Layout.of(env), danger), config.shortlist)
        self._config = config
        self.actor = Actor(ModelProposer(open_model(config, log)), ActorOptions(), danger)

    def decide(self, obs: BaseObservation) -> Move:
        situation = self.situation(obs)
        lesson = finish(self.actor.advise(situation, (self._config.seed, int(obs.current_step))))
        return (lesson.accepted.proposal.move if lesson.accepted else None) or WAIT
