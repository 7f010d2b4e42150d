"""Behavioural evidence: how a policy acted, for a model to reason from (MLES, arXiv 2508.05433)."""

import base64
import io
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tercet_evolve.environment.task import Array, Task

MAX_COLUMNS = 32
ROWS = 10


class Episode(NamedTuple):
    observations: Array
    actions: Array
    rewards: Array


def describe(episodes: list[Episode], task: Task) -> str:
    ranked = _worst_first(episodes)
    typical = ranked[len(ranked) // 2]
    observations = np.concatenate([episode.observations for episode in episodes])
    actions = np.concatenate([episode.actions for episode in episodes])[:, :MAX_COLUMNS]
    lines = [
        f"Returns of {len(ranked)} episodes: {_row(episode.rewards.sum() for episode in ranked)}",
        f"Their lengths: {' '.join(str(len(episode.rewards)) for episode in ranked)}",
        f"Observation means: {_row(observations.mean(0))}",
        f"Observation spreads: {_row(observations.std(0))}",
    ]
    if task.discrete:
        counts = [
            np.bincount(own, minlength=size) for own, size in zip(actions.T, task.choices, strict=False)
        ]
        shares = np.concatenate(counts) / len(actions)
        lines.append(f"Share of each action: {_row(shares[:MAX_COLUMNS])}")
    else:
        bounded = (actions <= task.action_low[:MAX_COLUMNS]) | (actions >= task.action_high[:MAX_COLUMNS])
        lines.append(f"Share of steps at each action's bound: {_row(bounded.mean(0))}")
    length, middle = len(ranked[0].rewards), len(typical.rewards) // 2
    lines.append("The worst episode from start to end (step: observation | action | reward):")
    lines += _table(ranked[0], np.unique(np.linspace(0, length - 1, ROWS // 2).astype(int)))
    lines.append("Consecutive steps from the middle of the median episode:")
    lines += _table(typical, range(middle, min(middle + ROWS, len(typical.rewards))))
    return "\n".join(lines)


def plot(episodes: list[Episode]) -> str:
    """The worst and the best episode over time, as a PNG in base 64."""
    from matplotlib.figure import Figure

    ranked = _worst_first(episodes)
    figure = Figure(figsize=(10, 6), dpi=80, layout="constrained")
    grid = figure.subplots(3, 2, sharex="col")
    for (top, centre, bottom), name, episode in zip(
        grid.T, ("Worst", "Best"), (ranked[0], ranked[-1]), strict=True
    ):
        top.set_title(f"{name} episode: return {episode.rewards.sum():.4g}")
        for axes, series, label in ((top, episode.observations, "obs"), (centre, episode.actions, "action")):
            for index, column in enumerate(series.T[:8]):
                axes.plot(column, linewidth=0.8, label=f"{label}[{index}]")
            axes.legend(fontsize=7, ncols=4)
        bottom.plot(episode.rewards.cumsum())
        bottom.set(xlabel="step", ylabel="return so far")
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return base64.b64encode(png.getvalue()).decode()


def _worst_first(episodes: list[Episode]) -> list[Episode]:
    return sorted(episodes, key=lambda episode: episode.rewards.sum())


def _table(episode: Episode, steps: Iterable[int]) -> list[str]:
    observations, actions, rewards = episode
    return [
        f"{step}: {_row(observations[step])} | {_row(actions[step][:MAX_COLUMNS])} | {rewards[step]:.3g}"
        for step in steps
    ]


def _row(numbers: Iterable[float]) -> str:
    return " ".join(f"{round(float(number), 2) + 0.0:g}" for number in numbers)
