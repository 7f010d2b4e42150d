"""Proposers without a model. They show how much of a tutor's gain is the simulator's filtering."""

from collections.abc import Sequence

import numpy as np

from tercet_coach.grid.moves import Move, arrangements, free_substations, present
from tercet_coach.grid.situation import Situation
from tercet_coach.tutor.case import Case, Proposal, Proposer
from tercet_coach.tutor.text import nearby

MENU_SIZE, MENU_SCREENED = 6, 2
DRAWS = 100  # before giving up on a move that has not been tried


class RandomProposer:
    name = "random splits"

    def propose(self, case: Case) -> Proposal:
        substations = free_substations(case.situation.obs)
        return _first(_draw(case.situation, substations, case.random(len(case.attempts))), case)


class RuleProposer:
    name = "splits at the ends of the most loaded line"

    def propose(self, case: Case) -> Proposal:
        ends = case.situation.layout.joins[case.situation.obs.rho.argmax()].tolist()
        return _first(_draw(case.situation, ends, case.random(len(case.attempts))), case)


class ScreenProposer:
    name = "screening's best moves"

    def propose(self, case: Case) -> Proposal:
        ranked = sorted(case.situation.candidates, key=lambda candidate: candidate.worst)
        return _first([candidate.move for candidate in ranked], case)


class MenuProposer:
    name = "random picks from the menu"

    def propose(self, case: Case) -> Proposal:
        return _first(menu(case), case)


CONTROLS: dict[str, Proposer] = {
    "random": RandomProposer(),
    "rule": RuleProposer(),
    "screen": ScreenProposer(),
    "menu": MenuProposer(),
}


def menu(case: Case) -> list[Move]:
    """A few screened moves among random splits near the overload, shuffled, less those already tried."""
    situation, random = case.situation, case.random()
    unwanted = case.bad.move if case.bad else None
    screened = [candidate.move for candidate in situation.candidates[1:] if candidate.move != unwanted]
    near = nearby(situation.layout, [tuple(situation.layout.joins[situation.obs.rho.argmax()].tolist())])
    others = [move for move in _draw(situation, near, random) if move != unwanted]
    moves = list(dict.fromkeys(screened[:MENU_SCREENED] + others))[:MENU_SIZE]
    return [moves[at] for at in random.permutation(len(moves)) if moves[at] not in case.tried]


def _draw(situation: Situation, substations: Sequence[int], random: np.random.Generator) -> list[Move]:
    """Legal moves: a substation with even chances, and then one of its arrangements."""
    layout, obs = situation.layout, situation.obs
    free = [substation for substation in substations if not obs.time_before_cooldown_sub[substation]]
    moves = []
    for substation in random.choice(free, DRAWS).tolist() if free else []:
        rows = arrangements(layout, obs, substation)
        move = Move.of(layout, obs, substation, rows[random.integers(len(rows))])
        if move != present(layout, obs, substation):
            moves.append(move)
    return moves


def _first(moves: Sequence[Move], case: Case) -> Proposal:
    move = next((move for move in moves if move not in case.tried), None)
    return Proposal(move, "" if move else "no move is left to try")
