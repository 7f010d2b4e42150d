import numpy as np
import pytest
from screening_speed import ac_loadings, exhaustive

from tercet_coach.grid.environment import open_grid
from tercet_coach.grid.moves import WAIT, Move, arrangements, legal_moves, objection
from tercet_coach.grid.powerflow import Injections, Solver
from tercet_coach.grid.screening import Screen
from tercet_coach.grid.sensitivity import forecast
from tercet_coach.grid.simulation import simulate
from tercet_coach.screening import Screener
from tercet_core import InputError


def error(obs, estimate):
    return np.abs(simulate(obs, estimate.move).after.rho - estimate.loading).max()


def test_estimates_of_every_line_agree_with_ac_simulation(grid, overloads):
    errors = [error(obs, e) for _, obs in overloads for e in Screen(grid.layout, obs).shortlist(8)]
    assert np.median(errors) < 0.02
    assert np.quantile(errors, 0.9) < 0.05


def test_the_estimate_for_waiting_follows_the_forecast(grid, situation):
    unchanged = np.abs(simulate(situation.obs, WAIT).after.rho - situation.obs.rho).max()
    assert error(situation.obs, situation.screen.estimate(WAIT)) < unchanged / 4


def test_a_split_substation_is_merged_and_split_anew_correctly(grid, finder, overloads, situation):
    finder.revisit(overloads[0][0])
    first, second = (candidate.move for candidate in situation.candidates[1:4:2])
    assert first.substation == second.substation
    obs, *_ = grid.env.step(first.action(grid.env.action_space))
    assert first.substation not in {e.move.substation for e in Screen(grid.layout, obs).shortlist(16)}
    for _ in range(3):
        obs, *_ = grid.env.step(grid.env.action_space({}))
    screen = Screen(grid.layout, obs)
    for move in (Move.merge(grid.layout, obs, first.substation), second):
        assert error(obs, screen.estimate(move)) < 0.03
    assert first not in [estimate.move for estimate in screen.shortlist(16)]


def test_the_top_twenty_comes_within_two_points_of_an_exhaustive_search(grid, overloads):
    for number, (_, obs) in enumerate(overloads[:4]):
        obs = obs.copy()
        obs.time_before_cooldown_sub[16] = 2 * (number > 0)  # the large substation, once
        moves = [WAIT, *(estimate.move for estimate in Screen(grid.layout, obs).shortlist(20))]
        best = exhaustive(grid.layout, obs, np.flatnonzero(obs.time_before_cooldown_sub == 0).tolist())
        assert min(simulate(obs, move).loading for move in moves) <= best + 0.02


def test_the_exhaustive_searchs_power_flows_are_those_of_simulate(grid, situation):
    layout, obs = grid.layout, situation.obs
    simulated = [simulate(obs, Move.of(layout, obs, 1, row)).loading for row in arrangements(layout, obs, 1)]
    assert ac_loadings(layout, obs, 1) == pytest.approx(simulated, abs=1e-3)


def test_a_shortlist_is_legal_and_leaves_lines_that_are_out_alone(grid, overloads):
    for _, obs in overloads:
        for estimate in Screen(grid.layout, obs).shortlist(16):
            assert objection(grid.layout, obs, estimate.move) is None
            after, _, is_over, info = obs.simulate(estimate.move.action(grid.env.action_space))
            assert not any([is_over, info["is_illegal"], info["is_ambiguous"]])
            assert np.array_equal(after.line_status, obs.line_status)


def test_islands_are_those_that_a_graph_search_finds(grid):
    layout = grid.layout
    grid.reset(grid.scenarios[0], 0)
    obs, *_ = grid.env.step(grid.env.action_space({"set_line_status": [(45, -1)]}))
    screen, verdicts = Screen(layout, obs), []
    for move in (move for substation in (4, 7, 26, 33) for move in legal_moves(layout, obs, substation)):
        buses = obs.topo_vect.copy()
        buses[layout.elements(move.substation)] = move.buses
        edges = (2 * layout.substation + buses)[layout.ends].reshape(2, -1).T[obs.line_status].tolist()
        reached = set(edges[0])
        while more := {node for edge in edges if reached & set(edge) for node in edge} - reached:
            reached |= more
        verdicts.append(len(reached) < len(np.unique(edges)))
        assert screen.estimate(move).islands == verdicts[-1]
    assert set(verdicts) == {True, False}


def test_a_substation_with_nothing_connected_is_passed_over(grid):
    grid.reset(grid.scenarios[0], 0)
    for line in (45, 56):
        obs, _, is_over, _ = grid.env.step(grid.env.action_space({"set_line_status": [(line, -1)]}))
    assert not is_over
    assert (obs.topo_vect[grid.layout.elements(30)] == -1).all()
    assert 30 not in {estimate.move.substation for estimate in Screen(grid.layout, obs).shortlist(200)}


@pytest.mark.parametrize("name", ["l2rpn_case14_sandbox", "l2rpn_wcci_2022"])
def test_other_grids_are_estimated_as_well(name):
    with open_grid(name) as grid:
        obs = grid.reset(grid.scenarios[0], 0)
        assert np.median([error(obs, e) for e in Screen(grid.layout, obs).shortlist(6)]) < 0.02


def test_every_outage_agrees_with_ac_simulation(grid, situation):
    obs, space = situation.obs, grid.env.action_space
    outages, errors = Screener(grid.env).outages(obs), []
    solver, injections = Solver(grid.env, grid.layout), Injections.ahead(obs, forecast(obs)[0])
    for line in np.flatnonzero(obs.line_status):
        solved = solver((obs + space({"set_line_status": [(line, -1)]})).topo_vect, injections)
        assert outages.islands[line] == (solved is None) == np.isinf(outages.worst[line])
        if solved:
            errors.append(np.abs(solved.rho - outages.rho[line]).max() / solved.rho.max())
    assert outages.islands.any()
    assert np.median(errors) < 0.01
    assert max(errors) < 0.15


def test_screening_follows_limits_that_were_set_after_it_was_made(grid, situation):
    screener, halved = Screener(grid.env), situation.obs.copy()
    halved._thermal_limit = situation.obs.thermal_limit / 2
    assert screener.outages(halved).worst == pytest.approx(2 * screener.outages(situation.obs).worst)


def test_the_agents_own_power_flow_is_that_of_simulate(grid, situation):
    obs, split = situation.obs, Screener(grid.env).splits(situation.obs, top=1)[0]
    simulated = simulate(obs, Move(split.substation, split.buses)).after
    solved = Solver(grid.env, grid.layout)(
        (obs + split.action).topo_vect, Injections.ahead(obs, forecast(obs)[0])
    )
    assert solved.rho == pytest.approx(simulated.rho, abs=0.002)
    assert split.worst == pytest.approx(simulated.rho.max(), abs=0.05)


def test_sensitivities_to_injections_are_the_power_flows_slopes(grid, situation):
    obs, layout = situation.obs, grid.layout
    solver, injections = Solver(grid.env, layout), Injections.ahead(obs, forecast(obs)[0])
    solved = solver(obs.topo_vect, injections)
    lines = np.flatnonzero(solved.rho > 0.4)
    slopes = Screen(layout, solved, is_ahead=False).flow().loading_by_mw(lines)
    for element in layout.generators:
        more = solver(obs.topo_vect, injections.plus(layout, 0.1 * (np.arange(len(layout.kind)) == element)))
        assert slopes[:, element] == pytest.approx((more.rho - solved.rho)[lines] / 0.1, abs=2e-4)


def test_the_screener_refuses_what_it_cannot_screen(grid, situation):
    screener, blackout, third = Screener(grid.env), situation.obs.copy(), situation.obs.copy()
    blackout.set_game_over()
    third.topo_vect[0] = 3
    with open_grid("l2rpn_case14_sandbox") as other:
        stranger = other.reset(other.scenarios[0], 0)
    for obs, message in ((blackout, "blackout"), (third, "third bus"), (stranger, "not of the grid")):
        with pytest.raises(InputError, match=message):
            screener.outages(obs)
    with pytest.raises(InputError, match="top must be 1 or more"):
        screener.splits(situation.obs, top=0)
