import numpy as np
import pytest
from screening_speed import ac_loadings, exhaustive

from tercet_coach.grid.environment import open_grid
from tercet_coach.grid.moves import WAIT, Move, arrangements, legal_moves, objection
from tercet_coach.grid.screening import Screen
from tercet_coach.grid.simulation import simulate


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
