import shutil

import grid2op
import numpy as np
import pytest
from lightsim2grid import LightSimBackend

from tercet_coach.grid.environment import BUNDLED, open_grid
from tercet_coach.grid.moves import WAIT, Move, arrangements_of, legal_moves, objection, split_substations
from tercet_coach.grid.overloads import OverloadFinder
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.simulation import BLACKOUT, MoveResult, simulate
from tercet_core import InputError

SMALL = "l2rpn_case14_sandbox"


def test_a_name_opens_the_bundled_sample_and_says_so(caplog):
    with caplog.at_level("INFO"), open_grid("l2rpn_wcci_2022") as grid:
        assert grid.layout.n_substations == 118
    assert "sample that ships with grid2op, of 1 scenario." in caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("l2rpn_wcci_2021", "Did you mean 'l2rpn_wcci_2020'"),
        ("l2rpn_neurips_2020_track2", "holds several grids.*track2/x2.5"),
        (str(BUNDLED / SMALL / "chronics"), "not a Grid2Op environment"),
    ],
)
def test_an_unknown_grid_is_refused_without_a_download(name, message):
    with pytest.raises(InputError, match=message), open_grid(name):
        pass


def test_a_scenario_of_another_grid_is_refused_by_name_wherever_it_stands(tmp_path):
    shutil.copytree(BUNDLED / SMALL / "chronics/0000", tmp_path / "own")
    shutil.copytree(BUNDLED / "rte_case5_example/chronics/00", tmp_path / "stranger")
    with pytest.raises(InputError, match=rf"stranger.*{SMALL}"), open_grid(SMALL, tmp_path):
        pass


def test_one_scenario_is_not_taken_for_a_folder_of_them():
    with (
        pytest.raises(InputError, match="holds no scenarios"),
        open_grid(SMALL, BUNDLED / SMALL / "chronics/0000"),
    ):
        pass


@pytest.mark.filterwarnings("ignore")
def test_series_kept_in_memory_play_as_grid2ops_own_do_with_random_maintenance():
    plain = grid2op.make("l2rpn_wcci_2020", test=True, backend=LightSimBackend())
    maintenance = set()
    with open_grid("l2rpn_wcci_2020") as grid:
        for seed in (0, 1, 2, 1):
            plain.reset(seed=seed)
            grid.reset(grid.scenarios[0], seed)
            for env in (plain, grid.env):
                env.fast_forward_chronics(100)
            assert grid.env.get_obs().to_json() == plain.get_obs().to_json()
            maintenance.add(tuple(plain.get_obs().time_next_maintenance))
    assert len(maintenance) > 1


def test_the_moves_are_grid2ops_unitary_splits(grid):
    obs, space = grid.reset(grid.scenarios[0], 0), grid.env.action_space
    for substation in (1, 9, 21, 30):
        theirs = {
            tuple(action.set_bus[grid.layout.elements(substation)].tolist())
            for action in space.get_all_unitary_topologies_set(space, substation)
        }
        assert {move.buses for move in legal_moves(grid.layout, obs, substation)} == {
            t for t in theirs if 2 in t
        }


def test_a_substation_too_large_to_list_gets_a_sample():
    rows = arrangements_of((0,) * 30)
    assert 100_000 < len(rows) <= 2**17
    assert not rows[0].any()


def test_a_start_leads_back_to_its_overload_with_the_attack_in_force(finder, overloads):
    for start, obs in overloads[:3]:
        assert obs.rho.max() >= 0.95
        assert np.array_equal(finder.revisit(start).rho, obs.rho)
    assert any(obs.time_before_cooldown_line.max() > 12 for _, obs in overloads)


def test_scenarios_with_no_overload_are_refused(monkeypatch):
    monkeypatch.setattr("tercet_coach.grid.overloads.MAX_MISSES", 2)
    with open_grid("rte_case5_example") as grid, pytest.raises(InputError, match="Lower --danger"):
        OverloadFinder(grid, Rules(grid.layout, danger=50), grid.scenarios).find(np.random.default_rng(0))


def test_asking_for_more_overloads_than_there_are_ends_once_they_only_repeat(finder, overloads, monkeypatch):
    finds = []
    monkeypatch.setattr(finder, "find", lambda _: finds.append(1) or overloads[len(finds) % 2])
    with pytest.raises(InputError, match=r"about 2 overloads, not 10000\. Ask for fewer"):
        list(finder.distinct(10_000, seed=0))
    assert len(finds) < 300


def test_an_old_observation_is_simulated_from_its_own_state(grid, finder, overloads, situation):
    move = situation.candidates[1].move
    fresh = simulate(finder.revisit(overloads[0][0]), move)
    grid.reset(grid.scenarios[1], 5)
    grid.env.step(legal_moves(grid.layout, grid.env.get_obs(), 23)[3].action(grid.env.action_space))
    assert simulate(situation.obs, move).after.rho == pytest.approx(fresh.after.rho, abs=1e-5)


def test_the_reward_is_negative_just_when_the_grid_stays_in_danger(situation):
    waited, relieved = (simulate(situation.obs, candidate.move) for candidate in situation.candidates[:2])
    assert waited.reward(0.95) == pytest.approx(0.95 - waited.after.rho.max())
    assert MoveResult(WAIT, None).reward(0.95) == BLACKOUT < waited.reward(0.95) < 0 < relieved.reward(0.95)


def test_the_rules_undo_a_split_after_its_cooldown_and_reconnect_a_line(grid, rules):
    env, layout = grid.env, grid.layout
    obs = grid.reset(grid.scenarios[0], 0)
    obs, *_ = env.step(legal_moves(layout, obs, 23)[3].action(env.action_space))
    assert "3 more step" in objection(layout, obs, Move.merge(layout, obs, 23))
    obs, *_ = env.step(env.action_space({"set_line_status": [(0, -1)]}))
    assert split_substations(layout, obs) == [23]
    for _ in range(5):
        obs, _, _, info = env.step(rules.routine(obs, env.action_space))
        assert not info["is_illegal"]
    assert (obs.topo_vect == 1).all()


def test_the_rules_keep_a_split_that_is_still_needed(grid, rules, finder, overloads, situation):
    finder.revisit(overloads[0][0])
    move = situation.candidates[1].move
    obs, *_ = grid.env.step(move.action(grid.env.action_space))
    for _ in range(5):
        obs, *_ = grid.env.step(rules.routine(obs, grid.env.action_space))
    assert split_substations(grid.layout, obs) == [move.substation]
