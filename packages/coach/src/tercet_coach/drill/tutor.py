"""A model's remedy, from every family, for a drill that the search lost. The drill is then played again."""

import logging
from functools import partial
from typing import Any, NotRequired

import numpy as np
from grid2op.Observation import BaseObservation
from typing_extensions import TypedDict  # pydantic takes no other before Python 3.12

from tercet_coach.drill.orders import action_in
from tercet_coach.drill.outage import Outage, Step
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import split_substations
from tercet_coach.search.plans import Plan
from tercet_coach.search.remedies import setting_between
from tercet_coach.tutor.model import Model, tell_if_incomplete
from tercet_coach.tutor.text import ACTION, facts
from tercet_llm import BadReplyError, BudgetError

logger = logging.getLogger("tercet.coach")

HOPELESS = 1.15  # a loading that the search's remedy leaves; beyond it, only earlier prevention would do
SHOWN_STEPS = 8  # half from an attempt's start, and half from its end


class Attempt(TypedDict):
    orders: list[str]
    outcome: list[str]


class Lesson(TypedDict):
    step: int
    line: int
    proposer: str
    remedy: list[int] | None  # the topology that a confirmed proposal led to; None if none was confirmed
    attempts: list[Attempt]
    waiting_saves: bool  # any change may save a drill by luck, so waiting for a step is tried as a control
    prompt: NotRequired[list[Any]]  # these two only of a confirmed proposal
    reply: NotRequired[str]


class RemedyTutor:
    def __init__(self, model: Model, layout: Layout, rounds: int) -> None:
        self._model, self._layout, self._rounds = model, layout, rounds
        self.name, self._is_capped = model.client.name, False

    def may_help(self, remedy: Plan, played: list[Step]) -> bool:
        return remedy.after.loading < HOPELESS and played[0].after is not None and not self._is_capped

    def lesson(self, outage: Outage, lost: list[Step]) -> Lesson:
        since = _fatal_overload(lost)
        attempts: list[Attempt] = []
        lesson = Lesson(
            step=int(outage.env.nb_time_step),
            line=outage.line,
            proposer=self.name,
            remedy=None,
            attempts=attempts,
            waiting_saves=self._played(outage, ["wait"], since)[-1].after is not None,
        )
        steps = max(int(outage.env.parameters.NB_TIMESTEP_OVERFLOW_ALLOWED), 1)
        variables = self._variables(outage, lost[since:], since) | {"steps": steps, "failures": attempts}
        for _ in range(self._rounds):
            prompt, orders = self._model.prompt("remedy.md", "drill.md", **variables), []
            try:
                reply = self._model.client.text(prompt, label="remedy")
                if not 0 < len(orders := [line.strip() for line in ACTION.findall(reply)]) <= steps:
                    raise ValueError(f"the reply must have 1 to {steps} ACTION lines")
                played = self._played(outage, orders, since)
            except BudgetError as error:
                logger.warning("%s The drills go on without the tutor.", error)
                self._is_capped = True
                break
            except BadReplyError as error:
                tell_if_incomplete(error)
                attempts.append({"orders": orders, "outcome": [f"refused: {error.problem}"]})
            except ValueError as error:
                attempts.append({"orders": orders, "outcome": [f"refused: {error}"]})
            else:
                attempts.append({"orders": orders, "outcome": _timeline(played[since:])})
                if played[-1].after is not None:
                    remedy = self._setting(played[0].after, played[: since + len(orders) + 1][-1].after)
                    return lesson | {"remedy": remedy, "prompt": prompt, "reply": reply}
        return lesson

    def _played(self, outage: Outage, orders: list[str], since: int) -> list[Step]:
        space = outage.env.action_space
        return outage.played([partial(action_in, self._layout, space, order) for order in orders], since)

    def _setting(self, before: BaseObservation, after: BaseObservation) -> list[int]:
        split = split_substations(self._layout, after)
        return [*map(int, setting_between(self._layout, before.topo_vect, after.topo_vect, split))]

    def _variables(self, outage: Outage, lost: list[Step], since: int) -> dict[str, Any]:
        obs = lost[0].after
        assert obs is not None
        generators = zip(
            obs.gen_to_subid,
            obs.gen_p,
            obs.gen_pmax,
            obs.gen_max_ramp_up,
            obs.gen_redispatchable,
            strict=True,
        )
        stores = zip(obs.storage_to_subid, obs.storage_charge, obs.storage_max_p_prod, strict=True)
        return {
            "grid": facts(self._layout, obs),
            "line": outage.line,
            "hours": round((outage.steps - since) * float(obs.delta_time) / 60, 1),
            "time": f"{obs.hour_of_day:02}:{obs.minute_of_hour:02}",
            "families": outage.agent.families,
            "generators": [[*map(float, row)] for row in generators],
            "stores": [[*map(float, row)] for row in stores],
            "timeline": _timeline(lost),
            **{"assist": False, "bad": None, "attempts": []},  # of the overload's own template
        }


def _fatal_overload(lost: list[Step]) -> int:
    """The step since which some line has been overloaded, or else the last before the blackout."""
    calm = [at for at, step in enumerate(lost) if step.after is not None and step.after.rho.max() < 1]
    return min(calm[-1] + 1 if calm else 0, len(lost) - 2)


def _timeline(played: list[Step]) -> list[str]:
    rows = [
        f"step {at}: {step.plan} -> {_state(step.after)}"
        for at, step in enumerate(played)
        if at and step.plan
    ]
    half = SHOWN_STEPS // 2
    rows = rows if len(rows) <= SHOWN_STEPS else [*rows[:half], "...", *rows[-half:]]
    return [
        *rows,
        "The grid survived." if played[-1].after is not None else f"Blackout at step {len(played) - 1}.",
    ]


def _state(obs: BaseObservation | None) -> str:
    if obs is None:
        return "blackout"
    loaded = ", ".join(f"L{line} {obs.rho[line]:.0%}" for line in np.argsort(-obs.rho)[:3])
    return f"{loaded}; out: {' '.join(f'L{line}' for line in np.flatnonzero(~obs.line_status))}"
