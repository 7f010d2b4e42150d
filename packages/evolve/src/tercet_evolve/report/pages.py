"""report.html, for each kind of run."""

import base64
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
from tercet_evolve.report import charts, tables
from tercet_evolve.report.text import number, verdict
from tercet_evolve.result import SearchResult
from tercet_evolve.schedule import LONG, Schedule
from tercet_evolve.standings import Outcomes, against
from tercet_evolve.trial.records import Score

Figure = tuple[str, Markup]  # a caption and its chart


def train_page(config: TrainConfig, source: str, score: Score, isolation: str, video: bytes | None) -> str:
    curve = _figure(charts.CURVE, charts.mean_curves, {f"seed {config.seed}": [score.curve]})
    return _render(
        "train.html",
        config=config,
        source=source,
        score=score,
        isolation=isolation,
        figures=[curve],
        video=_embedded(video),
    )


def search_page(
    schedule: Schedule,
    designer: str,
    isolation: str,
    candidates: Sequence[Candidate],
    outcome: SearchResult | None,
    video: bytes | None,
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
        video=_embedded(video),
        **_findings(outcome),
        figures=figures,
        diffs={c.id: _diff(by_id[c.parents[0]].source, c.source) for c in candidates if c.parents},
    )


def study_page(
    schedules: Mapping[int, Schedule],
    result: Mapping[str, Any],
    isolation: str,
    searches: Mapping[int, Outcomes],
    folders: Mapping[tuple[int, Method], str],
    fresh: Sequence[Mapping[str, Sequence[Score]]],
) -> str:
    """Each of the mappings is by the search's seed."""
    proofs = {}
    for (seed, outcomes), scores in zip(searches.items(), fresh, strict=True):
        proofs[seed] = _proof({TITLES[name]: own for name, own in scores.items()})
        tried = {TITLES[method]: outcome.candidates for method, outcome in outcomes.items()}
        proofs[seed]["figures"].append(
            _figure("Best so far on rung 1, one seed each", charts.best_so_far_by_method, tried)
        )
        beside_tuned = {TITLES[name]: row for name, row in against("tuned", scores).items()}
        proofs[seed]["tuned"] = beside_tuned and tables.evidence(beside_tuned, "tuned")
    return _render(
        "study.html",
        schedules=schedules,
        schedule=next(iter(schedules.values())),
        result=result,
        isolation=isolation,
        searches=searches,
        folders=folders,
        titles=TITLES,
        proofs=proofs,
        over_searches=tables.over_searches(result["over_searches"]),
        long=tables.over_searches(result["long"]),
    )


def _findings(outcome: SearchResult | None) -> dict[str, Any]:
    if not outcome:
        return {"verdict": "the search so far", "proof": None, "long": None, "changes": None}
    names = TITLES["manual"], outcome.best.id
    long = dict(zip(names, compare(outcome.manual_long, outcome.long), strict=True))
    return {
        "verdict": verdict(outcome.best.operator, compare(outcome.manual, outcome.fresh)[1]),
        "proof": len(outcome.fresh) > 1
        and _proof(dict(zip(names, (outcome.manual, outcome.fresh), strict=True))),
        "long": len(outcome.long) > 1 and tables.evidence(long),
        "changes": tables.changes([worth.model_dump() for worth in outcome.worths]),
    }


def _proof(scores: Mapping[str, Sequence[Score]]) -> dict[str, Any]:
    """The baseline's come first."""
    rows = dict(zip(scores, compare(*scores.values()), strict=True))
    curves = {name: [score.curve for score in own] for name, own in scores.items()}
    figures = [
        _figure(charts.FRESH, charts.fresh_returns, rows),
        _figure("Learning curves on the fresh seeds", charts.mean_curves, curves),
    ]
    return {"table": tables.evidence(rows), "figures": figures}


def _embedded(video: bytes | None) -> str | None:
    return f"data:image/webp;base64,{base64.b64encode(video).decode()}" if video else None


def _figure(caption: str, draw: Callable[..., None], *data: object) -> Figure:
    return caption, chart(lambda axes: draw(axes, *data), caption, size=(5.6, 3.2))


def _diff(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]


def _render(name: str, **variables: Any) -> str:
    return render_page(Path(__file__).with_name(name), number=number, times=LONG, **variables)
