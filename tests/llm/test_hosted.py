import json
import socket
import subprocess
import sys
import time
import traceback
from email.utils import formatdate

import pytest
from pydantic import BaseModel

from tercet_core import InputError, TercetError
from tercet_llm import Client, ModelOptions
from tercet_llm.client import hosted

KEY = "tk_4f9a1c77e2b04d58"
OLLAMA_REPLY = {"message": {"role": "assistant", "content": "ok"}, "done": True, "prompt_eval_count": 3}
ANTHROPIC_REPLY = {
    "id": "scripted",
    "model": "claude-sonnet-4-5",
    "content": [{"type": "text", "text": "ok"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 3, "output_tokens": 1},
}
both_routes = pytest.mark.parametrize("model", ["openai/scripted", "hosted_vllm/scripted"])


class Count(BaseModel):
    count: int


@both_routes
def test_passing_faults_are_retried_with_growing_waits(endpoint, connect, waits, logged, model):
    endpoint.fail(503, "overloaded")
    endpoint.send(None, "")
    endpoint.send(200, "<html>Sign in</html>")
    endpoint.reply("ok")
    assert connect(model=model).text("Hello") == "ok"
    assert [int(wait / least) for wait, least in zip(waits, [1, 2, 4], strict=True)] == [1, 1, 1]
    assert len(logged()) == 1


@both_routes
def test_retries_run_out_and_the_failure_is_logged(endpoint, connect, logged, model):
    for _ in range(5):
        endpoint.fail(500, "on fire")
    with pytest.raises(TercetError, match=r"failed \(on fire\)"):
        connect(model=model, retries=1).text("Hello")
    assert len(endpoint.requests) == 2
    [call] = logged()
    assert (call["reply"], call["cost"]) == (None, None)
    assert "on fire" in call["error"]


@both_routes
@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("7", 7, 7), ("86400", 120, 120), ("-3", 0, 0), ("soon", 1, 1.5), ("nan", 1, 1.5), ("date", 30, 90)],
)
def test_retry_after_is_honoured_within_reason(endpoint, connect, waits, model, header, least, most):
    header = formatdate(time.time() + 90, usegmt=True) if header == "date" else header
    endpoint.fail(429, "slow down", {"Retry-After": header})
    endpoint.reply("ok")
    connect(model=model).text("Hello")
    assert least <= waits[0] <= most


@both_routes
@pytest.mark.parametrize(
    ("status", "message", "code", "advice"),
    [
        (400, "bad field", None, r"rejected the request \(bad field\)"),
        (400, "This model's maximum context length is 4096 tokens", None, "longer context"),
        (401, "bad key", None, "_API_KEY"),
        (402, "pay first", None, "quota is used up"),
        (404, "unknown model", None, "Check --model"),
        (429, "see billing", "insufficient_quota", "quota is used up"),
    ],
)
def test_hopeless_errors_are_not_retried(endpoint, connect, model, status, message, code, advice):
    endpoint.fail(status, message, code=code)
    with pytest.raises(TercetError, match=advice):
        connect(model=model).text("Hello")
    assert len(endpoint.requests) == 1


@both_routes
@pytest.mark.parametrize("body", ["<html>Sign in</html>", {}, {"choices": []}])
def test_a_200_that_is_no_reply_points_at_the_address(endpoint, connect, model, body):
    endpoint.send(200, body)
    with pytest.raises(TercetError, match=r"something other than a reply.*--api-base"):
        connect(model=model, retries=0).text("Hello")


def test_a_slow_endpoint_times_out(endpoint, connect):
    endpoint.send(200, {}, delay_s=60)
    with pytest.raises(TercetError, match="--timeout-s"):
        connect(timeout_s=0.2, retries=0).text("Hello")


def test_the_deadline_holds_even_when_the_http_time_out_does_not_fire(endpoint, connect, monkeypatch):
    monkeypatch.setattr(hosted, "DEADLINE_GRACE_S", 0.2 - 600)
    endpoint.send(200, {}, delay_s=60)
    with pytest.raises(TercetError, match="--timeout-s"):
        connect(timeout_s=600, retries=0).text("Hello")


def test_an_unreachable_endpoint_names_the_flag(connect):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1"
        with pytest.raises(TercetError, match=rf"{address}: cannot be reached.*--api-base"):
            connect(api_base=address).text("Hello")


def test_a_rejected_response_format_is_left_out_from_then_on(endpoint, connect, caplog):
    endpoint.fail(400, "response_format is not supported")
    endpoint.reply('{"count": 1}', '{"count": 2}')
    client = connect()
    assert [client.typed("Count", Count).count for _ in range(2)] == [1, 2]
    assert ["response_format" in request for request in endpoint.requests] == [True, False, False]
    assert caplog.text.count("rejects the parameter response_format") == 1


def test_a_rejection_for_another_cause_does_not_blame_the_response_format(endpoint, connect):
    endpoint.fail(400, "bad prompt")
    endpoint.fail(400, "bad prompt")
    endpoint.reply('{"count": 1}')
    client = connect()
    with pytest.raises(TercetError, match="bad prompt"):
        client.typed("Count", Count)
    client.typed("Count", Count)
    assert "response_format" in endpoint.requests[-1]


def test_later_samples_send_a_seed_unless_it_is_rejected(endpoint, connect):
    endpoint.reply("a", "b")
    endpoint.fail(400, 'Unknown name "seed"')
    endpoint.reply("c", "d")
    client = connect()
    assert [client.text("Hello", sample=sample) for sample in range(4)] == list("abcd")
    assert [request.get("seed") for request in endpoint.requests] == [None, 1, 2, None, None]


def test_max_tokens_is_clipped_to_what_the_model_can_write(endpoint, connect):
    endpoint.reply("ok")
    connect(model="openai/gpt-4o-mini", max_tokens=100_000).text("Hello")
    assert endpoint.requests[0]["max_tokens"] == 16384


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("openai/gpt-4o", "Set OPENAI_API_KEY"),
        ("anthropic/claude-sonnet-4-5", "Set ANTHROPIC_API_KEY"),
        ("opnai/gpt-4o", "no known provider"),
        ("local/", "local/<name or folder>"),
    ],
)
def test_a_missing_key_or_unknown_provider_is_refused_before_any_call(monkeypatch, model, advice):
    monkeypatch.setattr(hosted, "meanwhile", lambda *_: pytest.fail("a call was made"))
    with pytest.raises(InputError, match=advice):
        Client(ModelOptions(model=model)).text("Hello")


def test_a_server_that_wants_a_key_names_the_variable(endpoint, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    endpoint.fail(401, "who are you")
    with pytest.raises(InputError, match="Set OPENAI_API_KEY"):
        connect().text("Hello")


def test_an_echoed_key_is_kept_out_of_everything(endpoint, connect, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    endpoint.fail(500, f"choked on {KEY}")
    endpoint.fail(401, f"Incorrect key {KEY}")
    endpoint.reply(f"Your key is {KEY}")
    client = connect(cache=tmp_path / "cache")
    with pytest.raises(TercetError, match=r"Incorrect key \[redacted\]") as caught:
        client.text("Hello")
    assert caught.value.__context__ is None
    reply = client.text(f"Is {KEY} my key?")
    assert endpoint.headers[0]["authorization"] == f"Bearer {KEY}"
    stored = [path.read_text() for path in tmp_path.rglob("*.json*")]
    assert len(stored) == 2
    assert KEY not in "".join([*traceback.format_exception(caught.value), caplog.text, reply, *stored])


@pytest.mark.parametrize(
    "variable", ["AWS_BEARER_TOKEN_BEDROCK", "WATSONX_ZENAPIKEY", "GIGACHAT_CREDENTIALS"]
)
def test_a_key_with_an_unusual_name_is_kept_out_of_the_log(endpoint, connect, monkeypatch, log, variable):
    monkeypatch.setenv(variable, "made-up-0123456789")
    endpoint.reply("Your key is made-up-0123456789")
    connect().text("Hello")
    assert "made-up" not in log.read_text()


def test_a_key_with_a_line_break_is_named_but_not_shown(endpoint, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    with pytest.raises(InputError, match="OPENAI_API_KEY for stray") as caught:
        connect().text("Hello")
    assert KEY not in str(caught.value)


def test_a_stand_in_key_does_not_garble_replies(endpoint, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    endpoint.reply("Ask me anything")
    assert connect().text("Hello") == "Ask me anything"


def test_litellm_prints_nothing_and_calls_only_the_endpoint(endpoint):
    program = """
import json, sys
from tercet_core import TercetError
from tercet_llm import Client, ModelOptions

port, elsewhere, replies = int(sys.argv[1]), [], []

def block(event, arguments):
    if event not in ("socket.getaddrinfo", "socket.connect"):
        return
    address = arguments[1] if event == "socket.connect" else arguments[:2]
    if address != ("127.0.0.1", port):
        elsewhere.append(str(address))
        raise OSError("blocked")

sys.addaudithook(block)
for model in ("openai/scripted", "openai/llama-3", "anthropic/claude-sonnet-4-5", "ollama_chat/qwen3"):
    options = ModelOptions(model=model, api_base=f"http://127.0.0.1:{port}", retries=0)
    try:
        replies.append(Client(options).text("Hello", sample=1))
    except TercetError:
        replies.append("failed")
print(json.dumps([replies, elsewhere]))
"""
    endpoint.fail(500, "on fire")
    endpoint.reply("ok", usage=None)
    endpoint.send(200, ANTHROPIC_REPLY)
    endpoint.send(200, OLLAMA_REPLY)
    port = str(endpoint.server.server_port)
    done = subprocess.run([sys.executable, "-c", program, port], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == [["failed", "ok", "ok", "ok"], []]
    assert done.stderr == ""
    assert "seed" not in endpoint.requests[2]  # Anthropic has none
