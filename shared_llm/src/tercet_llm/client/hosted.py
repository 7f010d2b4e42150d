"""The back end for every model behind an HTTP endpoint, through LiteLLM."""

import functools
import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tercet_core import InputError
from tercet_core.executor import Out, meanwhile
from tercet_llm.client.calls import Message, Reply, Request
from tercet_llm.client.endings import Ending
from tercet_llm.client.faults import FilteredError, RejectedRequestError, diagnose, with_retries
from tercet_llm.client.ollama import Ollama
from tercet_llm.client.options import ModelOptions
from tercet_llm.client.parameters import LIMITS, Parameters
from tercet_llm.errors import PromptTooLongError

# These can sign in through a cloud's own tools, so an unset variable proves nothing.
SIGN_IN_WITHOUT_KEY = ("azure", "bedrock", "sagemaker", "vertex_ai")
EMBEDDING_BATCH = 96
DEADLINE_GRACE_S = 5.0


@dataclass(frozen=True)
class Provider:
    """What LiteLLM knows of a model before any call."""

    key_variable: str
    lacks_key: bool
    parameters: Sequence[str]
    limits_and_prices: dict[str, Any]


class Hosted:
    can_choose = False

    def __init__(self, name: str, options: ModelOptions) -> None:
        self.name = name
        self._options = options
        self._where = f"{name} at {options.api_base}" if options.api_base else name
        self._parameters = Parameters(self._where, options.temperature)
        is_ollama = name.startswith(("ollama/", "ollama_chat/"))
        self._ollama = Ollama(name, options.api_base) if is_ollama else None

    def worst_cost(self, request: Request) -> float | None:
        if self._ollama:
            return 0.0
        prices = self._provider.limits_and_prices
        price_in, price_out = prices.get("input_cost_per_token"), prices.get("output_cost_per_token")
        if price_in is None or price_out is None:
            return None
        most_tokens = len(f"{request.messages}{request.schema}".encode())  # no token is under a byte
        return float(most_tokens * price_in + self._max_tokens * price_out)

    def complete(self, request: Request) -> Reply:
        """Ask, and ask again without any parameter that the endpoint rejects."""
        sent = first = self._parameters.of(request, self._max_tokens, self._provider.parameters)
        while True:
            try:
                reply = self._send(functools.partial(self._chat, request, sent))
            except FilteredError as error:
                refusal = str(error).removeprefix(f"{self._where}: ")
                return Reply(model=self.name, text="", finish_reason="content_filter", refusal=refusal)
            except (RejectedRequestError, PromptTooLongError) as error:
                if (plainer := self._parameters.after(error, sent)) is None:
                    raise
                sent = plainer
            else:
                self._parameters.learn(first, sent)
                return reply

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        rows = []
        for start in range(0, len(texts), EMBEDDING_BATCH):
            call = functools.partial(self._embed, texts[start : start + EMBEDDING_BATCH])
            rows += with_retries(functools.partial(self._send, call), self._options.retries)
        return rows

    def _chat(self, request: Request, parameters: dict[str, Any], connection: dict[str, Any]) -> Reply:
        started, ending, ollama = time.perf_counter(), Ending(), self._ollama
        own = ollama.connection | ollama.parameters(request, self._max_tokens) if ollama else {}
        response = _litellm().completion(
            messages=[_with_images(message) for message in request.messages],
            logger_fn=ending.listen,
            **parameters | connection | own,
        )
        if response.system_fingerprint == "fp_ollama" and not ollama:  # so the prompt may have been cut
            if not (address := self._options.api_base):
                raise InputError(f"{self.name} is on Ollama, which cuts long prompts. Give its --api-base.")
            self._ollama = Ollama(self.name, address, os.environ.get(self._provider.key_variable) or None)
            return self._chat(request, parameters, connection)
        choice, usage = response.choices[0], getattr(response, "usage", None)
        counted = usage if usage and usage.prompt_tokens else None  # LiteLLM gives 0 for unknown
        cost = response._hidden_params.get("response_cost")
        finish_reason, refusal = ending.of(choice)
        under_limit = ollama and counted and counted.completion_tokens < self._max_tokens
        if finish_reason == "length" and (under_limit or parameters.keys().isdisjoint(LIMITS)):
            finish_reason = "context"
        return Reply(
            model=self.name,
            text=choice.message.content or "",
            reasoning=getattr(choice.message, "reasoning_content", None),
            finish_reason=finish_reason,
            refusal=refusal,
            prompt_tokens=counted and counted.prompt_tokens,
            completion_tokens=counted and counted.completion_tokens,
            cost=0.0 if self.worst_cost(request) == 0 else cost if counted and cost else None,
            seconds=round(time.perf_counter() - started, 3),
        )

    def _embed(self, texts: Sequence[str], connection: dict[str, Any]) -> list[list[float]]:
        rows = {
            row["index"]: row["embedding"] for row in _litellm().embedding(input=texts, **connection).data
        }
        return [rows[index] for index in range(len(texts))]

    def _send(self, call: Callable[[dict[str, Any]], Out]) -> Out:
        provider, options = self._provider, self._options
        connection = {
            "model": self.name,
            "api_base": options.api_base,
            "api_key": "none" if provider.lacks_key else None,  # OpenAI's client insists on some key
            "timeout": options.timeout_s,
            "max_retries": 0,
            "num_retries": 0,
        }
        try:
            # An HTTP time-out restarts with every byte, so it never ends a reply that only trickles.
            return meanwhile(lambda: call(connection)).result(options.timeout_s + DEADLINE_GRACE_S)
        except InputError:
            raise
        except Exception as error:
            fault = diagnose(error, self._where, provider.key_variable, not provider.lacks_key)
        raise fault  # out here it is not chained to the original, which may quote the key

    @property
    def _max_tokens(self) -> int:
        limit = self._provider.limits_and_prices.get("max_output_tokens") or self._options.max_tokens
        return min(self._options.max_tokens, int(limit))

    @functools.cached_property
    def _provider(self) -> Provider:
        return _look_up(self.name, self._options.api_base)


def _with_images(message: Message) -> dict[str, Any]:
    urls = [f"data:image/png;base64,{image}" for image in message.get("images", ())]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    content = [{"type": "text", "text": message["content"]}, *parts] if parts else message["content"]
    return {"role": message["role"], "content": content}


def _look_up(name: str, api_base: str | None) -> Provider:
    litellm = _litellm()
    try:
        model, provider, _, _ = litellm.get_llm_provider(name, api_base=api_base)
    except litellm.BadRequestError:
        raise InputError(
            f"--model: {name!r} names no known provider. Write it as provider/model, such as "
            "anthropic/claude-sonnet-5-5 or ollama_chat/qwen3; as openai/<model> with --api-base for a "
            "compatible server; as local/<Hugging Face name or folder>; or as replay/<calls.jsonl>."
        ) from None
    usual = f"{provider.upper()}_API_KEY"
    missing = [n for n in litellm.validate_environment(name)["missing_keys"] if n.endswith(("KEY", "TOKEN"))]
    is_blank = not os.environ.get(usual, "unset").strip()
    lacks_key = (bool(missing) or is_blank) and not provider.startswith(SIGN_IN_WITHOUT_KEY)
    variable = " or ".join(missing) if missing and lacks_key else usual
    if lacks_key and not api_base:
        raise InputError(f"{name} needs a key. Set {variable}, or give --api-base for a server of your own.")
    # Read from the table, since LiteLLM's own look-up asks Ollama at its default address.
    listed = litellm.model_cost.get(f"{provider}/{model}") or litellm.model_cost.get(model) or {}
    return Provider(
        key_variable=variable,
        lacks_key=lacks_key,
        parameters=litellm.get_supported_openai_params(model, provider) or (),
        limits_and_prices=listed if listed.get("litellm_provider", "").startswith(provider) else {},
    )


@functools.cache
def _litellm() -> Any:
    """LiteLLM, which takes seconds to import, made to keep quiet and to call only the endpoint."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # otherwise it loads any .env file it finds
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    logging.getLogger("LiteLLM").disabled = True  # it repeats errors, and they may quote the key
    return litellm
