import pickle
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel, ConfigDict

from tercet_core import InputError, TercetError
from tercet_llm import BadReplyError, Client, ModelOptions, Usage


class Limit(BaseModel):
    model_config = ConfigDict(extra="forbid")
    device: str
    max_kw: float


GOOD = '{"device": "dg1", "max_kw": 300}'


def test_importing_and_constructing_load_no_heavy_library():
    program = """
import sys
from tercet_llm import Client, ModelOptions
for model in ("openai/gpt-4o", "local/some/model", "replay/calls.jsonl"):
    Client(ModelOptions(model=model))
print({"litellm", "torch", "transformers", "onnxruntime", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_text_sends_the_prompt_and_logs_the_whole_call(endpoint, connect, logged):
    endpoint.reply("Grüezi")
    assert connect(temperature=0.2, max_tokens=50).text("Hello", label="greet") == "Grüezi"
    messages = [{"role": "user", "content": "Hello"}]
    assert endpoint.requests == [
        {"model": "scripted", "messages": messages, "max_tokens": 50, "temperature": 0.2}
    ]
    [call] = logged()
    expected = {"format": 1, "label": "greet", "sample": 0, "model": "openai/scripted", "prompt": messages}
    expected |= {"reply": "Grüezi", "prompt_tokens": 10, "completion_tokens": 5, "cost": None}
    assert call.items() >= (expected | {"cached": False, "replayed": False, "error": None}).items()
    assert call["time"]


def test_a_call_without_a_model_says_how_to_choose_one():
    with pytest.raises(InputError, match=r"--model.*TERCET_MODEL"):
        Client(ModelOptions()).text("Hello")


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        f"```json\n{GOOD}\n```",
        f"```\n{GOOD}\n```",
        f"Sure {{thing}}! Here it is: {GOOD}. I left {{}} out.",
        f'<think>Perhaps {{"device": "x", "max_kw": 1}}</think>\n{GOOD}',
        f'Perhaps\n```json\n{{"device": "x", "max_kw": 1}}\n```\n</think>\n{GOOD}',
    ],
)
def test_typed_finds_the_value_without_a_repair(endpoint, connect, reply):
    endpoint.reply(reply)
    assert connect().typed("Cap dg1", Limit, repairs=0) == Limit(device="dg1", max_kw=300)


def test_the_schema_is_both_stated_and_sent_and_the_callers_messages_are_untouched(endpoint, connect):
    endpoint.reply(GOOD)
    prompt = [{"role": "system", "content": "Read."}, {"role": "user", "content": "Cap dg1"}]
    connect().typed(prompt, Limit)
    [request] = endpoint.requests
    assert '"max_kw"' in request["messages"][0]["content"]
    assert request["response_format"]["json_schema"]["schema"]["required"] == ["device", "max_kw"]
    assert prompt[0]["content"] == "Read."


def test_each_complaint_goes_back_to_the_model(endpoint, connect):
    def known(limit):
        if limit.device != "dg1":
            raise ValueError(f"there is no device {limit.device}")

    endpoint.reply('{"device": "dg1"}', '{"device": "dg9", "max_kw": 300}', GOOD)
    assert connect().typed("Cap dg1", Limit, validate=known).device == "dg1"
    turns = [message["content"] for message in endpoint.requests[2]["messages"]]
    assert turns[1] == '{"device": "dg1"}'
    assert "max_kw: is missing" in turns[2]
    assert "there is no device dg9" in turns[4]


def test_repairs_run_out_with_the_last_complaint(endpoint, connect):
    endpoint.reply("No.", '{"device": "dg1"}', GOOD)
    with pytest.raises(BadReplyError) as caught:
        connect().typed("Cap dg1", Limit, repairs=1)
    assert caught.value.problem == "max_kw: is missing"
    assert len(endpoint.requests) == 2
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("reply", [None, "", "<think>Hmm, " + GOOD])
def test_a_reply_spent_on_reasoning_says_to_raise_max_tokens(endpoint, connect, reply):
    endpoint.reply(reply, reply, finish_reason="length")
    with pytest.raises(BadReplyError, match="Raise --max-tokens"):
        connect().text("Cap dg1")
    with pytest.raises(BadReplyError, match="Raise --max-tokens"):
        connect().typed("Cap dg1", Limit)


def test_an_empty_reply_is_repaired_without_sending_an_empty_turn(endpoint, connect):
    endpoint.reply(None, GOOD)
    connect().typed("Cap dg1", Limit)
    assert all(message["content"] for message in endpoint.requests[1]["messages"])


def test_the_librarys_own_prompts_can_be_overridden(endpoint, connect, tmp_path):
    (tmp_path / "repair.md").write_text("Nochmal: {{ problem }}")
    endpoint.reply('{"device": "dg1"}', GOOD)
    connect(prompts=tmp_path).typed("Cap dg1", Limit)
    assert endpoint.requests[1]["messages"][-1]["content"] == "Nochmal: max_kw: is missing"


def test_a_conversation_remembers_answers_but_not_reasoning_or_failed_turns(endpoint, connect):
    talk = connect().conversation("Be brief.", sample=2)
    endpoint.reply("hm</think>One")
    endpoint.fail(400, "no")
    endpoint.reply("Two")
    assert talk.ask("First") == "One"
    with pytest.raises(TercetError):
        talk.ask("Lost")
    assert talk.ask("Second") == "Two"
    last = endpoint.requests[-1]
    assert [message["content"] for message in last["messages"]] == ["Be brief.", "First", "One", "Second"]
    assert last["seed"] == 2


def test_map_keeps_order_and_nested_maps_share_the_bound(endpoint, connect):
    three_together, running, most = threading.Barrier(3, timeout=30), [], []

    def answer(messages):
        running.append(1)
        three_together.wait()
        most.append(len(running))
        three_together.wait()
        running.pop()
        return messages[0]["content"].upper()

    endpoint.answer = answer
    client = connect(concurrency=3)
    rows = client.map(lambda row: "".join(client.map(client.text, row)), ["abc", "def", "ghi"])
    assert rows == ["ABC", "DEF", "GHI"]
    assert max(most) == 3


def test_a_child_counts_its_own_usage_and_its_parent_counts_both(endpoint, connect):
    endpoint.answer = lambda messages: "ok"
    parent = connect(model="openai/gpt-4o-mini")
    parent.text("a")
    child = parent.child()
    assert child.usage == Usage()
    child.text("b")
    assert (child.usage.calls, child.usage.prompt_tokens, child.usage.completion_tokens) == (1, 10, 5)
    assert parent.usage.calls == 2
    assert parent.usage.cost == pytest.approx(2 * (10 * 0.15 + 5 * 0.60) / 1e6)  # OpenAI's list price


def test_unreported_usage_is_unknown_rather_than_zero(endpoint, connect):
    endpoint.reply("a")
    endpoint.reply("b", usage=None)
    client = connect(model="openai/gpt-4o-mini")
    client.text("a")
    client.text("b")
    assert (client.usage.calls, client.usage.prompt_tokens, client.usage.cost) == (2, None, None)


def test_text_that_utf8_cannot_carry_does_not_lose_the_call(endpoint, connect, logged):
    endpoint.reply("half an emoji \ud83d")
    assert connect().text("a bad byte \udcff") == "half an emoji ?"
    assert logged()[0]["prompt"][0]["content"] == "a bad byte ?"
