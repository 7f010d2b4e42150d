"""Which seeds and how many steps each stage of a search gets."""

from dataclasses import dataclass

from tercet_evolve.config import SearchConfig, SearchOptions
from tercet_evolve.program.source import Kind
from tercet_evolve.trial.records import Trial

SEEDS_PER_SEARCH = 1000
FIRST_FRESH_SEED = 500  # ten rungs use 55 seeds, so the search never comes near these
LONG = 4  # times the final steps


def seeds_of(options: SearchOptions, search_seed: int) -> list[int]:
    """All that one search trains on."""
    budget, fresh = options.budget, max(options.budget.fresh_seeds, options.long_seeds)
    own = *range(budget.rungs * (budget.rungs + 1) // 2), *range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + fresh)
    return [SEEDS_PER_SEARCH * search_seed + seed for seed in own]


@dataclass(frozen=True)
class Schedule:
    config: SearchConfig
    horizon: int
    baseline: str  # its source

    @property
    def final_steps(self) -> int:
        return self.config.final_steps or self.config.budget.steps * self.config.budget.rungs

    @property
    def fresh_seeds(self) -> range:
        return self._seeds(FIRST_FRESH_SEED, self.config.budget.fresh_seeds)

    @property
    def long_seeds(self) -> range:
        return self._seeds(FIRST_FRESH_SEED, self.config.long_seeds)

    def rung_seeds(self, rung: int) -> range:
        """Rung n has n seeds of its own, the same for every candidate: luck below earns nothing above."""
        return self._seeds(rung * (rung - 1) // 2, rung)

    def rung(self, source: str, rung: int) -> list[Trial]:
        config, steps = self.config, self.config.budget.steps * rung
        if config.evolves == "network":
            return [Trial(source, "network", steps, seed, config.episodes) for seed in self.rung_seeds(rung)]
        affordable = steps // self.horizon  # with nothing to train, its steps buy episodes
        episodes = max(config.episodes, affordable)
        return [Trial(source, "policy", 0, seed, episodes, config.images) for seed in self.rung_seeds(rung)]

    def proof(self, source: str, is_long: bool = False) -> list[Trial]:
        kind: Kind = "network" if source == self.baseline else self.config.evolves
        steps = self.final_steps * (LONG if is_long else 1) if kind == "network" else 0
        seeds = self.long_seeds if is_long else self.fresh_seeds
        return [Trial(source, kind, steps, seed, self.config.episodes) for seed in seeds]

    def _seeds(self, first: int, count: int) -> range:
        start = SEEDS_PER_SEARCH * self.config.seed + first
        return range(start, start + count)
