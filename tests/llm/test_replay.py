import gzip
import json

import pytest
from pydantic import BaseModel, Field

from tercet_core import InputError, TercetError
from tercet_llm import Client, ModelOptions, Usage
from tercet_llm.client.log import read_calls


def replay(path, log=None):
    return Client(ModelOptions(model=f"replay/{path}"), log)


def test_a_replay_matches_on_prompt_and_sample_in_any_order(endpoint, connect, log, tmp_path):
    endpoint.reply("a0", "a1", "b0")
    live = connect(model="openai/gpt-4o-mini")
    questions = [("a", 0), ("a", 1), ("b", 0)]
    for prompt, sample in questions:
        live.text(prompt, sample=sample)
    again = tmp_path / "again.jsonl"
    client = replay(log, again)
    assert [client.text(prompt, sample=sample) for prompt, sample in questions[::-1]] == ["b0", "a1", "a0"]
    assert (client.usage.calls, client.usage.prompt_tokens, client.usage.cost) == (3, 30, 0)
    assert all(json.loads(line)["replayed"] for line in again.read_text().splitlines())
    assert client.name == replay(again).name == "recorded replies of openai/gpt-4o-mini"


def test_a_replay_with_repairs_outlives_a_reworded_schema(endpoint, connect, log):
    class Before(BaseModel):
        count: int

    class After(BaseModel):
        count: int = Field(description="how many")
        unit: str = "kW"

    endpoint.reply("{}", '{"count": 3}')
    connect().typed("Count", Before)
    assert replay(log).typed("Count", After) == After(count=3)


def test_a_miss_is_an_error(endpoint, connect, log):
    endpoint.reply("a")
    connect().text("Hello")
    with pytest.raises(TercetError, match="no recorded reply to sample 1 of the prompt that ends 'Hello'"):
        replay(log).text("Hello", sample=1)


def test_a_recorded_failure_fails_again_unless_the_call_also_succeeded(endpoint, connect, log):
    endpoint.reply("a")
    client = connect()
    client.text("Hello")
    for prompt in ("Hello", "Other"):
        with pytest.raises(TercetError):
            client.text(prompt)
    assert replay(log).text("Hello") == "a"
    with pytest.raises(TercetError, match="failed when it was recorded"):
        replay(log).text("Other")


def test_a_gzipped_file_of_bare_prompts_and_replies_is_enough(tmp_path):
    path = tmp_path / "calls.jsonl.gz"
    path.write_bytes(gzip.compress(b'{"prompt": "Hello", "reply": "a", "cost": null}'))
    client = replay(path)
    assert client.text("Hello") == "a"
    assert client.usage == Usage(1, None, None, 0, None)
    assert client.name == "recorded replies of an unnamed model"


@pytest.mark.parametrize(("lost_bytes", "kept"), [(1, ["a", "b\u2028"]), (40, ["a"])])
def test_a_torn_last_line_breaks_neither_replay_nor_appending(
    endpoint, connect, log, logged, lost_bytes, kept
):
    endpoint.reply("a", "b\u2028", "c")
    connect().text("First")
    connect().text("Second")
    log.write_bytes(log.read_bytes()[:-lost_bytes])
    assert replay(log).text("First") == "a"
    connect(max_calls=3).text("Third")
    assert [call["reply"] for call in logged()] == [*kept, "c"]


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("calls.jsonl", None, "no such file"),
        ("calls.jsonl", b"", "holds no recorded calls"),
        ("calls.jsonl", b'{"prompt": "a", "reply": "b"}\n{"pro\n', "line 2: not valid JSON"),
        ("calls.jsonl", b'{"prompt": "a"}\n', "line 1: not a recorded call: reply: is missing"),
        ("calls.jsonl", b'{"format": 2}\n', "has format 2"),
        ("calls.jsonl.gz", b"plain text", "cannot be read"),
    ],
)
def test_a_bad_file_is_named_with_the_place(tmp_path, name, content, complaint):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{complaint}"):
        replay(tmp_path / name).text("a")


def test_only_a_file_for_replay_may_leave_out_the_format(log):
    log.write_text('{"prompt": "Hello", "reply": "Hi."}\n')
    assert replay(log).text("Hello") == "Hi."
    with pytest.raises(InputError, match="line 1: is damaged, since it names no format"):
        list(read_calls(log))


def test_a_line_as_the_first_release_wrote_it_replays(log):
    log.write_text(
        '{"format":1,"time":"2026-12-30T03:33:23.386316Z","label":"","sample":0,"model":"openai/gpt-4o-mini",'
        '"prompt":[{"role":"user","content":"Hello"}],"schema_instruction":null,"choices":null,"reply":"Hi.",'
        '"probabilities":null,"reasoning":null,"finish_reason":"stop","error":null,"prompt_tokens":10,'
        '"completion_tokens":5,"cost":4.5e-6,"seconds":1.203,"cached":false,"replayed":false}\n'
    )
    client = replay(log)
    assert client.text("Hello") == "Hi."
    assert client.usage == Usage(1, 10, 5, 0.0, 1.203)
