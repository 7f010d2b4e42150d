"""A study as a run. Its searches go at once, so that some train while others wait for the model."""

import shutil
from pathlib import Path

from tercet_core import Executor, RunFolder
from tercet_evolve import runs
from tercet_evolve.config import Method, StudyConfig
from tercet_evolve.report.pages import study_page
from tercet_evolve.search import job as searching
from tercet_evolve.search.evidence import weigh
from tercet_evolve.search.loop import Outcome
from tercet_evolve.search.schedule import Schedule
from tercet_evolve.search.steps import in_order
from tercet_evolve.study.methods import search_config
from tercet_evolve.trial.records import Rules


def study(config: StudyConfig, executor: Executor | None = None) -> RunFolder:
    rules = runs.admit(config, Path.cwd())
    folder = runs.claim(config, "evolve-study", _schedule(config, rules).seeds, rules.folder)
    _study(config, rules, folder, executor)
    return folder


def resume_study(folder: RunFolder) -> None:
    config, home = runs.recall(folder, StudyConfig)
    _study(config, runs.admit(config, home), folder, None)


def _study(config: StudyConfig, rules: Rules, folder: RunFolder, executor: Executor | None) -> None:
    schedule = _schedule(config, rules)
    with runs.holding(folder), searching.open_lab(config, rules, folder, executor) as lab:

        def run_method(method: Method) -> Outcome:
            own = RunFolder(folder.path / method)
            settings = search_config(config, method, own.path)
            record = own.path / "run.json"
            if not (record.exists() and record.stat().st_size):
                shutil.rmtree(own.path, ignore_errors=True)  # a kill may have left it half claimed
                runs.claim(settings, searching.KIND, schedule.seeds, rules.folder)
            with runs.holding(own):
                return searching.run_search(method, settings, own, lab)

        methods = config.chosen_methods
        outcomes = dict(zip(methods, in_order(lab.executor, run_method, methods), strict=True))
        designer = lab.client.name if config.uses_model else searching.MUTATOR
        result = {
            "env": config.env,
            "designer": designer,
            "fresh_seeds": list(schedule.fresh_seeds),
            "final_steps": schedule.final_steps,
            "manual": weigh(outcomes[methods[0]].manual).model_dump(),
            "methods": {method: searching.summary(outcome) for method, outcome in outcomes.items()},
            "spent": lab.pool.spent(),
        }
        folder.write(
            "report.html", study_page(schedule, designer, runs.isolation(rules), outcomes, lab.pool.spent())
        )
        folder.write_json("result.json", result)


def _schedule(config: StudyConfig, rules: Rules) -> Schedule:
    return Schedule(search_config(config, "mutate", Path()), rules.task.horizon)
