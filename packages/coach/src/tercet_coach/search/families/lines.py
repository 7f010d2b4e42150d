"""Opening a line to steer power away from another, and closing lines again."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tercet_coach.grid.moves import Bools
from tercet_coach.grid.wiring import Ints
from tercet_coach.search.families.family import Family
from tercet_coach.search.state import State, opening, strain

KEYS = ("set_bus", "set_line_status", "change_line_status")


class Lines(Family):
    name, keys, switches, tried = "lines", KEYS, "line", 4

    def remedies(self, state: State, substations: Bools, lines: Bools) -> Iterator[Ints]:
        if not (lines := lines & state.solved.line_status).any():
            return
        candidates = np.flatnonzero(lines & ~state.outages.islands)
        self.screened += len(candidates)
        strains = strain(state.outages.loading[candidates] * state.urgency)
        helping = (strains < strain(state.solved.rho * state.urgency)).sum()
        for line in candidates[np.argsort(strains)][:helping].tolist():
            yield opening(self.layout, [line])


class Reconnections(Family):
    """Every agent has these: an attack, maintenance or a trip leaves a line open until it is closed."""

    name, keys, switches, tried = "reconnections", KEYS, "line", 16

    def remedies(self, state: State, substations: Bools, lines: Bools) -> Iterator[Ints]:
        """To each bus in use at either end."""
        layout = self.layout
        for line in np.flatnonzero(lines & ~state.solved.line_status).tolist():
            live = [{*state.buses[layout.elements(s)].tolist()} - {-1} for s in layout.joins[line]]
            for buses in product(*(sorted(own) or [1] for own in live)):
                setting = np.zeros(len(layout.kind), dtype=int)
                setting[layout.ends[[line, line + layout.n_lines]]] = buses
                yield setting

    def restorations(self, state: State) -> Iterator[Ints]:
        return self.remedies(state, state.substation_cooldown == 0, state.line_cooldown == 0)
