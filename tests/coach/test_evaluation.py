import json
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from grid2op import utils
from grid2op.Agent import BaseAgent, DoNothingAgent
from grid2op.Episode import EpisodeData
from scipy import stats

from tercet_coach import EvaluateConfig, load_agent, run
from tercet_coach.evaluate import players, references
from tercet_coach.evaluate.episodes import play_one
from tercet_coach.evaluate.score import challenge_of
from tercet_coach.grid.environment import BUNDLED, open_grid
from tercet_coach.report import sentences
from tercet_core import InputError, RunFolder
from tercet_core.cli import main

pytestmark = pytest.mark.usefixtures("blank_charts")

SMALL = "l2rpn_case14_sandbox"
OWN = '''
from grid2op.Agent import BaseAgent

class Dice(BaseAgent):
    """Opens the only line of substation 7 at a step that its seed draws."""

    def reset(self, obs):
        self.when = self.space_prng.randint(1, 9)

    def act(self, obs, reward, done=False):
        return self.action_space({"set_line_status": [(18, -1)]} if obs.current_step == self.when else {})

class Needy(Dice):
    def __init__(self, action_space, weights): ...

class Faulty(Dice):
    def act(self, obs, reward, done=False):
        return 1 / 0

class Mute(Dice):
    def act(self, obs, reward, done=False): ...

class Unseeded(Dice):
    def __init__(self, action_space): ...

class Terse(Dice):
    def act(self, obs): ...

class Untidy(Dice):
    """Keeps one action, and scales the observation in place."""

    def reset(self, obs):
        self.action = self.action_space()

    def act(self, obs, reward, done=False):
        obs.rho *= 0
        if obs.current_step == 2:
            self.action.line_set_status = [(18, -1)]
        return self.action

def make_agent(env, folder):
    env.set_thermal_limit(env.get_thermal_limit() / 100)
    return Dice(env.action_space)

def nothing(env): ...
'''


class Scripted(BaseAgent):
    def __init__(self, space, script):
        super().__init__(space)
        self.script = script

    def act(self, obs, reward, done=False):
        return self.action_space(self.script.get(obs.current_step + 1, {}))


def result(folder):
    return json.loads((folder / "result.json").read_text())


def timeless(episodes):
    return [{k: v for k, v in e.items() if k not in ("seconds", "slowest_s")} for e in episodes]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    (path := tmp_path_factory.mktemp("own") / "<i>mine.py").write_text(OWN)
    return path


@pytest.fixture(scope="module")
def compared(own, tmp_path_factory):
    config = EvaluateConfig(
        env=SMALL,
        agent="grid2op.Agent:DoNothingAgent",
        against=[f"{own}:Dice", str(own)],
        seeds=2,
        max_steps=10,
    )
    return run(config.model_copy(update={"out": tmp_path_factory.mktemp("compared")})).path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "blacks_out", "expected"),
    [
        (SMALL, True, None),
        # As grid2op 1.12.6 gave them. None asks it again, which takes some seconds.
        ("l2rpn_icaps_2021", False, (29.932262, -0.096768, 100)),
        ("l2rpn_wcci_2022_dev", False, -0.042470),
        ("l2rpn_idf_2023", True, (0.327971, -24.453381, 100, 0)),
    ],
)
def test_the_score_is_grid2ops_own_and_leaves_the_folder_alone(name, blacks_out, expected, tmp_path):
    home = shutil.copytree(BUNDLED / name, tmp_path / name)
    with open_grid(str(home)) as grid:
        env, obs = grid.env, grid.reset(grid.scenarios[0], 1)
        script = {2: {"redispatch": [(int(np.argmax(env.gen_max_ramp_up)), 5.0)]}}
        if env.action_space.supports_type("curtail"):
            wind = int(np.argmax(obs.gen_p * env.gen_renewable))
            script[3] = {"curtail": [(wind, 0.7 * obs.gen_p[wind] / env.gen_pmax[wind])]}
        if env.n_storage:
            script[4] = {"set_storage": [(0, 2.0)]}
        if blacks_out:
            script[6] = {"set_bus": {"loads_id": [(0, 2)]}}
        agent, challenge, files = Scripted(env.action_space, script), challenge_of(env), {*home.rglob("*")}
        episode, _ = play_one(grid, agent, grid.scenarios[0], 1, 8, challenge)
        assert {*home.rglob("*")} == files
        if expected is None:
            grid.reset(grid.scenarios[0], 1)
            official = getattr(utils, challenge.official)(env, [1], [1], nb_scenario=1, max_step=8)
            [expected], _, _ = official.get(agent)
    ours = [episode.score, *episode.parts.values()] if challenge.parts else episode.score
    assert ours == pytest.approx(expected, abs=1e-4)
    assert (episode.cost["blackout"] > 0, episode.cost["redispatch"] > 0) == (blacks_out, True)
    assert (episode.cost["storage"] > 0) == bool(env.n_storage)


def test_reference_episodes_are_played_once_and_again_after_an_edit(tmp_path, monkeypatch):
    shutil.copytree(BUNDLED / SMALL / "chronics/0000", tmp_path / "days/first")
    measure, measured = references._measure, []
    monkeypatch.setattr(references, "_measure", lambda *given: measured.append(1) or measure(*given))
    monkeypatch.setenv("TERCET_CACHE", str(tmp_path / "cache"))
    with open_grid(SMALL, tmp_path / "days") as grid:

        def count(seed=0, steps=3):
            references.reference_for(grid, challenge_of(grid.env), "first", seed, steps)
            return len(measured)

        assert [count(), count(), count(seed=1), count(steps=2)] == [1, 1, 2, 3]
        for file in (tmp_path / "cache/references").iterdir():
            file.write_text("{")
        assert [count(), count()] == [4, 4]
        (tmp_path / "days/first/start_datetime.info").write_text("2019-02-03 00:00")
        assert count() == 5


def test_agents_are_compared_on_the_same_episodes_and_no_seed_repeats(compared, own):
    first = result(compared)
    dice = first["against"][f"{own}:Dice"]
    episodes = [(f"000{seed % 3}", seed) for seed in range(6)]
    for standing in (first, dice):
        assert [(episode["scenario"], episode["seed"]) for episode in standing["episodes"]] == episodes
    steps = [np.random.RandomState(seed).randint(1, 9) for seed in range(6)]
    assert [episode["steps"] for episode in dice["episodes"]] == steps
    low, high = stats.ttest_rel([1.0] * 6, np.divide(steps, 10)).confidence_interval()
    assert dice["lead"]["survival"] == pytest.approx({"mean": (low + high) / 2, "low": low, "high": high})
    assert (first["score"], dice["lead"]["longer"], dice["decisions"]) == (0, 6, 6)
    page = (compared / "report.html").read_text()
    assert page.count("substation 7 was cut off.") == 12
    assert "<i>" not in page


def test_what_an_agent_does_to_its_environment_reaches_no_episode(compared, own):
    plain, meddling = (result(compared)["against"][name]["episodes"] for name in (f"{own}:Dice", str(own)))
    assert timeless(meddling) == timeless(plain)


def test_a_resume_in_workers_plays_what_is_missing_to_the_same_result(compared, tmp_path, monkeypatch):
    monkeypatch.setattr(players, "ProcessPoolExecutor", lambda _, *rest: ProcessPoolExecutor(1, *rest))
    folder = RunFolder(shutil.copytree(compared, tmp_path / "run"))
    rows = (folder.path / "episodes.jsonl").read_text().splitlines(keepends=True)
    folder.write("episodes.jsonl", "".join(rows[::2]))
    assert main(["resume", str(folder.path), "--redo", "--workers", "2"]) == 0
    again = (folder.path / "episodes.jsonl").read_text().splitlines(keepends=True)
    assert again[::2] == rows[::2]  # their timings too, so they were not played again
    assert timeless(map(json.loads, again)) == timeless(map(json.loads, rows))


def test_a_run_of_pretrained_that_0_1_began_is_finished_by_the_same_network(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0/coach-evaluate.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = RunFolder(tmp_path / "coach-evaluate")
    record = json.loads((folder.path / "run.json").read_text())
    record["config"] |= {"env": "l2rpn_neurips_2020_track1", "agent": "pretrained", "danger": 0.95}
    folder.write_json("run.json", record | {"status": "interrupted"})
    row = json.loads((folder.path / "episodes.jsonl").read_text().splitlines()[0])
    folder.write("episodes.jsonl", json.dumps(row | {"scenario": "Scenario_august_dummy"}))
    assert main(["resume", str(folder.path)]) == 0
    own = result(folder.path)
    assert (own["agent"], own["score"], len(own["episodes"])) == ("sac", None, 2)


def test_a_blackout_names_the_attack_and_the_trips_that_grid2op_reports(grid):
    scenario, nothing = grid.scenarios[1], grid.env.action_space({})
    episode, _ = play_one(grid, DoNothingAgent(grid.env.action_space), scenario, 7, None)
    grid.reset(scenario, 7)
    first, done, step = {}, False, 0
    while not done:
        (*_, done, info), step = grid.env.step(nothing), step + 1
        for line in np.flatnonzero(info["opponent_attack_line"]):
            first.setdefault(line, (step, "attack"))
        for line in sorted(np.flatnonzero(info["disc_lines"] >= 0), key=info["disc_lines"].__getitem__):
            first.setdefault(line, (step, "overload"))
    assert {cause for _, cause in first.values()} == {"attack", "overload"}
    assert [(o["line"], (o["step"], o["cause"])) for o in episode.blackout["outages"]] == [*first.items()]
    assert episode.blackout["step"] == step == episode.steps + 1


def test_a_blackout_names_maintenance_and_the_agents_own_actions(tmp_path):
    scenario, line, step = "day", 10, 3
    day = shutil.copytree(BUNDLED / SMALL / "chronics/0000", tmp_path / scenario)
    with open_grid(SMALL) as grid:
        due = pd.DataFrame(0, range(576), grid.env.name_line)
    due.iloc[step : step + 9, line] = 1
    due.to_csv(day / "maintenance.csv.bz2", sep=";", index=False)
    with open_grid(SMALL, tmp_path) as grid:
        script = {
            step + 1: {"set_line_status": [(line, 1)]},
            step + 2: {"set_line_status": [(2, -1)]},
            step + 3: {"set_bus": {"loads_id": [(0, 2)]}},
        }
        episode, _ = play_one(grid, Scripted(grid.env.action_space, script), scenario, 0, None)
        home = grid.env.load_to_subid[0]
    assert f"L{line} went into maintenance at step {step};" in (cause := sentences.cause(episode.blackout))
    assert cause.endswith(
        f"L2 was opened by the agent at step {step + 2}. At step {step + 3}, substation {home} was cut off."
    )
    assert [(action["action"], action["refused"]) for action in episode.blackout["actions"]] == [
        (f"reconnect L{line}", True),
        ("open L2", False),
        (f"split substation {home}, bus 2: D0", False),
    ]


def test_a_refused_action_on_a_scenarios_last_step_is_no_blackout():
    with open_grid(SMALL) as grid:
        grid.env.set_max_iter(3)
        illegal = {"set_line_status": [(0, -1), (1, -1)]}
        episode, _ = play_one(grid, Scripted(grid.env.action_space, {3: illegal}), "0000", 0, None)
    assert (episode.steps, episode.length, episode.refused, episode.blackout) == (3, 3, 1, None)


def test_a_redispatch_past_a_generators_range_counts_as_refused():
    with open_grid(SMALL) as grid:
        ramp, rating = grid.env.gen_max_ramp_up[0], grid.env.gen_pmax[0]
        steps = int(rating // ramp) + 2
        script = {key: {"redispatch": [(0, ramp)]} for key in range(1, steps + 1)}
        episode, _ = play_one(grid, Scripted(grid.env.action_space, script), "0000", 0, steps)
    assert (episode.steps, episode.refused) == (steps, 2)


def test_what_an_agent_changes_in_place_reaches_no_record(own):
    with open_grid(SMALL) as grid:
        episode, actions = play_one(grid, load_agent(grid.env, f"{own}:Untidy"), "0000", 0, 5)
    assert [action.can_affect_something() for action in actions] == [False, False, True]
    assert max(episode.blackout["grid"]["percent"]) > 50


def test_an_action_for_another_grid_is_named(grid):
    with open_grid(SMALL) as small, pytest.raises(InputError, match="an action for another grid"):
        play_one(small, DoNothingAgent(grid.env.action_space), "0000", 0, 1)


def test_an_alert_that_is_renewed_stands_once_among_the_last_actions():
    script = {step: {"raise_alert": [0]} for step in range(2, 8)}
    script |= {1: {"redispatch": [(2, 1.0)]}, 8: {"set_bus": {"loads_id": [(0, 2)]}}}
    with open_grid("l2rpn_idf_2023") as grid:
        episode, _ = play_one(grid, Scripted(grid.env.action_space, script), grid.scenarios[0], 0, 8)
    assert [action["step"] for action in episode.blackout["actions"]] == [1, 7, 8]


def test_one_agents_summary_counts_its_refused_actions(tmp_path, capsys):
    (path := tmp_path / "rash.py").write_text(
        "from grid2op.Agent import BaseAgent\n"
        "class Rash(BaseAgent):\n"
        "    def act(self, *_): return self.action_space({'redispatch': [(0, 1e4)]})"
    )
    command = f"coach evaluate {SMALL} --only 0000 --max-steps 2 --no-score --out {tmp_path / 'run'} --agent"
    assert main([*command.split(), str(path)]) == 2
    assert f"Name one, as in {path}:Rash." in capsys.readouterr().err
    assert main([*command.split(), f"{path}:Rash"]) == 0
    assert "refused 2 of the agent's actions" in capsys.readouterr().out


def test_a_reward_that_grades_only_alarms_is_explained(tmp_path, capsys):
    assert (
        main(f"coach evaluate l2rpn_icaps_2021 --agent do-nothing --max-steps 2 --out {tmp_path}".split())
        == 0
    )
    shown = capsys.readouterr().out
    assert "Score: 30.0 (operation 0.0, alarms 100.0)" in shown
    assert "AlarmReward, and no challenge's score. It grades alarms only" in shown


@pytest.mark.filterwarnings("ignore")
def test_saved_episodes_open_with_grid2ops_reader(own, tmp_path):
    run(
        EvaluateConfig(
            env=SMALL, agent=f"{own}:Dice", only=["0001"], seed=4, max_steps=10, grid2viz=True, out=tmp_path
        )
    )
    [episode], [folder] = result(tmp_path)["episodes"], (tmp_path / "grid2viz/seed-4").iterdir()
    saved = EpisodeData.from_disk(str(folder), "0001")
    assert saved.meta["nb_timestep_played"] == episode["steps"] + 1
    assert saved.meta["cumulative_reward"] == pytest.approx(episode["reward"])
    assert saved.actions[episode["steps"]].line_set_status[18] == -1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("{own}:Dise", "has no class or function 'Dise'"),
        ("{own}:Needy", "needs the argument 'weights'"),
        ("{own}:nothing", "gave a NoneType, which is no grid2op.Agent.BaseAgent"),
        ("{own}:Faulty", r"step 1 of Scenario_august_dummy with seed 0: ZeroDivisionError.*mine.py, line 18"),
        ("{own}:Mute", "act gave a NoneType"),
        ("{own}:Unseeded", r"Call super\(\).__init__"),
        ("{own}:Terse", r"but 4 were given\.$"),
        ("absent.py:Dice", "no such file"),
        ("absent.deeper:Dice", "no module absent.deeper"),
        ("search:split", "Did you mean 'splits'"),
    ],
)
def test_an_agent_that_cannot_play_is_named_with_the_cause(grid, own, name, message):
    with pytest.raises(InputError, match=message):
        play_one(grid, load_agent(grid.env, name.format(own=own)), grid.scenarios[0], 0, 1)


def test_load_agent_takes_every_name_of_the_command(grid):
    grid.reset(grid.scenarios[0], 0)
    names = ["pretrained", "search", "sac", "shortlist", "greedy", "reconnect", "do-nothing"]
    kinds = [type(load_agent(grid.env, name)).__name__ for name in names]
    assert kinds == ["SearchAgent", "SearchAgent", "Coached", "Shortlist", "Greedy", "Reconnect", "DoNothing"]
    assert load_agent(grid.env, "llm", model="openai/any").actor.proposer.name == "openai/any"
    partial = load_agent(grid.env, "search:lines+splits")
    assert ([*partial.families], partial.prevention) == (["splits", "lines"], False)


WITHOUT_TERCET = """
import importlib, json, sys, warnings
sys.modules.update(dict.fromkeys(["tercet_coach", "tercet_core", "tercet_llm"]))  # importing one now fails
warnings.simplefilter("ignore")
import grid2op, lightsim2grid
env = grid2op.make("l2rpn_neurips_2020_track1", test=True, backend=lightsim2grid.LightSimBackend())
agent = importlib.import_module("mine").make_agent(env, "mine")
agent.reset(obs := env.reset(seed=0, options={"time serie id": 0}))
actions = []
for _ in range(3):
    actions.append(agent.act(obs, 0.0, False))
    obs = env.step(actions[-1])[0]
print(json.dumps([action.to_vect().tolist() for action in actions]))
"""


def first_actions(grid, name, **settings):
    grid.reset(grid.scenarios[0], 0)
    _, actions = play_one(grid, load_agent(grid.env, name, **settings), grid.scenarios[0], 0, 3)
    assert any(action.can_affect_something() for action in actions)
    return np.array([action.to_vect() for action in actions])


def test_an_exported_agent_acts_the_same_where_tercet_cannot_be_imported(grid, tmp_path):
    assert main(f"coach export --danger 0.5 --out {tmp_path / 'mine'}".split()) == 0
    there = subprocess.check_output([sys.executable, "-c", WITHOUT_TERCET], cwd=tmp_path)
    np.testing.assert_allclose(json.loads(there), first_actions(grid, "pretrained", danger=0.5), atol=1e-3)
    assert "torch" not in (tmp_path / "mine/requirements.txt").read_text()


def test_an_exported_network_keeps_its_weights_and_is_never_overwritten(grid, tmp_path, capsys):
    assert main(f"coach export --agent sac --danger 0.5 --out {tmp_path}".split()) == 0
    np.testing.assert_array_equal(first_actions(grid, tmp_path), first_actions(grid, "sac", danger=0.5))
    assert "torch==" in (tmp_path / "requirements.txt").read_text()
    assert main(f"coach export --out {tmp_path}".split()) == 2
    assert "never overwritten" in capsys.readouterr().err
