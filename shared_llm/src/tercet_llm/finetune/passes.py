"""The loss of each reply token, with no work spent on what cannot change it. Importing this imports torch."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

from tercet_llm.client.memory import has_plain_cache, shared_length
from tercet_llm.finetune.encoding import Encoded

MOST_PADDING = 0.15  # of a part's tokens
LEAST_SHARED = 16  # tokens; a shorter prefix is not worth a pass of its own


def parts(examples: Sequence[Encoded], batch_tokens: int) -> Iterator[list[Encoded]]:
    """Examples of like length, as many at a time as fit. One that is too long for that goes alone."""
    part: list[Encoded] = []
    for example in sorted(examples, key=lambda example: len(example.tokens)):
        grown = [*part, example]
        shared = _shared_length(grown)
        size = shared + len(grown) * (len(example.tokens) - shared)
        padding = sum(len(example.tokens) - len(other.tokens) for other in part)
        if part and (size > batch_tokens or padding > MOST_PADDING * size + shared):
            yield part
            grown = [example]
        part = grown
    if part:
        yield part


def predict(network: Any, part: Sequence[Encoded]) -> tuple[Sequence[Any], Sequence[Any]]:
    """The losses and the hits: a tensor for each example, with an entry for each token of its reply.

    A prefix that all share is read once, and only the positions before a reply's tokens get logits.
    """
    device = network.device
    shared = _shared_length(part) if has_plain_cache(network) else 0
    cache = None
    if shared:
        cache = transformers.DynamicCache()  # gradients flow back through its keys and values
        prefix = torch.tensor([part[0].tokens[:shared]], device=device)
        network(input_ids=prefix, cache=cache, use_cache=True, logits_to_keep=1)
        cache.batch_repeat_interleave(len(part))

    # Padding comes last, where no real token can see it, so it needs no mask.
    rows = [torch.tensor(example.tokens[shared:-1]) for example in part]
    inputs = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)
    wanted = torch.zeros_like(inputs, dtype=torch.bool)
    for row, example in zip(wanted, part, strict=True):
        row[example.reply_start - 1 - shared : len(example.tokens) - 1 - shared] = True
    # A hook, so that whatever a model does to its logits afterwards still happens.
    with network.get_output_embeddings().register_forward_pre_hook(lambda _, hidden: hidden[0][wanted][None]):
        logits = network(input_ids=inputs, cache=cache, use_cache=cache is not None).logits[0].float()

    targets = torch.tensor([token for e in part for token in e.tokens[e.reply_start :]], device=device)
    lengths = [example.reply_length for example in part]
    losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    return losses.split(lengths), (logits.argmax(-1) == targets).split(lengths)


def _shared_length(part: Sequence[Encoded]) -> int:
    shared = shared_length(example.tokens[: example.reply_start - 1] for example in part)
    return shared if len(part) > 1 and shared >= LEAST_SHARED else 0
