from contextlib import closing, contextmanager

import numpy as np
import pytest

from tercet_coach.grid.environment import open_grid
from tercet_coach.search.agent import SearchAgent
from tercet_core import InputError

MW = 0.05  # Grid2Op's own tolerance is of this order


@contextmanager
def tightened(grid, share, scenario=0, step=0):
    """A copy of the environment whose lines carry only this share of their limits."""
    grid.reset(grid.scenarios[scenario], 0)
    with closing(grid.env.copy()) as env:
        env.set_thermal_limit(env.get_thermal_limit() * share)
        env.fast_forward_chronics(step + 1)
        yield env


def play(env, agent, steps, attacks=()):
    """Each observation, until a blackout. The opponent attacks only as told: a step, a line and a duration."""
    seen = [env.get_obs()]
    agent.reset(seen[0])
    for step in range(steps):
        lines = [
            (line, first + length - step) for first, line, length in attacks if first <= step < first + length
        ]
        attack = [
            (env._opponent_action_space({"set_line_status": [(line, -1)]}), left) for line, left in lines
        ]
        env._oppSpace.attack = lambda *_, attack=attack, **__: attack[0] if attack else (None, 0)
        obs, _, is_over, info = env.step(agent.act(seen[-1]))
        assert not (info["is_illegal"] or info["is_ambiguous"] or info["failed_redispatching"]), info[
            "exception"
        ]
        if is_over:
            break
        seen.append(obs)
    return seen


def assert_generators_keep_their_limits(seen):
    units = seen[0].gen_redispatchable
    output = np.array([(obs.gen_p - obs.gen_p_delta)[units] for obs in seen])
    assert (np.diff(output, axis=0) <= seen[0].gen_max_ramp_up[units] + MW).all()
    assert (np.diff(output, axis=0) >= -seen[0].gen_max_ramp_down[units] - MW).all()
    assert (output <= seen[0].gen_pmax[units] + MW).all()
    assert (output >= seen[0].gen_pmin[units] - MW).all()
