"""Overloads that the model is never trained on, and how it and the controls do on them at the first try."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from tercet_coach.config import TrainConfig
from tercet_coach.grid.environment import Grid
from tercet_coach.grid.moves import WAIT
from tercet_coach.grid.overloads import OverloadFinder
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.simulation import simulate
from tercet_coach.grid.situation import Situation
from tercet_coach.train.coevolution.questions import Question, ask, grade
from tercet_coach.tutor.case import Case
from tercet_coach.tutor.controls import CONTROLS, menu
from tercet_coach.tutor.model import ModelProposer
from tercet_core import InputError
from tercet_core.files import read_json, reading_back, require_format
from tercet_llm import Client

FORMAT = 1
_CONTROLS = [CONTROLS[name] for name in ("random", "rule", "screen")]


@dataclass(frozen=True)
class Exam:
    scenarios: list[str]
    questions: list[Question]
    controls: dict[str, dict[str, Any]]

    @classmethod
    def set(
        cls, config: TrainConfig, grid: Grid, rules: Rules, scenarios: Sequence[str], proposer: ModelProposer
    ) -> Self:
        """This moves the environment, so it is for the time between episodes. The move to beat is to wait."""
        questions = []
        rewards: dict[str, list[list[float]]] = {control.name: [] for control in _CONTROLS}
        for number, (_, obs) in enumerate(
            OverloadFinder(grid, rules, scenarios).distinct(config.exam_states, config.seed)
        ):
            waiting = simulate(obs, WAIT)
            case = Case(Situation(rules, obs, config.shortlist), waiting, [], (config.seed, number))
            if not (moves := menu(case)):
                continue
            questions.append(ask(proposer, case, moves, config.danger, config.min_gain))
            for control in _CONTROLS:
                move = control.propose(case).move
                rewards[control.name].append(
                    [(simulate(obs, move) if move else waiting).reward(config.danger)]
                )
        if not questions:
            raise InputError("--exam-states: no held-out overload leaves a move to choose. Raise it.")
        rewards["random picks from the menu"] = [[*question.rewards.values()] for question in questions]
        rewards["the menu's best, by simulation"] = [
            [question.rewards[question.best]] for question in questions
        ]
        return cls(list(scenarios), questions, {name: grade(questions, own) for name, own in rewards.items()})

    def sit(self, client: Client) -> dict[str, Any]:
        def reward(question: Question) -> list[float]:
            chances = client.choose(question.prompt, list(question.rewards), label="exam")
            return [list(question.rewards.values())[chances.index(max(chances))]]

        return grade(self.questions, [reward(question) for question in self.questions])

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading_back(path, "Delete it, and `tercet resume` sets the same exam again."):
            stored = read_json(path)
            require_format(stored, FORMAT, path)
            questions = [Question(**question) for question in stored["questions"]]
            return cls(stored["scenarios"], questions, stored["controls"])
