"""What a follow-up does to the sentences of an earlier run."""

import pytest

from tercet_dispatch import QuestionError, RefusalError
from tercet_dispatch.language.grammar import read_sentences, split_sentences
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.spec.printing import sentences

GOAL, DIESELS, PV1, CAP, BAND, SUN = EARLIER = [
    "Minimise line losses.",
    "Each generator is out of service.",
    "pv1 is out of service from 09:00 to 12:00.",
    "Import is at most 3,800 kW from 17:00 to 21:00.",
    "Voltage at every bus is between 0.94 and 1.04 p.u.",
    "PV is 80% of forecast.",
]


@pytest.fixture
def changes(valley):
    def of(request):
        spec = read_request(request, valley, earlier=read_sentences(" ".join(EARLIER))).spec
        return {*sentences(spec, valley)} - {*EARLIER}, {*EARLIER} - {*sentences(spec, valley)}

    return of


@pytest.mark.parametrize(
    ("words", "added", "dropped"),
    [
        ("same", "", []),
        ("same, but dg1 is back", "dg2 is out of service.", [DIESELS]),
        ("same as yesterday but with dg1 back in", "dg2 is out of service.", [DIESELS]),
        ("dg1 and dg2 are available again", "", [DIESELS]),
        ("what if load is 10% higher?", "Load is 110% of forecast.", []),
        ("pv1 is back", "", [PV1]),
        ("drop the import limit", "", [CAP]),
        ("same but no limit on import, and bess1 is out", "bess1 is out of service.", [CAP]),
        ("same, but minimise cost", "Minimise cost.", [GOAL]),
        ("pv1 is out 13:00-15:00 instead", "pv1 is out of service from 13:00 to 15:00.", [PV1]),
        ("import at most 3.5 MW from 5 to 9 pm", "Import is at most 3,500 kW from 17:00 to 21:00.", [CAP]),
        ("PV at 60% of forecast", "PV is 60% of forecast.", [SUN]),
        (
            "same but keep voltage above 0.96",
            "Voltage at every bus is at least 0.96 p.u. Voltage at every bus is at most 1.04 p.u.",
            [BAND],
        ),
    ],
)
def test_it_changes_what_it_names_and_keeps_the_rest(changes, words, added, dropped):
    assert changes(words) == ({*split_sentences(added)}, {*dropped})


@pytest.mark.parametrize(
    ("words", "ways"),
    [
        (
            "import at most 3.5 MW",
            ["Import is at most 3,500 kW.", "Import is at most 3,500 kW from 17:00 to 21:00."],
        ),
        ("PV is 50% lower", ["PV is 50% of forecast.", "PV is 40% of forecast."]),
        (
            "dg1 is back, but the battery is out",
            [f"dg2 is out of service. bess{n} is out of service." for n in (1, 2)],
        ),
    ],
)
def test_a_doubt_is_a_question_whose_answer_keeps_the_earlier_objective(changes, words, ways):
    with pytest.raises(QuestionError) as asked:
        changes(words)
    answered = [changes(choice.request) for choice in asked.value.choices]
    assert [added for added, _ in answered] == [{*split_sentences(way)} for way in ways]
    assert all(GOAL not in dropped for _, dropped in answered)


@pytest.mark.parametrize("words", ["svc1 is back", "drop the export limit", "drop the limit"])
def test_taking_back_what_was_not_said_is_refused(changes, words):
    with pytest.raises(RefusalError, match="The earlier run has: Minimise line losses"):
        changes(words)
