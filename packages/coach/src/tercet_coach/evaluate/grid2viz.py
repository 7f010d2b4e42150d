"""Episodes in the files of grid2op's Runner, which Grid2Viz and `EpisodeData` open."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from grid2op.Action import ActionSpace, BaseAction
from grid2op.Agent import BaseAgent
from grid2op.Observation import BaseObservation
from grid2op.Runner import Runner

from tercet_coach.evaluate.episodes import Episode
from tercet_coach.grid.environment import Grid
from tercet_core import TercetError

FOLDER = "grid2viz"


class _Replay(BaseAgent):  # type: ignore[misc]
    """grid2op's FromActionsListAgent takes seconds to check a week's actions."""

    def __init__(self, space: ActionSpace, actions: list[BaseAction]) -> None:
        super().__init__(space)
        self._actions = actions

    def act(self, observation: BaseObservation, reward: float, done: bool = False) -> BaseAction:
        step = observation.current_step
        return self._actions[step] if step < len(self._actions) else self.action_space()


def folder_names(agents: Sequence[str]) -> dict[str, str]:
    """An agent's name may be a path. Names that then read alike are numbered."""
    plain = [re.sub(r"[^\w+-]+", "-", agent).strip("-")[-80:] or "agent" for agent in agents]
    return {
        agent: name if plain.count(name) == 1 else f"{name}-{number}"
        for number, (agent, name) in enumerate(zip(agents, plain, strict=True), start=1)
    }


def save(grid: Grid, episode: Episode, actions: list[BaseAction], folder: Path) -> None:
    """The Runner repeats the episode from its actions, so that the files are grid2op's own."""
    folder.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # grid2op and pandapower warn about their own data
        agent = _Replay(grid.env.action_space, actions)
        runner = Runner(**grid.env.get_params_for_runner(), agentClass=None, agentInstance=agent)
        [(_, _, _, played, _)] = runner.run(
            nb_episode=1,
            path_save=str(folder),
            episode_id=[grid.scenarios.index(episode.scenario)],
            env_seeds=[episode.seed],
            max_iter=episode.length,
        )
    if played != len(actions):
        raise TercetError(
            f"{folder / episode.scenario}: the same actions lasted {played} steps in grid2op's Runner, and "
            f"{len(actions)} here. Does the environment draw numbers that its seed does not fix?"
        )
