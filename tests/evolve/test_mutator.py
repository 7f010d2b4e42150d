"""The designers that use no model."""

from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
import pytest
from gymnasium import spaces

from tercet_evolve.designer import mutator
from tercet_evolve.designer.brief import Brief, Candidate, Draft
from tercet_evolve.designer.design import default_baseline
from tercet_evolve.designer.mutator import Mutator
from tercet_evolve.designer.tuner import Tuner
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.checks import check_network
from tercet_evolve.program.source import fingerprint, problem_in, settings_in, with_loader, with_settings
from tercet_evolve.trial.records import Score

CAMERA = spaces.Dict({"eye": spaces.Box(0, 255, (3, 19, 17), np.uint8), "speed": spaces.Box(-1, 1, (2,))})


def family(task, seed, size, kind=Mutator, baseline=None, worth=None):
    """A line of descent. With `worth`, which scores a program, each is instead a child of the baseline."""
    baseline = baseline or default_baseline(task)
    designer = kind(seed, task, baseline, PPOSettings())

    def scored(candidate):
        return (
            replace(candidate, rungs=((Score(returns=[worth(candidate.source)]),),)) if worth else candidate
        )

    members = [scored(Candidate(0, 0, "manual", (), (Draft(baseline, ""),)))]
    for number in range(1, size):
        parents = (members[-1], members[number // 2 - 1]) if number % 4 == 0 else (members[-1],)
        parents = (members[0],) if worth else parents
        operator = "crossover" if len(parents) == 2 else "mutate"
        draft = designer.draft(Brief(number, operator, parents, tuple(members)), ())
        assert all(fingerprint(draft.source) != fingerprint(parent.source) for parent in parents)
        members.append(scored(Candidate(number, number, operator, (), (draft,))))
    return members


@pytest.mark.parametrize("kind", [Mutator, Tuner])
@pytest.mark.parametrize(
    "shapes", [((5,), (3,)), ((5,), spaces.Discrete(3)), (CAMERA, spaces.MultiBinary(2))]
)
def test_every_descendant_is_a_valid_program_with_a_rationale(toy_task, shapes, kind):
    task = toy_task(*shapes)
    for member in family(task, 0, 50 if kind is Mutator else 8, kind)[1:]:
        assert problem_in(member.source, "network") is None
        assert member.rationale
        program = {}
        exec(with_loader(member.source), program)
        check_network(partial(program["_tercet_network"], task.card()), task, max_parameters=10**6)


def test_it_reaches_every_kind_of_structure(toy_task):
    text = "".join(member.source for seed in range(3) for member in family(toy_task(), seed, 90))
    parts = (
        "Residual(",
        "Gated(",
        "Dense(",
        "LayerNorm",
        "trunk",
        "self.spread",
        "bypass",
        "register_buffer",
    )
    assert [part for part in (*parts, '"gamma"', '"noise": [') if part not in text] == []


@pytest.mark.parametrize("kind", [Mutator, Tuner])
def test_the_seed_decides_the_programs(toy_task, kind):
    first, again, other = ([m.source for m in family(toy_task(), seed, 6, kind)] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("kind", [Mutator, Tuner])
def test_a_users_own_network_keeps_its_code_and_has_its_settings_searched(toy_task, network, kind):
    members = family(toy_task(), 0, 6, kind, with_settings(network(), {"value_weight": 2}))
    assert {with_settings(member.source, {}) for member in members} == {network()}
    assert {settings_in(member.source)["value_weight"] for member in members} == {2}


def test_the_mutator_learns_which_edits_pay(toy_task, monkeypatch):
    def share():
        members = family(toy_task(), 0, 60, worth=lambda source: float("LayerNorm" in source))
        return fmean(member.fitness for member in members[30:])

    learnt = share()
    monkeypatch.setattr(mutator, "DRAWS", 1)
    assert learnt > 3 * share() > 0


def test_optuna_learns_from_the_scores(toy_task):
    members = family(
        toy_task(), 0, 40, Tuner, worth=lambda source: -abs(settings_in(source).get("clip", 0.2) - 0.35)
    )
    assert fmean(m.fitness for m in members[-10:]) > fmean(m.fitness for m in members[1:9]) / 2
