"""Requests that are plainly at fault, and what is printed back to a terminal."""

import subprocess

import pytest

from tercet_core import InputError
from tercet_dispatch import Choice, QuestionError, RefusalError
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.language.reading import Objection


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("dg1 is out\x1b[2J", r"control character '\\x1b', at character 11"),
        ("dg1 is out \udcff", "not UTF-8, at character 12"),
    ],
)
def test_what_is_not_text_is_refused_by_its_place(valley, words, why):
    with pytest.raises(InputError, match=why):
        read_request(words, valley)


@pytest.mark.parametrize(
    ("words", "quoted", "why"),
    [
        ("import at most 2.5e3 kW", "2.5e3", "exponent"),
        ("import at most 1/2 MW", "1/2", "no plain number"),
        ("import at most 1'500 kW", "1'500", "no plain number"),
        ("dg1 out from twenty past five pm", "twenty past five", "in digits"),
        ("dg1 out from quarter past midnight", "quarter past midnight", "in digits"),
        ("dg1 out from 25:00", "25:00", "no time of day"),
        ("dg1 out until 17:75", "17:75", "no time of day"),
        ("dg1 out from 5pm for " + "9" * 400 + " hours", "9" * 400, "too large"),
        ("at 5 for 2 hours " * 90, "at 5 for 2 hours", "30 amounts and times"),
        ("dg1 out. Voltage at bus 99 is at least 0.95 p.u.", "Voltage at bus 99", "does not fit the case"),
        ("Import is at most 2,000 kW on day 2.", "Import is at most", "does not fit the case"),
    ],
    ids=lambda value: value[:30],
)
def test_a_plain_fault_gets_an_exact_error_and_no_guess(valley, words, quoted, why):
    with pytest.raises(RefusalError) as refusal:
        read_request(words, valley)
    (objection,) = refusal.value.objections
    assert not isinstance(refusal.value, QuestionError)
    assert objection.words.startswith(quoted)
    assert why in objection.why


def test_a_plain_form_with_a_loose_name_is_still_asked_about(valley):
    with pytest.raises(QuestionError):
        read_request("the battery is out of service", valley)


@pytest.mark.parametrize(
    "words", ['"Ferry Battery" is out of service.', "dg1 costs $5, and it's `dear`", "dg1 is out of service."]
)
def test_a_ready_request_survives_being_pasted_into_a_shell(words):
    asked = QuestionError("the reader", "it", "Which?", [Choice("This.", words)])
    pasted = str(asked).partition("Write: ")[2]
    assert subprocess.check_output(["sh", "-c", f"printf '[%s]' {pasted}"], text=True) == f"[{words}]"


def test_a_models_words_cannot_steer_a_terminal():
    asked = QuestionError("a model", "it", "Which?\x1b[2J", [Choice("This.", "This.")])
    assert "\x1b" not in str(asked) + str(RefusalError("a model", [Objection("it", "\x1b[2J")]))
