"""What each threat would leave, if it came now."""

from dataclasses import dataclass

import numpy as np

from tercet_coach.search.plans import Plan
from tercet_coach.search.state import BLACKOUT, State

MILD = 1.15  # with no split in use, an outage that loads no line above this is left until it comes
ALIKE = 0.1  # outages whose loadings differ by less, as those of lines in series do, count as one


@dataclass(frozen=True, eq=False)
class Exposure:
    """One threat, as it stands. Without a remedy, its outage is a blackout at once."""

    lines: list[int]  # the loss of any one has the same effect
    remedy: Plan | None

    @property
    def loading(self) -> float:
        """After the remedy. An outage that trips other lines at once counts as an overload too."""
        if not self.remedy:
            return BLACKOUT
        lost = self.remedy.before
        return max(self.remedy.after.loading, lost.loading / lost.protections.hard)


def severe_threats(state: State) -> list[list[int]]:
    """The threats that overload a line badly, with those that are alike together."""
    threats = np.flatnonzero(state.threats & state.solved.line_status)
    if not threats.size:
        return []
    outages, groups = state.outages, dict[int, list[int]]()
    mild = MILD if state.buses.max() == 1 else 1
    for line in threats[outages.worst[threats] > mild].tolist():
        alike = (
            first for first in groups if np.abs(outages.loading[first] - outages.loading[line]).max() < ALIKE
        )
        groups.setdefault(line if outages.islands[line] else next(alike, line), []).append(line)
    return [*groups.values()]
