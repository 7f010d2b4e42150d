"""The search agent plays a scenario, and now and then one of the threats that it sees is tried."""

from dataclasses import dataclass, field

import numpy as np

from tercet_coach.config import DrillConfig
from tercet_coach.drill.outage import Outage
from tercet_coach.drill.tutor import Lesson, RemedyTutor
from tercet_coach.grid.environment import Grid
from tercet_coach.search.agent import SearchAgent
from tercet_coach.search.learnt.attacks import Seen, Watch
from tercet_coach.search.learnt.blackouts import features
from tercet_coach.search.pricing import Pricing
from tercet_coach.search.remedies import setting_of

# At its usual caution the agent nearly always survives, and would not learn what that caution buys.
CAUTIONS = (0.03, 0.2, 1.0)
WORST_SHARE = 0.6  # of the drills try the worst threat, and so on


@dataclass(frozen=True)
class Drill:
    step: int
    line: int
    alike: list[int]  # the lines whose loss is much the same, itself included
    features: dict[str, float]
    blackout: bool
    remedy: list[int]  # the setting that was planned
    injections: dict[str, list[float]]


@dataclass
class Episode:
    scenario: str
    seed: int
    caution: float
    steps: int = 0
    attacks: Seen = field(default_factory=list)
    drills: list[Drill] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)


def play(config: DrillConfig, grid: Grid, number: int, tutor: RemedyTutor | None, lessons: int) -> Episode:
    """Each pass over the scenarios gives each of them another caution. The tutor may give `lessons`."""
    turn, at = divmod(number, len(grid.scenarios))
    episode = Episode(grid.scenarios[at], config.seed + number, CAUTIONS[(turn + at) % len(CAUTIONS)])
    env, obs = grid.env, grid.reset(episode.scenario, episode.seed)
    agent = SearchAgent(env, danger=config.danger, pricing=Pricing(episode.caution))
    random, watch, due = np.random.default_rng(episode.seed), Watch(env.parameters), 0
    episode.attacks = watch.seen
    for step in range(1, min(int(obs.max_step), config.max_steps or int(obs.max_step)) + 1):
        obs, _, done, _ = env.step(agent.act(obs))
        if done:
            break
        episode.steps = step
        watch.observe(obs)
        remedies = [(exposure.lines, exposure.remedy) for exposure in agent.exposures if exposure.remedy]
        if agent.plan and remedies and due <= step < obs.max_step - config.horizon:
            lines, remedy = remedies[(random.geometric(WORST_SHARE) - 1) % len(remedies)]
            line, due = int(random.choice(lines)), step + config.every
            outage = Outage(env, agent, line, config.horizon)
            played = outage.played()
            is_lost = played[-1].after is None
            injections = {name: own.tolist() for name, own in vars(remedy.before.solved.injections).items()}
            episode.drills.append(
                Drill(
                    step,
                    line,
                    lines,
                    features(remedy, obs, lines[0]),
                    is_lost,
                    setting_of(remedy).tolist(),
                    injections,
                )
            )
            if is_lost and tutor and len(episode.lessons) < lessons and tutor.may_help(remedy, played):
                episode.lessons.append(tutor.lesson(outage, played))
    return episode
