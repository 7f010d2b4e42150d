"""`tercet coach evaluate`: one agent over every scenario of a folder."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from textwrap import shorten

from grid2op.Action import ActionSpace
from grid2op.Observation import BaseObservation

from tercet_coach import runs
from tercet_coach.agent import weights
from tercet_coach.agent.network import one_thread
from tercet_coach.agent.operators import Coached, DoNothing, Greedy, Operator, Reconnect, Shortlist
from tercet_coach.config import DANGER, ActorOptions, EvaluateConfig
from tercet_coach.evaluate.episodes import Episode, headline, play, summary
from tercet_coach.grid.environment import open_grid
from tercet_coach.grid.moves import WAIT, Move
from tercet_coach.grid.rules import Rules
from tercet_coach.report.pages import evaluate_page
from tercet_coach.tutor.actor import Actor, finish
from tercet_coach.tutor.model import ModelProposer, open_model
from tercet_core import InputError, RunFolder
from tercet_core.errors import suggest

KIND = "coach-evaluate"
PLAYED = "episodes.jsonl"
_SIMPLE = {"do-nothing": DoNothing, "reconnect": Reconnect, "greedy": Greedy}
_UNTRAINED = (*_SIMPLE, "shortlist", "llm")


class ModelAlone(Operator):
    """Makes the model's first legal move, unsimulated, and waits if it names none."""

    def __init__(self, space: ActionSpace, rules: Rules, config: EvaluateConfig, log: Path | None) -> None:
        super().__init__(space, rules)
        self._config = config
        self.actor = Actor(ModelProposer(open_model(config, log)), ActorOptions(), rules.danger)

    def decide(self, obs: BaseObservation) -> Move:
        situation = self.situation(obs, self._config.shortlist)
        lesson = finish(self.actor.advise(situation, (self._config.seed, int(obs.current_step))))
        return (lesson.accepted.proposal.move if lesson.accepted else None) or WAIT


def evaluate(config: EvaluateConfig, folder: RunFolder | None) -> RunFolder:
    is_trained = config.agent not in _UNTRAINED
    if is_trained and config.agent != "pretrained" and not Path(config.agent).exists():
        known = suggest(config.agent, ["pretrained", *_UNTRAINED])
        raise InputError(f"--agent {config.agent}: no such run folder or agent. {known}")
    danger = config.danger or (weights.danger_of(config.agent) if is_trained else DANGER)
    config = config.model_copy(update={"danger": danger})
    with open_grid(config.env, config.scenarios) as grid:
        space, rules = grid.env.action_space, Rules(grid.layout, danger)
        agent = _operator(config, space, rules)  # refuses a bad agent before a folder is claimed
        scenarios = grid.matching(config.only) or grid.scenarios
        folder = folder or runs.claim(config, KIND)
        with folder.running(), one_thread():
            if isinstance(agent, ModelAlone):
                agent = ModelAlone(space, rules, config, folder.path / "calls.jsonl")
            episodes = _played(folder.path / PLAYED, scenarios)
            for episode in play(grid, agent, scenarios, config.seed, config.max_steps, len(episodes)):
                episodes.append(episode)
                runs.write_rows(folder, PLAYED, map(asdict, episodes))
            result = {
                "env": config.env,
                "agent": agent.actor.proposer.name if isinstance(agent, ModelAlone) else config.agent,
                **summary(episodes),
                "simulate": config.simulate if isinstance(agent, Shortlist | Coached) else None,
                "max_steps": config.max_steps,
                "llm_calls": runs.count_calls(folder),
            }
            runs.conclude(folder, result, evaluate_page(config, result), headline(result))
    return folder


def _played(path: Path, scenarios: Sequence[str]) -> list[Episode]:
    """Those that were finished before a resume. A scenario's place sets its seed, so none may have moved."""
    names = [field.name for field in fields(Episode)]
    episodes = [Episode(*(row[name] for name in names)) for row in runs.read_rows(path, names)]
    if (played := [episode.scenario for episode in episodes]) != [*scenarios[: len(played)]]:
        raise InputError(
            f"{path}: the scenarios have changed since this run played {shorten(', '.join(played), 80)}. "
            "Put them back as they were, or start a new run."
        )
    return episodes


def _operator(config: EvaluateConfig, space: ActionSpace, rules: Rules) -> Operator:
    if config.agent in _SIMPLE:
        return _SIMPLE[config.agent](space, rules)
    if config.agent == "shortlist":
        return Shortlist(space, rules, config.shortlist, config.simulate)
    if config.agent == "llm":
        return ModelAlone(space, rules, config, None)
    return Coached(space, rules, weights.load(config.agent, rules), config.simulate)
