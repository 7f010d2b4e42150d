"""Its moves are each state's shortlist."""

from collections.abc import Sequence

import torch

from tercet_coach.agent.backbone import Backbone, State, stacked
from tercet_coach.agent.screened.network import Batch, GraphNetwork
from tercet_coach.agent.screened.state import state_with
from tercet_coach.grid.moves import Move
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.situation import Situation


class Screened(Backbone):
    name = "screened"
    rules: Rules

    def __init__(self, rules: Rules, shortlist: int) -> None:
        self.rules, self.shortlist, self.network = rules, shortlist, GraphNetwork(rules.layout)

    def state(self, situation: Situation) -> State:
        return state_with(situation, situation.candidates)

    def move(self, situation: Situation, choice: int) -> Move:
        return situation.candidates[choice].move

    def adopt(self, situation: Situation, move: Move) -> tuple[State, int]:
        """A move from outside the shortlist is a choice in this one state only."""
        moves = [candidate.move for candidate in situation.candidates]
        if move in moves:
            return self.state(situation), moves.index(move)
        return state_with(situation, [*situation.candidates, situation.screen.estimate(move)]), len(moves)

    def batch(self, states: Sequence[State]) -> Batch:
        lines, substations, moves, places, is_legal = map(torch.from_numpy, stacked(states))
        return Batch(lines.float(), substations.float(), moves.float(), places.long(), is_legal)
