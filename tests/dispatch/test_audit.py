"""Offline, a request is read as it is meant, or refused."""

import pytest

from tercet_dispatch.request import RefusalError, read_offline
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.request.tuned import is_installed
from tercet_dispatch.spec import parse_spec, pose

pytestmark = pytest.mark.skipif(not is_installed(), reason="needs the extra 'local'")


def rule(quantity, of=None, **more):
    return {"quantity": quantity, "of": of, **more}


STOPPED = [rule(power, "dg1", min=0, max=0, window=["00:00", "14:00"]) for power in ("p_kw", "q_kvar")]


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("dg1 out til 2pm", {"rules": STOPPED}),
        ("dg1 out thru 14:00", {"rules": STOPPED}),
        (
            "keep both batteries above 40% til 6pm, storm warning",
            {"rules": [rule("soc", "bess", min=0.4, window=["00:00", "18:00"])]},
        ),
        (
            "bess1 at least 80% at 05:00",
            {"rules": [rule("soc", "bess1", min=0.8, window=["04:45", "05:00"])]},
        ),
        ("import at most 2 MW at 18:00", {"rules": [rule("import_kw", max=2000, window=["18:00", "18:15"])]}),
        ("no generators except dg2", {"unavailable": ["dg1"]}),
        ("Of the two diesels only dg2 is available", {"unavailable": ["dg1"]}),
        ("dg1 is out for a firmware update", {"unavailable": ["dg1"]}),
        ("We expect load 10% above forecast", {"scale": {"load": 1.1}}),
    ],
)
def test_plain_words_keep_their_direction_and_time(valley, words, meant):
    spec = read_offline(f"Minimise cost. {words}", valley).spec
    assert same_meaning(pose(valley, spec), pose(valley, parse_spec({"objective": "cost", **meant})))


@pytest.mark.parametrize(
    "words",
    [
        # Direction
        "dg1 out untill 2pm",
        "dg1 is out no later than 14:00",
        "dg2 stays in until 15:00",
        "everything but the diesels is out",
        "bess1 at least 80% at 00:00",
        "bess1 at least 80% at 05:10",
        # Scope
        "All PV in service apart from pv2",
        "use all the generators except dg2",
        "send me the plan before 5 pm",
        "I need the plan at 5 pm",
        # Force
        "We don't expect any export",
        "We haven't seen any export",
        "dg1 is due for maintenance",
        "dg1 is scheduled for maintenance",
        "dg1 should have been out",
        "we are thinking of taking dg1 out",
        "Voltage tends to stay above 0.96",
        "Load grew 10% this year",
        "Demand charge applies",
    ],
)
def test_a_clause_that_rests_on_a_guess_is_refused(valley, words):
    with pytest.raises(RefusalError):
        read_offline(f"Minimise cost. {words}", valley)


def test_an_exception_to_what_is_available_does_not_take_the_others_out(valley):
    with pytest.raises(RefusalError):
        read_offline("all gens available except dg2. minimise losses", valley)
