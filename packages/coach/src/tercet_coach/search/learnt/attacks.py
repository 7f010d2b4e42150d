"""When an opponent attacks, and which line, as counted in the episodes of training.

An opponent with a budget attacks about once in a period. After n attacks its lag is step / period − n, and
the rate of attacks is counted in a few bands of that lag. One with no such rhythm has one rate in all.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation
from grid2op.Parameters import Parameters
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from scipy.special import xlogy

from tercet_coach.grid.layout import Floats

LAGS = (0, 0.25, 0.5, 0.75)  # between the bands, in periods
BANDS = len(LAGS) + 1
PRIOR = 0.5  # attacks that are added to each band and each line, so that none is taken for safe
Seen = list[tuple[int, int]]  # each attack's step and line


def opponent_of(env: Environment) -> str:
    """What decides when it attacks."""
    settings = env.get_kwargs(with_backend=False, with_chronics_handler=False)
    limits = ("init_budget", "budget_per_ts", "attack_cooldown", "attack_duration")
    figures = ", ".join(f"{name} {settings[f'opponent_{name}']:.4g}" for name in limits)
    return f"{settings['opponent_class'].__name__} ({figures})"


class Watch:
    """Tells an attack from a trip, a switching or maintenance, by how long the line must stay out."""

    def __init__(self, parameters: Parameters) -> None:
        self._longest = max(parameters.NB_TIMESTEP_COOLDOWN_LINE, parameters.NB_TIMESTEP_RECONNECTION)
        self._was_held: Any = False
        self.seen: Seen = []

    def observe(self, obs: BaseObservation) -> None:
        is_held = obs.time_before_cooldown_line > self._longest
        is_attacked = (is_held > self._was_held) & (obs.time_next_maintenance != 0)
        self.seen += [(int(obs.current_step), int(line)) for line in np.flatnonzero(is_attacked)]
        self._was_held = is_held


class Attacks(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    period: PositiveInt | None  # in steps; None if no rhythm was found
    longest: NonNegativeInt  # episode; beyond that many steps, an error in the period would have added up
    rates: Annotated[list[NonNegativeFloat], Field(min_length=BANDS, max_length=BANDS)]  # for each step
    counts: list[NonNegativeFloat]  # on each line

    @classmethod
    def fitted(cls, episodes: Sequence[tuple[int, Seen]], n_lines: int) -> Self:
        """From each episode's length and attacks. A period must earn its place by Schwarz's criterion."""
        counts = np.bincount([line for _, seen in episodes for _, line in seen], minlength=n_lines)
        attacks = [np.bincount([step for step, _ in seen], minlength=length + 1) for length, seen in episodes]
        steps = np.concatenate([np.arange(len(own)) for own in attacks])
        before, hits = np.concatenate([own.cumsum() - own for own in attacks]), np.concatenate(attacks)
        total = int(counts.sum())
        mean = (total + PRIOR) / len(steps)
        best = cls(period=None, longest=int(steps.max()), rates=[mean] * BANDS, counts=counts.tolist())
        periods = range(max(round(0.5 / mean), 1), round(1.5 / mean)) if total else range(0)
        most = xlogy(total, mean) - total + np.log(len(periods) + 1) + BANDS / 2 * np.log(total + 1)
        for period in periods:
            bands = np.digitize(steps / period - before, LAGS)
            hit, passed = np.bincount(bands, hits, BANDS), np.bincount(bands, minlength=BANDS)
            rates = (hit + PRIOR) / (passed + PRIOR / mean)
            if (likelihood := (xlogy(hit, rates) - passed * rates).sum()) > most:
                best, most = best.model_copy(update={"period": period, "rates": rates.tolist()}), likelihood
        return best

    def rate(self, step: int, so_far: int) -> float:
        if not self.period:
            return self.rates[0]
        return (
            self.rates[np.digitize(step / self.period - so_far, LAGS)]
            if step <= self.longest
            else 1 / self.period
        )

    def shares(self, is_threat: np.ndarray) -> Floats:
        """Of the next attack, for each line."""
        odds = (np.array(self.counts) + PRIOR) * is_threat
        return np.asarray(odds / max(odds.sum(), PRIOR))
