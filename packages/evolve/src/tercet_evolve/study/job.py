"""A study as a run. Its searches go at once, so that some train while others wait for the model."""

from dataclasses import replace
from typing import Any

from tercet_core import RunFolder
from tercet_core.jobs import Run
from tercet_core.runs import reclaim
from tercet_evolve import standings
from tercet_evolve.admission import isolation
from tercet_evolve.config import Method, StudyConfig
from tercet_evolve.jobs import SEARCH
from tercet_evolve.methods import search_config
from tercet_evolve.program.source import MANUAL
from tercet_evolve.report.pages import study_page
from tercet_evolve.result import SearchResult
from tercet_evolve.schedule import Schedule, seeds_of
from tercet_evolve.search.job import Resources, open_resources, run_search, summary
from tercet_evolve.search.loop import NoWinnerError
from tercet_evolve.search.steps import in_order
from tercet_evolve.standings import Outcomes
from tercet_evolve.store import FORMAT
from tercet_evolve.trial.records import Score

NO_MODEL = "no language model"


def study(config: StudyConfig, run: Run) -> RunFolder:
    seeds = range(config.seed, config.seed + config.searches)
    with open_resources(config, run, seeds) as (folder, resources):
        _study(config, seeds, folder, resources)
    return folder


def _study(config: StudyConfig, seeds: range, folder: RunFolder, resources: Resources) -> None:
    names = {
        (seed, method): method if seed == config.seed else f"{method}-{seed}"
        for seed in seeds
        for method in config.chosen_methods
    }

    def run_method(search: tuple[int, Method]) -> SearchResult | str:
        (seed, method), name = search, names[search]
        settings = search_config(config, method, seed, folder.path / name)
        own = Run(SEARCH, folder=reclaim(folder.path / name)).claim(settings.in_full())
        own.amend(settings.extent, seeds_of(settings, seed))
        try:
            with own.running():
                return run_search(
                    name,
                    settings,
                    own,
                    replace(resources, baseline=MANUAL) if method == "plain" else resources,
                )
        except NoWinnerError as error:  # a finding about that method; the others go on
            return str(error)

    endings = dict(zip(names, in_order(resources.executor, run_method, names), strict=True))
    failures = [ending for ending in endings.values() if isinstance(ending, str)]
    searches = {
        seed: {m: own for (s, m), own in endings.items() if s == seed and isinstance(own, SearchResult)}
        for seed in seeds
    }
    if not all(searches.values()):
        raise NoWinnerError(failures[0])
    schedules = {
        seed: Schedule(search_config(config, "mutate", seed, folder.path), 0, resources.baseline)
        for seed in seeds
    }
    fresh, long = (
        [
            standings.fresh_scores(searches[s], _baseline(schedules[s], resources, is_long), is_long)
            for s in seeds
        ]
        for is_long in (False, True)
    )
    each = [
        _search(schedules[seed], searches[seed], scores) for seed, scores in zip(seeds, fresh, strict=True)
    ]
    result = {
        "format": FORMAT,
        "env": config.env,
        "designer": resources.replies.client.name if config.uses_model else NO_MODEL,
        "baseline": config.baseline,
        "verdict": standings.verdict(fresh),
        "final_steps": schedules[config.seed].final_steps,
        **each[0],
        "further_searches": each[1:],
        "over_searches": standings.over_all(fresh) if len(seeds) > 1 else None,
        "long": standings.over_all(long) if config.long_seeds > 1 else None,
        "without_winner": failures,
        "spent": resources.pool.spent(),
    }
    page = study_page(schedules, result, isolation(resources.pool.rules), searches, names, fresh)
    folder.write("report.html", page)
    folder.write_json("result.json", result)
    folder.set_headline(f"{config.env}: {result['verdict']}")


def _baseline(schedule: Schedule, resources: Resources, is_long: bool) -> list[Score]:
    """Any search but `plain` has trained these already."""
    return [resources.pool.score(trial) for trial in schedule.proof(resources.baseline, is_long)]


def _search(schedule: Schedule, outcomes: Outcomes, scores: dict[str, Any]) -> dict[str, Any]:
    rows = standings.against("manual", scores)
    return {
        "fresh_seeds": list(schedule.fresh_seeds),
        "manual": rows["manual"].model_dump(),
        "methods": {method: summary(outcome, rows[method]) for method, outcome in outcomes.items()},
        "over_tuned": {name: row.model_dump() for name, row in standings.against("tuned", scores).items()},
    }
