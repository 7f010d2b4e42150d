"""Where an evaluation's episodes are played: in this process, or in several."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from pathlib import Path
from typing import NamedTuple

from grid2op.Agent import BaseAgent

from tercet_coach.config import EvaluateConfig
from tercet_coach.evaluate import agents, grid2viz, own
from tercet_coach.evaluate.episodes import Episode, play_one
from tercet_coach.evaluate.score import challenge_of
from tercet_coach.grid.environment import Grid, open_grid
from tercet_core import TercetError


class Task(NamedTuple):
    agent: str
    scenario: str
    seed: int
    first_seed: int  # of this pass over the scenarios


class Player:
    """Keeps one of each agent, as grid2op's Runner does."""

    def __init__(self, config: EvaluateConfig, grid: Grid) -> None:
        self.config, self.grid = config, grid
        self.challenge = challenge_of(grid.env) if config.score else None
        self.agents: dict[str, BaseAgent] = {}

    def agent(self, name: str, log: Path | None = None) -> BaseAgent:
        if name not in self.agents:
            recipe, env = agents.recipe(name, self.config, log), self.grid.env
            self.grid.reset(self.grid.scenarios[0], 0)  # after a blackout, an environment can tell nothing
            # As under the Runner, nothing that a stranger does to its environment reaches the episodes.
            self.agents[name] = recipe.make(env.copy() if recipe.factory is own.build else env)
        return self.agents[name]

    def play(self, task: Task, folder: Path) -> tuple[Task, Episode]:
        config, agent = self.config, self.agent(task.agent)
        with _one_thread():
            episode, actions = play_one(
                self.grid, agent, task.scenario, task.seed, config.max_steps, self.challenge
            )
        if config.grid2viz:
            name = grid2viz.folder_names(config.agents)[task.agent]
            grid2viz.save(
                self.grid, episode, actions, folder / grid2viz.FOLDER / f"seed-{task.first_seed}" / name
            )
        return task, episode

    def play_all(self, tasks: Sequence[Task], folder: Path) -> Iterator[tuple[Task, Episode]]:
        """In the order in which they finish."""
        if (workers := min(self.config.workers, len(tasks))) <= 1:
            yield from (self.play(task, folder) for task in tasks)
            return
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start)
        settings = self.config.model_dump_json()
        try:
            for future in as_completed([pool.submit(_play, settings, task, folder) for task in tasks]):
                yield future.result()
        except BrokenProcessPool:
            raise TercetError(
                f"{folder}: a worker's process died. Use `tercet resume`, "
                "with fewer --workers if memory is short."
            ) from None
        finally:
            pool.shutdown(cancel_futures=True)


def _one_thread() -> AbstractContextManager[None]:
    if "torch" not in sys.modules:  # no agent here uses it
        return nullcontext()
    from tercet_coach.agent.backbone import one_thread

    return one_thread()


def _start() -> None:
    """Ctrl-C ends a worker without a traceback, and so does the end of the run's own process."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def _play(settings: str, task: Task, folder: Path) -> tuple[Task, Episode]:
    return _player(settings).play(task, folder)


_held = ExitStack()  # a worker's grid, until its process ends


@cache
def _player(settings: str) -> Player:
    config = EvaluateConfig.model_validate_json(settings)
    return Player(config, _held.enter_context(open_grid(config.env, config.scenarios)))
