import warnings
from contextlib import closing, contextmanager
from types import SimpleNamespace

import grid2op
import numpy as np
import pytest
from grid2op.Action import PowerlineChangeAction, PowerlineSetAction, TopologyAction, TopologyChangeAction
from grid2op.Opponent import get_kwargs_no_opponent
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from lightsim2grid import LightSimBackend

from tercet_coach.grid.environment import open_grid
from tercet_coach.search.agent import SearchAgent
from tercet_coach.search.alarms import raise_alerts
from tercet_coach.search.exposure import Exposure
from tercet_coach.search.families.redispatch import Redispatch
from tercet_coach.search.state import Protections
from tercet_coach.search.threats import Threats
from tercet_core import InputError

MW = 0.05  # Grid2Op's own tolerance is of this order
AUGUST, FEBRUARY = 0, 1


@contextmanager
def entered(grid, scenario=0, step=0):
    grid.reset(grid.scenarios[scenario], 0)
    with closing(grid.env.copy()) as env:
        env.fast_forward_chronics(step + 1)
        yield env


def made(name, **options):
    with warnings.catch_warnings(action="ignore"):
        return closing(grid2op.make(name, test=True, backend=LightSimBackend(), **options))


def play(env, agent, steps, attack=(0, range(0))):
    """Each observation, until a blackout. The opponent attacks only as told: a line, and the steps."""
    seen, (line, during) = [env.get_obs()], attack
    cut = env.action_space({"set_line_status": [(line, -1)]})
    agent.reset(seen[0])
    for step in range(steps):
        blow = (cut, during.stop - step) if step in during else (None, 0)
        env._oppSpace.attack = lambda *_, blow=blow, **__: blow
        obs, _, is_over, info = env.step(agent.act(seen[-1]))
        assert not any(info[fault] for fault in ("is_illegal", "is_ambiguous", "failed_redispatching"))
        if is_over:
            break
        seen.append(obs)
    return seen


def overloaded(env, line, loading):
    """The next observation, with this line's limit lowered to give about that loading."""
    limits = env.get_thermal_limit()
    limits[line] *= env.get_obs().rho[line] / loading
    env.set_thermal_limit(limits)
    return env.step(env.action_space())[0]


def is_normal(obs):
    offsets = np.abs([*obs.target_dispatch, *obs.curtailment_mw, *obs.storage_power])
    is_met = np.abs(obs.actual_dispatch).max() < 1  # Grid2Op's solver stops short of its targets
    return (obs.topo_vect == 1).all() and offsets.max() < MW and is_met


def assert_generators_keep_their_limits(seen):
    first, units = seen[0], seen[0].gen_redispatchable
    output = np.array([(obs.gen_p - obs.gen_p_delta)[units] for obs in seen])
    assert (np.diff(output, axis=0) <= first.gen_max_ramp_up[units] + MW).all()
    assert (np.diff(output, axis=0) >= -first.gen_max_ramp_down[units] - MW).all()
    assert (output <= first.gen_pmax[units] + MW).all()
    assert (output >= first.gen_pmin[units] - MW).all()


@pytest.mark.parametrize(
    ("family", "shows"),
    [
        ("splits", lambda obs: (obs.topo_vect == 2).any()),
        ("lines", lambda obs: not obs.line_status.all()),
        ("redispatch", lambda obs: obs.actual_dispatch.any()),
    ],
)
def test_each_family_alone_clears_an_overload_that_ends_in_a_blackout(grid, family, shows):
    with entered(grid, FEBRUARY, 200) as env:
        assert len(play(env, SearchAgent(env, [], prevention=False), 8)) < 5
    with entered(grid, FEBRUARY, 200) as env:
        seen = play(env, SearchAgent(env, [family], prevention=False), 8)
    assert len(seen) == 9
    assert seen[0].rho.max() > 1.1 > 0.95 > seen[-1].rho.max()
    assert shows(seen[-1])
    assert_generators_keep_their_limits(seen)


def test_an_attack_that_leaves_no_remedy_is_survived_by_acting_before_it(grid):
    survived = {}
    for prevention in (False, True):
        with entered(grid, FEBRUARY) as env:
            survived[prevention] = play(env, SearchAgent(env, prevention=prevention), 22, (45, range(12, 20)))
    assert len(survived[False]) < 20
    assert len(survived[True]) == 23
    assert survived[True][13].rho.max() < survived[False][13].rho.max() - 0.2
    assert_generators_keep_their_limits(survived[True])


def test_all_is_undone_once_the_grid_is_calm(grid):
    with entered(grid, AUGUST, 200) as env:
        seen = play(env, SearchAgent(env, prevention=False), 45, (45, range(2, 8)))
    assert any((obs.topo_vect == 2).any() for obs in seen)
    assert is_normal(seen[-1])


def test_a_split_that_one_trip_would_turn_into_an_island_is_merged_at_once(grid):
    layout = grid.layout
    with entered(grid, AUGUST, 20) as env:
        on_two = [label in ("L9", "D8") for label in layout.labels[layout.elements(7)]]
        obs, *_ = env.step(env.action_space({"set_bus": {"substations_id": [(7, 1 + np.array(on_two))]}}))
        assert obs.rho.max() < 0.9
        assert obs.simulate(env.action_space({"set_line_status": [(9, -1)]}))[2]
        seen = play(env, SearchAgent(env), obs.time_before_cooldown_sub[7] + 1)
    assert (seen[-1].topo_vect[layout.elements(7)] == 1).all()


def test_the_threats_are_the_opponents_lines_and_coming_maintenance(grid):
    with entered(grid) as env:
        threats, obs = Threats(env), env.get_obs()
    attackable = [0, 9, 13, 14, 18, 23, 27, 39, 45, 56]  # as the challenge lists them
    obs.time_next_maintenance[:] = -1
    obs.time_next_maintenance[[3, 4]] = 10, 200
    assert np.flatnonzero(threats.at(obs)).tolist() == sorted([3, *attackable])
    obs.time_before_cooldown_line[45] = 40
    assert np.flatnonzero(threats.at(obs)).tolist() == [3]


def test_redispatch_leaves_generators_room_to_follow_the_load(grid):
    with entered(grid, FEBRUARY) as env:
        obs, family = env.get_obs(), Redispatch(grid.layout)
    units = np.flatnonzero(obs.gen_redispatchable)
    ramps, ratings = obs.gen_max_ramp_up[units], obs.gen_pmax[units]
    obs.gen_p_delta[:] = 0
    for output, way in ((1.5 * ramps, "low"), (ratings - 1.5 * ramps, "high")):
        obs.gen_p[units] = output
        calm, urgent = (getattr(family.controls(obs, obs.gen_p, calm), way) for calm in (True, False))
        assert np.abs(calm) == pytest.approx(0.5 * ramps, rel=0.01)
        assert np.abs(urgent) == pytest.approx(ramps, rel=0.01)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(shares=arrays(float, 10, elements=st.sampled_from([-1.0, -0.3, 0.0, 0.2, 1.0])))
def test_redispatch_targets_never_add_up_so_grid2op_keeps_enforcing_limits(grid, situation, shares):
    obs = situation.obs
    wanted = shares * obs.gen_max_ramp_up[obs.gen_redispatchable]
    order = Redispatch(grid.layout).controls(obs, obs.gen_p, False).order(wanted)
    action = grid.env.action_space(order if order["redispatch"] else {})
    assert not action.is_ambiguous()[0]
    if np.abs(shares).sum() > 0 and shares.min() < 1:
        assert abs(action.redispatch.sum() - wanted.sum()) > 0.1


@pytest.mark.parametrize("kind", [PowerlineSetAction, PowerlineChangeAction, TopologyChangeAction])
def test_it_switches_by_whatever_kind_of_action_the_environment_takes(kind):
    with made("l2rpn_case14_sandbox", action_class=kind) as env:
        agent = SearchAgent(env)  # before the limit is lowered, which it must notice
        obs = overloaded(env, 1, 1.05)
        after, _, _, info = env.step(agent.act(obs))
    assert not info["exception"]
    assert agent.plan.steps
    assert (after.topo_vect == agent.plan.after.buses).all()
    assert after.rho.max() < 1 < obs.rho.max()


def test_it_waits_in_a_blackout_and_repeats_an_episode_whatever_came_before(grid):
    with entered(grid, FEBRUARY, 200) as env:
        agent = SearchAgent(env)
        first = play(env, agent, 4)
        blank, _, is_over, _ = env.step(env.action_space({"set_bus": {"loads_id": [(0, -1)]}}))
        assert is_over
        assert not agent.act(blank).can_affect_something()
    with entered(grid, FEBRUARY, 200) as env:
        np.testing.assert_array_equal(play(env, agent, 4)[-1].rho, first[-1].rho)


def test_an_opponent_that_is_turned_off_is_no_threat_and_alarms_need_an_action_for_them():
    with made("l2rpn_icaps_2021", action_class=TopologyAction, **get_kwargs_no_opponent()) as env:
        obs = overloaded(env, 41, 1.3)
        assert not Threats(env).at(obs).any()
        assert not SearchAgent(env, []).act(obs).can_affect_something()


def test_curtailment_and_storage_relieve_a_line_and_are_undone():
    with open_grid("l2rpn_wcci_2022") as grid, entered(grid, step=60) as env:
        usual = env.get_thermal_limit().copy()
        overloaded(env, 91, 1.12)
        families = ["redispatch", "curtailment", "storage"]
        seen = play(env, SearchAgent(env, families, prevention=False), 5)
        env.set_thermal_limit(2 * usual)
        calm = play(env, SearchAgent(env, families, prevention=False), 24)
    assert len(seen) == 6
    assert seen[-1].line_status[91]
    assert seen[-1].rho[91] < 1 < seen[0].rho[91]
    assert any(obs.curtailment_mw.any() for obs in seen)
    assert any(obs.storage_power.any() for obs in seen)
    assert_generators_keep_their_limits([*seen, *calm[1:]])
    assert is_normal(calm[-1])


def test_an_alarm_names_the_zone_of_an_overload_that_nothing_clears():
    with open_grid("l2rpn_icaps_2021") as grid, entered(grid, step=10) as env:
        agent, obs = SearchAgent(env, [], prevention=False), env.get_obs()
        assert not agent.act(obs).raise_alarm.any()
        obs = overloaded(env, 41, 1.3)
        [zone] = np.flatnonzero(SearchAgent(env, [], prevention=False).act(obs).raise_alarm)
        assert env.alarms_area_names[zone] in env.alarms_lines_area[env.name_line[41]]


def test_an_alert_is_raised_on_just_the_lines_whose_loss_would_be_fatal():
    with open_grid("l2rpn_idf_2023") as grid, entered(grid, 1, 10) as env:
        obs, action = env.get_obs(), env.action_space()
        fatal, mild = env.alertable_line_ids[:2].tolist()
        state = SimpleNamespace(loading=0.9, protections=Protections(3, 2.0))
        remedy = SimpleNamespace(before=state, after=state)
        raise_alerts(action, obs, [Exposure([fatal], None), Exposure([mild], remedy)])
        after, *_ = env.step(action)
    assert np.flatnonzero(after.active_alert).tolist() == [0]


@pytest.mark.parametrize(
    ("families", "message"),
    [(["split"], "no family of action is called 'split'.*splits"), (["storage"], "Add redispatch")],
)
def test_families_that_cannot_work_are_refused(grid, families, message):
    with pytest.raises(InputError, match=message):
        SearchAgent(grid.env, families)
