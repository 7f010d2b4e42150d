import re
from dataclasses import replace
from importlib.resources import files

import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tercet_dispatch.language.grammar import (
    SentenceError,
    merged,
    read_sentence,
    read_sentences,
    split_sentences,
)
from tercet_dispatch.spec import Rule, Spec
from tercet_dispatch.spec.objectives import OBJECTIVES
from tercet_dispatch.spec.printing import COLUMNS, NOUNS, sentences
from tercet_dispatch.spec.quantities import QUANTITIES, SUMMED

LANGUAGE = files("tercet_dispatch.language")
OWN_WORDS = sorted({*re.findall(r"[A-Za-z]+", (LANGUAGE / "sentences.lark").read_text(encoding="utf-8"))})
AWKWARD = ["dg1", "6-26", "675.2", "phase b", "Phase B", "case", "total", "p.u", "p.u.", "load", "import",
           "devices", "a. b", 'the "old" one', "1,000", "17:00", "", "line1", "back\\"]  # fmt: skip

names = (
    st.sampled_from(AWKWARD) | st.sampled_from(OWN_WORDS) | st.sampled_from([*NOUNS]) | st.text(max_size=6)
)
clocks = st.sampled_from(["00:00", "24:00"]) | st.times().map(lambda time: f"{time:%H:%M}")
windows = st.tuples(clocks, clocks).filter(lambda pair: pair[0] != pair[1])
days = st.lists(st.integers(1, 400), min_size=2, max_size=2).map(sorted)
TIMED = {"window": windows, "days": days}


def numbers(low=-1e12, high=1e12):
    return st.sampled_from([n for n in (0, 1, -1, 0.07, 600, -600) if low <= n <= high]) | st.floats(
        low, high
    )


def some(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


def few(keys, values, least=0):
    return st.dictionaries(keys, values, min_size=least, max_size=3)


@st.composite
def rules(draw):
    name = draw(st.sampled_from([*QUANTITIES]))
    quantity = QUANTITIES[name]
    take = draw(st.sampled_from(quantity.takes))
    rule = {"quantity": name, "take": take, **draw(some({}, **TIMED))}
    if quantity.of in ("bus", "line", "device") and (name in ("p_kw", "q_kvar") or draw(st.booleans())):
        rule["of"] = draw(names | st.lists(names, min_size=1, max_size=3))
    rule["total"] = quantity.of == "device" and quantity.unit != "%" and draw(st.booleans())
    if take in SUMMED:
        rule["so_far"] = draw(few(names, numbers()))
    is_flag = not (quantity.unit or rule["total"] or take in SUMMED)
    values = numbers() if take == "change" else numbers(quantity.low, 1 if is_flag else quantity.high)
    bounds = dict(zip(("min", "max"), sorted(draw(st.tuples(values, values))), strict=True))
    sides = [quantity.only] if quantity.only else draw(st.sampled_from([["min"], ["max"], ["min", "max"]]))
    try:
        return Rule.model_validate(rule | {side: bounds[side] for side in sides})
    except ValidationError:
        reject()


objectives = st.sampled_from([*OBJECTIVES])
ranks = objectives | few(objectives, numbers(1e-300), least=1)
cells = st.none() | st.booleans() | st.integers(-(10**12), 10**12) | numbers() | names | clocks
columns = st.sampled_from(sorted(COLUMNS)) | st.just("closed") | names.filter(lambda name: name not in TIMED)
changes = st.builds(lambda values, timed: values | timed, few(columns, cells, least=1), some({}, **TIMED))
forecasts = st.sampled_from(["load", "pv", "wind", "price"])
adjustments = some({"forecast": forecasts, "factor": numbers(0)}, **TIMED) | some(
    {"bus": names, "add_kw": numbers()}, factor=numbers(0), add_kvar=numbers(), **TIMED
)


@st.composite
def specs(draw):
    spec = draw(
        some(
            {"objective": ranks | st.lists(ranks, min_size=1, max_size=3)},
            unavailable=st.lists(names, max_size=3),
            set=few(names, changes | st.lists(changes, max_size=2)),
            scale=few(forecasts, numbers(0)),
            adjust=st.lists(adjustments, max_size=2),
            island=some({"formed_by": names}, voltage=numbers(0.5, 1.5), **TIMED),
            rules=st.lists(rules(), max_size=3),
            max_operations=few(names, st.integers(0, 10**6)),
            **TIMED,
        )
    )
    if "island" not in spec:
        spec["forecast_error"] = draw(few(st.sampled_from(["load", "pv", "wind"]), numbers(1e-300, 1)))
    try:
        return Spec.model_validate(spec)
    except ValidationError:
        reject()


SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


@settings(SEEDED, max_examples=100)
@given(specs(), st.sampled_from([" ", "\n"]))
def test_every_spec_prints_as_sentences_that_read_back_to_it(spec, gap):
    said = sentences(spec)
    assert split_sentences(gap.join(said)) == said
    assert read_sentences(gap.join(said)) == spec
    assert sentences(spec.to_json()) == said


@settings(SEEDED, max_examples=300)
@given(rules())
def test_every_rule_is_one_sentence_that_reads_back_to_it(rule):
    (said,) = sentences({"rules": [rule]})
    assert [Rule(**each) for each in read_sentence(said)["rules"]] == [rule]


def rule(quantity, **rest):
    return {"rules": [{"quantity": quantity, **rest}]}


EVENING, DAY = ["17:00", "21:00"], ["00:00", "24:00"]
SENTENCES = {
    "Minimise line losses.": {"objective": "loss"},
    "Minimise peak import, then cost + 0.08 × emissions.": {
        "objective": ["peak_import", {"cost": 1, "emissions": 0.08}]
    },
    "Plan from 17:00 to 21:00.": {"window": EVENING},
    "Plan day 2.": {"days": [2, 2]},
    "Plan from 22:00 on day 1 to 06:00 on day 2.": {"window": ["22:00", "06:00"], "days": [1, 2]},
    "dg1 is out of service.": {"unavailable": ["dg1"]},
    '"Mill Lane No. 2" is out of service.': {"unavailable": ["Mill Lane No. 2"]},
    "pv1 is out of service from 09:00 to 12:00.": {
        "rules": [
            {"quantity": power, "of": "pv1", "min": 0, "max": 0, "window": ["09:00", "12:00"]}
            for power in ("p_kw", "q_kvar")
        ]
    },
    "Each SVC is out of service.": {"unavailable": ["svc"]},
    "Each tap changer operates at most once a day.": {"max_operations": {"tap": 1}},
    "Load is 107% of forecast.": {"scale": {"load": 1.07}},
    "Load is 107% of forecast throughout.": {"adjust": [{"factor": 1.07}]},
    "PV is 100% of forecast on day 2.": {"adjust": [{"forecast": "pv", "factor": 1, "days": [2, 2]}]},
    "Load at bus 18 is 100% of forecast plus 60 kvar.": {"adjust": [{"bus": "18", "add_kvar": 60}]},
    "Limits hold with load up to 3% above or below forecast.": {"forecast_error": {"load": 0.03}},
    "dg1 forms an island at 1.02 p.u. from 17:00 to 21:00.": {
        "island": {"formed_by": "dg1", "voltage": 1.02, "window": EVENING}
    },
    "Line 6-26 is open from 17:00 to 21:00.": {"set": {"6-26": {"closed": 0, "window": EVENING}}},
    "Line 6-7 has max_a 1,200.": {"set": {"6-7": {"max_a": 1200}}},
    "buses has arrive 19:00, on_init true and no lend_kwh.": {
        "set": {"buses": {"arrive": "19:00", "on_init": True, "lend_kwh": None}}
    },
    'The case has currency "EUR".': {"set": {"case": {"currency": "EUR"}}},
    "Import is at most 2,800 kW from 17:00 to 21:00.": rule("import_kw", max=2800, window=EVENING),
    "Import is at most 0 kW.": rule("import_kw", max=0),
    "Export is at most 500 kW.": rule("import_kw", min=-500),
    "Export is between 100 and 500 kW.": rule("import_kw", min=-500, max=-100),
    "Reactive export is at least 50 kvar.": rule("import_kvar", max=-50),
    "Net imported energy is at least -90 kWh over the plan (negative is export).": rule(
        "import_kw", take="energy", min=-90
    ),
    "Import changes by at most 600 kW a step.": rule("import_kw", take="change", min=-600, max=600),
    "Import rises by at most 600 kW a step.": rule("import_kw", take="change", max=600),
    "Import falls by at most 600 kW a step.": rule("import_kw", take="change", min=-600),
    "Import is exactly 0 kW in the last step from 00:00 to 17:00.": rule(
        "import_kw", take="last", min=0, max=0, window=["00:00", "17:00"]
    ),
    "Voltage at every bus is between 0.95 and 1.05 p.u.": rule("voltage", min=0.95, max=1.05),
    "Voltage on phases a and c is at most 1.04 p.u.": rule("voltage", of=["phase a", "phase c"], max=1.04),
    "Current in lines 6-7 and 7-8 is at most 120 A on days 2 to 3.": rule(
        "current_a", of=["6-7", "7-8"], max=120, days=[2, 3]
    ),
    "The power factor is at least 0.99.": rule("power_factor", min=0.99),
    "The state of charge of each battery is at least 80% at 17:00.": rule(
        "soc", of="bess", take="last", min=0.8, window=["00:00", "17:00"]
    ),
    "The state of charge of every battery is at least 57%.": rule("soc", min=0.57),
    "The active power of each of dg1 and dg2 is at most 300 kW.": rule("p_kw", of=["dg1", "dg2"], max=300),
    "The charging power of vans and all batteries together is at most 400 kW.": rule(
        "charge_kw", of=["vans", "bess"], total=True, max=400
    ),
    "The running time of dg1 is at most 4 h a day, counting 1.5 h for dg1 so far.": rule(
        "on", of="dg1", take="hours", max=4, window=DAY, so_far={"dg1": 1.5}
    ),
    "The number of starts of each generator is at most 2 over the plan.": rule(
        "starts", of="dg", take="sum", max=2
    ),
    "The number running among dg1 and dg2 is at most 1.": rule("on", of=["dg1", "dg2"], total=True, max=1),
    "dg1 must not run from 17:00 to 21:00.": rule("on", of="dg1", max=0, window=EVENING),
}


@pytest.mark.parametrize(("said", "fragment"), SENTENCES.items(), ids=SENTENCES)
def test_a_sentence_and_its_spec_give_each_other(said, fragment):
    assert sentences(fragment) == [said]
    assert read_sentence(said) == fragment


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("IMPORT  IS AT MOST 2800kw FROM 7:00 TO 9:00", "Import is at most 2,800 kW from 07:00 to 09:00."),
        ("voltage is at\N{NO-BREAK SPACE}least 0.95 pu", "Voltage at every bus is at least 0.95 p.u."),
        ("minimize loss and then cost", "Minimise line losses, then cost."),
        (
            "active power of every generator is at most 9 kW",
            "The active power of each generator is at most 9 kW.",
        ),
        ("line1 has P_MAX_KW 5", "line1 has p_max_kw 5."),
    ],
)
def test_letter_case_commas_and_the_full_stop_are_free(typed, printed):
    assert sentences(read_sentence(typed)) == [printed]


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("Import is at most", "stopped at its end. Expected a number."),
        (
            "Import is under 5 kW",
            'stopped at "under 5 kW". Expected "at least", "at most", "between"',
        ),
        ("Import is at most 5 kW unless it rains", 'stopped at "unless it rains"'),
        ("Import is at most 2.8 MW", 'stopped at "MW"'),
        ("Import is at most 2,80 kW", 'stopped at "2,80 kW"'),
        ("Import is at most 5 kWh", "5 needs the unit kW"),
        ("Import is at most 5 kW at 17:00", 'needs "from" and "to"'),
        ("Import is at most 5 kW a day", "are for sums"),
        ("Import of dg1 is at most 5 kW", "import is followed by its limit"),
        ("Import changes by at least 5 kW a step", '"changes by" takes "at most"'),
        ("Net imported energy is at most 5 kWh every day", 'stopped at "every day"'),
        ("Net imported energy is at most 5 kWh in the last step", "is a sum"),
        ("Voltage is at least 95 p.u.", "voltage is in p.u., such as 0.95, so it cannot be 95"),
        ("Voltage in line 6-7 is at least 0.9 p.u.", '"at bus 18"'),
        ("The curtailed power is at most 5 kW", '"of each"'),
        ("The active power of dg1 and dg2 is at most 5 kW", '"together"'),
        ("The state of charge of bess1 is 40%", 'stopped at "40%"'),
        ("The state of charge of bess1 is at least 0.4", "needs the unit %"),
        ("Plan from 06:00 to 25:00", "not a time of day"),
        ("Nothing is out of service", 'stopped at "Nothing'),
        ("maybe dg1 is out of service", 'stopped at "dg1'),
        ("dg1 is out of service at noon", 'stopped at "at noon". Expected'),
        ("dg1 has no fuel", 'stopped at "fuel"'),
        ("dg1 has p_max_kw 1 and p_max_kw 2", "p_max_kw is given twice"),
        ("dg1 has p_max_kw 1e999", "needs one number"),
    ],
)
def test_anything_else_is_refused_with_the_place_or_the_cause(typed, why):
    with pytest.raises(SentenceError, match=re.escape(why)):
        read_sentence(typed)


def test_a_line_or_a_full_stop_ends_a_sentence():
    said = [
        "Voltage is at least 0.95 p.u. from 17:00 to 21:00.",
        "Voltage is at most 1.05 p.u.",
        'dg1 and "No. 2" are out of service.',
        "Cap it at 5 p.m. and later, e.g. at 2.5 MW.",
        'The 6" main is fine',
    ]
    assert split_sentences(" ".join(said) + "\r\n\r\nThanks. .") == [*said, "Thanks."]


def test_fragments_add_up_in_order_and_stay_as_they_were():
    said = ["dg1 has on_init 1.", "Export is at most 5 kW.", "dg1 has p_max_kw 9.", "Import is at most 7 kW."]
    fragments = [*map(read_sentence, [*said, "PV is 50% of forecast", "Load is 90% of forecast"])]
    assert merged([*fragments, fragments[-1]]) == {
        "set": {"dg1": [{"on_init": 1}, {"p_max_kw": 9}]},
        "rules": [{"quantity": "import_kw", "min": -5}, {"quantity": "import_kw", "max": 7}],
        "scale": {"pv": 0.5, "load": 0.9},
    }
    assert [sentences(fragment) for fragment in fragments[:4]] == [[each] for each in said]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Minimise cost.", "Minimise emissions."),
        ("Plan from 06:00 to 18:00.", "Plan from 06:00 to 12:00."),
        ("Load is 110% of forecast.", "Load is 90% of forecast."),
        ("dg1 forms an island.", "dg2 forms an island."),
    ],
)
def test_two_values_for_one_thing_are_both_quoted(one, other):
    with pytest.raises(ValueError, match=re.escape(f'"{one}" and "{other}" cannot both hold')):
        read_sentences(f"{one} {other}")


def test_a_device_that_is_named_like_its_type_is_not_called_each(valley):
    named = replace(valley, devices=(valley.devices_called("dg")[0].model_copy(update={"name": "dg"}),))
    assert sentences({"unavailable": ["dg"]}, named) == ["dg is out of service."]
    assert sentences({"unavailable": ["dg"]}, valley) == ["Each generator is out of service."]


FORMS = (LANGUAGE / "forms.md").read_text(encoding="utf-8")


def test_every_example_of_the_forms_prints_as_it_is_written():
    examples = "".join(re.findall(r"```text\n(.*?)```", FORMS, re.DOTALL)).splitlines()
    assert len(examples) > 50
    assert [sentences(read_sentence(example)) for example in examples] == [[each] for each in examples]


def test_the_forms_name_every_quantity_objective_type_and_column():
    words = {its.noun_of(take) for its in QUANTITIES.values() for take in its.takes}
    words |= {*(its.noun for its in OBJECTIVES.values()), *NOUNS.values(), *COLUMNS}
    assert {word for word in words if word not in " ".join(FORMS.split())} == set()
