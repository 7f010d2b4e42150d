"""A reply that was cut off or refused is no verdict on a candidate."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def search(tercet, endpoint):
    line = "evolve search evolve_toys:Echo --steps 32 --episodes 1 --candidates 2 --rungs 1 --fresh-seeds 0"
    line += " --repairs 1 --workers 1 --max-tokens 50 --model openai/scripted --out run"
    return lambda: tercet(line, "--api-base", endpoint.url)


@pytest.mark.parametrize(
    ("texts", "ending", "cause"),
    [
        ([""], "length", "Raise --max-tokens"),
        (["```python\nimport", "```python\nimport"], "length", "Raise --max-tokens"),
        ([""], "content_filter", "it refused"),
    ],
)
def test_it_stops_the_run_with_its_cause_and_is_asked_for_again(
    search, tercet, endpoint, network, read, texts, ending, cause
):
    endpoint.reply(*texts, finish_reason=ending)
    status, _, err = search()
    assert (status, cause in err) == (1, True)
    endpoint.reply(f"```python\n{network()}```")
    assert tercet("resume run --max-tokens 5000")[0] == 0
    assert read("run/candidates.jsonl")[1]["status"] == "ok"
    assert [request["max_tokens"] for request in endpoint.requests] == [50] * len(texts) + [5000]


def test_a_stored_reply_that_is_empty_for_no_known_reason_is_asked_for_again(
    search, tercet, endpoint, network, read
):
    endpoint.reply("", "")
    assert search()[0] == tercet("resume run --redo")[0] == 0
    assert (len(endpoint.requests), read("run/candidates.jsonl")[1]["status"]) == (2, "invalid")
    for path in Path("run/replies").iterdir():
        path.write_text(json.dumps({"reply": ""}))
    endpoint.reply(f"```python\n{network()}```")
    assert tercet("resume run --redo")[0] == 0
    assert read("run/candidates.jsonl")[1]["status"] == "ok"
