"""The audit, given readings that are right and readings that are wrong in one small way."""

import pytest

from tercet_dispatch.language.audit import doubts
from tercet_dispatch.language.grammar import merged, read_sentence, split_sentences
from tercet_dispatch.language.reading import Passage

CAP = "Import is at most 2,800 kW from 17:00 to 21:00."
EACH, SUM = (
    f"The active power of {whose} is at most 500 kW."
    for whose in ("each generator", "all generators together")
)


@pytest.mark.parametrize(
    ("words", "right", "wrong", "doubt"),
    [
        ("import under 2.8 MW from 5 to 9 pm", CAP, CAP.replace("most", "least"), "an upper limit"),
        ("import must never go above 2.8 MW 17-21", CAP, CAP.replace("most", "least"), "an upper limit"),
        ("import under 2.8 MW from 5 to 9 pm", CAP, CAP.replace("2,800", "2,500"), "2.8 mw is not used"),
        ("import under 2.8 MW from 5 to 9 pm", CAP, "Import is at most 2,800 kW.", "5 to 9 pm is not used"),
        ("import under 2.8 MW from 5 to 9 pm", CAP, CAP.replace("17:00", "05:00"), "its time is worked out"),
        (
            "import under 2.8 MW from 5 to 9 pm",
            CAP,
            f"{CAP} Voltage at every bus is at least 0.97 p.u.",
            "0.97 is worked out",
        ),
        (
            "export 500 kW or less",
            "Export is at most 500 kW.",
            "Export is at least 500 kW.",
            "an upper limit",
        ),
        (
            "dg1 out til 2pm",
            "dg1 is out of service from 00:00 to 14:00.",
            "dg1 is out of service from 14:00 to 24:00.",
            'it says "til 2pm"',
        ),
        (
            "import under 2.8 MW except 17:00-21:00",
            "Import is at most 2,800 kW from 21:00 to 17:00.",
            CAP,
            'it says "except 17:00-21:00"',
        ),
        (
            "all generators out except dg2",
            "dg1 is out of service.",
            "Each generator is out of service.",
            "except dg2",
        ),
        (
            "dg1 and dg2 are out",
            "Each generator is out of service.",
            "dg1 is out of service.",
            "both dg1 and dg2",
        ),
        ("dg1 is out", "dg1 is out of service.", "dg2 is out of service.", "nothing in it names dg2"),
        ("least cost, dg1 is not out", "Minimise cost.", "dg1 is out of service.", 'it says "not out"'),
        ("generators under 500 kW each", EACH, SUM, "it says each"),
        ("generators together under 500 kW", SUM, EACH, "it says together"),
        ("load is 10% lower", "Load is 90% of forecast.", "Load is 110% of forecast.", 'it says "lower"'),
    ],
)
def test_a_slip_in_a_number_a_time_a_name_or_a_small_word_is_doubted(valley, words, right, wrong, doubt):
    def whys(sentences):
        fragment = merged(map(read_sentence, split_sentences(sentences)))
        return " ".join(
            found.why for found in doubts(words, [Passage(((0, len(words)),), (fragment,))], valley)
        )

    assert whys(right) == ""
    assert doubt in whys(wrong)


@pytest.mark.parametrize(
    ("remark", "is_doubted"),
    [
        ("yesterday we hit 3.9 MW", False),
        ("Sent: Tuesday 14:32", False),
        ("keep import under 3.9 MW", True),
        ("dg1 is out", True),
    ],
)
def test_a_remark_may_not_hold_what_could_be_a_requirement(valley, remark, is_doubted):
    words = f"Least cost. {remark}"
    passages = [Passage(((0, 11),), ({"objective": "cost"},)), Passage(((12, len(words)),))]
    assert bool(doubts(words, passages, valley)) == is_doubted
