import json
from dataclasses import replace
from itertools import product

import grid2op
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_coach import TrainConfig, load_agent, run
from tercet_coach.agent import weights
from tercet_coach.agent.backbone import one_thread
from tercet_coach.agent.kinds import untrained
from tercet_coach.agent.model_free.moves import MoveSet, Switchable
from tercet_coach.agent.model_free.trials import Trials, has_helped
from tercet_coach.agent.operators import operator_of
from tercet_coach.agent.replay import Batch, Replay, Transition
from tercet_coach.agent.sac import Sac
from tercet_coach.grid.moves import WAIT, Move, arrangements, legal_moves, objection
from tercet_coach.grid.simulation import simulate
from tercet_coach.tutor.tutor import Tutor, TutorRecords
from tercet_core import InputError
from tercet_core.cli import main

GRID = "l2rpn_case14_sandbox"
SMALL = {"env": GRID, "backbone": "model-free", "steps": 60, "horizon": 8, "batch_size": 16, "danger": 0.85}
SMALL |= {"max_steps": 10, "hold_out": ["*2"], "checks": 2, "check_overloads": 3, "tutor_simulations": 20}


@pytest.fixture
def backbone(rules):
    return untrained("model-free", rules, 16, seed=0)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return run(TrainConfig(**SMALL, out=tmp_path_factory.mktemp("train"))).path


def legal(moves, obs):
    return moves.is_legal(Switchable(*(part[None] for part in moves.switchable(obs, True))))[0]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(substation=st.integers(0, 35), row=st.integers(0, 70_000))
def test_a_move_is_kept_once_and_is_played_as_it_was_given(situation, substation, row):
    layout, obs, moves = situation.layout, situation.obs, MoveSet.first(situation.layout)
    rows = arrangements(layout, obs, substation)
    move = Move.of(layout, obs, substation, rows[row % len(rows)])
    choice, size = moves.including(obs, move), len(moves)
    assert (moves.move(obs, choice), moves.including(obs, move), len(moves)) == (move, choice, size)


def test_the_mask_allows_what_the_rules_allow_after_splits_and_outages(grid, overloads):
    layout, whole = grid.layout, grid.reset(grid.scenarios[0], 0)
    moves = MoveSet.first(layout)
    for substation in (4, 7, 9, 21, 28):
        for move in legal_moves(layout, whole, substation):
            moves.including(whole, move)
    counts = []
    for (_, obs), split in product(overloads[:3], (0, 40, 75)):
        if (after := simulate(obs, moves.move(obs, split)).after) is None:
            continue
        for cooldown in (after.time_before_cooldown_sub.copy(), 0):
            after.time_before_cooldown_sub[:] = cooldown
            allowed = [not objection(layout, after, moves.move(after, at)) for at in range(len(moves))]
            mask = legal(moves, after)
            # With a line out, a split may come to the same as a merge, which has a row of its own.
            is_split = [at < 37 or moves.move(after, at).apart.any() for at in range(len(moves))]
            assert mask.tolist() == (np.array(allowed) & is_split).tolist()
            counts.append(mask.sum())
    assert len(set(counts)) > 3


def test_a_confirmed_correction_becomes_a_move_that_the_agent_plays(grid, situation, backbone):
    replay, obs = Replay(), situation.obs
    agent = operator_of(backbone, grid.env.action_space, top=5)
    assert agent.decide(obs) == WAIT  # it knows no split yet
    Tutor(TrainConfig(), backbone, replay, TutorRecords(), None).see_move(situation, WAIT, -0.15, "", 1.0)
    state, sac = backbone.state(situation), Sac(backbone, 3e-3, 0.3)
    waited = Transition(state, 0, -0.15, state, 0.0)
    with one_thread():
        for _ in range(60):
            sac.update(Batch([waited, *replay.tutored], np.ones(2)))
    assert backbone.learnt_moves == 1
    assert simulate(obs, agent.decide(obs)).loading < 1 < obs.rho.max()


def test_a_move_that_was_never_tried_ends_below_one_that_was(situation, backbone):
    choices = [backbone.adopt(situation, c.move)[1] for c in situation.candidates]
    state, sac = backbone.state(situation), Sac(backbone, 3e-3, 0.3)
    with one_thread():
        for _ in range(100):
            sac.update(Batch([Transition(state, 0, -1.0, state, 0.0)], np.ones(1)))
    with torch.no_grad():
        values = backbone.network.values(backbone.network.encode(backbone.batch([state])))[:, 0]
    assert (values[:, choices[1:]].amax(1) < values[:, 0]).all()


def test_trials_are_legal_and_favour_the_overloads_substations(situation):
    trials, random = Trials(situation.layout), np.random.default_rng(0)
    drawn = [*filter(None, (trials.draw(situation.obs, random) for _ in range(400)))]
    assert not any(objection(situation.layout, situation.obs, move) for move in drawn)
    counts = np.bincount([move.substation for move in drawn], minlength=36)
    assert counts[12] > 2 * counts[33] > 0  # line 13 ends at 12, and 33 is two lines further


def test_a_trial_that_loses_a_line_has_not_helped(situation):
    after = simulate(situation.obs, situation.candidates[1].move).after
    assert has_helped(situation.obs, after)
    after.line_status[0] = False
    assert not has_helped(situation.obs, after)
    assert not has_helped(situation.obs, situation.obs)


def test_training_draws_a_curve_and_spreads_the_tutors_simulations(trained):
    result = json.loads((trained / "result.json").read_text())
    training = result["training"]
    assert (result["simulate"], result["simulations"], result["screened"]) == (0, 0, 0)
    first, last = (point["samples"] for point in training["curve"])
    assert 30 <= first < last == 60
    assert 10 < training["simulations"] < 20 + 6  # a lesson that has begun may end
    assert training["moves"] > 0
    assert "Overloads survived in the checks" in (trained / "report.html").read_text()


def test_checks_and_a_cut_change_nothing_that_is_learnt(trained, tmp_path, cut_short):
    progress = cut_short(TrainConfig(**SMALL | {"checks": 0}, out=tmp_path))
    assert progress.failed_trials
    assert main(["resume", str(tmp_path)]) == 0
    assert (tmp_path / weights.FILE).read_bytes() == (trained / weights.FILE).read_bytes()


@pytest.mark.filterwarnings("ignore")
def test_it_plays_on_pandapower_with_no_screening_and_no_simulation(trained, monkeypatch):
    monkeypatch.delattr("tercet_coach.grid.screening.Screen.__init__")
    with grid2op.make(GRID, test=True) as env:
        agent, obs = load_agent(env, trained, danger=0.5), env.reset(seed=0)
        for _ in range(3):
            obs, _, _, info = env.step(agent.act(obs))
            assert not info["is_illegal"]
        assert (agent.effort.decisions, env.nb_highres_called) == (3, 0)


def test_its_weights_need_the_same_elements_and_not_only_the_same_graph(grid, rules, tmp_path):
    layout = grid.layout
    renumbered = replace(layout, ends=layout.ends.reshape(2, -1)[:, ::-1].ravel())
    assert renumbered.graph_digest == layout.graph_digest
    other = untrained("model-free", replace(rules, layout=renumbered), 16, seed=0)
    (tmp_path / weights.FILE).write_bytes(weights.dump(other))
    with pytest.raises(InputError, match="wired differently"):
        load_agent(grid.env, tmp_path)


def test_the_shortest_run_still_has_an_episode_to_report(tmp_path):
    folder = run(TrainConfig(**SMALL | {"steps": 1, "checks": 0, "score": False}, out=tmp_path))
    assert len(json.loads((folder.path / "result.json").read_text())["training"]["episodes"]) == 1
