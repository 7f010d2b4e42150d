"""One outage on a copy of the environment, met by a copy of the agent."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from grid2op.Action import BaseAction
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.evaluate.blackout import is_blackout, is_refused
from tercet_coach.search.agent import SearchAgent

Order = Callable[[BaseObservation], BaseAction]


class Step(NamedTuple):
    plan: str  # empty where the agent decided nothing
    after: BaseObservation | None  # None for a blackout


@dataclass(frozen=True)
class Outage:
    env: Environment
    agent: SearchAgent
    line: int
    steps: int  # that it lasts

    def played(self, orders: Sequence[Order] = (), since: int = 0) -> list[Step]:
        """Step 0 is the outage's own. The `orders` stand in for the agent's actions after step `since`.

        A ValueError says which of them the environment refused.
        """
        agent, obs, played = self.agent.fork(), self.env.current_obs, []
        with self._struck() as env:
            for at in range(self.steps):
                action = agent.act(obs)
                if is_ordered := 0 < at - since <= len(orders):
                    action = orders[at - since - 1](obs)
                elif not at:  # setting a bus for the line would close it again
                    action = env.action_space({})
                obs, _, done, info = env.step(action)
                if is_ordered and is_refused(info):
                    raise ValueError(
                        f"your step {at - since} breaks a rule: a cooldown, a ramp, or too many switchings"
                    )
                plan = f"your step {at - since}" if is_ordered else str(agent.plan or "")
                played.append(Step(plan, None if is_blackout(obs, done) else obs))
                if done:
                    break
        return played

    @contextmanager
    def _struck(self) -> Iterator[Environment]:
        """The line goes at the next step, and the opponent rests. Grid2Op has no public way to order this."""
        with closing(self.env.copy()) as env:
            env._backend_action += env._helper_action_env({"set_line_status": [(self.line, -1)]})
            env._times_before_line_status_actionable[self.line] = self.steps + 1
            env._oppSpace.current_attack_cooldown = env._oppSpace.attack_cooldown + self.steps + 1
            yield env
