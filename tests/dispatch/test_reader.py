"""The offline reader, on the shipped network."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader.corpus import feeder, wordings

from tercet_core import InputError
from tercet_dispatch import QuestionError, RefusalError, read
from tercet_dispatch.clock import clock
from tercet_dispatch.language.grammar import read_sentences
from tercet_dispatch.language.meaning import same_meaning
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.language.words.amounts import Amount
from tercet_dispatch.language.words.scanner import tokens

WORDINGS = [*wordings()]


def each(entries):
    return pytest.mark.parametrize("entry", entries, ids=[entry["request"][:60] for entry in entries])


@each([entry for entry in WORDINGS if entry["spec"]])
def test_a_wording_keeps_its_meaning(entry):
    case = feeder(entry["case"])
    assert same_meaning(read_request(entry["request"], case).spec.to_json(), entry["spec"], case)


@each([entry for entry in WORDINGS if "readings" in entry])
def test_two_readings_make_a_question_whose_choices_are_ready_requests(entry):
    case = feeder(entry["case"])
    with pytest.raises(QuestionError) as asked:
        read_request(entry["request"], case)
    offered = [read_request(choice.request, case).spec.to_json() for choice in asked.value.choices]
    assert all(any(same_meaning(spec, meant, case) for spec in offered) for meant in entry["readings"])
    assert asked.value.words in entry["request"]


@each([entry for entry in WORDINGS if not entry["spec"] and "readings" not in entry])
def test_what_cannot_be_read_is_quoted_exactly_with_something_to_write(entry):
    case = feeder(entry["case"])
    with pytest.raises(RefusalError) as refusal:
        read_request(entry["request"], case)
    for objection in refusal.value.objections:
        assert objection.words in entry["request"]
        assert objection.suggestion or any(
            verb in objection.why for verb in ("Keep one", "Give", "say which", "last is")
        )


def test_what_is_assumed_or_passed_over_is_said(valley):
    notes = read("Morning all! dg1 is out from 9 to 11 am. Thanks, Jo", case=valley).notes
    assert notes == (
        "No objective is named, so cost is minimised.",
        'Passed over, as asking for nothing: "Morning all!" "Thanks, Jo"',
    )
    assert read("Cheapest plan", case=valley).notes == ()


def test_the_strict_reader_passes_over_nothing(valley):
    with pytest.raises(RefusalError, match='MW": --reader rules passes over nothing'):
        read("Cheapest plan. Yesterday we hit 3.9 MW", case=valley, reader="rules")


def test_plain_sentences_may_stand_beside_free_words(valley):
    reading = read("Minimise cost + 0.8 × line losses. dg1 has hours_init 2.\nno export", case=valley)
    assert reading.spec == read_sentences(
        "Minimise cost + 0.8 × line losses. dg1 has hours_init 2. Export is at most 0 kW."
    )


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (
            "dg1 is out of service.",
            "dg1 is out of service from 00:00 to 12:00. dg1 must not run from 12:00 to 24:00.",
            True,
        ),
        (
            "The charging power of bess1 is at most 100 kW.",
            "The active power of bess1 is at least -100 kW.",
            True,
        ),
        (
            "The charging power of bess1 is at most 100 kW.",
            "The active power of bess1 is at most 100 kW.",
            False,
        ),
        (
            "The active power of each generator is at most 300 kW.",
            "The active power of all generators together is at most 300 kW.",
            False,
        ),
        ("dg1 is out of service.", "The active power of dg1 is exactly 0 kW.", False),
        (
            "Import is at most 2,000 kW from 17:00 to 21:00.",
            "Import is at most 2,000 kW from 17:00 to 21:15.",
            False,
        ),
        (
            "The state of charge of bess1 is at least 80% at 17:00.",
            "The state of charge of bess1 is at least 80% from 00:00 to 17:00.",
            False,
        ),
        ("Minimise cost, then line losses.", "Minimise line losses, then cost.", False),
    ],
)
def test_the_scorer_tells_meanings_apart_and_not_wordings(valley, one, other, is_same):
    assert same_meaning(read_sentences(one).to_json(), read_sentences(other).to_json(), valley) == is_same


def test_a_request_past_a_limit_is_refused_unread(valley):
    with pytest.raises(InputError, match="the limit is 4,000"):
        read("Minimise cost. " * 300, case=valley)
    with pytest.raises(RefusalError, match="too long for this reader"):
        read("dg1 is off at 5, " * 200, case=valley)


def test_reading_needs_neither_torch_nor_a_download():
    script = (
        "import json, sys, tercet_dispatch as d; spec = d.read('no diesels', case='valley').spec.to_json();"
        "print(json.dumps([spec, [*sys.modules.keys() & {'torch', 'huggingface_hub.file_download'}]]))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert json.loads(printed) == [{"objective": "cost", "unavailable": ["dg"]}, []]


def spoken(minute):
    return f"{minute // 60 % 12 or 12}:{minute % 60:02} {'pm' if minute >= 720 else 'am'}"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    kw=st.integers(1, 99_999),
    unit=st.sampled_from([lambda kw: f"{kw} kW", lambda kw: f"{kw:,}kW", lambda kw: f"{kw / 1000} MW"]),
    steps=st.lists(st.integers(1, 95), min_size=2, max_size=2, unique=True),
    say=st.sampled_from([clock, spoken]),
)
def test_amounts_and_windows_survive_any_way_of_writing_them(valley, kw, unit, steps, say):
    start, end = (15 * step for step in steps)
    *_, amount, time = tokens(f"import at most {unit(kw)} between {say(start)} and {say(end)}", valley)
    assert amount.amount == Amount(kw, "kW")
    assert [reading[:2] for reading in time.time.readings] == [(start, end)]


WORDS = "cost least not above below and or , . dg1 battery out bus 18 line 1 - 2 5% 300 kW from to 5pm"
WORDS += " except half import ± it voltage each ² İ \n 0 24:00 hours x / : ٣ day 1e999 between"


@settings(derandomize=True, max_examples=250, deadline=None)
@given(
    st.lists(
        st.sampled_from(WORDS.split(" "))
        | st.text(st.characters(exclude_categories=("Cc", "Cs")), max_size=4),
        min_size=1,
        max_size=10,
    ),
    st.sampled_from(["valley", "fell"]),
)
def test_word_salad_is_read_or_refused_in_its_own_words(words, case):
    request = "so " + " ".join(words)
    try:
        quotes = [read_request(request, feeder(case)).request]
    except RefusalError as refusal:
        quotes = [objection.words for objection in refusal.objections]
    assert all(quote in request for quote in quotes)
