"""report.html, for each kind of run."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from tercet_core.report import chart, render_page
from tercet_evolve.config import Method, TrainConfig
from tercet_evolve.designer.brief import Candidate
from tercet_evolve.evidence import compare
from tercet_evolve.methods import TITLES
from tercet_evolve.report import charts
from tercet_evolve.report.text import interval, number
from tercet_evolve.result import SearchResult
from tercet_evolve.schedule import Schedule
from tercet_evolve.trial.records import Score

Figure = tuple[str, Markup]  # a caption and its chart


def train_page(config: TrainConfig, source: str, score: Score, isolation: str) -> str:
    curve = _figure(charts.CURVE, charts.mean_curves, {f"seed {config.seed}": [score.curve]})
    return _render(
        "train.html", config=config, source=source, score=score, isolation=isolation, figures=[curve]
    )


def search_page(
    schedule: Schedule,
    designer: str,
    isolation: str,
    candidates: Sequence[Candidate],
    outcome: SearchResult | None,
) -> str:
    """Without an outcome, the search so far."""
    best = outcome.best if outcome else None
    figures = [
        _figure("Best so far", charts.best_so_far, candidates),
        _figure("Lineage: larger dots reached higher rungs", charts.lineage, candidates, best),
    ]
    if schedule.config.evolves == "network":
        figures.append(_figure("Learning curves on rung 1", charts.first_rung_curves, candidates, best))
        figures.append(_figure("Return against parameters", charts.against_parameters, candidates, best))
    by_id = {candidate.id: candidate for candidate in candidates}
    return _render(
        "search.html",
        schedule=schedule,
        designer=designer,
        isolation=isolation,
        candidates=candidates,
        best=best,
        proof=_proof({outcome.best.id: outcome}) if outcome and len(outcome.fresh) > 1 else None,
        figures=figures,
        diffs={c.id: _diff(by_id[c.parents[0]].source, c.source) for c in candidates if c.parents},
    )


def study_page(
    schedule: Schedule,
    designer: str,
    isolation: str,
    outcomes: Mapping[Method, SearchResult],
    failures: Sequence[str],
    spent: Mapping[str, float],
) -> str:
    titled = {TITLES[method]: outcome for method, outcome in outcomes.items()}
    searches = {title: outcome.candidates for title, outcome in titled.items()}
    proof = _proof(titled)
    proof["figures"].append(
        _figure("Best so far on rung 1, one seed each", charts.best_so_far_by_method, searches)
    )
    return _render(
        "study.html",
        schedule=schedule,
        designer=designer,
        isolation=isolation,
        outcomes=outcomes,
        titles=TITLES,
        proof=proof,
        failures=failures,
        spent=spent,
    )


def _proof(outcomes: Mapping[str, SearchResult]) -> dict[str, Any]:
    manual = next(iter(outcomes.values())).manual
    scores = {TITLES["manual"]: manual} | {name: outcome.fresh for name, outcome in outcomes.items()}
    rows = dict(zip(scores, compare(*scores.values()), strict=True))
    curves = {name: [score.curve for score in own] for name, own in scores.items()}
    figures = [
        _figure(charts.FRESH, charts.fresh_returns, rows),
        _figure("Learning curves on the fresh seeds", charts.mean_curves, curves),
    ]
    return {"rows": rows, "figures": figures}


def _figure(caption: str, draw: Callable[..., None], *data: object) -> Figure:
    return caption, chart(lambda axes: draw(axes, *data), caption, size=(5.6, 3.2))


def _diff(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]


def _render(name: str, **variables: Any) -> str:
    return render_page(Path(__file__).with_name(name), number=number, interval=interval, **variables)
