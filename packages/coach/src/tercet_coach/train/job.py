"""`tercet coach train`: train, save the agent, and evaluate it with no tutor."""

import logging
from statistics import fmean
from time import monotonic
from typing import Any

from tercet_coach import store
from tercet_coach.agent import weights
from tercet_coach.agent.backbone import one_thread
from tercet_coach.agent.kinds import untrained
from tercet_coach.agent.operators import operator_of
from tercet_coach.agent.sac import Sac
from tercet_coach.config import TrainConfig
from tercet_coach.evaluate.episodes import headline, play
from tercet_coach.evaluate.score import challenge_of
from tercet_coach.evaluate.standings import standing
from tercet_coach.grid.rules import Rules
from tercet_coach.report.pages import train_page
from tercet_coach.train.checks import Checks
from tercet_coach.train.coevolution.rounds import Coevolution, exam_scenarios
from tercet_coach.train.loop import Trainer
from tercet_coach.train.progress import Progress
from tercet_coach.train.split import Split, open_split
from tercet_coach.tutor.model import open_model
from tercet_coach.tutor.tutor import Tutor
from tercet_core import RunFolder
from tercet_core.jobs import Run

logger = logging.getLogger("tercet.coach")

SAVE_EVERY_S = 10  # and never for more than a tenth of the time
REPORTS = 10


def train(config: TrainConfig, run: Run) -> RunFolder:
    if config.tutor == "llm":
        open_model(config, None)
    with open_split(config) as split:
        grid, test_grid = split.training.grid, split.evaluation.grid
        if config.coevolve:
            exam_scenarios(split.training.scenarios)  # refuses too few before a folder is claimed
        folder = run.claim(config, [config.seed])
        with folder.running(), one_thread():
            progress, tutor, coevolution = _learn(config, split, folder)
            folder.write(weights.FILE, weights.dump(progress.sac.backbone))
            simulate = config.simulate if config.backbone == "screened" else 0
            agent = operator_of(progress.sac.backbone, test_grid.env.action_space, simulate)
            challenge = challenge_of(test_grid.env) if config.score else None
            episodes = play(
                test_grid,
                agent,
                split.evaluation.scenarios * config.eval_passes,
                config.first_eval_seed,
                config.max_steps,
                challenge,
            )
            result = {
                "env": config.env,
                **standing(list(episodes)),
                "challenge": challenge and challenge.card,
                "held_out": split.is_held_out,
                "simulate": simulate,
                "max_steps": config.max_steps,
                "training": _training(config, progress, tutor, folder),
                "coevolution": coevolution.summary() if coevolution else None,
            }
            page = train_page(config, result, grid.layout, progress.records.corrections)
            seen = "" if split.is_held_out else " that it trained on"
            store.conclude(folder, result, page, headline(result) + seen)
    return folder


def _learn(
    config: TrainConfig, split: Split, folder: RunFolder
) -> tuple[Progress, Tutor | None, Coevolution | None]:
    grid, scenarios = split.training.grid, split.training.scenarios
    rules = Rules(grid.layout, config.danger)
    backbone = untrained(config.backbone, rules, config.shortlist, config.seed)
    progress = Progress(Sac(backbone, config.learning_rate, config.entropy))
    progress.restore(folder)
    checks = Checks(config, split.evaluation, progress)
    tutor = None
    if config.tutor != "none":
        tutor = Tutor(config, backbone, progress.replay, progress.records, folder.path / "calls.jsonl")
    logger.info("Tutor: %s.", tutor.actor.proposer.name if tutor else "none")
    if progress.samples:
        sizes = progress.samples, len(progress.replay.own), len(progress.replay.tutored)
        logger.info("Resuming at %d decisions, with %d transitions of its own and %d tutored.", *sizes)
    coevolution = None
    if tutor and config.coevolve:
        coevolution = Coevolution(config, grid, rules, scenarios, tutor, progress, folder)
        coevolution.catch_up()
    save_at, reported = 0.0, progress.samples
    for _ in Trainer(config, grid, rules, scenarios, progress, tutor).episodes():
        checks.catch_up()
        if (began := monotonic()) >= save_at:
            progress.save(folder)
            save_at = monotonic() + max(SAVE_EVERY_S, 10 * (monotonic() - began))
        if progress.samples - reported >= config.steps / REPORTS:
            _report(progress, reported, config.steps)
            reported = progress.samples
        if coevolution:
            coevolution.catch_up()
    if tutor:
        tutor.close()
    progress.save(folder)
    return progress, tutor, coevolution


def _report(progress: Progress, since: int, steps: int) -> None:
    logger.info(
        "%d of %d decisions: mean reward %.3f, %d corrections confirmed.",
        progress.samples,
        steps,
        fmean(progress.rewards[since:]),
        progress.records.counts["confirmed"],
        extra={"progress": progress.samples / steps},
    )


def _training(
    config: TrainConfig, progress: Progress, tutor: Tutor | None, folder: RunFolder
) -> dict[str, Any]:
    counted: tuple[str, ...] = (
        "lessons",
        "skipped",
        "proposals",
        "confirmed",
        "simulations",
        "reviews",
        "ungraded",
    )
    counted += ("tuning_simulations",) * config.coevolve
    name = tutor.actor.proposer.name if tutor else None
    if config.coevolve and config.tuning_rounds:  # its name is by now that of one round's adapter
        name = f"{config.model}, fine-tuned as it coached"
    return {
        "backbone": config.backbone,
        "moves": progress.sac.backbone.learnt_moves,
        "tutor": name,
        "guidance": config.guidance,
        "samples": progress.samples,
        "environment_steps": progress.environment_steps,
        **{count: progress.records.counts[count] for count in counted},
        "adjustments": len(progress.records.adjustments),
        "llm_calls": store.count_calls(folder),
        "mean_reward": fmean(progress.rewards),
        "episodes": progress.episodes,
        "curve": progress.curve,
    }
