import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.changes import changes
from tercet_evolve.program.checks import InvalidProgramError, check_network
from tercet_evolve.program.edits import edited
from tercet_evolve.program.settings import training
from tercet_evolve.program.source import (
    MANUAL,
    distance,
    fingerprint,
    is_near_copy,
    problem_in,
    settings_in,
    with_loader,
    with_settings,
    without_loader,
)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = (\n", "Line 1 is not valid Python"),
        ("import torch\nimport scipy.signal", "Line 2 imports scipy.signal"),
        ("from . import secrets", "imports ."),
        ("class Agent: pass", "must define a class named ActorCritic"),
        ("#" * 30_000, "the limit is 20,000"),
        ("x = " + "1+" * 5000 + "1", "nested too deeply"),
    ],
    ids=range(6),
)
def test_text_that_cannot_be_a_program_is_refused_without_running_it(source, words):
    assert words in problem_in(source, "network")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, len(MANUAL)), st.integers(0, 30), st.text(max_size=8))
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
def test_any_damage_to_a_program_gives_a_problem_or_a_fingerprint(start, length, text):
    source = MANUAL[:start] + text + MANUAL[start + length :]
    assert problem_in(source, "network") or fingerprint(source)


def test_names_comments_and_layout_do_not_make_a_new_program():
    renamed = MANUAL.replace("layer", "fc").replace("self.actor", "self.pi").replace("linear", "dense")
    reworded = renamed.replace("The manual design", "Novel").replace("\n\n\n", "\n# so new\n")
    assert fingerprint(reworded) == fingerprint(MANUAL)
    assert distance(reworded, MANUAL) == 0


@pytest.mark.parametrize(
    "change", [("64", "65"), ("Tanh", "ReLU"), ("return self.actor(obs)", "return self.critic(obs)")]
)
def test_a_real_change_makes_a_new_program(change):
    assert fingerprint(MANUAL.replace(*change)) != fingerprint(MANUAL)


def test_a_best_py_can_be_trained_again_as_a_program():
    assert without_loader(with_loader(MANUAL)) == MANUAL


@pytest.fixture
def check(toy_task):
    def run(source, max_parameters=1000):
        program = {}
        exec(source, program)
        check_network(lambda: program["ActorCritic"](3, 2), toy_task(), max_parameters)

    return run


@pytest.mark.parametrize("forward", ["pass", "log_std = mean.tanh()", "log_std = torch.zeros(1, 2)"])
def test_learned_state_dependent_and_fixed_spreads_all_pass(check, network, forward):
    check(network(forward))


@pytest.mark.parametrize(
    ("forward", "words"),
    [
        ("return mean, value", "three things"),
        ("value = value[:, None]", r"value has the shape \[7, 1\], not \[7\]"),
        ("value = value.squeeze()", r"For 1 observations, value has the shape \[\]"),
        ("log_std = 0.0", "log_std must be a float32 tensor"),
        ("mean = mean * (obs[:, :1] ** 2).exp()", "mean is not finite"),
        ("mean = nn.functional.dropout(mean)", "its own observation alone"),
        ("value = value - value.mean()", "its own observation alone"),
        ("obs *= 3", "must not change its input"),
        ("mean = mean * vars(self).setdefault('gain', torch.randn(2))", "not saved with its weights"),
        ("mean = mean.detach()", "No gradient flows from mean"),
        ("value = value * 0", "No gradient flows from value"),
        ("mean = mean + (mean * 0).sqrt()", "gradient of mean is not finite"),
    ],
)
def test_a_network_that_cannot_train_is_told_why(check, network, forward, words):
    with pytest.raises(InvalidProgramError, match=words):
        check(network(forward))


def test_the_parameter_cap_counts_every_parameter(check, network):
    check(network(), max_parameters=8 + 32 + 9 + 2)
    with pytest.raises(InvalidProgramError, match="51 parameters; the limit is 50"):
        check(network(), max_parameters=50)


def test_renaming_a_keyword_argument_makes_no_new_program():
    renamed = MANUAL.replace("gain", "g")
    assert "g=0.01" in renamed
    assert fingerprint(renamed) == fingerprint(MANUAL)


def test_a_programs_settings_replace_the_runs_and_leave_the_rest():
    own = settings_in(
        with_settings(MANUAL + "PPO: dict = {\n'epochs': 1}\n", {"gamma": 0.99, "clip": [0.3, 0.1]})
    )
    merged = training(own, PPOSettings(gamma=0.5, epochs=7))
    assert (merged.gamma, merged.epochs, merged.at("clip", 0.5)) == pytest.approx((0.99, 7, 0.2))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('PPO = {"gama": 0.9}', "no setting 'gama'. Did you mean 'gamma'"),
        ('PPO = {"device": "cuda"}', "no setting 'device'"),
        ('PPO = {"envs": 1000}', "envs must be a whole number from 4 to 64, not 1000"),
        ('PPO = {"epochs": 2.5}', "whole number"),
        ('PPO = {"epochs": True}', "whole number"),
        ('PPO = {"clip": [0.2, 1e999]}', "clip must be a number from 0.02 to 1, not inf"),
        ('PPO = {"gamma": [0.9, 0.99]}', "take a schedule"),
        ('PPO = {"clip": []}', "take a schedule"),
        ('PPO = {"clip": 2 / 10}', "a dict of plain numbers"),
        ('PPO = {}\nPPO["clip"] = 9', "must be named once"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(line, words):
    problem = problem_in(MANUAL + line, "network")
    assert problem.startswith(f"Line {MANUAL.count(chr(10)) + 1}:")
    assert words in problem


def test_no_program_buys_its_return_with_many_times_the_gradient_steps():
    with pytest.raises(ValueError, match="at least 8 times epochs"):
        training({"epochs": 16}, PPOSettings(minibatch=64))
    assert training({"gamma": 0.9}, PPOSettings(epochs=16, minibatch=64)).epochs == 16


@pytest.mark.parametrize(
    ("change", "is_near"),
    [
        (("64", "66"), True),
        (("64", "96"), False),
        (("0.98", "0.981"), True),
        (("0.98", "0.99"), False),
        (("Tanh", "ELU"), False),
    ],
)
def test_numbers_that_no_training_could_tell_apart_make_a_near_copy(change, is_near):
    source = with_settings(MANUAL, {"gamma": 0.98})
    assert is_near_copy(source, source.replace(*change)) == is_near


def block(old, new):
    return f"```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n"


def test_edits_replace_add_and_delete_in_turn():
    reply = "Because.\n" + block("b = 2\n", "b = 3\n") + block("", "d = 4\n") + block("a = 1\n", "")
    assert edited("a = 1\nb = 2\n", reply) == "b = 3\n\n\nd = 4\n"


@pytest.mark.parametrize(("old", "count"), [("c = 1\n", 0), (" = 1\n", 0), ("a = 1\n", 2)])
def test_an_edit_must_say_just_where_it_goes(old, count):
    with pytest.raises(ValueError, match=f"edit 1 occur {count} times"):
        edited("a = 1\na = 1\nbc = 1\n", block(old, "z\n"))


def test_no_edit_is_made_if_one_is_unfinished():
    with pytest.raises(ValueError, match="lacks its"):
        edited("a = 1\nb = 1\n", block("a = 1\n", "a = 2\n") + "<<<<<<< SEARCH\nb = 1\n====")


def test_each_change_is_undone_alone():
    narrow = MANUAL.replace("torch.zeros(act_dim)", "-torch.ones(act_dim)")
    both = narrow.replace("gain=0.01", "gain=0.1")
    undone = {
        change.what: fingerprint(change.undone)
        for change in changes(MANUAL, with_settings(both, {"clip": 0.3, "epochs": 2}))
    }
    assert undone["clip = 0.3"] == fingerprint(with_settings(both, {"epochs": 2}))
    assert undone["the whole network"] == fingerprint(with_settings(MANUAL, {"clip": 0.3, "epochs": 2}))
    assert undone["all of PPO's settings"] == fingerprint(both)
    [gain] = [source for what, source in undone.items() if "gain=0.1" in what]
    assert gain == fingerprint(with_settings(narrow, {"clip": 0.3, "epochs": 2}))
