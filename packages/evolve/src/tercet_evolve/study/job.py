"""A study as a run. Its searches go at once, so that some train while others wait for the model."""

from pathlib import Path

from tercet_core import RunFolder
from tercet_core.jobs import Run
from tercet_core.runs import reclaim
from tercet_evolve.admission import admit, isolation
from tercet_evolve.config import Method, StudyConfig
from tercet_evolve.designer.mutator import MUTATOR
from tercet_evolve.evidence import compare
from tercet_evolve.jobs import SEARCH
from tercet_evolve.methods import TITLES, search_config
from tercet_evolve.report.pages import study_page
from tercet_evolve.report.text import standing
from tercet_evolve.result import SearchResult
from tercet_evolve.schedule import Schedule
from tercet_evolve.search import job as searching
from tercet_evolve.search.loop import NoWinnerError
from tercet_evolve.search.steps import in_order
from tercet_evolve.store import FORMAT


def study(config: StudyConfig, run: Run) -> RunFolder:
    rules = admit(config)
    schedule = Schedule(search_config(config, "mutate", Path()), rules.task.horizon)
    folder = run.claim(config.in_full(), schedule.seeds)
    with searching.open_resources(config, rules, folder, run) as resources:
        _study(config, schedule, folder, resources)
    return folder


def _study(
    config: StudyConfig, schedule: Schedule, folder: RunFolder, resources: searching.Resources
) -> None:
    def run_method(method: Method) -> tuple[Method, SearchResult | str]:
        settings = search_config(config, method, folder.path / method)
        own = Run(SEARCH, folder=reclaim(folder.path / method)).claim(settings.in_full(), schedule.seeds)
        try:
            with own.running():
                return method, searching.run_search(method, settings, own, resources)
        except NoWinnerError as error:  # a finding about that method; the others go on
            return method, str(error)

    endings = in_order(resources.executor, run_method, config.chosen_methods)
    outcomes = {method: ending for method, ending in endings if isinstance(ending, SearchResult)}
    failures = [ending for _, ending in endings if isinstance(ending, str)]
    if not outcomes:
        raise NoWinnerError(failures[0])
    manual, *winners = compare(next(iter(outcomes.values())).manual, *(o.fresh for o in outcomes.values()))
    evidence = dict(zip(outcomes, winners, strict=True))
    designer = resources.replies.client.name if config.uses_model else MUTATOR
    spent, confined = resources.pool.spent(), isolation(resources.pool.rules)
    result = {
        "format": FORMAT,
        "env": config.env,
        "designer": designer,
        "fresh_seeds": list(schedule.fresh_seeds),
        "final_steps": schedule.final_steps,
        "manual": manual.model_dump(),
        "methods": {method: searching.summary(outcomes[method], own) for method, own in evidence.items()},
        "without_winner": failures,
        "spent": spent,
    }
    folder.write("report.html", study_page(schedule, designer, confined, outcomes, failures, spent))
    folder.write_json("result.json", result)
    folder.set_headline(f"{config.env}: {'; '.join(standing(TITLES[m], own) for m, own in evidence.items())}")
