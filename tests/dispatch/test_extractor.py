"""The extractor over real HTTP, with scripted replies that are right, careless or wrong."""

import json

import pytest

from tercet_dispatch import QuestionError, RefusalError
from tercet_dispatch.language.readers import read_request
from tercet_llm import Client, ModelOptions

REQUEST = (
    "Hiya! Be thrifty with money. The SVC is kaput, and import must never go over 2.8 MW from 5 to 9 pm."
)
CAP = {
    "quote": "import must never go over 2.8 MW from 5 to 9 pm",
    "sentences": "Import is at most 2,800 kW from 17:00 to 21:00.",
}
OTHERS = [
    {"quote": "Be thrifty with money", "sentences": "Minimise cost."},
    {"quote": "The SVC is kaput", "sentences": "svc1 is out of service."},
]
RIGHT = {"said": [*OTHERS, CAP], "remarks": ["Hiya!"]}


def with_cap(**changes):
    return RIGHT | {"said": [*OTHERS, CAP | changes]}


@pytest.fixture
def read(endpoint, valley):
    def with_replies(*replies, request=REQUEST):
        endpoint.reply(*map(json.dumps, replies))
        return read_request(
            request, valley, Client(ModelOptions(model="openai/scripted", api_base=endpoint.url))
        )

    return with_replies


def test_free_wording_becomes_a_spec_and_names_its_model(read, endpoint):
    reading = read(RIGHT)
    assert reading.spec.to_json() == {
        "objective": "cost",
        "unavailable": ["svc1"],
        "rules": [{"quantity": "import_kw", "max": 2800, "window": ["17:00", "21:00"]}],
    }
    assert reading.reader == "openai/scripted"
    assert "| bess1 | bess | 17 | 300 |" in endpoint.requests[0]["messages"][0]["content"]


def test_plain_sentences_cost_no_call(read, endpoint):
    assert read(request=CAP["sentences"]).reader == "the grammar of plain sentences"
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        (RIGHT | {"remarks": []}, "in no quote"),
        (with_cap(quote="import at most 2.8 MW"), "no exact piece"),
        (with_cap(sentences="Import is below 2.8 MW."), "stopped at"),
        (with_cap(sentences="svc9 is out of service."), "unknown device 'svc9'"),
    ],
)
def test_a_fault_of_form_is_sent_back_and_refused_if_it_persists(read, endpoint, slip, complaint):
    with pytest.raises(RefusalError, match=complaint):
        read(*[slip] * 3)
    assert complaint in endpoint.requests[1]["messages"][-1]["content"]
    assert read(slip, RIGHT).spec.rules[0].max == 2800


def test_the_audits_doubt_goes_to_the_writer_and_gives_the_model_no_hint(read, endpoint):
    with pytest.raises(QuestionError, match="an upper limit"):
        read(with_cap(sentences=CAP["sentences"].replace("most", "least")))
    assert len(endpoint.requests) == 1


def test_the_models_own_question_has_ready_requests(read):
    choices = [f"{name} is out of service." for name in ("bess1", "bess2")]
    reply = {
        "said": [CAP],
        "open": [{"quote": "the battery is out", "question": "Which?", "choices": choices}],
    }
    with pytest.raises(QuestionError) as asked:
        read(reply, request=f"the battery is out, {CAP['quote']}")
    assert [(c.answer, c.request) for c in asked.value.choices] == [
        (c, f"{c} {CAP['sentences']}") for c in choices
    ]


def test_what_the_model_finds_unclear_is_a_refusal_with_its_suggestion(read):
    with pytest.raises(RefusalError, match='Try: "svc1 is out all day"'):
        read({"unclear": [{"quote": "kaput", "why": "for how long", "suggestion": "svc1 is out all day"}]})


def test_read_refuses_what_a_spec_cannot_hold(endpoint, tercet):
    reply = {
        "said": [{"quote": "Least cost", "sentences": "Minimise cost."}],
        "beyond": ["dg1 above twice dg2"],
    }
    endpoint.reply(json.dumps(reply))
    model = ["--model", "openai/scripted", "--api-base", endpoint.url]
    status, out, err = tercet(
        "dispatch", "read", "Least cost, dg1 above twice dg2", "--case", "valley", *model
    )
    assert (status, out) == (2, "")
    assert '"dg1 above twice dg2": a spec cannot hold this' in err


def test_a_missing_key_names_its_variable_and_nothing_falls_back(tercet):
    status, out, err = tercet("dispatch", "run", "Least cost", "--case", "valley", "--model", "openai/gpt-4o")
    assert (status, out) == (2, "")
    assert "OPENAI_API_KEY" in err
