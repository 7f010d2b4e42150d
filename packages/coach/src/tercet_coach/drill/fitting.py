"""From the drills to the risks, and how well those foretell the drills of other scenarios."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit, xlogy

from tercet_coach.drill.episode import Drill, Episode
from tercet_coach.drill.orders import switches
from tercet_coach.drill.tutor import Lesson
from tercet_coach.grid.environment import Grid
from tercet_coach.grid.powerflow import Injections, Solver
from tercet_coach.grid.wiring import Ints
from tercet_coach.search.learnt.attacks import Attacks, opponent_of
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
    steps, tutor = int(grid.env.parameters.NB_TIMESTEP_OVERFLOW_ALLOWED), None
    for lesson, drill in _taught(episodes):
        setting = lesson["remedy"] or []
        if 0 < _substations(grid, np.array(setting)) <= steps + 1:  # prevention may make one split early
            tutor = lesson["proposer"]
            for line in drill.alike:
                remedies[line] += [setting] * (setting not in remedies[line])
    return Risk(
        grid=grid.layout.name,
        wiring=grid.layout.elements_digest,
        drills=len(drills),
        opponent=opponent_of(grid.env),
        tutor=tutor,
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


def _taught(episodes: Sequence[Episode]) -> Iterator[tuple[Lesson, Drill]]:
    """Where a proposal's own switching saved a drill that waiting did not."""
    for episode in episodes:
        for lesson, drill in product(episode.lessons, episode.drills):
            is_confirmed = lesson["step"] == drill.step and lesson["remedy"] and not lesson["waiting_saves"]
            if is_confirmed and any(map(switches, lesson["attempts"][-1]["orders"])):
                yield lesson, drill


def _substations(grid: Grid, setting: Ints) -> int:
    return len({*grid.layout.substation[setting > 0]})


def _blackouts(drills: Sequence[Drill], names: set[str] | None = None) -> Blackouts:
    rows = [{n: value for n, value in d.features.items() if names is None or n in names} for d in drills]
    return Blackouts.fitted(rows, [drill.blackout for drill in drills])


def _remedies(grid: Grid, line: int, drills: Sequence[Drill]) -> list[list[int]]:
    """Greedily, the few whose best leaves the lowest loading over the drills, from the normal topology."""
    layout, solver = grid.layout, Solver(grid.env, grid.layout)
    steps = int(grid.env.parameters.NB_TIMESTEP_OVERFLOW_ALLOWED)
    drills = drills[:: 1 + (len(drills) - 1) // SAMPLE]
    planned = np.unique([drill.remedy for drill in drills], axis=0)
    settings = [s for s in planned if s.any() and _substations(grid, s) <= steps]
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
