from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_accuracy import outcomes

from tercet_core import InputError
from tercet_dispatch.clock import clock
from tercet_dispatch.request import RefusalError, read_by_rules
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.request.suggestions import WORDINGS
from tercet_dispatch.spec import parse_spec, pose

EVENING = ["17:00", "21:00"]


def rule(quantity, of=None, low=None, high=None, window=None):
    return {"quantity": quantity, "of": of, "min": low, "max": high, "window": window}


@pytest.mark.parametrize(("name", "least_right"), [("dev", 65), ("dev-plain", 135), ("test", 50)])
def test_requests_written_blind_are_never_misread(datasets, name, least_right):
    found = outcomes(datasets / "requests" / f"{name}.jsonl")
    counts = Counter(outcome for _, outcome in found)
    assert [request for request, outcome in found if outcome == "misread"] == []
    assert counts["rightly refused"] >= len(found) / 5 >= 20
    assert counts["read right"] >= least_right


def test_the_readme_request(valley):
    request = (
        "Cheapest plan for tomorrow. The SVC is out, keep voltages within 5%, "
        "and import at most 2.8 MW from 5 to 9 pm"
    )
    assert read_by_rules(request, valley).spec.to_json() == {
        "objective": "cost",
        "unavailable": ["svc"],
        "rules": [
            {"quantity": "voltage", "min": 0.95, "max": 1.05},
            {"quantity": "import_kw", "max": 2800, "window": EVENING},
        ],
    }


@pytest.mark.parametrize(
    ("words", "meaning"),
    [
        ("Voltage must not exceed 1.04 pu or drop below 96%", [rule("voltage", None, 0.96, 1.04)]),
        ("Buses 17 and 18 at least 12.027 kV", [rule("voltage", "17", 0.95), rule("voltage", "18", 0.95)]),
        ("V = 1.0 ± 0.03", [rule("voltage", None, 0.97, 1.03)]),
        ("Never draw more than 2,800 kW from the grid", [rule("import_kw", high=2800)]),
        ("Import between 1 and 2.5 MW", [rule("import_kw", None, 1000, 2500)]),
        ("Export no more than half a megawatt", [rule("import_kw", low=-500)]),
        ("No reverse power flow", [rule("import_kw", low=0)]),
        (
            "Import under 2 MW except from 5 to 9 pm",
            [rule("import_kw", high=2000, window=["21:00", "17:00"])],
        ),
        ("Import below 2 MW from 10 to 6 am", [rule("import_kw", high=2000, window=["22:00", "06:00"])]),
        ("Keep SoC above 20% and below 80% from 5pm to 9", [rule("soc", "bess", 0.2, 0.8, EVENING)]),
        ("Don't discharge the battery at bus 32 below a quarter", [rule("soc", "bess2", 0.25)]),
        ("Keep bess1 below three quarters", [rule("soc", "bess1", high=0.75)]),
        ("Keep bess1 above two fifths", [rule("soc", "bess1", 0.4)]),
        ("Import at most three quarters of a megawatt", [rule("import_kw", high=750)]),
        ("Keep at least 600 kWh in battery 1", [rule("soc", "bess1", 0.5)]),
        ("bess1: discharge up to 250 kW, charge up to 100 kW", [rule("p_kw", "bess1", -100, 250)]),
        ("No charging after 5 pm", [rule("p_kw", "bess", 0, window=["17:00", "24:00"])]),
        ("Each generator at most 50% of its rating", [rule("p_kw", "dg", high=200)]),
        ("The SVC may absorb at most 0.2 Mvar", [rule("q_kvar", "svc", -200)]),
        ("Current on line 7-6 must stay below 100 A", [rule("current_a", "6-7", high=100)]),
        (
            "dg2 is off 1700-2100 hrs",
            [rule("p_kw", "dg2", 0, 0, EVENING), rule("q_kvar", "dg2", 0, 0, EVENING)],
        ),
        ("Do not use dg1 or the batteries", {"unavailable": ["dg1", "bess"]}),
        ("All PV units except pv2 are offline", {"unavailable": ["pv1", "pv3"]}),
        ("Don't turn off dg1", {}),
        ("All generators but dg1 are out", {"unavailable": ["dg2"]}),
        ("No output from the SVC", [rule("q_kvar", "svc", 0, 0)]),
        ("Import max-2MW", [rule("import_kw", high=2000)]),
        ("Load is 10% above forecast, and halve the solar", {"scale": {"load": 1.1, "pv": 0.5}}),
        ("Prices -20%", {"scale": {"price": 0.8}}),
        ("Plan half past four in the afternoon to 22:00 only", {"window": ["16:30", "22:00"]}),
    ],
)
def test_operators_wording(valley, words, meaning):
    meant = {"objective": "cost"} | (meaning if isinstance(meaning, dict) else {"rules": meaning})
    read = read_by_rules(f"Minimise cost. {words}", valley).spec
    assert same_meaning(pose(valley, read), pose(valley, parse_spec(meant)))


@pytest.mark.parametrize(
    "words",
    [
        "Import may exceed 2 MW",
        "We don't need to keep import below 2 MW",
        "Don't keep import below 2 MW",
        "Voltage is below 0.95 at bus 18",
        "Don't let voltage go below 0.95 and import above 2 MW",
        "Keep dg1 from dropping below 120 kW",
        "bess1 never charges or discharges at more than 200 kW",
        "Import at most 2 MWh",
        "Import at most 2,500 MW",
        "Import at most 2500",
        "Diesel output under 500 kW",
        "The battery is out",
        "Is dg1 out?",
        "dg1 or dg2 is out",
        "dg1 may be out",
        "dg3 is out",
        "Not all generators are available",
        "Don't use both generators",
        "Use only the batteries",
        "Reduce import by 500 kW",
        "Load is 10% higher from 5 to 9 pm",
        "Charge the batteries to 80% by 5pm",
        "Import under 2 MW from 9:00 to 5:00",
        "Import under 2 MW in the evening",
        "Import under 2 MW at peak",
        "From 5 to 9 pm keep import under 2 MW and voltage above 0.96",
        "dg1 is out from 5 to 9 pm. Keep import below 3 MW then",
        "dg1 is out from 5 to 9 pm. During this period keep import below 3 MW",
        "Bus 18: min voltage 0.96, max voltage 1.04",
        "Import at most 1 MW and at least 2 MW",
        "No limit on export",
        "Minimise losses",
        "dg1 is out today. Plan tomorrow",
        "A heatwave is coming",
        "No export where voltage above 1.04",
        "No generators but dg1",
        "No PV but pv1 may be curtailed",
        "Keep import under 3 MW until 17:00, then under 2 MW",
        "dg1 is out until noon, then dg2 is out",
        "Import at most 2 MW, but up to 3 MW from 5 to 9 pm",
        "No export. Export up to 500 kW is allowed from 11:00 to 14:00",
        "Keep the batteries above 50% but bess2 above 20%",
        "Curtail PV to zero from 12:00 to 13:00",
        "pv1 is curtailed to 0 kW from 12:00 to 14:00",
        "Curtail pv1 to at most 200 kW",
        "2 MW >= import",
        "Turn dg1 down",
        "dg1 must never be idle",
        "Import under 2 MW, not from 5 to 9 pm",
        "Curtail pv1 below 200 kW",
        "Curtail pv1 above 200 kW",
        "pv1 may be curtailed down to 200 kW",
        "Don't discharge the batteries completely",
        "Never drain the batteries",
        "bess1 has no charge",
        "Discharge bess1 to zero",
        "Don't curtail all PV",
        "No export after 5 tonight",
        "No export from 4 to 5 tonight",
        "dg1 is out from 14:00 to 4:30",
        "No export from 05:00 to 09:00 pm",
        "No export 05:00-09:00 in the evening",
        "Make sure that from 5 to 9 pm import stays under 2 MW and voltage above 0.96",
        "Keep import under 2 MW and voltage above 0.96, both from 5 to 9 pm",
        "dg1 is out from 10:00 to 14:00, and dg2 is out too",
        "Keep import under 3 MW while dg1 is out from 10:00 to 14:00",
        "No export while bess1 charges at least 100 kW",
        "Keep dg1 at least 100 kW while running",
        "dg1 outage, planned from 10:00 to 14:00",
        "dg1 is out. Period: 10:00-14:00",
        "Voltage from bus 10 to bus 18 above 0.96",
        "bess1 is derated to 50%",
        "Run bess1 at no more than 50%",
        "dg1 is derated 100 kW",
        "Give bess1 at least 100 kW from 01:00 to 04:00",
        "Supply at least 100 kW to bess1",
        "Power into bess1 between 100 and 200 kW",
        "Don't supply bess1 from 5 to 9 pm",
        "bess1 and bess2 must not both charge",
        "Either dg1 or dg2 is not available",
        "dg1 or dg2 is not available",
        "A single generator is out",
        "Only dg1 may produce up to 200 kW",
        "dg1 is not always available",
        "dg1 can't run all day",
        "Import is not always below 2 MW",
        "Charge bess1 to at least 80% before 17:00",
        "Get bess1 above 80% before 5 pm",
        "Charge the batteries to at least 80% between 00:00 and 06:00",
        "Voltage is not above 0.95",
        "dg1 may not be available",
        "Don't charge bess1 below 20%",
    ],
)
def test_what_could_be_misread_is_refused(valley, words):
    with pytest.raises(RefusalError) as refusal:
        read_by_rules(f"Minimise cost. {words}", valley)
    assert "offline rule-based reader" in str(refusal.value)
    assert all(objection.words and objection.suggestion for objection in refusal.value.objections)


@pytest.mark.parametrize("wording", sorted({*WORDINGS.values()}))
def test_every_suggested_wording_is_understood(valley, wording):
    assert len(read_by_rules(f"Minimise cost; {wording}", valley).spec.to_json()) == 2


def test_a_request_past_the_limit_is_refused_unread(valley):
    with pytest.raises(InputError, match="the limit is 4,000"):
        read_by_rules("Minimise cost. " * 300, valley)


def spoken(minute):
    return f"{minute // 60 % 12 or 12}:{minute % 60:02} {'pm' if minute >= 720 else 'am'}"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    kw=st.integers(1, 99_999),
    unit=st.sampled_from([lambda kw: f"{kw} kW", lambda kw: f"{kw:,}kW", lambda kw: f"{kw / 1000} MW"]),
    steps=st.lists(st.integers(1, 95), min_size=2, max_size=2, unique=True),
    say=st.sampled_from([clock, spoken]),
)
def test_amounts_and_windows_survive_any_way_of_writing_them(valley, kw, unit, steps, say):
    start, end = (15 * step for step in steps)
    request = f"Least cost, import at most {unit(kw)} between {say(start)} and {say(end)}"
    (read,) = read_by_rules(request, valley).spec.rules
    assert (read.max, read.window) == (kw, (clock(start), clock(end)))


WORDS = "cost least not above below and or , . dg1 battery out bus 18 line 1 - 2 5% 300 kW from to 5pm"
WORDS += " import ± it voltage each ² İ \n"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=4), max_size=10))
def test_word_salad_is_read_or_refused_but_never_crashes(valley, words):
    try:
        objective = read_by_rules("Minimise losses. " + " ".join(words), valley).spec.objective
    except RefusalError:
        objective = None
    assert objective in ("loss", None)
