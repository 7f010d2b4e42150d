"""Gather examples while the agent trains, tune the tutor in rounds, and keep whichever version does best."""

import logging
import shutil
from dataclasses import asdict
from random import Random
from typing import Any

from tercet_coach import store
from tercet_coach.config import TrainConfig
from tercet_coach.confirmed import weight_of
from tercet_coach.grid.environment import Grid
from tercet_coach.grid.moves import WAIT, Move
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.simulation import simulate
from tercet_coach.grid.situation import Situation
from tercet_coach.train.coevolution.exam import Exam
from tercet_coach.train.coevolution.questions import Question, ask
from tercet_coach.train.progress import CHECKPOINT, Progress
from tercet_coach.tutor.case import Case
from tercet_coach.tutor.controls import menu
from tercet_coach.tutor.model import ModelProposer
from tercet_coach.tutor.tutor import Tutor
from tercet_core import InputError, RunFolder
from tercet_llm import Client, ModelOptions
from tercet_llm.client.adapter import whole_adapter
from tercet_llm.finetune import Example, TuningOptions, train_adapter

logger = logging.getLogger("tercet.coach")

EXAM, ROUNDS = "coevolution/exam.json", "coevolution/rounds.jsonl"
EXAM_EVERY = 4  # one training scenario in so many gives the exam, and no example
GATHERED = 2  # menus are simulated for each example that a round draws, since some have no good answer


def exam_scenarios(scenarios: list[str]) -> list[str]:
    if len(scenarios) < 2:
        raise InputError("--coevolve: needs two scenarios to train on, so that the tutor's exam has its own.")
    return scenarios[1::EXAM_EVERY]


class Coevolution:
    def __init__(
        self,
        config: TrainConfig,
        grid: Grid,
        rules: Rules,
        scenarios: list[str],
        tutor: Tutor,
        progress: Progress,
        folder: RunFolder,
    ) -> None:
        assert isinstance(tutor.actor.proposer, ModelProposer)
        self._config, self._tutor, self._progress, self._folder = config, tutor, progress, folder
        self._proposer = tutor.actor.proposer
        if not (folder.path / EXAM).exists():
            folder.write_json(
                EXAM, Exam.set(config, grid, rules, exam_scenarios(scenarios), self._proposer).to_json()
            )
        self._exam = Exam.read(folder.path / EXAM)
        self._rounds = store.read_rows(folder.path / ROUNDS, ("adapter", "kept"))
        self._check_adapters()
        if not self._rounds:
            self._examine(adapter=None, examples=0)
        self._hand_over()
        tutor.observer = self._see_move

    def catch_up(self) -> None:
        """Run the rounds that are due. They split training evenly, so that the last adapter tutors too."""
        config = self._config
        while (number := len(self._rounds)) <= config.tuning_rounds:
            if self._progress.samples < config.steps * number / (config.tuning_rounds + 1):
                return
            self._progress.save(self._folder)  # so that a resumed run draws the same examples
            self._tune(number)
            self._hand_over()

    def summary(self) -> dict[str, Any]:
        exam = self._exam
        return {
            "states": len(exam.questions),
            "scenarios": exam.scenarios,
            "rounds": self._rounds,
            "controls": exam.controls,
        }

    def _check_adapters(self) -> None:
        """Training that starts again keeps only round 0, since each adapter grew from what came before it."""
        home = self._folder.path
        stored = {*home.glob("coevolution/round-*")}
        if not self._progress.samples:
            del self._rounds[1:]
            store.write_rows(self._folder, ROUNDS, self._rounds)
            for path in stored:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            return
        named = {home / row["adapter"] for row in self._rounds if row["adapter"]}
        for adapter in sorted(named | {path for path in stored if path.is_dir()}):
            whole_adapter(adapter, f"Delete {home / CHECKPOINT} to train again from the start.")

    def _see_move(self, situation: Situation, move: Move, reward: float, scenario: str) -> None:
        """The mixed buffer: the agent's good moves join the menu, and its bad ones are there to beat."""
        config, records = self._config, self._progress.records
        if scenario in self._exam.scenarios or len(self._rounds) > config.tuning_rounds:
            return
        asked = GATHERED * config.tuning_examples * (config.tuning_rounds + 1)
        if records.counts["asked"] >= asked * self._progress.samples / config.steps:
            return
        is_good = reward >= config.threshold and move != WAIT
        case = Case(
            situation,
            simulate(situation.obs, WAIT if is_good else move),
            [],
            (config.seed, self._progress.samples),
        )
        if not (moves := menu(case)):
            return
        if is_good and move not in moves:
            moves[self._progress.samples % len(moves)] = move
        question = ask(self._proposer, case, moves, config.danger, config.min_gain)
        records.counts.update(asked=1, tuning_simulations=1 + len(moves))
        if question.has_an_answer:
            records.questions.append(asdict(question))
            del records.questions[: -config.tuning_buffer]

    def _tune(self, number: int) -> None:
        config, buffer = self._config, self._progress.records.questions
        drawn = Random(f"{config.seed} {number}").sample(buffer, min(len(buffer), config.tuning_examples))
        examples = [
            Example.of(q.prompt, q.best, weight=weight_of(q.rewards[q.best], config.reward_temperature))
            for q in (Question(**stored) for stored in drawn)
        ]
        # Even an adapter that lost its exam is trained further, or no round could build on a small gain.
        latest = next((row["adapter"] for row in reversed(self._rounds) if row["adapter"]), None)
        adapter = f"coevolution/round-{number}" if examples else None
        if adapter and not (self._folder.path / adapter).exists():
            logger.info("Co-evolution, round %d: tuning the tutor on %d examples.", number, len(examples))
            options = TuningOptions(
                epochs=1,
                batch_size=4,
                learning_rate=config.tuning_rate,
                layers=config.tuning_layers,
                held_out=0,
                seed=config.seed,
            )
            train_adapter(self._model(latest), examples, self._folder.path / adapter, options)
        self._examine(adapter, len(examples))

    def _examine(self, adapter: str | None, examples: int) -> None:
        best = self._best
        if best and not adapter:
            grades = {name: best[name] for name in ("confirmed", "interval", "reward")}
        else:
            grades = self._exam.sit(
                Client(
                    ModelOptions(model=self._model(adapter)), self._folder.path / "coevolution/calls.jsonl"
                )
            )
        is_better = best is None or (grades["confirmed"], grades["reward"]) > (
            best["confirmed"],
            best["reward"],
        )
        row = {"round": len(self._rounds), "samples": self._progress.samples, "examples": examples}
        self._rounds.append(row | {"adapter": adapter, **grades, "kept": is_better})
        store.write_rows(self._folder, ROUNDS, self._rounds)
        verdict = "It tutors from here." if is_better else "The tutor stays as it was."
        logger.info(
            "Round %d: %.0f%% of held-out proposals confirmed. %s",
            row["round"],
            100 * grades["confirmed"],
            verdict,
        )

    def _hand_over(self) -> None:
        config, best = self._config, self._best
        assert best
        assert self._tutor.model
        options = config.model_copy(update={"model": self._model(best["adapter"])})
        self._tutor.model.client = Client(options, self._folder.path / "calls.jsonl")

    @property
    def _best(self) -> dict[str, Any] | None:
        return next((row for row in reversed(self._rounds) if row["kept"]), None)

    def _model(self, adapter: str | None) -> str:
        return f"local/{self._folder.path / adapter}" if adapter else str(self._config.model)
