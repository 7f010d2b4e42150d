"""A study as a run. Its searches go at once, so that some train while others wait for the model."""

from pathlib import Path

from tercet_core import Executor, RunFolder
from tercet_core.cluster import connect
from tercet_core.runs import reclaim
from tercet_evolve import runs
from tercet_evolve.config import Method, StudyConfig
from tercet_evolve.designer.mutator import MUTATOR
from tercet_evolve.report.pages import study_page
from tercet_evolve.report.text import standing
from tercet_evolve.search import job as searching
from tercet_evolve.search.evidence import compare
from tercet_evolve.search.loop import NoWinnerError, Outcome
from tercet_evolve.search.schedule import Schedule
from tercet_evolve.search.steps import in_order
from tercet_evolve.store import FORMAT
from tercet_evolve.study.methods import TITLES, search_config


def study(config: StudyConfig, executor: Executor | None, folder: RunFolder | None) -> RunFolder:
    rules = runs.admit(config)
    schedule = Schedule(search_config(config, "mutate", Path()), rules.task.horizon)
    with connect(config.cluster) as cluster:
        folder = folder or runs.claim(config, "evolve-study", schedule.seeds)
        with searching.open_lab(config, rules, folder, executor, cluster) as lab:
            _study(config, schedule, folder, lab)
    return folder


def _study(config: StudyConfig, schedule: Schedule, folder: RunFolder, lab: searching.Lab) -> None:
    def run_method(method: Method) -> tuple[Method, Outcome | str]:
        settings = search_config(config, method, folder.path / method)
        own = reclaim(folder.path / method) or runs.claim(settings, searching.KIND, schedule.seeds)
        try:
            with own.running():
                return method, searching.run_search(method, settings, own, lab)
        except NoWinnerError as error:  # a finding about that method; the others go on
            return method, str(error)

    endings = in_order(lab.executor, run_method, config.chosen_methods)
    outcomes = {method: ending for method, ending in endings if isinstance(ending, Outcome)}
    failures = [ending for _, ending in endings if isinstance(ending, str)]
    if not outcomes:
        raise NoWinnerError(failures[0])
    manual, *winners = compare(next(iter(outcomes.values())).manual, *(o.fresh for o in outcomes.values()))
    evidence = dict(zip(outcomes, winners, strict=True))
    designer = lab.replies.client.name if config.uses_model else MUTATOR
    spent, isolation = lab.pool.spent(), runs.isolation(lab.pool.rules)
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
    folder.write("report.html", study_page(schedule, designer, isolation, outcomes, failures, spent))
    folder.write_json("result.json", result)
    folder.set_headline(f"{config.env}: {'; '.join(standing(TITLES[m], own) for m, own in evidence.items())}")
