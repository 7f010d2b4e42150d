"""A lesson as plain data: a line of `corrections.jsonl`, from which a report can draw it."""

from typing import Any

import numpy as np
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import split_substations
from tercet_coach.grid.simulation import MoveResult
from tercet_coach.tutor.actor import Actor, Lesson
from tercet_coach.tutor.text import move_text


def record(actor: Actor, lesson: Lesson, scenario: str) -> dict[str, Any] | None:
    """None unless the lesson ended in a move that was simulated."""
    case, accepted = lesson.case, lesson.accepted
    if not (accepted and accepted.outcome and case.bad):
        return None
    layout, obs = case.situation.layout, case.situation.obs

    def result(outcome: MoveResult) -> dict[str, Any]:
        return {
            "move": move_text(layout, outcome.move),
            "reward": outcome.reward(actor.danger),
            "grid": None if outcome.after is None else _picture(layout, outcome.after),
        }

    return {
        "scenario": scenario,
        "step": int(obs.current_step),
        "proposer": actor.proposer.name,
        "round": len(case.attempts),
        "confirmed": actor.improves(accepted.outcome, case.bad),
        "prompt": accepted.proposal.prompt,
        "reply": accepted.proposal.reply,
        "choices": accepted.proposal.choices,
        "before": _picture(layout, obs),
        "bad": result(case.bad),
        "better": result(accepted.outcome),
    }


def _picture(layout: Layout, obs: BaseObservation) -> dict[str, Any]:
    return {
        "percent": np.round(100 * obs.rho).astype(int).tolist(),
        "out": np.flatnonzero(~obs.line_status).tolist(),
        "split": split_substations(layout, obs),
    }
