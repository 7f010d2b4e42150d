"""`report.html` of each kind of run."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import Any

from markupsafe import Markup

from tercet_coach.config import CompareConfig, EvaluateConfig, StudyConfig, TrainConfig
from tercet_coach.grid.layout import Layout
from tercet_coach.report import charts, sentences, tables
from tercet_coach.study.arms import ARMS
from tercet_core.report import chart, render_page

HERE = Path(__file__).parent
WORKED = 3  # corrections to draw
DRAWN = 40  # blackouts of one agent; each picture adds 50 kB to the page
NAME_WIDTH = 32  # characters in a line of an agent's name on a chart
Result = dict[str, Any]


def evaluate_page(config: EvaluateConfig, result: Result, layout: Layout) -> str:
    standings = tables.standings_of(result)
    return render_page(
        HERE / "evaluate.html",
        config=config,
        result=result,
        standings=standings,
        outcomes=tables.standings(result) if tables.is_comparison(result) else None,
        leads=tables.leads(result),
        costs=tables.operating_costs(result),
        efforts=tables.efforts(result),
        notes=sentences.notes(result),
        plots=evaluation_plots(result),
        episodes={name: tables.episodes(own) for name, own in standings.items()},
        blackouts={name: _blackouts(layout, own) for name, own in standings.items()},
    )


def train_page(config: TrainConfig, result: Result, layout: Layout, corrections: Sequence[Result]) -> str:
    return render_page(
        HERE / "train.html",
        config=config,
        result=result,
        curves=learning_plots({"agent": [result["training"]]}),
        coevolution=result["coevolution"] and tables.coevolution(result["coevolution"]),
        worked=_worked(layout, corrections, config.danger),
        **_played(result),
    )


def compare_page(config: CompareConfig, result: Result, layout: Layout, corrections: Sequence[Result]) -> str:
    return render_page(
        HERE / "compare.html",
        config=config,
        result=result,
        scores=tables.proposers(result),
        gains=gains_plot(result),
        worked=_worked(layout, corrections, config.danger),
    )


def study_page(config: StudyConfig, result: Result, runs: Mapping[str, Sequence[Result]]) -> str:
    trainings = {arm: [run["training"] for run in own] for arm, own in runs.items() if "training" in own[0]}
    return render_page(
        HERE / "study.html",
        config=config,
        result=result,
        outcomes=tables.outcomes(result),
        over_controls=tables.over_controls(result),
        checks=tables.checks(result),
        by_scenario=tables.by_scenario(result),
        learning=tables.learning(result),
        about={arm: ARMS[arm].about for arm in config.plan.arms},
        costs=tables.costs(result),
        survival=arms_plot(result),
        curves=learning_plots(trainings) if trainings else {},
    )


def _played(result: Result) -> dict[str, Any]:
    return {"episodes": tables.episodes(result), "survival": survival_plot(result)}


def survival_plot(result: Result) -> dict[str, Markup]:
    title, episodes = "Survival in each scenario", result["episodes"]
    return {title: chart(partial(charts.survival, episodes=episodes), title, _rows(len(episodes)))}


def evaluation_plots(result: Result) -> dict[str, Markup]:
    if not tables.is_comparison(result):
        return survival_plot(result)
    standings = tables.standings_of(result)
    plots = {"Survival in each episode": _episode_spreads(standings, "survival", "steps survived, %")}
    if result["challenge"]:
        plots["Score in each episode"] = _episode_spreads(standings, "score", "score")
    return plots


def gains_plot(result: Result) -> Markup:
    gains = {
        name: dict(
            zip(("low", "high"), own["gain_interval"], strict=True), mean=own["gain"], values=own["gains"]
        )
        for name, own in result["proposers"].items()
    }
    return _spreads(gains, "reward gained over waiting")


def arms_plot(result: Result) -> Markup:
    survival = {arm: row["survival"] for arm, row in result["arms"].items()}
    return _spreads(survival, "steps survived, %", in_percent=True)


def learning_plots(trainings: Mapping[str, Sequence[Result]]) -> dict[str, Markup]:
    curves = {
        "Reward in training": ("reward", "reward of an episode"),
        "Training episodes without a blackout": ("alive", "share of episodes"),
    }
    plots, title = {}, "Overloads survived in the checks"
    if all(run.get("curve") for runs in trainings.values() for run in runs):
        plots[title] = chart(partial(charts.checks, trainings=trainings), title)
    return plots | {
        title: chart(partial(charts.learning, trainings=trainings, measure=measure, label=label), title)
        for title, (measure, label) in curves.items()
    }


def _episode_spreads(standings: Mapping[str, Result], measure: str, label: str) -> Markup:
    rows = {}
    for name, own in standings.items():
        estimate = own["intervals"][measure]
        values = [e["steps"] / e["length"] if measure == "survival" else e["score"] for e in own["episodes"]]
        ends = {end: estimate["mean"] if estimate[end] is None else estimate[end] for end in estimate}
        rows[fill(name, NAME_WIDTH)] = ends | {"values": values}
    return _spreads(rows, label, in_percent=measure == "survival")


def _blackouts(layout: Layout, standing: Result) -> list[Result]:
    def drawing(episode: Result) -> Markup:
        label = f"The grid before the blackout in {episode['scenario']}, seed {episode['seed']}"
        return chart(partial(charts.blackout, layout=layout, blackout=episode["blackout"]), label, (5.6, 4.0))

    return [
        episode
        | {
            "cause": sentences.cause(episode["blackout"]),
            "ending": sentences.ending(episode["blackout"]),
            "timeline": sentences.timeline(episode["blackout"], layout.joins.tolist()),
            "drawing": drawing(episode) if number < DRAWN else f"Only an agent's first {DRAWN} are drawn.",
        }
        for number, episode in enumerate(e for e in standing["episodes"] if e["blackout"])
    ]


def _spreads(rows: Mapping[str, Result], label: str, in_percent: bool = False) -> Markup:
    return chart(
        partial(charts.spreads, rows=rows, label=label, in_percent=in_percent),
        label,
        _rows(sum(1 + 0.4 * name.count("\n") for name in rows)),
    )


def _rows(count: float) -> tuple[float, float]:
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
