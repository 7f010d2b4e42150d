import json
import re
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_coach import TrainConfig
from tercet_coach.agent.replay import Replay, Transition
from tercet_coach.agent.screened.backbone import Screened
from tercet_coach.config import ActorOptions
from tercet_coach.grid.moves import WAIT, Move, arrangements, legal_moves
from tercet_coach.grid.simulation import simulate
from tercet_coach.tutor.actor import Actor, finish
from tercet_coach.tutor.case import Case
from tercet_coach.tutor.controls import MenuProposer, RandomProposer, RuleProposer, ScreenProposer, menu
from tercet_coach.tutor.critic import Decision, key_points
from tercet_coach.tutor.text import move_text, parse_move
from tercet_coach.tutor.tutor import Tutor, TutorRecords
from tercet_core import TercetError

WORSE = "ACTION: substation 12, bus 2: L20 D13"
EPISODE = [
    Decision("wait", 1.0, 1.01, 0.01, -0.06),
    Decision("substation 4, merge", 1.01, 1.5, 0.6, -0.55),
    Decision("substation 9, merge", 1.5, 1.1, 0.4, -0.15),
]


@pytest.fixture
def better(situation):
    return f"Feed it from elsewhere.\nACTION: {move_text(situation.layout, situation.candidates[1].move)}"


@pytest.fixture
def tutored(rules, situation, endpoint, tmp_path):
    """Makes a tutor and shows it one bad move: waiting."""

    def make(**changes):
        model = {"model": "openai/scripted", "api_base": endpoint.url, "wait": True, "retries": 0}
        replay, records = Replay(), TutorRecords()
        tutor = Tutor(
            TrainConfig(**model | changes), Screened(rules, 16), replay, records, tmp_path / "calls.jsonl"
        )
        tutor.see_move(situation, WAIT, -0.15, "scenario", done=1)
        return tutor, replay.tutored, records

    return make


def asked(endpoint):
    return [request["messages"][-1]["content"] for request in endpoint.requests]


@settings(derandomize=True, deadline=None)
@given(substation=st.integers(0, 35), row=st.integers(0, 70_000))
def test_every_move_reads_back_from_its_text(situation, substation, row):
    layout, obs = situation.layout, situation.obs
    rows = arrangements(layout, obs, substation)
    move = Move.of(layout, obs, substation, rows[row % len(rows)])
    assert parse_move(layout, obs, f"ACTION: {move_text(layout, move)}") == move


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["", "substation 16, ", "substation 16, bus 2: ", "substation 99, bus 2: "]),
    st.lists(st.sampled_from(["substation", "16", "٣", "L22", "G6", "merge", "\n"]) | st.text(), max_size=3),
)
def test_any_reply_gives_a_move_or_a_complaint(situation, start, words):
    layout, obs = situation.layout, situation.obs
    try:
        answer = parse_move(layout, obs, f"ACTION: {start}{' '.join(words)}")
    except ValueError as error:
        answer = str(error)
    if isinstance(answer, Move):
        assert parse_move(layout, obs, f"ACTION: {move_text(layout, answer)}") == answer
    else:
        assert re.match(
            r"the ACTION line must|the reply has no|there is no substation|substation \d+ has", answer
        )


@pytest.mark.parametrize(
    "reply",
    [
        "**Action:** `substation 12, bus 2: d13, l20`.",
        "ACTION: wait\nNo, rather:\nACTION: substation 12, bus 2: L13 L14",
    ],
)
def test_markdown_case_and_the_mirror_image_do_not_matter(situation, reply):
    assert parse_move(situation.layout, situation.obs, reply) == parse_move(
        situation.layout, situation.obs, WORSE
    )


def test_a_reply_that_runs_on_in_blank_lines_is_still_read(situation):
    assert parse_move(situation.layout, situation.obs, "ACTION: wait" + "\n" * 300_000) == WAIT


def test_each_failure_costs_a_round_and_is_fed_back(tutored, endpoint, situation, better):
    endpoint.reply(
        "I would rather not.", "ACTION: substation 12, bus 2: D13", "ACTION: substation 16, bus 2: L18"
    )
    endpoint.reply(WORSE, better)
    _, buffer, records = tutored()
    assert "bad example. Find a better one.\n- wait -> L13 at 110%" in asked(endpoint)[0]
    for feedback in ("no ACTION line", "needs at least one line", "and no L18", "L20 D13 -> L"):
        assert feedback in asked(endpoint)[-1]
    assert records.counts == {"lessons": 1, "proposals": 5, "simulations": 3, "confirmed": 1}
    [transition], [correction] = buffer, records.corrections
    outcome = simulate(situation.obs, situation.candidates[1].move)
    assert (transition.choice, transition.reward) == (1, pytest.approx(0.95 - outcome.loading))
    assert transition.after.lines[:, 0] == pytest.approx(2 * outcome.after.rho - 1, abs=1e-3)
    assert (correction["prompt"], correction["reply"]) == (endpoint.requests[-1]["messages"], better)


def test_a_reply_that_was_cut_off_is_no_proposal_and_the_user_is_told(tutored, endpoint, better, caplog):
    endpoint.reply(better, finish_reason="length")
    assert not tutored(rounds=1)[1]
    assert "Raise --max-tokens" in caplog.text


def test_nothing_unconfirmed_enters_the_buffer_unless_validation_is_off(tutored, endpoint):
    endpoint.answer = lambda _: WORSE
    _, buffer, records = tutored()
    assert (len(buffer), len(endpoint.requests), records.corrections) == (0, 5, [])
    _, buffer, records = tutored(validation=False)
    assert buffer[0].reward < -0.15
    assert not records.corrections[0]["confirmed"]


def test_a_power_flow_that_fails_is_a_rejected_proposal(tutored, endpoint, situation, better):
    layout, obs = situation.layout, situation.obs
    fatal = next(
        m for s in (4, 33, 26) for m in legal_moves(layout, obs, s) if simulate(obs, m).after is None
    )
    endpoint.reply(f"ACTION: {move_text(layout, fatal)}", better)
    assert len(tutored()[1]) == 1
    assert "-> blackout" in asked(endpoint)[1]


def test_only_assisted_prompts_hold_screenings_estimates(tutored, endpoint, better):
    endpoint.answer = lambda _: better
    tutored()
    tutored(assist=False)
    assert [better.rpartition(": ")[2] in prompt for prompt in asked(endpoint)] == [True, False]


def test_a_model_picks_from_the_menu_by_its_letter(tutored, endpoint, better):
    move = better.rpartition("ACTION: ")[2]
    endpoint.answer = lambda messages: messages[-1]["content"].partition(f". {move} ->")[0][-1]
    [correction] = tutored(form="choice")[2].corrections
    assert (correction["better"]["move"], correction["choices"]) == (move, list("ABCDEF"))


def test_good_moves_and_those_past_the_budget_are_not_tutored(tutored, situation):
    tutor, _, records = tutored(proposer="screen", tutor_budget=2)
    tutor.see_move(situation, WAIT, 0.0, "scenario", done=1)
    assert records.counts["lessons"] == 1
    for _ in range(2):
        tutor.see_move(situation, WAIT, -0.01, "scenario", done=1)
    assert records.counts["lessons"] == 2
    assert not tutored(proposer="screen", actor=False)[2].counts


@pytest.mark.parametrize("budget", [{"tutor_budget": 11}, {"tutor_simulations": 22}])
def test_a_budget_is_let_out_at_the_pace_of_training(tutored, situation, budget):
    tutor, _, records = tutored(proposer="screen", **budget)  # each lesson takes two simulations
    lessons = []
    for done in (0.25, 0.5, 1):
        for _ in range(12):
            tutor.see_move(situation, WAIT, -0.15, "scenario", done)
        lessons.append(records.counts["lessons"])
    assert lessons == [3, 6, 11]


@pytest.mark.parametrize("wait", [True, False])
def test_the_cap_on_calls_ends_tutoring_and_not_training(tutored, endpoint, caplog, wait):
    tutored(max_calls=0, wait=wait)[0].close()
    assert "goes on without the tutor" in caplog.text
    assert not endpoint.requests


def test_a_slow_model_holds_nothing_up_and_its_answer_still_counts(tutored, endpoint, situation, better):
    released = threading.Event()
    endpoint.answer = lambda _: released.wait(60) and better
    tutor, buffer, records = tutored(wait=False, concurrency=1)
    tutor.see_move(situation, WAIT, -0.15, "scenario", done=1)
    assert (len(buffer), records.counts["skipped"]) == (0, 1)
    released.set()
    tutor.close()
    assert len(buffer) == 1


def test_a_refused_key_is_not_lost_in_the_background(tutored, endpoint):
    endpoint.fail(401, "bad key")
    with pytest.raises(TercetError):
        tutored(wait=False)[0].close()


def test_llm4teach_takes_advice_without_simulating_it(tutored, endpoint):
    endpoint.reply(WORSE)
    _, [advice], records = tutored(guidance="kl")
    assert (advice.state.places[advice.choice], records.counts["simulations"]) == (12, 0)


@pytest.mark.parametrize("proposer", [RandomProposer(), RuleProposer(), ScreenProposer(), MenuProposer()])
def test_controls_propose_five_different_legal_moves_and_repeat(situation, proposer):
    actor = Actor(proposer, ActorOptions(min_gain=9), 0.95)
    first, again = (finish(actor.correct(situation, WAIT, (3,))) for _ in range(2))
    moves = [attempt.outcome.move for attempt in first.case.attempts]
    assert len(set(moves)) == 5
    assert moves == [attempt.outcome.move for attempt in again.case.attempts]
    if isinstance(proposer, RuleProposer):
        assert {move.substation for move in moves} <= {11, 12}


def test_the_menus_best_move_has_no_fixed_place(situation):
    best = situation.candidates[1].move
    assert len({menu(Case(situation, None, [], (seed,))).index(best) for seed in range(12)}) > 3


def test_key_points_are_large_rewards_or_large_changes_in_flow():
    assert key_points(EPISODE, TrainConfig(key_flow=9)) == [1]
    assert key_points(EPISODE, TrainConfig()) == [1, 2]


def reviewed(tutor):
    transitions = [Transition((), 0, d.reward, (), 0.9) for d in EPISODE]
    tutor.see_episode(0, EPISODE, transitions, blackout=True, done=1)
    assert [transition.reward for transition in transitions] == [decision.reward for decision in EPISODE]
    return [transition.adjustment for transition in transitions]


def test_the_critic_adjusts_key_points_by_multiples_of_k_and_keeps_the_rewards(tutored, endpoint):
    for grades in ((-7, 1), (-2, 1)):
        items = [{"decision": n, "reason": "", "adjustment": g} for n, g in zip((2, 3), grades, strict=True)]
        endpoint.reply(json.dumps({"adjustments": items}))
    assert reviewed(tutored(actor=False, adjustment=0.25)[0]) == [0, -0.5, 0.25]
    assert reviewed(tutored(actor=False, critic=False)[0]) == [0, 0, 0]


def test_the_critic_also_works_by_choice_and_by_rule(tutored, endpoint):
    endpoint.reply("B", "I cannot say")
    tutor, _, records = tutored(actor=False, form="choice", adjustment=1)
    assert (reviewed(tutor), records.counts["ungraded"]) == ([0, -1, 0], 1)
    assert reviewed(tutored(actor=False, proposer="rule", adjustment=1)[0]) == [0, -2, 1]
