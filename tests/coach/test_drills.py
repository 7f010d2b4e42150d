import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit

from tercet_coach import DrillConfig, load_agent, run
from tercet_coach.config import PromptOptions
from tercet_coach.confirmed import remedies
from tercet_coach.drill.orders import action_in
from tercet_coach.drill.outage import Outage
from tercet_coach.drill.tutor import RemedyTutor
from tercet_coach.grid.environment import open_grid
from tercet_coach.search.agent import SearchAgent
from tercet_coach.search.learnt.attacks import Attacks, Watch, opponent_of
from tercet_coach.search.learnt.blackouts import Blackouts
from tercet_coach.search.learnt.pricing import LearntPricing
from tercet_coach.search.learnt.risk import Risk
from tercet_coach.store import write_rows
from tercet_coach.tutor.model import open_model
from tercet_core import InputError, RunFolder
from tercet_core.cli import main

N_LINES = 59


def daily(random, days=7):
    """One attack at any time of each day of 288 steps."""
    return 288 * days, [(288 * day + int(random.integers(1, 288)), 3) for day in range(days)]


def memoryless(random):
    return 2016, [(int(step), 3) for step in np.flatnonzero(random.random(2016) < 1 / 288)]


@pytest.mark.parametrize("seed", range(3))
def test_a_daily_attack_is_found_and_none_is_expected_once_the_days_has_come(seed):
    random = np.random.default_rng(seed)
    attacks = Attacks.fitted([daily(random) for _ in range(20)], N_LINES)
    assert attacks.period == pytest.approx(288, abs=2)
    assert attacks.rate(step=200, so_far=1) < 1e-4
    assert attacks.rate(step=36, so_far=0) == pytest.approx(1 / 252, rel=0.5)


@pytest.mark.parametrize(("seed", "weeks"), [(seed, weeks) for seed in range(5) for weeks in (1, 3, 20)])
def test_no_rhythm_is_read_into_attacks_at_random(seed, weeks):
    random = np.random.default_rng(seed)
    attacks = Attacks.fitted([memoryless(random) for _ in range(weeks)], N_LINES)
    assert (attacks.period, attacks.rate(5, 0)) == (None, attacks.rate(900, 7))


def test_a_line_that_was_never_attacked_is_not_taken_for_safe():
    attacks = Attacks.fitted([(100, [(10, 0), (50, 0)])], 3)
    assert attacks.shares(np.array([True, True, False])) == pytest.approx([2.5 / 3, 0.5 / 3, 0])


def test_attacks_are_seen_when_the_environment_reports_them(grid):
    obs, watch, told, was = grid.reset(grid.scenarios[0], 1), Watch(grid.env.parameters), [], False
    agent = load_agent(grid.env, "search:splits")
    while len(told) < 1 or was:
        obs, _, done, info = grid.env.step(agent.act(obs))
        assert not done
        watch.observe(obs)
        if (is_on := info["opponent_attack_line"] is not None) and not was:
            told.append((obs.current_step, info["opponent_attack_line"].argmax()))
        was = is_on
    assert watch.seen == told


def test_the_risks_that_made_the_drills_are_found_again():
    random = np.random.default_rng(0)
    drills = [{"loading": a, "noise": b} for a, b in random.normal(size=(4000, 2))]
    model = Blackouts.fitted(drills, [random.random() < expit(2 * d["loading"] - 1) for d in drills])
    assert [model.intercept, *model.weights.values()] == pytest.approx([-1, 2, 0], abs=0.15)


def test_no_accident_of_the_drills_makes_a_higher_loading_look_safer():
    assert Blackouts.fitted([{"loading": -1.0}, {"loading": 1.0}] * 9, [True, False] * 9).slope == 0


def risk_of(grid, rate=1 / 200, chance=0.2, **more):
    """Every attack is on line 45, and the log-odds rise by 1 for each 0.05 of loading."""
    counts = [1000 * (line == 45) for line in range(N_LINES)]
    known = {"grid": grid.layout.name, "wiring": grid.layout.elements_digest, "drills": 1, "tutor": None}
    known["opponent"] = opponent_of(grid.env)
    known["attacks"] = Attacks(period=None, longest=2016, rates=[rate] * 5, counts=counts)
    known["blackouts"] = Blackouts(intercept=logit(chance), weights={"loading": 1})
    return Risk(**known | {"remedies": {}} | more)


def exposed(grid, agent, steps=30):
    """February's morning, when the loss of line 45 would overload line 41."""
    grid.reset(grid.scenarios[1], 3)
    grid.env.fast_forward_chronics(100)
    agent.reset(obs := grid.env.get_obs())
    grid.env._oppSpace.current_attack_cooldown = 10_000
    for _ in range(steps):
        obs, *_ = grid.env.step(agent.act(obs))
    return obs


def test_power_is_moved_against_a_likely_attack_and_not_against_an_unlikely_one(grid):
    moved, solved = [], []
    for rate in (1 / 50, 1e-9):
        agent = SearchAgent(grid.env, pricing=LearntPricing(grid.env, risk_of(grid, rate)))
        moved.append(np.abs(exposed(grid, agent).actual_dispatch).sum())
        solved.append(agent.effort.simulations)
    assert moved[0] > 20
    assert moved[1] == 0
    assert solved[1] < solved[0] / 5


def test_a_threat_costs_its_rate_times_its_risk_times_the_load_that_is_left(grid):
    pricing = LearntPricing(grid.env, risk_of(grid, rate=0.01), caution=1)
    obs = grid.reset(grid.scenarios[0], 0)
    pricing.reset()
    pricing.observe(obs)
    pricing.worth_guarding(np.arange(N_LINES) == 45)
    certain = SimpleNamespace(lines=[45], remedy=None)
    assert 4000 * pricing.shortfall([certain]) == pytest.approx(0.01 * obs.max_step * obs.load_p.sum() * 12)


def test_a_drill_takes_the_line_for_its_whole_time_and_leaves_the_episode_as_it_was(grid):
    ends = []
    for is_drilled in (False, True):
        obs = exposed(grid, agent := SearchAgent(grid.env), steps=6)
        if is_drilled:
            played = Outage(grid.env, agent, 45, 6).played()
            assert [step.after.line_status[45] for step in played] == [False] * 6
            assert played[0].after.rho.max() > 1.2 > played[-1].after.rho.max()
        for _ in range(4):
            obs, *_ = grid.env.step(agent.act(obs))
        ends.append(obs.to_vect())
    assert np.array_equal(*ends, equal_nan=True)


def test_one_step_may_hold_every_family():
    with open_grid("l2rpn_wcci_2022") as grid:
        obs = grid.reset(grid.scenarios[0], 0)
        unit, wind = obs.gen_redispatchable.argmax(), np.argmax(obs.gen_p * obs.gen_renewable)
        cap = round(float(obs.gen_p[wind]) - 3)
        text = f"open L7; **redispatch G{unit} +1.5 MW**; curtail G{wind} {cap}; storage S0 −2."
        after, _, done, info = grid.env.step(action_in(grid.layout, grid.env.action_space, text, obs))
    assert (done, info["is_illegal"], after.line_status[7]) == (False, False, False)
    assert (after.target_dispatch[unit], after.gen_p[wind], after.storage_power[0]) == pytest.approx(
        (1.5, cap, 2), abs=0.01
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("open L59", "there is no line L59"),
        ("redispatch G1 +1", "names no unit that can do that"),
        ("redispatch G99 +1", "names no unit that can do that"),
        ("storage S0 1", "names no unit that can do that"),
        ("curtail G1 5", "does not allow"),
        ("open L7; close L7", "twice"),
        (" ** ", "is empty"),
        ("shed D3", "is in none of the forms"),
        ("substation 28, bus 2: L1", "and no L1"),
    ],
)
def test_a_bad_order_is_explained(grid, text, cause):
    with pytest.raises(ValueError, match=cause):
        action_in(grid.layout, grid.env.action_space, text, grid.reset(grid.scenarios[0], 0))


def test_a_tutors_remedy_counts_only_once_the_drill_is_survived_with_it(grid, endpoint):
    """The agent has no means at all, and the tutor splits a substation."""
    grid.reset(grid.scenarios[0], 3)
    grid.env.fast_forward_chronics(40)
    outage = Outage(grid.env, SearchAgent(grid.env, [], prevention=False), 45, 16)
    lost = outage.played()
    assert lost[-1].after is None
    replies = iter(["ACTION: redispatch G3 +90", "ACTION: wait", "ACTION: substation 28, bus 2: L42 L57 G16"])
    endpoint.answer = lambda _: next(replies)
    model = open_model(PromptOptions(model="openai/scripted", api_base=endpoint.url, retries=0), None)
    lesson = RemedyTutor(model, grid.layout, 3).lesson(outage, lost)
    outcomes = [attempt["outcome"][-1] for attempt in lesson["attempts"]]
    assert [outcome.split()[0] for outcome in outcomes] == ["refused:", "Blackout", "The"]
    assert outcomes[0] in lesson["prompt"][-1]["content"]
    assert {*grid.layout.substation[np.array(lesson["remedy"]) == 2]} == {28}
    assert not lesson["waiting_saves"]


SHORT = {"passes": 1, "max_steps": 30, "every": 6, "horizon": 8}


@pytest.fixture(scope="module")
def drilled(tmp_path_factory):
    return run(DrillConfig(**SHORT, out=tmp_path_factory.mktemp("drill"))).path


def test_drills_leave_risks_that_an_agent_plays_and_exports(drilled, grid, tmp_path):
    result = json.loads((drilled / "result.json").read_text())
    assert (
        0 < result["blackouts"] < result["drills"] == sum(b["drills"] for b in result["validation"]["bands"])
    )
    assert "No language model took part" in (drilled / "report.html").read_text()
    assert main(["coach", "export", "--agent", str(drilled), "--out", str(tmp_path / "mine")]) == 0
    ours, exported = (load_agent(grid.env, source) for source in (drilled, tmp_path / "mine"))
    assert f"learnt in {result['drills']} drills" in exported.description
    assert np.array_equal(*(exposed(grid, agent, 8).to_vect() for agent in (ours, exported)), equal_nan=True)


def test_a_resume_plays_only_the_missing_episodes_and_learns_the_same(drilled, tmp_path):
    copy = shutil.copytree(drilled, tmp_path / "run")
    (copy / "drills.jsonl").write_text((copy / "drills.jsonl").read_text().splitlines(keepends=True)[0])
    assert main(["resume", str(copy), "--redo"]) == 0
    assert (copy / "risk.json").read_text() == (drilled / "risk.json").read_text()


def test_a_resume_refuses_scenarios_that_have_moved(drilled, tmp_path, capsys):
    copy = shutil.copytree(drilled, tmp_path / "run")
    (copy / "drills.jsonl").write_text((copy / "drills.jsonl").read_text().splitlines(keepends=True)[1])
    assert main(["resume", str(copy), "--redo"]) == 2
    assert "the scenarios have changed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"env": "l2rpn_case14_sandbox"}, "nothing to drill"), ({"horizon": 2}, "no drill ended in a blackout")],
)
def test_drills_that_teach_nothing_say_why(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        run(DrillConfig(passes=1, max_steps=3, out=tmp_path, **settings))


def test_the_remedies_that_are_kept_relieve_their_line(drilled, grid):
    [first, *_] = Risk.read(drilled / "risk.json", grid.layout).remedies[45]
    assert 28 in grid.layout.substation[np.array(first) == 2]


def test_a_learnt_remedy_is_played_though_the_agent_could_not_have_found_it(grid):
    setting = (grid.layout.substation == 28) * np.where(np.isin(grid.layout.labels, ["L42", "L57"]), 2, 1)
    loadings = []
    for remedies_known in ({}, {45: [setting.tolist()]}):
        grid.reset(grid.scenarios[0], 3)
        grid.env.fast_forward_chronics(40)
        agent = SearchAgent(
            grid.env, [], pricing=LearntPricing(grid.env, risk_of(grid, remedies=remedies_known))
        )
        loadings.append(Outage(grid.env, agent, 45, 8).played()[1].after.rho.max())
    assert loadings[0] > 1.15 > 1 > loadings[1]


def test_of_remedies_that_clear_an_overload_the_least_risky_is_taken(grid):
    def remedy(loading, risk, island=False):
        after = SimpleNamespace(loading=loading, islanding=np.array([island]))
        return SimpleNamespace(after=after, risk=risk)

    pricing = LearntPricing(grid.env, risk_of(grid))
    pricing._log_odds = lambda own: own.risk
    choice = [remedy(0.9, 3), remedy(0.95, 2), remedy(1.1, 0), remedy(0.8, 0, island=True)]
    assert pricing.best(choice) is choice[1]


def test_a_threat_weighs_nothing_after_the_days_attack_until_the_next_episode(grid, caplog):
    attacks = Attacks(period=288, longest=2016, rates=[0, *[0.01] * 4], counts=[1] * N_LINES)
    agent = SearchAgent(grid.env, pricing=LearntPricing(grid.env, risk_of(grid, attacks=attacks)))

    def is_guarding(step, is_attacked=False, agent=agent):
        obs = grid.reset(grid.scenarios[0], 0).copy()
        obs.current_step, obs.time_before_cooldown_line[3] = step, 48 * is_attacked
        agent.act(obs)
        return agent.pricing.worth_guarding(np.arange(N_LINES) == 45).any()

    assert [is_guarding(5), is_guarding(6, True), is_guarding(60), is_guarding(1)] == [
        True,
        False,
        False,
        True,
    ]
    stranger = LearntPricing(grid.env, risk_of(grid, attacks=attacks, opponent="another"))
    assert is_guarding(6, True, SearchAgent(grid.env, pricing=stranger))
    assert "learnt against another" in caplog.text
    assert attacks.rate(step=2017, so_far=99) == 1 / 288


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"wiring": "other"}, "wired differently"),
        ({"format": 2}, "format"),
        ({"remedies": {"45": [[1, 2]]}}, "does not fit its grid"),
        ({"remedies": {"99": []}}, "remedies.99: does not fit"),
        ({"remedies": {"45": [[-1] * 177]}}, "does not fit its grid"),
        ({"blackouts": {"intercept": 0, "weights": {"loadnig": 1}}}, "needs loading"),
        ({"blackouts": {"intercept": "low", "weights": {}}}, "intercept"),
    ],
)
def test_risks_that_do_not_fit_are_refused(grid, tmp_path, change, cause):
    (tmp_path / "risk.json").write_text(json.dumps(risk_of(grid).model_dump() | change))
    with pytest.raises(InputError, match=f"risk.json.*{cause}"):
        load_agent(grid.env, tmp_path)


def test_only_a_confirmed_remedy_is_an_example_to_learn_from(tmp_path):
    prompt = [{"role": "user", "content": "L45 is out."}]
    lessons = [
        {"remedy": None},
        {"remedy": [0], "proposer": "a model", "prompt": prompt, "reply": "ACTION: wait"},
    ]
    lessons = [lessons[0], *(lessons[1] | {"waiting_saves": by_luck} for by_luck in (False, True))]
    write_rows(
        folder := RunFolder.create(tmp_path, "coach-drill", {}), "drills.jsonl", [{"lessons": lessons}]
    )
    assert [example.source for example in remedies(folder)] == [
        "coach remedy by a model, confirmed by simulation"
    ]
