"""Examples as tokens, split into those to train on and those to score on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import jinja2

from tercet_core import InputError
from tercet_llm.client.adapter import PromptSplit
from tercet_llm.finetune.config import TuningOptions
from tercet_llm.finetune.examples import Example

logger = logging.getLogger("tercet.llm")

MOST_NAMED = 5


@dataclass(frozen=True)
class Encoded:
    tokens: list[int]
    reply_start: int
    weight: float

    @property
    def reply_length(self) -> int:
        return len(self.tokens) - self.reply_start


@dataclass(frozen=True)
class Split:
    training: list[Encoded]
    held_out: list[Encoded]
    too_long: int
    prompts: PromptSplit


def split(
    examples: Sequence[Example],
    tokenizer: Any,
    context: int | None,
    options: TuningOptions,
    earlier: PromptSplit,
) -> Split:
    """No held-out prompt is trained on, in another example or in the adapter's `earlier` trainings."""
    limit = min(filter(None, (context, options.max_length)), default=None)
    fitting, too_long = [], []
    for number, example in enumerate(examples, start=1):
        encoded = encode(example, tokenizer, number)
        if limit and len(encoded.tokens) > limit:
            too_long.append(f"example {number} has {len(encoded.tokens):,}")
        else:
            fitting.append((example.prompt_key, encoded))
    if too_long:
        named = ", ".join(too_long[:MOST_NAMED]) + (", …" if len(too_long) > MOST_NAMED else "")
        finding = f"{len(too_long)} of {len(examples)} examples are longer than {limit:,} tokens ({named})"
        if not fitting:
            raise InputError(f"{finding}. Raise --max-length, or choose a model with a longer context.")
        logger.warning("%s. They are left out, not cut.", finding)
    prompts = list(dict.fromkeys(key for key, _ in fitting))
    held = _held_out(prompts, earlier, options) if options.held_out else set()
    if options.held_out and not held:
        logger.warning("Too few prompts are new to the model, so nothing is held out and nothing is scored.")
    trained_on = {*earlier.trained_on, *prompts} - held
    return Split(
        training=[encoded for key, encoded in fitting if key not in held],
        held_out=[encoded for key, encoded in fitting if key in held],
        too_long=len(too_long),
        prompts=PromptSplit(
            trained_on=sorted(trained_on), held_out=sorted({*earlier.held_out, *held} - trained_on)
        ),
    )


def _held_out(prompts: list[str], earlier: PromptSplit, options: TuningOptions) -> set[str]:
    """A prompt keeps the side that it had, unless that would leave nothing to train on."""
    held = {*earlier.held_out} & {*prompts}
    if len(held) == len(prompts):
        held = set()
    decided = {*earlier.trained_on, *held}
    new = [prompt for prompt in prompts if prompt not in decided]
    count = min(len(new) - 1, max(0 if held else 1, round(options.held_out * len(new))))
    return held | {*Random(options.seed).sample(new, max(count, 0))}


def encode(example: Example, tokenizer: Any, number: int = 1) -> Encoded:
    """The prompt is tokenised alone, just as it is when the model is asked."""
    try:
        prompt = tokenizer.apply_chat_template(
            example.messages[:-1], add_generation_prompt=True, tokenize=False
        )
        whole = tokenizer.apply_chat_template(example.messages, tokenize=False)
    except jinja2.TemplateError as error:
        raise InputError(f"example {number}: the model's chat template refuses it ({error}).") from None
    # Some templates write a past turn differently from the one to come.
    is_plain = whole.startswith(prompt)
    reply = (
        whole[len(prompt) :].rstrip("\n")
        if is_plain
        else example.messages[-1]["content"] + tokenizer.eos_token
    )
    asked, answered = tokenizer([prompt, reply], add_special_tokens=False, verbose=False)["input_ids"]
    return Encoded(asked + answered, len(asked), example.weight)
