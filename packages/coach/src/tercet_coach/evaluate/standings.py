"""From each agent's episodes to its means, and to the first agent's lead over it."""

from collections.abc import Callable, Sequence
from math import inf
from statistics import fmean
from typing import Any

from tercet_coach.evaluate.episodes import Episode, summary
from tercet_core.statistics import student_margin


def standing(episodes: Sequence[Episode]) -> dict[str, Any]:
    scores = [episode.score for episode in episodes if episode.score is not None]
    return {
        "score": fmean(scores) if scores else None,
        "parts": _means(episodes, lambda episode: episode.parts),
        "cost": _means(episodes, lambda episode: episode.cost),
        "completed": sum(episode.steps == episode.length for episode in episodes),
        "intervals": {
            "survival": estimate([episode.survival for episode in episodes], 0, 1),
            "score": estimate(scores, _least(episodes[0]), 100),
        },
        **summary(episodes),
    }


def lead(first: Sequence[Episode], other: Sequence[Episode]) -> dict[str, Any]:
    """Paired by scenario and seed, which fix the attacks and the maintenance."""
    pairs, span = list(zip(first, other, strict=True)), 100 - _least(first[0])
    return {
        "survival": estimate([a.survival - b.survival for a, b in pairs], -1, 1),
        "score": estimate(
            [a.score - b.score for a, b in pairs if a.score is not None and b.score is not None], -span, span
        ),
        "longer": sum(a.steps > b.steps for a, b in pairs),
        "shorter": sum(a.steps < b.steps for a, b in pairs),
    }


def _least(episode: Episode) -> float:
    """Alarms and alerts can take a score below operation's -100."""
    return -100 if len(episode.parts or ()) == 1 else -inf


def _means(
    episodes: Sequence[Episode], of: Callable[[Episode], dict[str, float] | None]
) -> dict[str, float] | None:
    rows = [row for episode in episodes if (row := of(episode))]
    return {name: fmean(row[name] for row in rows) for name in rows[0]} if rows else None


def estimate(values: Sequence[float], least: float = -inf, most: float = inf) -> dict[str, Any] | None:
    """The mean, with Student's 95% interval if there are two values or more."""
    if len(values) < 2:
        return {"mean": values[0], "low": None, "high": None} if values else None
    mean, margin = fmean(values), student_margin(values)
    return {"mean": mean, "low": max(mean - margin, least), "high": min(mean + margin, most)}
