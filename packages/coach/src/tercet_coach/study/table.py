"""From the runs of a study to a row for each arm."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from statistics import fmean
from typing import Any

from tercet_coach.evaluate.standings import estimate

REFERENCE = "backbone"
CONTROLS = ("random", "screen")  # a tutor has to beat these too
Result = dict[str, Any]
Results = Sequence[Result]  # of one arm, in the order of the seeds; an arm that calls a model may have fewer
Measure = Callable[[Result], float | None]


def rows(results: Mapping[str, Results]) -> dict[str, dict[str, Any]]:
    return {arm: _row(arm, results) for arm in results}


def _row(arm: str, arms: Mapping[str, Results]) -> dict[str, Any]:
    results, backbone = arms[arm], arms.get(REFERENCE, ())
    reference = () if arm == REFERENCE else backbone
    trainings = [result["training"] for result in results if "training" in result]
    times = [result["decision_ms"] for result in results if result["decision_ms"] is not None]
    row: dict[str, Any] = {
        "by": trainings[0]["tutor"] if trainings else results[0]["agent"],
        "survival": _mean(results, _survival, 0, 1),
        "survival_gain": _gain(results, reference, _survival, 1),
        "score": _mean(results, _score, -inf, 100),
        "score_gain": _gain(results, reference, _score),
        "checks": _mean(results, _checks, 0, 1),
        "checks_gain": _gain(results, reference, _checks, 1),
        "to_level": _to_level(results, backbone),
        "reward": _mean(results, lambda result: result["reward"]),
        "episode_reward": _mean(results, _episode_reward),
        "episode_gain": _gain(results, reference, _episode_reward),
        "episodes_alive": _spread([fmean(e["alive"] for e in t["episodes"]) for t in trainings], 0, 1),
        "training_reward": _mean(results, _decision_reward),
        "training_gain": _gain(results, reference, _decision_reward),
        "over": {
            control: {
                "survival": _gain(results, arms[control], _survival, 1),
                "score": _gain(results, arms[control], _score),
                "checks": _gain(results, arms[control], _checks, 1),
            }
            for control in CONTROLS
            if control in arms and trainings and arm not in (REFERENCE, *CONTROLS)
        },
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


def _score(result: Result) -> float | None:
    return result.get("score")


def _curve(result: Result) -> list[Result]:
    return list(result.get("training", {}).get("curve", ()))


def _checks(result: Result) -> float | None:
    """The learning curve's mean, which is higher for an agent that learns sooner."""
    return fmean(point["alive"] for point in _curve(result)) if _curve(result) else None


def _episode_reward(result: Result) -> float | None:
    return fmean(e["reward"] for e in result["training"]["episodes"]) if "training" in result else None


def _decision_reward(result: Result) -> float | None:
    """This ranks no agents: one that lingers near the limit makes many decisions that cost little."""
    return float(result["training"]["mean_reward"]) if "training" in result else None


def _to_level(results: Results, backbone: Results) -> dict[str, Any] | None:
    """The samples before a check first matches the same seed's backbone at its last.

    A run that never does counts with all its samples, and is left out of `reached`.
    """

    def needed(result: Result, level: float) -> int | None:
        return next((point["samples"] for point in _curve(result) if point["alive"] >= level), None)

    pairs = [(a, b) for a, b in zip(results, backbone, strict=False) if _curve(a) and _curve(b)]
    if not pairs:
        return None
    firsts = [[needed(run, _curve(pair[1])[-1]["alive"]) for run in pair] for pair in pairs]
    most = pairs[0][0]["training"]["samples"]
    counted = [[first or most for first in pair] for pair in firsts]
    return {
        "samples": _spread([own for own, _ in counted], 0, most),
        "saved": _spread([other - own for own, other in counted], -most, most),
        "reached": sum(own is not None for own, _ in firsts),
    }


def _mean(
    results: Results, measure: Measure, least: float = -inf, most: float = inf
) -> dict[str, Any] | None:
    return _spread([value for value in map(measure, results) if value is not None], least, most)


def _gain(results: Results, others: Results, measure: Measure, span: float = inf) -> dict[str, Any] | None:
    """A seed gives every arm the same attacks, so differences are paired."""
    pairs = zip(map(measure, results), map(measure, others), strict=False)
    return _spread([a - b for a, b in pairs if a is not None and b is not None], -span, span)


def _spread(values: Sequence[float], least: float, most: float) -> dict[str, Any] | None:
    """Student's interval, since with a study's few seeds a bootstrap's is far too narrow."""
    mean = estimate(values, least, most)
    return mean and mean | {"values": [*values]}
