"""Generating with transformers: seeded, and held to a JSON schema. Importing this imports torch."""

import functools
from itertools import permutations
from typing import Any

import jinja2
import llguidance
import llguidance.hf
import torch
import transformers

from tercet_core import TercetError
from tercet_llm.client.adapter import is_adapter
from tercet_llm.client.calls import Reply, Request
from tercet_llm.client.loading import context_of, load_model, source_of
from tercet_llm.client.memory import Memory, has_plain_cache
from tercet_llm.client.options import ModelOptions
from tercet_llm.client.scoring import probabilities
from tercet_llm.client.writing import write
from tercet_llm.errors import PromptTooLongError

SAMPLING_TEMPERATURE = 0.7
TOP_K = 50
JSON_STYLE: Any = {
    "whitespace_flexible": False,  # given the choice, small models write blanks until the tokens run out
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
    "lenient": True,  # pydantic checks afterwards whatever the grammar cannot express
}


class ChatModel:
    def __init__(self, name: str, tokenizer: Any, network: Any) -> None:
        self._name = name
        self._tokenizer = tokenizer
        self._network = network
        self._memory = Memory(network)
        self._writer = functools.partial(write, Memory(network)) if has_plain_cache(network) else None
        stops = network.generation_config.eos_token_id
        stops = stops if isinstance(stops, list) else [stops]
        self._stops = [
            token for token in dict.fromkeys([tokenizer.eos_token_id, *stops]) if token is not None
        ]

    def reply(self, request: Request, options: ModelOptions) -> Reply:
        inputs = self._encode(request)
        prompt_tokens = inputs["input_ids"].shape[1]
        max_tokens = self._room(prompt_tokens, options.max_tokens)
        steps: list[Any] = []
        if request.schema:
            steps.append(SchemaMask(self._vocabulary, request.schema, prompt_tokens))
        if temperature := self._temperature(request, options):
            noise = functools.partial(_with_noise, temperature, torch.Generator().manual_seed(request.sample))
            steps += [transformers.TopKLogitsWarper(TOP_K), noise]
        tokens = self._network.generate(
            **inputs.to(self._network.device),
            custom_generate=self._writer,
            do_sample=False,
            num_beams=1,
            max_new_tokens=max_tokens,
            max_time=options.timeout_s,
            logits_processor=transformers.LogitsProcessorList(steps),
            eos_token_id=self._stops,
            pad_token_id=self._stops[0],
        )[0, prompt_tokens:].tolist()
        finished = tokens[-1] in self._stops
        if not finished and len(tokens) < max_tokens:
            raise TercetError(f"{self._name}: no whole reply in {options.timeout_s:g} s. Raise --timeout-s.")
        return Reply(
            text=self._tokenizer.decode(tokens, skip_special_tokens=True),
            finish_reason="stop" if finished else "length" if max_tokens == options.max_tokens else "context",
            prompt_tokens=prompt_tokens,
            completion_tokens=len(tokens),
        )

    def choose(self, request: Request) -> Reply:
        prompt = self._encode(request)["input_ids"][0].tolist()
        choices = self._tokenizer(list(request.choices), add_special_tokens=False)["input_ids"]
        if any(one == other[: len(one)] for one, other in permutations(choices, 2)):
            choices = [[*choice, self._stops[0]] for choice in choices]  # or "1" would always beat "12"
        self._room(len(prompt) + max(map(len, choices)) - 1, 1)
        scores = probabilities(self._memory, prompt, choices)
        return Reply(
            text=request.choices[scores.index(max(scores))],
            probabilities=scores,
            finish_reason="stop",
            prompt_tokens=len(prompt),
            completion_tokens=0,
        )

    def _encode(self, request: Request) -> Any:
        try:
            return self._tokenizer.apply_chat_template(
                request.messages,
                add_generation_prompt=True,
                return_dict=True,
                return_tensors="pt",
                tokenizer_kwargs={"verbose": False},
            )
        except jinja2.TemplateError as error:
            raise TercetError(f"{self._name}: its chat template refuses the prompt ({error}).") from None

    def _room(self, prompt_tokens: int, wanted: int) -> int:
        if (context := context_of(self._network)) is None:
            return wanted
        if prompt_tokens >= context:
            raise PromptTooLongError(
                f"{self._name}: the prompt has {prompt_tokens} tokens, but the model's context holds "
                f"{context}. Choose a model with a longer context."
            )
        return min(wanted, context - prompt_tokens)

    def _temperature(self, request: Request, options: ModelOptions) -> float:
        """Unless one is set, sample 0 is the likeliest reply and the other samples vary."""
        if options.temperature is not None:
            return options.temperature
        own = self._network.generation_config.temperature
        return (own or SAMPLING_TEMPERATURE) if request.sample else 0.0

    @functools.cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        size = max(self._network.config.get_text_config().vocab_size, len(self._tokenizer))
        return llguidance.hf.from_tokenizer(self._tokenizer, n_vocab=size, eos_token=self._stops)


class SchemaMask:
    """Rules out every token that cannot continue a JSON value of the schema."""

    def __init__(self, vocabulary: llguidance.LLTokenizer, schema: dict[str, Any], start: int) -> None:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, defaults=JSON_STYLE)
        self._matcher = llguidance.LLMatcher(vocabulary, grammar, log_level=0)
        self._start = start

    def __call__(self, tokens: Any, scores: Any) -> Any:
        if tokens.shape[1] > self._start:
            self._matcher.consume_token(int(tokens[0, -1]))
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        if self._matcher.is_error():
            raise TercetError(f"A local model cannot be held to this schema: {self._matcher.get_error()}")
        return scores.masked_fill(allowed[: scores.shape[1]].to(scores.device) == 0, -torch.inf)


def _with_noise(temperature: float, generator: torch.Generator, tokens: Any, scores: Any) -> Any:
    """Makes the greedy choice a sample (the Gumbel-max trick), leaving torch's global seed to others."""
    noise = -torch.empty(scores.shape).exponential_(generator=generator).log()
    return scores + temperature * noise.to(scores.device)


@functools.lru_cache(maxsize=1)
def load(name: str, saved: int | None) -> ChatModel:
    """The last one is kept, until its files are `saved` again."""
    loaded = load_model(name)
    network = loaded.network.merge_and_unload() if is_adapter(source_of(name)) else loaded.network
    return ChatModel(name, loaded.tokenizer, network)
