import re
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
           "devices", "battery", "a. b", 'the "old" one', "1,000", "17:00", "", "line1", "back\\"]  # fmt: skip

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
