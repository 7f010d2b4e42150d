"""How likely a model finds each of several replies, without writing any. Importing this imports torch."""

from collections.abc import Sequence
from typing import Any

import torch

from tercet_llm.client.memory import Memory

BATCH = 16  # each row of a batch holds its own copy of the prompt's keys and values


def probabilities(memory: Memory, prompt: list[int], replies: Sequence[list[int]]) -> list[float]:
    """The probability of each reply's tokens after the prompt, scaled to add up to 1."""
    stems = list(dict.fromkeys(tuple(reply[:-1]) for reply in replies))
    found: dict[tuple[int, ...], Any] = {}
    for first in range(0, len(stems), BATCH):
        batch = stems[first : first + BATCH]
        width = max(map(len, batch))
        rows = [[*stem, *[0] * (width - len(stem))] for stem in batch]  # no token sees what follows it
        with torch.inference_mode():
            found |= zip(batch, memory.logits(prompt, rows).float().log_softmax(-1), strict=True)
    scores = [found[tuple(reply[:-1])][range(len(reply)), reply].sum().item() for reply in replies]
    return list(torch.tensor(scores, dtype=torch.float64).softmax(0).tolist())
