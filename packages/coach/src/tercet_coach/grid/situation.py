"""An observation, with screening's estimates for whoever asks for them."""

from dataclasses import dataclass
from functools import cached_property

from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import WAIT
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.screening import Estimate, Screen


@dataclass(frozen=True, eq=False)
class Situation:
    rules: Rules
    obs: BaseObservation
    shortlist: int

    @property
    def layout(self) -> Layout:
        return self.rules.layout

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.layout, self.obs)

    @cached_property
    def candidates(self) -> list[Estimate]:
        """Waiting, then the shortlist. Only waiting where there is nothing to decide."""
        moves = self.screen.shortlist(self.shortlist) if self.rules.must_decide(self.obs) else []
        return [self.screen.estimate(WAIT), *moves]

    @property
    def screened(self) -> int:
        """The moves that were ranked to find the candidates."""
        return self.screen.screened if self.candidates else 0
