"""A language model as proposer. It writes a move, or picks one from a menu."""

import logging
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np

from tercet_coach.config import Form, PromptOptions
from tercet_coach.grid.moves import Move
from tercet_coach.grid.simulation import MoveResult
from tercet_coach.tutor.case import Attempt, Case, Proposal
from tercet_coach.tutor.controls import menu
from tercet_coach.tutor.text import facts, move_text, parse_move
from tercet_llm import BadReplyError, Client, IncompleteReplyError, Message, Prompts

logger = logging.getLogger("tercet.coach")

PROMPTS = Path(__file__).with_name("prompts")
SHOWN_ESTIMATES = 8


class Model:
    """A client with coach's prompts. `client` may be replaced between calls."""

    def __init__(self, client: Client, options: PromptOptions) -> None:
        self.client, self.options = client, options
        self.form: Form = options.form or ("choice" if client.can_choose else "text")
        self._prompts = Prompts(PROMPTS, options.prompts)

    def prompt(self, system: str, user: str, **variables: Any) -> list[Message]:
        return [
            Message(role="system", content=self._prompts.render(system, **variables)),
            Message(role="user", content=self._prompts.render(user, **variables)),
        ]

    def pick(self, prompt: list[Message], choices: list[str], label: str) -> str:
        """By scoring each choice where the model allows it, and otherwise from its reply's last word."""
        if self.client.can_choose:
            return choices[int(np.argmax(self.client.choose(prompt, choices, label=label)))]
        word = self.client.text(prompt, label=label).split()[-1].strip("*`.()")
        if word not in choices:
            raise BadReplyError(f"the reply must end with one of {', '.join(choices)}")
        return word


def tell_if_incomplete(error: BadReplyError) -> None:
    """It counts against the model as any bad reply does, though the cause may be the user's to mend."""
    if isinstance(error, IncompleteReplyError):
        logger.warning("%s", error)


def open_model(options: PromptOptions, log: Path | None) -> Model:
    """Raises at once if the prompts' folder or a replay's file is missing."""
    return Model(Client(options, log), options)


class ModelProposer:
    """With `cites`, a reply is "93% C" and not "C". A small model learns to copy a low figure far sooner."""

    def __init__(self, model: Model, cites: bool = False) -> None:
        self._model, self._cites = model, cites

    @property
    def name(self) -> str:
        return self._model.client.name

    def propose(self, case: Case) -> Proposal:
        try:
            return self._choose(case) if self._model.form == "choice" else self._write(case)
        except BadReplyError as error:
            tell_if_incomplete(error)
            return Proposal(None, error.problem)

    def question(self, case: Case, moves: Sequence[Move]) -> tuple[list[Message], dict[str, Move]]:
        """The prompt for a menu, and the move that each reply stands for."""
        layout, screen = case.situation.layout, case.situation.screen
        options, replies = [], {}
        for letter, move in zip(ascii_uppercase, moves, strict=False):
            estimate = screen.estimate(move)
            percent = None if estimate.islands else round(100 * estimate.worst)
            options.append({"letter": letter, "move": move_text(layout, move), "percent": percent})
            cited = "blackout" if percent is None else f"{percent}%"
            replies[f"{cited} {letter}" if self._cites else letter] = move
        variables = {"options": options, "cites": self._cites, **self._variables(case)}
        return self._model.prompt("chooser.md", "menu.md", **variables), replies

    def _write(self, case: Case) -> Proposal:
        situation = case.situation
        estimates = [
            {"move": move_text(situation.layout, estimate.move), "percent": round(100 * estimate.worst)}
            for estimate in sorted(situation.candidates, key=lambda c: c.worst)[:SHOWN_ESTIMATES]
        ]
        prompt = self._model.prompt("actor.md", "overload.md", estimates=estimates, **self._variables(case))
        reply = self._model.client.text(prompt, label="actor")
        try:
            return Proposal(parse_move(situation.layout, situation.obs, reply), "", prompt, reply)
        except ValueError as error:
            return Proposal(None, str(error), prompt, reply)

    def _choose(self, case: Case) -> Proposal:
        if not (moves := menu(case)):
            return Proposal(None, "no move is left to try")
        prompt, replies = self.question(case, moves)
        reply = self._model.pick(prompt, list(replies), "actor")
        return Proposal(replies[reply], "", prompt, reply, list(replies))

    def _variables(self, case: Case) -> dict[str, Any]:
        situation, options = case.situation, self._model.options
        return {
            "grid": facts(situation.layout, situation.obs),
            "assist": options.assist,
            "bad": _result(case, case.bad) if case.bad else None,
            "attempts": [_feedback(case, attempt) for attempt in case.attempts],
        }


def _feedback(case: Case, attempt: Attempt) -> str:
    if attempt.outcome:
        return _result(case, attempt.outcome)
    move = attempt.proposal.move
    return f"{move_text(case.situation.layout, move) if move else 'no move'} -> refused: {attempt.objection}"


def _result(case: Case, outcome: MoveResult) -> str:
    move = move_text(case.situation.layout, outcome.move)
    if outcome.after is None:
        return f"{move} -> blackout: a part is cut off, or the power flow diverges"
    return f"{move} -> L{outcome.after.rho.argmax()} at {outcome.loading:.0%}"
