"""The extractor over real HTTP, with scripted replies that are right, careless or wrong."""

import json

import pytest

from tercet_dispatch.request import RefusalError, extract
from tercet_llm import Client, ModelOptions

REQUEST = "Hiya! Be thrifty with money. The SVC is kaput, and import must never top 2.8 MW from 5 to 9 pm."
CAP = {
    "quote": "import must never top 2.8 MW from 5 to 9 pm",
    "quantity": "import_kw",
    "max": 2800,
    "window": ["17:00", "21:00"],
}
RIGHT = {
    "objective": {"quote": "Be thrifty with money", "minimise": "cost"},
    "unavailable": [{"quote": "The SVC is kaput", "of": "svc1"}],
    "rules": [CAP],
    "context": [{"quote": "Hiya!"}],
}


@pytest.fixture
def read(endpoint, valley):
    def with_replies(*replies, request=REQUEST):
        endpoint.reply(*map(json.dumps, replies))
        return extract(request, valley, Client(ModelOptions(model="openai/scripted", api_base=endpoint.url)))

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


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        ({"unavailable": []}, "no part of the reading accounts"),
        (
            {
                "unavailable": [],
                "objective": {"quote": "Be thrifty with money. The SVC is kaput", "minimise": "cost"},
            },
            "nothing in the spec is about it",
        ),
        ({"rules": [], "context": [{"quote": "Hiya!"}, {"quote": CAP["quote"]}]}, "does not use this number"),
        ({"rules": [CAP | {"max": 2500}]}, "2500 does not come from these words"),
        ({"rules": [CAP | {"max": 2.8}]}, "2.8 does not come from these words"),
        ({"rules": [CAP | {"window": None}]}, "does not use this number"),
        ({"rules": [CAP | {"window": ["05:00", "21:00"]}]}, "05:00 to 21:00 do not come from"),
        ({"rules": [CAP, {"quote": "Hiya", "quantity": "voltage", "min": 0.95}]}, "0.95 does not come from"),
        ({"rules": [CAP | {"quote": "import at most 2.8 MW"}]}, "not in the request"),
        ({"unavailable": [{"quote": "The SVC is kaput", "of": "dg1"}]}, "do not name dg1"),
        ({"unavailable": [{"quote": "The SVC is kaput", "of": "svc9"}]}, "unknown device 'svc9'"),
        ({"objective": {"quote": "Be thrifty with money", "minimise": "loss"}}, "do not name the objective"),
    ],
)
def test_a_slip_is_sent_back_and_refused_if_it_persists(read, endpoint, slip, complaint):
    with pytest.raises(RefusalError, match=complaint):
        read(*[RIGHT | slip] * 3)
    assert complaint in endpoint.requests[1]["messages"][-1]["content"]
    assert read(RIGHT | slip, RIGHT).spec.rules[0].max == 2800


def test_the_right_number_on_the_wrong_side_is_refused_without_a_hint(read, endpoint):
    with pytest.raises(RefusalError, match="read this differently"):
        read(RIGHT | {"rules": [CAP | {"max": None, "min": 2800}]})
    assert len(endpoint.requests) == 1


def test_a_forecast_scaled_the_wrong_way_is_refused(read):
    scale = [{"quote": "load is apparently 10% lower", "profile": "load", "factor": 1.1}]
    reply = {"objective": {"quote": "Least cost", "minimise": "cost"}, "scale": scale}
    with pytest.raises(RefusalError, match="read this differently"):
        read(reply, request="Least cost; load is apparently 10% lower")


def test_the_models_own_doubt_is_a_refusal_with_its_suggestion(read):
    doubt = {"quote": "kaput", "why": "for how long", "suggestion": "svc1 is out all day"}
    with pytest.raises(RefusalError, match='Try: "svc1 is out all day"'):
        read(RIGHT | {"unclear": [doubt]})


def test_read_refuses_what_a_spec_cannot_hold(endpoint, tercet):
    reply = {
        "objective": {"quote": "Least cost", "minimise": "cost"},
        "beyond_spec": [{"quote": "diesel under 2 MWh"}],
    }
    endpoint.reply(json.dumps(reply))
    model = ["--model", "openai/scripted", "--api-base", endpoint.url]
    status, out, err = tercet(
        "dispatch", "read", "Least cost, diesel under 2 MWh", "--case", "valley", *model
    )
    assert (status, out) == (2, "")
    assert '"diesel under 2 MWh": a spec cannot hold this' in err


def test_a_missing_key_names_its_variable_and_nothing_falls_back(tercet):
    status, out, err = tercet("dispatch", "run", "Least cost", "--case", "valley", "--model", "openai/gpt-4o")
    assert (status, out) == (2, "")
    assert "OPENAI_API_KEY" in err
