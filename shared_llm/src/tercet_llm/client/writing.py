"""Greedy decoding that checks several guessed tokens in one pass. Importing this imports torch."""

from typing import Any

import torch

from tercet_llm.client.memory import Memory

ECHOES = (32, 16, 8)  # tokens. A shorter match is wrong too often to pay for the wider pass


def write(
    memory: Memory,
    network: Any,
    tokens: Any,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **unused: Any,
) -> Any:
    """A decoding loop for transformers' `generate`. It writes what the usual loop does, in fewer passes.

    With the last call's cache, `prompt_lookup_num_tokens` reads the prompt twice and writes another reply
    (transformers 5.27). It also guesses from one token, so free text took 12.0 s on a CPU, against 7.8 s.
    """
    while True:
        so_far = tokens[0].tolist()
        guesses = _guess(so_far)[: generation_config.max_length - len(so_far) - 1]
        steps = memory.logits(so_far, [guesses])[0].float()
        for logits, guess in zip(steps, [*guesses, None], strict=True):
            token = logits_processor(tokens, logits[None]).argmax(-1, keepdim=True)
            tokens = torch.cat([tokens, token], dim=1)
            if stopping_criteria(tokens, None).all():
                return tokens
            if token.item() != guess:  # the later logits follow a token that was not written
                break


def _guess(tokens: list[int]) -> list[int]:
    """What followed the last tokens when they stood earlier: replies quote, and repairs repeat."""
    text = "".join(map(chr, tokens))  # for the speed of `rfind`
    for length in ECHOES:
        if (found := text.rfind(text[-length:], 0, -1)) >= 0:
            return tokens[found + length : found + 3 * length]
    return []
