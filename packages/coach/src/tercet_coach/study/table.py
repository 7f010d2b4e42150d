"""From the runs of a study to a row for each arm."""

from collections.abc import Callable, Mapping, Sequence
from math import inf, sqrt
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

REFERENCE = "backbone"
Result = dict[str, Any]
Results = Sequence[Result]  # of one arm, in the order of the seeds
Measure = Callable[[Result], float]


def rows(results: Mapping[str, Results]) -> dict[str, dict[str, Any]]:
    return {
        arm: _row(own, None if arm == REFERENCE else results.get(REFERENCE)) for arm, own in results.items()
    }


def _row(results: Results, reference: Results | None) -> dict[str, Any]:
    trained = [result for result in results if "training" in result]
    trainings = [result["training"] for result in trained]
    times = [result["decision_ms"] for result in results if result["decision_ms"] is not None]

    def gains(own: Results, measure: Measure) -> list[float]:
        """A seed gives every arm the same attacks, so differences are paired."""
        return (
            [measure(a) - measure(b) for a, b in zip(own, reference, strict=True)]
            if own and reference
            else []
        )

    row: dict[str, Any] = {
        "by": trainings[0]["tutor"] if trainings else results[0]["agent"],
        "survival": _estimate([*map(_survival, results)], 0, 1),
        "survival_gain": _estimate(gains(results, _survival), -1, 1),
        "reward": _estimate([result["reward"] for result in results]),
        "episode_reward": _estimate([*map(_episode_reward, trained)]),
        "episode_gain": _estimate(gains(trained, _episode_reward)),
        "episodes_alive": _estimate([fmean(e["alive"] for e in t["episodes"]) for t in trainings], 0, 1),
        "training_reward": _estimate([*map(_decision_reward, trained)]),
        "training_gain": _estimate(gains(trained, _decision_reward)),
        "simulations": fmean(result["simulations"] for result in results),
        "decision_ms": fmean(times) if times else None,
        "llm_calls": fmean(result.get("training", result)["llm_calls"] for result in results),
        "tutor_simulations": fmean(t["simulations"] for t in trainings) if trainings else 0.0,
    }
    for name in ("samples", "lessons", "proposals", "confirmed"):
        row[name] = fmean(training[name] for training in trainings) if trainings else 0.0
    return row


def _survival(result: Result) -> float:
    return float(result["survival"])


def _episode_reward(result: Result) -> float:
    return fmean(episode["reward"] for episode in result["training"]["episodes"])


def _decision_reward(result: Result) -> float:
    """This ranks no agents: one that lingers near the limit makes many decisions that cost little."""
    return float(result["training"]["mean_reward"])


def _estimate(values: Sequence[float], least: float = -inf, most: float = inf) -> dict[str, Any] | None:
    """The mean and Student's 95% interval. With a study's few seeds, a bootstrap's is far too narrow."""
    if not values:
        return None
    mean, margin = fmean(values), float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / sqrt(len(values))
    return {
        "mean": mean,
        "low": max(mean - margin, least),
        "high": min(mean + margin, most),
        "values": [*values],
    }
