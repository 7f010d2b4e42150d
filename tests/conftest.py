"""Fixtures for every package: a scripted OpenAI-compatible server, and an environment without keys."""

import contextlib
import functools
import gc
import json
import os
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tercet_core import cli

gc.set_threshold(100_000)  # with torch and LiteLLM loaded, a full collection takes most of a second
built_once = functools.cache(cli.build_parser)


class Endpoint:
    """Answers with what `reply` and `send` queued, and after that with `answer(messages)`."""

    def __init__(self):
        self.requests = []  # the JSON bodies received
        self.headers = []  # and their headers, with names in lower case
        self.answer = None
        self.closing = threading.Event()
        self._queue = deque()
        self._lock = threading.Lock()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.endpoint = self
        self.url = f"http://127.0.0.1:{self.server.server_port}/v1"

    def reply(self, *texts, finish_reason="stop", usage=(10, 5)):
        for text in texts:
            self.send(200, completion(text, finish_reason, usage))

    def send(self, status, body, headers=None, delay_s=0):
        """Queue any response. A body that is not text is sent as JSON; a status of None hangs up."""
        self._queue.append((status, body, headers or {}, delay_s))

    def fail(self, status, message, headers=None, code=None):
        self.send(status, {"error": {"message": message, "code": code}}, headers)

    def respond(self, request, headers):
        with self._lock:
            self.requests.append(request)
            self.headers.append({name.lower(): value for name, value in headers.items()})
            if self._queue:
                return self._queue.popleft()
        if self.answer is None:
            return 400, {"error": {"message": "the test scripted no reply for this request"}}, {}, 0
        try:
            return 200, completion(self.answer(request["messages"])), {}, 0
        except Exception as error:  # a 400 is not retried, so the test fails at once and says why
            return 400, {"error": {"message": f"the test's answer raised {error!r}"}}, {}, 0


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        endpoint = self.server.endpoint
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body, headers, delay_s = endpoint.respond(request, self.headers)
        endpoint.closing.wait(delay_s)
        if status is None:
            return
        kind = "text/html" if isinstance(body, str) else "application/json"
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        with contextlib.suppress(ConnectionError):  # the client may have timed out
            self.send_response(status)
            for name, value in {"Content-Type": kind, "Content-Length": str(len(data)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args):
        pass


def completion(text, finish_reason="stop", usage=(10, 5)):
    message = {"role": "assistant", "content": text}
    body = {
        "id": "scripted",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
    }
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return body


@pytest.fixture
def endpoint():
    scripted = Endpoint()
    threading.Thread(target=scripted.server.serve_forever, args=(0.01,), daemon=True).start()
    yield scripted
    scripted.closing.set()
    scripted.server.shutdown()
    scripted.server.server_close()


@pytest.fixture(scope="session")
def make_tiny_model(tmp_path_factory):
    """Makes chat models with random weights and a tokenizer of single characters, which train in moments."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    pytest.importorskip("peft")
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

    def make(seed=0, **shape):
        folder = tmp_path_factory.mktemp("model")
        symbols = ["<end>", "<unknown>", "\n", *map(chr, range(32, 127))]
        characters = Tokenizer(models.WordLevel({symbol: n for n, symbol in enumerate(symbols)}, "<unknown>"))
        characters.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
        characters.decoder = decoders.Fuse()
        template = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}"
        template += "{{ 'assistant: ' if add_generation_prompt }}"
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=characters, eos_token="<end>", chat_template=template
        ).save_pretrained(folder)
        sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = transformers.LlamaConfig(
            vocab_size=len(symbols), eos_token_id=0, initializer_range=0.2, **sizes | shape
        )
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            transformers.LlamaForCausalLM(config).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_model(make_tiny_model):
    return f"local/{make_tiny_model()}"


@pytest.fixture
def one_parser(monkeypatch):
    """Building every command's flags takes longer than most commands that a test runs."""
    monkeypatch.setattr(cli, "build_parser", built_once)


@pytest.fixture
def blank_charts(monkeypatch):
    """Each chart is still put together, but not laid out and rendered, which takes most of a short run."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, svg, **__: svg.write("<svg></svg>"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """A test neither reads nor fills a developer's cache."""
    os.environ["TERCET_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _no_model_settings(monkeypatch):
    """A developer's own model and keys must never be used by a test."""
    provider_settings = ("_API_KEY", "_API_TOKEN", "_AUTH_TOKEN", "_API_BASE", "_BASE_URL")
    for name in list(os.environ):
        if name == "TERCET_MODEL" or name.endswith(provider_settings):
            monkeypatch.delenv(name)
