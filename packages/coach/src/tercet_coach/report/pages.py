"""`report.html` of each kind of run."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from tercet_coach.config import CompareConfig, EvaluateConfig, StudyConfig, TrainConfig
from tercet_coach.grid.layout import Layout
from tercet_coach.report import charts, tables
from tercet_coach.study.arms import ARMS
from tercet_core.report import chart, render_page

HERE = Path(__file__).parent
WORKED = 3  # corrections to draw
Result = dict[str, Any]


def evaluate_page(config: EvaluateConfig, result: Result) -> str:
    return render_page(HERE / "evaluate.html", config=config, result=result, **_played(result))


def train_page(config: TrainConfig, result: Result, layout: Layout, corrections: Sequence[Result]) -> str:
    return render_page(
        HERE / "train.html",
        config=config,
        result=result,
        curves=_curves({"agent": [result["training"]]}),
        coevolution=result["coevolution"] and tables.coevolution(result["coevolution"]),
        worked=_worked(layout, corrections, config.danger),
        **_played(result),
    )


def compare_page(config: CompareConfig, result: Result, layout: Layout, corrections: Sequence[Result]) -> str:
    gains = {
        name: dict(
            zip(("low", "high"), own["gain_interval"], strict=True), mean=own["gain"], values=own["gains"]
        )
        for name, own in result["proposers"].items()
    }
    return render_page(
        HERE / "compare.html",
        config=config,
        result=result,
        scores=tables.proposers(result),
        gains=_spreads(gains, "reward gained over waiting"),
        worked=_worked(layout, corrections, config.danger),
    )


def study_page(config: StudyConfig, result: Result, runs: Mapping[str, Sequence[Result]]) -> str:
    trainings = {arm: [run["training"] for run in own] for arm, own in runs.items() if "training" in own[0]}
    survival = {arm: row["survival"] for arm, row in result["arms"].items()}
    return render_page(
        HERE / "study.html",
        config=config,
        result=result,
        outcomes=tables.outcomes(result),
        by_scenario=tables.by_scenario(result),
        learning=tables.learning(result),
        about={arm: ARMS[arm].about for arm in config.plan.arms},
        costs=tables.costs(result),
        survival=_spreads(survival, "steps survived, %", in_percent=True),
        curves=_curves(trainings) if trainings else {},
    )


def _played(result: Result) -> dict[str, Any]:
    draw, size = partial(charts.survival, episodes=result["episodes"]), _rows(len(result["episodes"]))
    return {"episodes": tables.episodes(result), "survival": chart(draw, "Survival in each scenario", size)}


def _curves(trainings: Mapping[str, Sequence[Result]]) -> dict[str, Markup]:
    curves = {
        "Reward in training": ("reward", "reward of an episode"),
        "Training episodes without a blackout": ("alive", "share of episodes"),
    }
    return {
        title: chart(partial(charts.learning, trainings=trainings, measure=measure, label=label), title)
        for title, (measure, label) in curves.items()
    }


def _spreads(rows: Mapping[str, Result], label: str, in_percent: bool = False) -> Markup:
    return chart(
        partial(charts.spreads, rows=rows, label=label, in_percent=in_percent), label, _rows(len(rows))
    )


def _rows(count: int) -> tuple[float, float]:
    return 5.6, 0.8 + 0.3 * count


def _worked(layout: Layout, corrections: Sequence[Result], danger: float) -> list[Result]:
    """A model's corrections before others, and then the largest gains, each from a different overload."""
    confirmed = [correction for correction in corrections if correction["confirmed"]]
    confirmed.sort(
        key=lambda c: (not c["reply"], c["better"]["reward"] < 0, c["bad"]["reward"] - c["better"]["reward"])
    )
    distinct: dict[tuple[str, int], Result] = {}
    for correction in confirmed:
        distinct.setdefault((correction["scenario"], correction["step"]), correction)

    def drawing(picture: Result, label: str) -> Markup:
        return chart(partial(charts.grid, layout=layout, picture=picture, danger=danger), label, (5.6, 3.8))

    return [
        correction
        | {
            "drawn_before": drawing(correction["before"], f"The grid before correction {number}"),
            "drawn_after": drawing(correction["better"]["grid"], f"The grid after correction {number}"),
        }
        for number, correction in enumerate(list(distinct.values())[:WORKED], start=1)
    ]
