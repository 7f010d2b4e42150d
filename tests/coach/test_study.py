import pytest

from tercet_coach import StudyConfig
from tercet_coach.report import tables
from tercet_coach.study.arms import ARMS
from tercet_coach.study.job import _cell
from tercet_coach.study.table import rows


def evaluations(*survivals):
    rest = {"agent": "", "reward": 0, "simulations": 0, "decision_ms": None, "llm_calls": 0}
    return [{"survival": survival, **rest} for survival in survivals]


def trainings(samples, *rewards):
    """Two seeds alike, whose episodes earn these rewards in so many decisions."""
    counts = dict.fromkeys(("lessons", "proposals", "confirmed", "simulations", "llm_calls"), 0)
    episodes = [{"reward": reward, "alive": True} for reward in rewards]
    training = {
        "tutor": None,
        "samples": samples,
        "mean_reward": sum(rewards) / samples,
        "episodes": episodes,
    }
    return [result | {"training": training | counts} for result in evaluations(1, 1)]


def test_every_arm_of_the_paper_preset_has_valid_settings(tmp_path):
    config = StudyConfig(preset="paper", steps=1, model="local/x")
    assert len({_cell(config, arm, 0, [], tmp_path).config.model_dump_json() for arm in ARMS}) == len(ARMS)
    assert "llm" not in StudyConfig(preset="paper").plan.arms


def test_gains_over_the_backbone_are_paired_by_seed():
    arms = rows({"backbone": evaluations(0.1, 0.5, 0.8), "greedy": evaluations(0.2, 0.6, 0.9)})
    gain = arms["greedy"]["survival_gain"]
    assert (gain["low"], gain["high"]) == pytest.approx((0.1, 0.1))


def test_intervals_are_students_and_a_share_stays_a_share():
    arms = rows({"greedy": evaluations(0.4, 0.4, 0.5, 0.6, 0.6), "reconnect": evaluations(0.5, 1)})
    assert arms["greedy"]["survival"]["high"] == pytest.approx(0.5 + 2.776 * 0.1 / 5**0.5, abs=1e-4)
    assert (arms["reconnect"]["survival"]["low"], arms["reconnect"]["survival"]["high"]) == (0, 1)


def test_an_agent_that_lingers_near_the_limit_is_not_shown_as_the_better_learner():
    arms = rows({"backbone": trainings(40, *[-0.1] * 20), "rule": trainings(40, -0.4)})
    assert arms["rule"]["training_gain"]["mean"] > 0  # for each decision
    assert tables.learning({"arms": arms})[2][:3] == [
        "rule",
        "-0.40 (-0.40 to -0.40)",
        "-0.30 (-0.30 to -0.30)",
    ]


def curves(*runs):
    """A training for each run of checks, which come every 100 samples."""
    [template, _] = trainings(400, 0)
    points = [[{"samples": 100 * n, "alive": alive} for n, alive in enumerate(run, 1)] for run in runs]
    return [template | {"training": template["training"] | {"curve": curve}} for curve in points]


def test_samples_to_the_backbones_level_are_paired_and_a_run_that_never_gets_there_counts_whole():
    backbone = curves([0.1, 0.2, 0.5, 0.4], [0.1, 0.2, 0.3, 0.7], [0.9] * 4)
    arms = rows({"backbone": backbone, "llm": curves([0.4, 0.3, 0.6, 0.6], [0.6] * 4)})
    own = arms["llm"]["to_level"]
    assert (own["samples"]["values"], own["saved"]["values"], own["reached"]) == ([100, 400], [200, 0], 1)
    assert arms["llm"]["checks_gain"]["values"] == pytest.approx([0.175, 0.275])


def test_a_tutor_is_set_beside_the_controls_too():
    arms = rows({"random": curves([0.1], [0.2]), "llm": curves([0.5], [0.4]), "greedy": evaluations(1, 1)})
    assert arms["llm"]["over"]["random"]["checks"]["values"] == pytest.approx([0.4, 0.2])
    assert [row[0] for row in tables.over_controls({"arms": arms})[1:]] == ["llm over random"]


def test_with_a_seed_for_evaluation_all_arms_share_episodes_and_no_two_seeds_do(tmp_path):
    config = StudyConfig(seed=10, eval_seed=5000, steps=1)
    trained, played = (_cell(config, arm, 12, ["a", "b", "c"], tmp_path) for arm in ("rule", "greedy"))
    assert (trained.config.seed, trained.config.eval_seed) == (played.seed, played.config.seed) == (12, 5006)


def test_more_passes_give_each_seed_more_episodes_of_its_own(tmp_path):
    config = StudyConfig(seed=10, eval_seed=5000, eval_passes=4, steps=1)
    trained, played = (_cell(config, arm, 12, ["a", "b", "c"], tmp_path).config for arm in ("rule", "greedy"))
    assert (trained.eval_seed, trained.eval_passes) == (played.seed, played.seeds) == (5024, 4)


def test_each_seed_can_replay_its_own_log(tmp_path):
    config = StudyConfig(model="replay/calls-{seed}.jsonl", steps=1)
    assert _cell(config, "llm", 3, [], tmp_path).config.model == "replay/calls-3.jsonl"


def test_a_study_with_no_backbone_and_no_training_shows_no_empty_columns():
    result = {"arms": rows({"greedy": evaluations(0.4, 0.6)})}
    assert (tables.outcomes(result)[0], tables.learning(result)) == (
        ["arm", "seeds", "survival, %", "Grid2Op's reward"],
        [],
    )
