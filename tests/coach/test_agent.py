import json
import tarfile
from pathlib import Path

import grid2op.Runner
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tercet_coach import load_agent
from tercet_coach.agent import weights
from tercet_coach.agent.backbone import one_thread
from tercet_coach.agent.kinds import untrained
from tercet_coach.agent.operators import Greedy, Shortlist
from tercet_coach.agent.replay import Batch, Replay, Transition
from tercet_coach.agent.sac import Sac
from tercet_coach.grid.environment import open_grid
from tercet_coach.grid.moves import legal_moves
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.simulation import simulate
from tercet_coach.grid.situation import Situation
from tercet_core import InputError


def screened(rules):
    return untrained("screened", rules, 16, seed=0)


@pytest.fixture(scope="module")
def state(rules, situation):
    return screened(rules).state(Situation(rules, situation.obs, 3))


@pytest.fixture(scope="module")
def calm(grid, rules):
    return screened(rules).state(Situation(rules, grid.reset(grid.scenarios[0], 0), 3))


def trained(grid, transitions, updates=200, weighing=1.0, **more):
    sac = Sac(screened(Rules(grid.layout)), learning_rate=3e-3, entropy=0.3)
    with one_thread():
        for _ in range(updates):
            sac.update(Batch(transitions, weighing * np.ones(len(transitions))), **more)
    return sac.backbone


def values(backbone, state):
    with torch.no_grad():
        return backbone.network.values(backbone.network.encode(backbone.batch([state])))[:, 0].numpy()


def test_a_calm_state_can_only_wait(rules, calm, state):
    assert screened(rules).policy(calm).tolist() == [1, 0, 0, 0, 0]
    assert np.count_nonzero(screened(rules).policy(state)) == 4


def test_values_take_each_transitions_own_discount_and_the_policy_follows(grid, state, calm, monkeypatch):
    monkeypatch.setattr("tercet_coach.agent.sac.TARGET_LAG", 0.2)
    backbone = trained(
        grid,
        [
            Transition(calm, 0, -1.0, calm, 0.0),
            Transition(state, 0, 0.2, calm, 0.9),
            Transition(state, 1, 0.0, calm, 0.1),
            Transition(state, 2, -0.5, calm, 0.0, adjustment=0.1),
            Transition(state, 3, -0.6, calm, 0.0),
        ],
    )
    for critic in values(backbone, state):
        assert critic[:4] == pytest.approx([0.2 - 0.9, -0.1, -0.4, -0.6], abs=0.06)
    assert backbone.policy(state).argmax() == 1


def test_the_critics_learn_the_weighted_mean(grid, calm):
    transitions = [Transition(calm, 0, reward, calm, 0.0) for reward in (0.0, -1.0)]
    backbone = trained(grid, transitions, 80, weighing=np.array([1.5, 0.5]))
    assert values(backbone, calm)[:, 0] == pytest.approx(-0.25, abs=0.05)


def test_llm4teach_pulls_the_policy_toward_the_teachers_choice(grid, state):
    equal = [Transition(state, choice, 0.0, state, 0.0) for choice in range(4)]
    assert trained(grid, equal, 30, advice=[equal[3]], pull=1.0).policy(state)[3] > 0.6


def test_a_batch_holds_the_tutors_share_weighted_by_reward(state):
    replay = Replay()
    replay.own.extend(Transition(state, 0, -3.0, state, 0.0) for _ in range(20))
    replay.tutored.extend(Transition(state, 1, reward, state, 0.0) for reward in (0.0, 0.5 * np.log(3)))
    batch = replay.sample(np.random.default_rng(0), size=8, mix=0.25, temperature=0.5)
    drawn = sorted((t.reward, weight) for t, weight in zip(batch.transitions, batch.weights, strict=True))
    assert [weight for _, weight in drawn] == pytest.approx([1] * 6 + [0.5, 1.5])
    assert len(replay.sample(np.random.default_rng(0), size=16, mix=0.9, temperature=1).transitions) == 16


def test_a_move_from_outside_the_shortlist_takes_the_spare_row(rules, situation):
    wider, place = screened(rules).adopt(situation, legal_moves(rules.layout, situation.obs, 1)[0])
    assert (place, wider.is_legal.all(), wider.places[place]) == (17, True, 1)
    same, place = screened(rules).adopt(situation, situation.candidates[4].move)
    assert (place, same.is_legal.sum()) == (4, 17)


def test_agents_count_the_simulations_that_grid2op_counts(grid, rules, situation, monkeypatch):
    monkeypatch.setattr("tercet_coach.agent.operators.GREEDY_ELEMENTS", 4)
    space = grid.env.action_space
    agents = [Shortlist(space, rules, 16, 0), load_agent(grid.env, "sac", simulate=3), Greedy(space, rules)]
    for agent in agents:
        before = grid.env.nb_highres_called
        agent.act(situation.obs)
        assert agent.effort.simulations == grid.env.nb_highres_called - before
    assert [agent.effort.simulations for agent in agents[:2]] == [0, 3]


def test_the_pretrained_agents_first_choice_relieves_overloads(grid, overloads):
    agent = load_agent(grid.env, "sac", simulate=0)
    assert sum(simulate(obs, agent.decide(obs)).loading < obs.rho.max() - 0.02 for _, obs in overloads) >= 5


@pytest.mark.filterwarnings("ignore")
def test_the_pretrained_agent_runs_in_grid2ops_runner_on_the_other_36_substation_grid():
    with open_grid("l2rpn_wcci_2020") as grid:
        agent = load_agent(grid.env, "sac", danger=0.5)
        runner = grid2op.Runner.Runner(
            **grid.env.get_params_for_runner(), agentClass=None, agentInstance=agent
        )
        [(_, _, _, steps, _)] = runner.run(nb_episode=1, max_iter=6, env_seeds=[0], agent_seeds=[0])
    assert steps == 6
    assert agent.effort.decisions > 0


def test_weights_for_another_grid_are_refused_by_name():
    with (
        open_grid("rte_case5_example") as grid,
        pytest.raises(InputError, match=r"track1.*rte_case5_example"),
    ):
        load_agent(grid.env, "sac")


@pytest.mark.parametrize("content", [b"", b"not weights", weights.PRETRAINED.read_bytes()[:-100]], ids=len)
def test_damaged_weights_are_refused(grid, tmp_path, content):
    (tmp_path / weights.FILE).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_agent(grid.env, tmp_path)


def test_weights_that_are_not_numbers_are_refused(grid, rules, tmp_path):
    backbone = screened(rules)
    backbone.network.actor[0].bias.data[0] = float("nan")
    (tmp_path / weights.FILE).write_bytes(weights.dump(backbone))
    with pytest.raises(InputError, match="damaged"):
        load_agent(grid.env, tmp_path)


def test_weights_with_a_changed_number_or_no_format_are_refused(grid, rules, tmp_path):
    backbone, path = screened(rules), tmp_path / weights.FILE
    path.write_bytes(weights.dump(backbone)[:-4] + np.float32(7).tobytes())
    with pytest.raises(InputError, match="numbers are not those that training left"):
        load_agent(grid.env, tmp_path)
    card = {"grid": grid.layout.name, "wiring": grid.layout.graph_digest, "shortlist": 16}
    save_file(backbone.state_dict(), path, {"tercet": json.dumps(card)})
    with pytest.raises(InputError, match="names no format"):
        load_agent(grid.env, tmp_path)


def test_an_agent_acts_at_the_danger_that_it_was_trained_for_unless_given_another(grid, tmp_path):
    trained_at = Rules(grid.layout, 0.8)
    (tmp_path / weights.FILE).write_bytes(weights.dump(screened(trained_at)))
    assert load_agent(grid.env, tmp_path).rules.danger == 0.8
    assert load_agent(grid.env, tmp_path, danger=0.9).rules.danger == 0.9


def test_a_released_agent_keeps_its_default_danger(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0/coach-train.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert weights.card_of(tmp_path / "coach-train").default_danger == 0.95


def test_a_negative_number_of_simulations_is_refused(grid):
    with pytest.raises(InputError, match="simulate ≥ 0"):
        load_agent(grid.env, simulate=-1)
