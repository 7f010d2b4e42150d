"""The code behind the tagger, with the tags given. Markup is that of the phrase bank."""

from itertools import islice
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_dispatch.case import load_case
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.request.tuned.clause import DoubtError
from tercet_dispatch.request.tuned.labels import KINDS, OUTPUTS, REFUSALS
from tercet_dispatch.request.tuned.pieces import split
from tercet_dispatch.request.tuned.reader import accept
from tercet_dispatch.request.tuned.tags import Tags
from tercet_dispatch.request.tuned.training.generator import Bank
from tercet_dispatch.spec import parse_spec, pose


@pytest.fixture(scope="module")
def bank(datasets):
    return Bank(datasets / "reader" / "phrases")


@pytest.fixture(scope="module")
def read(bank, valley):
    def read_tagged(phrase, doubt=None, case=valley):
        example = bank.example(f"[cost]Cheapest plan. {phrase}", case, Random(0))
        scores = example.scores
        if doubt:  # words, an output, and its score for them beside the true one's 20
            rows = [i for i, piece in enumerate(example.pieces) if piece.text in doubt[0]]
            scores[rows, OUTPUTS.index(doubt[1])] = doubt[2]
        return accept(Tags(example.pieces, scores), example.request, case, bank.words).spec

    return read_tagged


def rule(quantity, **more):
    return {"rules": [{"quantity": quantity, **more}]}


@pytest.mark.parametrize(
    ("phrase", "meant"),
    [
        ("[export]Never push more than <max:0.4 MW> back upstream", rule("import_kw", min=-400)),
        ("[charge]Charge bess1 at <min:100 kW> or more", rule("p_kw", of="bess1", max=-100)),
        ("[voltage]Bus 18 within <within:3%> of nominal", rule("voltage", of="18", min=0.97, max=1.03)),
        ("[level]Leave <min:600 kWh> in the battery at bus 32", rule("soc", of="bess2", min=0.5)),
        ("[import]Import under <withdrawn:2 MW>, sorry, <max:3 MW>", rule("import_kw", max=3000)),
        (
            "[aside]The cable between 6 and 7 is old, so [current]keep it under <max:80 A> for "
            "<duration:two hours> from <start:5 pm>",
            rule("current_a", of="6-7", max=80, window=["17:00", "19:00"]),
        ),
        (
            "[no_charge]Only charge the batteries <outside:from 1 to 5 am>",
            rule("p_kw", of="bess", min=0, window=["05:00", "01:00"]),
        ),
        ("[outage]All PV except <spared:pv3> is off", {"unavailable": ["pv1", "pv2"]}),
        ("[import]Import under <max:2 MW> 1700-2100", rule("import_kw", max=2000, window=["17:00", "21:00"])),
        ("[plan]Plan the last six hours of the day", {"window": ["18:00", "24:00"]}),
        ("[plan]Plan the single step beginning at <start:13:00>", {"window": ["13:00", "13:15"]}),
        ("[current]Line 1-2 <max:200 A> max", rule("current_a", of="1-2", max=200)),
        (
            "[reactive]svc1 from <min:minus 100> to <max:200 kvar>",
            rule("q_kvar", of="svc1", min=-100, max=200),
        ),
        ("[voltage]Keep bus <name:eighteen> above <min:0.96>", rule("voltage", of="18", min=0.96)),
        ("[import]There must be no time when import isn't below <max:2 MW>", rule("import_kw", max=2000)),
        ("[outage]Everything is available except svc1", {"unavailable": ["svc1"]}),
        ("[aside]Noise permit: [outage]dg1 is off", {"unavailable": ["dg1"]}),
        ("[outage]The plant at bus 25 is out", {"unavailable": ["pv2"]}),
        (
            "[aside]Yesterday we hit <background:3 MW>, so [import]keep import under <max:2 MW>",
            rule("import_kw", max=2000),
        ),
        (
            "[aside]dg1 is on test from 9 to 11 am and [output]must give at least <min:100 kW>",
            rule("p_kw", of="dg1", min=100, window=["09:00", "11:00"]),
        ),
        (
            "[output]dg1 and dg2 at most <max:100 kW> and <max:200 kW> respectively",
            {"rules": [{"quantity": "p_kw", "of": f"dg{n}", "max": 100 * n} for n in (1, 2)]},
        ),
        (
            "[no_output]dg1 may generate only <outside:from 7 am to 7 pm>; [no_output]outside those hours it "
            "gives <max:zero>",
            rule("p_kw", of="dg1", min=0, max=0, window=["19:00", "07:00"]),
        ),
        ("[pv]Knock <down:a quarter> off the solar", {"scale": {"pv": 0.75}}),
        ("[current]<max:100 A> ≥ current on line 6-7", rule("current_a", of="6-7", max=100)),
        ("[voltage]No undervoltage of more than <min:2%> at bus 18", rule("voltage", of="18", min=0.98)),
        (
            "[import]Import under <max:2 MW> for the <duration:two hours> ending at <end:19:00>",
            rule("import_kw", max=2000, window=["17:00", "19:00"]),
        ),
        ("[plan]Plan the single interval starting 13:45", {"window": ["13:45", "14:00"]}),
        ("[plan]Plan 06:00-18:00 and nothing beyond", {"window": ["06:00", "18:00"]}),
        (
            "[charge]Each battery at most <max:200 kW> charging and [discharge]<max:280 kW> discharging",
            rule("p_kw", of="bess", min=-200, max=280),
        ),
        (
            "[curtailed]No single plant may be cut back by more than <max:200 kW>",
            rule("curtailed_kw", of="pv", max=200),
        ),
        ("[outage]dg1 is out, [in_service]not the batteries", {"unavailable": ["dg1"]}),
    ],
)
def test_code_copies_numbers_times_and_names(read, valley, phrase, meant):
    assert same_meaning(pose(valley, read(phrase)), pose(valley, parse_spec({"objective": "cost", **meant})))


@pytest.mark.parametrize(
    "phrase",
    [
        "[import]Don't let our import dip under <max:2 MW>",
        "[import]We mustn't export over <max:2 MW>",
        "[load]Bump the load up by <down:10%>",
        "[load]Bump the load by <to:10%>",
        "[no_inject]The SVC should only inject, never absorb",
        "[no_output]bess1 mustn't charge",
        "[outage]dg1 isn't out after all",
        "[outage]Prefer dg1 over dg2",
        "[level]bess2 may deliver at most <max:600 kWh>",
        "[output]The diesels together stay under <max:500 kW> each",
        "[output]The diesels stay under <max:500 kW>",
        "[import]Import under <max:2 MW> [aside]in the evening",
        "[import]Import under <max:2 MW> unless it rains",
        "[voltage]Keep the voltage at the orphanage above <min:0.97>",
        "[voltage]Keep buses 10 to 18 above <min:0.97>",
        "[level]Either bess1 or bess2 has to stay above <min:50%>",
        "[curtailed]Curtail pv3's output to <max:500 kW> or less",
        "[outage]dg1 down all day, [in_service]SVC too",
        "[aside]Line 6-7 is out",
        "[aside]Keep the lines cool",
        "[aside]We hit 3 MW",
        "[aside]The cap is <background:3 MW>",
        "[aside]Yesterday the cap was <background:3 MW>. [aside]The same applies today",
        "[import]Import under <max:2 MW>. [aside]Scrap the <background:2 MW> limit",
        "[import]Scrap the <max:2 MW> import limit",
        "[aside]bess1 went up in smoke",
        "[aside]Same limits as last Tuesday",
        "[outage]svc1 is back from repair",
        "[outage]No PV plant is under outage",
        "[outage]The batteries are out of warranty",
        "[outage]No solar, just the diesels",
        "[outage]STATCOM B is off",
        "[outage]The larger battery is out",
        "[no_output]dg1 may generate only from 7 am to 7 pm",
        "[no_reactive]svc1 Q ≤ <max:0 kvar>",
        "[level]Keep <min:30%> headroom in bess1",
        "[load]The load forecast is <down:10%> too low",
        "[voltage]Harmonics under <within:4%> on all buses",
        "[voltage]Keep the first <name:five> buses above <min:0.99>",
        "[output]dg1 under <max:100 kW> for the hour <start:after noon>",
        "[import]Import under <max:2 MW> and [output]dg1 above <min:100 kW>, both from 5 to 9 pm",
        "[outage]Every device is unavailable bar bess1",
        "[outage]Ignore what I said about pv1 being out",
        "[outage]dg1 is out. [aside]Actually no, it's fine",
        "[outage]dg1 is out from 9 to 11 am. [outage]dg2 as well",
        "[current]Keep line one to two under <max:100 A>",
        "[level]Keep the state of health of bess1 above <min:85%>",
        "[voltage]Bus 18 above <min:0.97> at milking time",
        "[no_export]We must be a net exporter, or at worst <max:zero>",
        "[import]Import under <max:2 MW> until 5 pm, [import]then under <max:3 MW>",
        "[cost]for Tuesday to Friday",
        "[cost]Cheapest with no export",
        "[import]From 5 to 9 pm import under <max:2 MW> and [voltage]voltage above <min:0.96>",
    ],
)
def test_a_tagger_that_is_sure_and_wrong_is_overruled(read, phrase):
    with pytest.raises(DoubtError):
        read(phrase)


@pytest.mark.parametrize(
    "phrase",
    [
        # A word on the quantity, the manner, the place or the time
        "[current]Fault current under <max:300 A>",
        "[output]dg1 heat output at least <min:200 kW>",
        "[no_charge]No fast charging",
        "[no_charge]No charging at high prices",
        "[no_export]No export limit",
        "[no_export]No export credit",
        "[outage]dg1 is out briefly",
        "[cost]especially from 5 to 9 pm",
        "[voltage]Voltage above <min:0.96> near bus 18",
        "[voltage]Voltage above <min:0.96> at bus 18 and its neighbours",
        "[voltage]The pump needs at least <min:0.98> at its bus",
        "[current]Current under <max:100 A> on all lines but 1-2",
        "[import]Import under <max:2 MW> save from 5 to 9 pm",
        "[outage]dg1 is out from 9 to 11 am or 1 to 3 pm",
        "[plan]Skip everything before 14:00",
        "[cost]Send me the plan before 5 pm",
        # Not an outage of that unit today
        "[import]Import under <max:2 MW> [outage]excluding the batteries",
        "[cost]with and [outage]without counting the batteries",
        "[outage]dg1 was out on Monday",
        "[outage]The fence at pv1 is down",
        "[outage]pv1's camera is offline",
        "[outage]dg1 covers for dg2, which is out",
        "[outage]A diesel is out",
        "[outage]dg1 has no faults",
        # Not a bound, or not on that side
        "[output]dg1 struggles above <min:300 kW>",
        "[output]dg1 over <min:300 kW> overheats",
        "[export]Get rid of export over <min:500 kW>",
        "[current]<min:100 A> ≥ current on line 6-7",
        "[output]Keep dg1 outside the <min:100>-<max:200 kW> range",
        "[voltage]Bus 18 voltage limit <max:1.0 p.u.>",
        "[absorb]svc1: absorbing only, <max:300 kvar> at most",
        "[import]Is import under <max:2 MW>?",
        # A difference, not a level
        "[output]Keep at most <max:100 kW> of dg1's rating spare",
        "[import]Raise the import cap <max:200 kW>",
        "[level]bess1 may lose at most <max:20%>",
        "[pv]Fog takes away <to:three quarters> of the forecast solar",
        "[load]Load is at least <up:10%> higher",
        # A remark that changes its neighbour
        "[import]Import under <max:2 MW>, but [aside]that's a soft limit",
        "[import]Import under <max:2 MW> [aside]in cloudy weather",
        "[load]Load up <up:10%>, [aside]solar too",
        "[aside]Anything but [cost]the cheapest",
        # Another objective
        "[cost]The most expensive one",
        "[voltage]Voltage at most <max:1.04 p.u.> Calculate only from 9:00 to 16:00",
        "[curtailed]Curtail at most <max:200 kW> across the solar farms at any one time",
        "[output]The diesels give at most <max:200 kW> at any one moment",
        "[voltage]Voltages under <min:0.95> are unacceptable, [voltage]as are those over <min:1.03>",
    ],
)
def test_one_word_that_changes_the_meaning_is_not_passed_over(read, phrase):
    with pytest.raises(DoubtError):
        read(phrase)


def test_a_unit_can_be_named_by_its_size(read):
    railway = load_case("railway")  # bess1 has 1,000 kWh and bess2 1,600
    assert read("[outage]The bigger of the two batteries is out", case=railway).unavailable == ("bess2",)
    assert read("[outage]The smaller battery is out", case=railway).unavailable == ("bess1",)


@pytest.mark.parametrize("words", ["1200-1500 kW", "10.45-11.30", "9:00 to 5:00", "1730-1730"])
def test_numbers_that_only_look_like_clock_times_give_no_span(valley, words):
    assert not any(piece.kind == "time" and piece.value for piece in split(words, valley))


@pytest.mark.parametrize(
    "doubt", [(["again"], "kind:vague", 22), (["dg1", "is", "off", "again"], "kind:aside", 19.5)]
)
def test_a_likely_rival_reading_is_a_refusal(read, doubt):
    assert read("[outage]dg1 is off again").unavailable == ("dg1",)
    with pytest.raises(DoubtError):
        read("[outage]dg1 is off again", doubt)


def test_the_bank_covers_every_kind_and_most_of_what_it_calls_answerable_passes_the_checks(bank, datasets):
    feeder, known = load_case(datasets / "reader" / "feeder"), bank.words
    examples = list(islice(bank.examples(feeder, seed=1), 1200))
    assert {tag.kind for example in examples for tag in example.tags} == set(KINDS)
    passed = []
    for _ in range(100):
        example = bank.example("{goal}. {plain}", feeder, Random(len(passed)))
        assert not any(tag.kind in REFUSALS for tag in example.tags)
        try:
            passed.append(accept(Tags(example.pieces, example.scores), example.request, feeder, known))
        except DoubtError:
            passed.append(None)
    assert sum(map(bool, passed)) >= 55


WORDS = [
    "dg1",
    "batteries",
    "bus 18",
    "6-7",
    "2 MW",
    "5%",
    "0.95",
    "7 pm",
    "5 to 9 pm",
    "two hours",
    "one",
    "it",
]
WORDS += [
    "not",
    "under",
    "above",
    "and",
    ",",
    ".",
    "\n",
    "cost",
    "import",
    "out",
    "-",
    "é",
    "\u0301",
    "1,500 MW",
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(words=st.lists(st.sampled_from(WORDS), min_size=1, max_size=10), seed=st.integers(0, 10**6))
def test_any_tags_on_any_words_give_a_reading_or_a_doubt(valley, words, seed):
    import numpy as np

    request, random = "cost " + " ".join(words), np.random.default_rng(seed)
    pieces = split(request, valley)
    scores = 30 * random.standard_normal((len(pieces), len(OUTPUTS)))
    scores[:, : len(KINDS)], scores[:, -1] = -20, -20
    scores[:, random.integers(len(KINDS) - len(REFUSALS))] = 20
    scores[0, KINDS.index("cost")] = scores[1:2, -1] = 60
    try:
        accept(Tags(pieces, scores), request, valley, ())
    except DoubtError as doubt:
        why = doubt.why
    else:
        why = "none"
    assert why
