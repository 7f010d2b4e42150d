"""From the drills to the risks, and how well those foretell the drills of other scenarios."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, xlogy

from tercet_coach.drill.episode import Drill, Episode
from tercet_coach.grid.environment import Grid
from tercet_coach.grid.powerflow import Injections, Solver
from tercet_coach.search.learnt.attacks import Attacks
from tercet_coach.search.learnt.blackouts import Blackouts
from tercet_coach.search.learnt.risk import Risk
from tercet_coach.search.pricing import AMPLE
from tercet_coach.search.state import BLACKOUT, opening

KEPT = 4  # remedies for each line, besides a tutor's
SAMPLE = 100  # of a line's drills, whose remedies are each tried on all the others
BANDS = (0.01, 0.05, 0.2, 0.5)  # of foretold risk


def fitted(grid: Grid, episodes: Sequence[Episode]) -> Risk:
    drills = [drill for episode in episodes for drill in episode.drills]
    remedies = {
        line: _remedies(grid, line, [drill for drill in drills if line in drill.alike])
        for line in sorted({line for drill in drills for line in drill.alike})
    }
    taught = [lesson for episode in episodes for lesson in episode.lessons if any(lesson["remedy"] or ())]
    for lesson in taught:
        if lesson["remedy"] not in remedies[lesson["line"]]:
            remedies[lesson["line"]].append(lesson["remedy"])
    return Risk(
        grid=grid.layout.name,
        wiring=grid.layout.elements_digest,
        drills=len(drills),
        tutor=taught[0]["proposer"] if taught else None,
        attacks=Attacks.fitted([(e.steps, e.attacks) for e in episodes], grid.layout.n_lines),
        blackouts=_blackouts(drills),
        remedies=remedies,
    )


def validation(episodes: Sequence[Episode]) -> dict[str, Any] | None:
    """Each scenario's drills are foretold from those of the others. None if only one has any."""
    scenarios = sorted({episode.scenario for episode in episodes if episode.drills})
    if len(scenarios) < 2:
        return None
    rivals = {"every feature": None, "the loading alone": {"loading"}, "no feature": set()}
    foretold: dict[str, list[float]] = {name: [] for name in rivals}
    outcomes: list[bool] = []
    for scenario in scenarios:
        own, others = (
            [drill for e in episodes if (e.scenario == scenario) == is_own for drill in e.drills]
            for is_own in (True, False)
        )
        outcomes += [drill.blackout for drill in own]
        for name, names in rivals.items():
            model = _blackouts(others, names)
            foretold[name] += [expit(model.log_odds(drill.features)) for drill in own]
    lost, risks = np.array(outcomes), np.array(foretold["every feature"])
    bands = np.digitize(risks, BANDS)
    return {
        "log_loss": {
            name: -float((xlogy(lost, own) + xlogy(~lost, 1 - np.array(own))).mean())
            for name, own in foretold.items()
        },
        "bands": [
            {"drills": int(at.sum()), "foretold": float(risks[at].mean()), "blackouts": int(lost[at].sum())}
            for at in np.unique(bands)[:, None] == bands
        ],
    }


def _blackouts(drills: Sequence[Drill], names: set[str] | None = None) -> Blackouts:
    rows = [{n: value for n, value in d.features.items() if names is None or n in names} for d in drills]
    return Blackouts.fitted(rows, [drill.blackout for drill in drills])


def _remedies(grid: Grid, line: int, drills: Sequence[Drill]) -> list[list[int]]:
    """Greedily, the few whose best leaves the lowest loading over the drills, from the normal topology."""
    layout, solver = grid.layout, Solver(grid.env, grid.layout)
    steps = int(grid.env.parameters.NB_TIMESTEP_OVERFLOW_ALLOWED)
    drills = drills[:: 1 + (len(drills) - 1) // SAMPLE]
    planned = np.unique([drill.remedy for drill in drills], axis=0)
    settings = [s for s in planned if s.any() and len({*layout.substation[s > 0]}) <= steps]
    topologies = [np.where(opening(layout, [line]), -1, np.where(s, s, 1)) for s in settings]
    loadings = np.full((len(settings), len(drills)), BLACKOUT)
    for column, drill in enumerate(drills):
        injections = Injections(**{name: np.array(own) for name, own in drill.injections.items()})
        for row, buses in enumerate(topologies):
            if solved := solver(buses, injections):
                loadings[row, column] = max(solved.rho.max(), AMPLE)
    kept: list[list[int]] = []
    left = np.full(len(drills), BLACKOUT)
    while settings and len(kept) < KEPT:
        best = int(np.minimum(loadings, left).mean(axis=1).argmin())
        if not (loadings[best] < left).any():
            break
        kept.append(settings[best].tolist())
        left = np.minimum(left, loadings[best])
    return kept
