"""What a follow-up does to the sentences of an earlier run."""

import pytest
from reader.corpus import feeder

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


@pytest.mark.parametrize(
    "words",
    [
        "drop all limits except voltage",
        "dg1 back bess1 dead",
        "dg1 is back at half power",
        "remove the 2 MW import limit",
        "drop the pv limit",
        "bess1 is out of service instead",
    ],
)
def test_words_that_do_not_fit_the_earlier_run_are_refused(changes, words):
    with pytest.raises(RefusalError, match="The earlier run has"):
        changes(words)


@pytest.mark.parametrize(
    ("words", "more", "dropped"),
    [
        ("dg1 is back next week", "next week", DIESELS),
        ("dg1 is back if the part arrives", "if the part arrives", DIESELS),
        ("cut back dg1", "cut", DIESELS),
        ("lift the import limit a little", "a little", CAP),
        ("no change to the import limit", "change", CAP),
    ],
)
def test_nothing_is_taken_back_unasked_where_the_words_say_more(changes, words, more, dropped):
    with pytest.raises(QuestionError, match=f'It also says "{more}"') as asked:
        changes(words)
    assert changes(asked.value.choices[0].request)[1] == {dropped}


def outcomes(request, earlier, case):
    """One spec, or one for each choice."""
    try:
        return [read_request(request, case, earlier=read_sentences(earlier)).spec]
    except QuestionError as asked:
        return [spec for choice in asked.choices for spec in outcomes(choice.request, earlier, case)]


@pytest.mark.parametrize(
    ("earlier", "words", "ways"),
    [
        (
            "Import is at most 3,000 kW.",
            "Import is at most 3,500 kW from 17:00 to 24:00.",
            [
                "Import is at most 3,500 kW from 17:00 to 24:00.",
                "Import is at most 3,000 kW from 00:00 to 17:00. "
                "Import is at most 3,500 kW from 17:00 to 24:00.",
            ],
        ),
        (
            "Load is 110% of forecast.",
            "Load is 120% of forecast from 00:00 to 09:00.",
            [
                "Load is 120% of forecast from 00:00 to 09:00.",
                "Load is 110% of forecast from 09:00 to 24:00. Load is 120% of forecast from 00:00 to 09:00.",
            ],
        ),
        (
            "Load is 110% of forecast from 17:00 to 21:00.",
            "what if load is 10% higher?",
            [
                "Load is 110% of forecast.",
                "Load is 110% of forecast. Load is 110% of forecast from 17:00 to 21:00.",
            ],
        ),
        (
            "Minimise line losses.",
            "also minimise cost",
            ["Minimise cost.", "Minimise line losses, then cost."],
        ),
        (
            "The active power of dg1 is at most 200 kW. dg1 has cost_per_kwh 0.21.",
            "drop the dg1 limit",
            ["dg1 has cost_per_kwh 0.21."],
        ),
        (
            "Import is at most 3,000 kW. Reactive import is at most 500 kvar.",
            "drop the 3 MW import limit",
            ["Reactive import is at most 500 kvar."],
        ),
        (
            "Import is at most 3,000 kW. Reactive import is at most 500 kvar.",
            "drop the import limit",
            ["Reactive import is at most 500 kvar."],
        ),
        (twice := "Load at bus 30 is 100% of forecast plus 50 kW. " * 2, "same", [twice]),
        (
            both := "Import is at most 3,000 kW. Import is at most 3,500 kW from 17:00 to 21:00.",
            "same",
            [both],
        ),
        ("Line 17-18 is open. Line 18-33 is closed.", "line 17-18 is back", ["Line 18-33 is closed."]),
        ("dg1 is out of service.", "dg1 is no longer out", ["Minimise cost."]),
    ],
)
def test_the_earlier_run_loses_only_what_the_words_or_an_answer_take(valley, earlier, words, ways):
    assert outcomes(words, earlier, valley) == [*map(read_sentences, ways)]


def test_a_limit_for_one_day_may_leave_the_other_days_theirs():
    old, new = "Import is at most 3,000 kW", "Import is at most 3,500 kW from 17:00 to 24:00 on day 2."
    rest = f"{old} on day 1. {old} on day 3. {old} from 00:00 to 17:00 on day 2."
    assert outcomes(new, f"{old}.", feeder("fell")) == [read_sentences(new), read_sentences(f"{rest} {new}")]


def test_an_answer_that_asks_for_nothing_keeps_the_objective(valley):
    assert read_sentences(GOAL) in outcomes("same, dg1 is not out", GOAL, valley)


def test_an_answer_after_starting_afresh_keeps_nothing_earlier(valley):
    found = outcomes("start afresh. the battery is out", CAP, valley)
    assert read_sentences("bess1 is out of service.") in found


def test_a_change_to_what_the_earlier_run_set_is_not_counted_from_the_case(valley):
    with pytest.raises(RefusalError, match="Give the new value"):
        read_request(
            "dg1's fuel is up 5 cents a kWh", valley, earlier=read_sentences("dg1 has cost_per_kwh 0.3.")
        )
