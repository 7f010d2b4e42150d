"""Each provider's own protocol, spoken on loopback. Field names and error wordings are the providers'."""

import pickle

import pytest
from pydantic import BaseModel

import tercet_llm
from tercet_core import TercetError
from tercet_llm import BadReplyError, Client, ModelOptions, PromptTooLongError

CLAUDE, GEMINI, OLLAMA = "anthropic/claude-sonnet-5-5", "gemini/gemini-2.5-flash", "ollama_chat/qwen3"
AZURE, BEDROCK = "azure/our-deployment", "bedrock/converse/amazon.nova-pro-v1:0"
PART = '{"count": 1}'  # it parses, so only the reason for its end tells that it is not the whole reply
LONG_PROMPT = "bus " * 7000


class Count(BaseModel):
    count: int


def openai(reason="stop", choice=None, message=None, **body):
    said = {"role": "assistant", "content": PART} | (message or {})
    choices = [{"index": 0, "finish_reason": reason, "message": said} | (choice or {})]
    usage = {"prompt_tokens": 3, "completion_tokens": 5, "total_tokens": 8}
    return {"id": "1", "object": "chat.completion", "model": "m", "choices": choices, "usage": usage} | body


def anthropic(reason="end_turn", **body):
    content, usage = [{"type": "text", "text": PART}], {"input_tokens": 3, "output_tokens": 5}
    return {"id": "1", "model": "m", "content": content, "stop_reason": reason, "usage": usage} | body


def gemini(reason="STOP"):
    candidate = {"content": {"role": "model", "parts": [{"text": PART}]}, "finishReason": reason}
    usage = {"promptTokenCount": 3, "candidatesTokenCount": 5, "totalTokenCount": 8}
    return {"candidates": [candidate], "usageMetadata": usage}


def bedrock(reason="end_turn"):
    message = {"role": "assistant", "content": [{"text": PART}]}
    usage = {"inputTokens": 3, "outputTokens": 5, "totalTokens": 8}
    return {"output": {"message": message}, "stopReason": reason, "usage": usage}


def ollama(reason="stop", **body):
    message = {"role": "assistant", "content": PART}
    counts = {"prompt_eval_count": 3, "eval_count": 5}
    return {"message": message, "done": True, "done_reason": reason} | counts | body


def error(message, **more):
    return {"error": {"message": message, **more}}


@pytest.fixture(autouse=True)
def _made_up_keys(monkeypatch):
    for name in ("AZURE_API_KEY", "GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def serve(endpoint, monkeypatch):
    """Makes the endpoint answer each request with the status and body that a function gives."""

    def use(rules):
        def respond(request, headers):
            if request.keys() == {"name"}:  # LiteLLM asks Ollama about the model
                return 200, {}, {}, 0
            endpoint.requests.append(request)
            endpoint.headers.append(headers)
            return *rules(request), {}, 0

        monkeypatch.setattr(endpoint, "respond", respond)

    return use


def ollama_server(longest=40960):
    """A word is a token. It replies with how many it read, and like Ollama drops what does not fit."""

    def rules(request):
        words = len((request.get("prompt") or request["messages"][0]["content"]).split())
        context = min(request.get("options", {}).get("num_ctx", 4096), longest)
        if words > context and request.get("truncate") is False:
            return 400, {"error": "the input length exceeds the context length"}
        read = {"role": "assistant", "content": str(min(words, context))}
        if "options" not in request:
            return 200, openai(message=read, system_fingerprint="fp_ollama")
        return 200, ollama(message=read, response=read["content"])

    return rules


@pytest.mark.parametrize("model", [OLLAMA, "ollama/qwen3", "openai/qwen3"])
def test_ollama_reads_the_whole_prompt_by_every_route(endpoint, serve, connect, model):
    serve(ollama_server())
    client = connect(model=model)
    assert client.text(LONG_PROMPT) == "7000"
    client.text("Hello")
    long, short = (request["options"]["num_ctx"] for request in endpoint.requests[-2:])
    assert long >= 7000 + 16000
    assert short == long  # a change would reload the model


def test_ollama_behind_a_proxy_keeps_the_key_that_was_set_for_it(endpoint, serve, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-proxy")
    serve(ollama_server())
    assert connect(model="openai/qwen3").text(LONG_PROMPT) == "7000"
    assert endpoint.headers[-1]["Authorization"] == "Bearer for-the-proxy"


def test_ollama_at_an_address_that_only_openais_client_knows_is_refused(endpoint, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    serve(ollama_server())
    with pytest.raises(TercetError, match=r"is on Ollama.*--api-base"):
        Client(ModelOptions(model="openai/qwen3")).text(LONG_PROMPT)


def test_a_prompt_beyond_an_ollama_models_own_context_is_refused(serve, connect):
    serve(ollama_server(longest=2048))
    with pytest.raises(PromptTooLongError, match="longer context"):
        connect(model=OLLAMA).text(LONG_PROMPT)


@pytest.mark.parametrize(
    ("model", "body"),
    [
        ("openai/m", openai()),
        ("openai/m", openai(None)),
        ("openai/m", openai("eos")),
        ("hosted_vllm/m", openai(choice={"stop_reason": 128009})),
        ("openrouter/m", openai(choice={"native_finish_reason": "completed"})),
        (AZURE, openai()),
        (CLAUDE, anthropic()),
        (GEMINI, gemini()),
        (BEDROCK, bedrock()),
        (OLLAMA, ollama()),
    ],
)
def test_a_reply_that_ended_by_itself_is_taken(endpoint, connect, logged, model, body):
    endpoint.send(200, body)
    assert connect(model=model).text("Count") == PART
    assert logged()[0]["finish_reason"] == "stop"


REFUSAL = {"type": "refusal", "category": "cyber", "explanation": "Not this."}
AZURE_FILTER = error(
    "The response was filtered due to the prompt triggering Azure OpenAI's content management policy.",
    code="content_filter",
    innererror={"code": "ResponsibleAIPolicyViolation"},
)


@pytest.mark.parametrize(
    ("model", "body", "reason"),
    [
        ("openai/m", openai(message={"content": None, "refusal": "I won't."}), "refused.*I won't"),
        ("openai/m", openai("content_filter"), "content filter"),
        ("openai/m", openai("length"), "Raise --max-tokens"),
        ("hosted_vllm/m", openai("abort"), "'abort'"),
        ("deepseek/m", openai("insufficient_system_resource"), "'insufficient_system_resource'"),
        ("mistral/m", openai("model_length"), "context was full"),
        (AZURE, AZURE_FILTER, "refused.*content management policy"),
        (CLAUDE, anthropic("refusal", stop_details=REFUSAL), "refused.*cyber: Not this"),
        (CLAUDE, anthropic("refusal", content=[]), "refused"),
        (CLAUDE, anthropic("model_context_window_exceeded"), "context was full"),
        (CLAUDE, anthropic("max_tokens"), "Raise --max-tokens"),
        (GEMINI, gemini("RECITATION"), "filter.*RECITATION"),
        (GEMINI, gemini("MALFORMED_RESPONSE"), "'MALFORMED_RESPONSE'"),
        (GEMINI, gemini("MAX_TOKENS"), "Raise --max-tokens"),
        (GEMINI, {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {}}, "filter.*SAFETY"),
        (BEDROCK, bedrock("guardrail_intervened"), "filter.*guardrail_intervened"),
        (OLLAMA, ollama("length", eval_count=16000), "Raise --max-tokens"),
        ("ollama/qwen3", ollama("length", response=PART), "context was full"),
        (OLLAMA, ollama(None, done=False), "before the answer was complete"),
    ],
)
def test_a_reply_that_was_stopped_is_an_error_that_keeps_its_reason(
    endpoint, serve, connect, log, tmp_path, model, body, reason
):
    serve(lambda request: (400 if "error" in body else 200, body))
    client = connect(model=model, cache=tmp_path / "cache")
    with pytest.raises(BadReplyError, match=reason):
        client.typed("Count", Count)
    assert len(endpoint.requests) == 1
    with pytest.raises(tercet_llm.IncompleteReplyError, match=reason):
        client.text("Count")
    assert not (tmp_path / "cache").exists()
    with pytest.raises(tercet_llm.IncompleteReplyError, match=reason):
        Client(ModelOptions(model=f"replay/{log}")).text("Count")


def test_what_came_before_the_cut_is_on_the_error(endpoint, connect):
    endpoint.reply("Once upon a", finish_reason="length")
    with pytest.raises(BadReplyError) as caught:
        connect().text("A story")
    assert pickle.loads(pickle.dumps(caught.value)).text == "Once upon a"


def reasoning_server(request):
    if "max_tokens" in request:
        said = "Unsupported parameter: 'max_tokens' is not supported with this model. "
        return 400, error(said + "Use 'max_completion_tokens' instead.", code="unsupported_parameter")
    if "temperature" in request:
        said = "Unsupported value: 'temperature' does not support 0.2 with this model. "
        return 400, error(said + "Only the default (1) value is supported.", code="unsupported_value")
    return 200, openai()


@pytest.mark.parametrize("model", [AZURE, "openai/o3", "openai/our-proxy"])
def test_a_reasoning_model_gets_its_own_limit_and_no_temperature(endpoint, serve, connect, caplog, model):
    serve(reasoning_server)
    client = connect(model=model, temperature=0.2)
    assert client.typed("Count", Count).count == 1
    endpoint.requests.clear()
    client.typed("Count", Count)
    [request] = endpoint.requests
    assert request["max_completion_tokens"] == 16000
    assert "response_format" in request
    assert caplog.text.count("rejects the parameter temperature") == 1


@pytest.mark.parametrize("model", [CLAUDE, "anthropic/a-later-one"])
def test_a_claude_that_takes_no_temperature_gets_none(serve, connect, model):
    rejection = error("`temperature` is deprecated for this model.", type="invalid_request_error")
    serve(lambda request: (400, rejection) if "temperature" in request else (200, anthropic()))
    assert connect(model=model, temperature=0.2).text("Count") == PART


def test_a_temperature_out_of_range_is_not_left_out(endpoint, connect):
    endpoint.fail(400, "Invalid 'temperature': decimal above maximum value. Expected a value <= 2.")
    with pytest.raises(TercetError, match="above maximum"):
        connect(temperature=7).text("Count")
    assert len(endpoint.requests) == 1


CONTEXT = "This model's maximum context length is 8192 tokens"


@pytest.mark.parametrize("model", ["openai/m", "hosted_vllm/m"])
@pytest.mark.parametrize(
    "wording",
    [
        f"{CONTEXT}. However, you requested 16009 tokens (9 in the messages, 16000 in the completion).",
        f"'max_tokens' or 'max_completion_tokens' is too large: 16000. {CONTEXT} and your request has 9",
        f"{CONTEXT}. However, you requested 16000 output tokens and your prompt contains 9 input tokens",
        "max_tokens=16000 cannot be greater than max_model_len=8192. Please request fewer output tokens.",
    ],
)
def test_a_vllm_server_with_a_small_context_answers_under_the_default_limit(serve, connect, model, wording):
    def rules(request):
        limit = request.get("max_tokens") or request.get("max_completion_tokens") or 0
        words = len(request["messages"][0]["content"].split())
        return (400, error(wording, code=400)) if words + limit > 8192 else (200, openai())

    serve(rules)
    assert connect(model=model).typed("Count", Count).count == 1
    with pytest.raises(TercetError, match="8192"):
        connect(model=model).text(LONG_PROMPT * 2)


@pytest.mark.parametrize("model", ["openai/m", AZURE])
@pytest.mark.parametrize("also", [{}, {"retry-after": "8"}])
def test_a_wait_in_milliseconds_is_honoured(endpoint, connect, waits, model, also):
    endpoint.fail(429, "slow down", {"retry-after-ms": "7250"} | also)
    endpoint.send(200, openai())
    connect(model=model).text("Count")
    assert waits == [7.25]


@pytest.mark.parametrize(("model", "reply"), [(GEMINI, gemini()), ("openai/gemini", openai())])
def test_geminis_retry_delay_is_honoured(endpoint, connect, waits, model, reply):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]
    said = "You exceeded your current quota, please check your plan and billing details."
    body = error(said, code=429, status="RESOURCE_EXHAUSTED", details=details)
    endpoint.send(429, body if model == GEMINI else [body])  # its OpenAI route wraps errors in a list
    endpoint.send(200, reply)
    connect(model=model).text("Count")
    assert waits == [37]
