"""What the search takes a threat to cost. These figures were set by hand, and `learnt/` has the others."""

from collections.abc import Mapping, Sequence

from grid2op.Observation import BaseObservation

from tercet_coach.grid.moves import Bools
from tercet_coach.grid.wiring import Ints
from tercet_coach.search.exposure import Exposure
from tercet_coach.search.plans import Plan, safest_plan
from tercet_coach.search.program import Limit

# Four levels of the loading that is left after an outage and its remedy:
AMPLE = 0.9  # below this, the remedy is not revised
LIMIT = 0.92  # above this, power is moved, or a split is made early
SHORT = 0.96  # above this, the remedy falls short, and decisions and revisions come more often
GRAVE = 1.04  # above this, moving power is worth much more
WEIGHT, GRAVE_WEIGHT = 4e3, 2e4  # in the linear program, of a loading above LIMIT and above GRAVE


class Pricing:
    """Every threat counts the same, at every hour. `caution` scales the power that is moved against them."""

    origin = "no training and no language model"
    period = 16  # steps for each revision of a remedy, on average
    remedies: Mapping[int, Sequence[Ints]] = {}  # that are known beforehand, for the loss of each line

    def __init__(self, caution: float = 1.0) -> None:
        self.caution = caution

    def reset(self) -> None:
        """Before each episode."""

    def observe(self, obs: BaseObservation) -> None:
        """At every step."""

    def worth_guarding(self, threats: Bools) -> Bools:
        return threats

    def best(self, remedies: Sequence[Plan]) -> Plan:
        return safest_plan(remedies)

    def shortfall(self, exposures: Sequence[Exposure]) -> float:
        """How far the remedies fall short, over all the threats. Each unit is worth WEIGHT MW."""
        return sum(max(exposure.loading - AMPLE, 0) for exposure in exposures)

    def is_short(self, exposure: Exposure) -> bool:
        return exposure.loading > SHORT

    def limits(self, lines: list[int], remedy: Plan) -> list[Limit]:
        """On the grid as this remedy leaves it, after the loss of one of these lines."""
        weights = {LIMIT: WEIGHT, GRAVE: GRAVE_WEIGHT}
        return [Limit(remedy.after, loading, self.caution * weight) for loading, weight in weights.items()]
