"""A model's keys and values, kept so that nothing is read twice. Importing this imports torch."""

import copy
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import torch
import transformers

STRETCHING_ROPES = ("dynamic", "longrope")  # their keys change once the text passes a certain length


def has_plain_cache(network: Any) -> bool:
    """Whether it remembers by fixed keys and values alone. A recurrent state cannot be cut or shared."""
    config = network.config.get_text_config()
    layers = getattr(config, "layer_types", None) or ()
    rope = str(getattr(config, "rope_parameters", ""))
    return (
        network._supports_default_dynamic_cache()
        and {*layers} <= {"full_attention", "sliding_attention"}
        and not any(kind in rope for kind in STRETCHING_ROPES)
    )


def shared_length(rows: Iterable[Sequence[int]]) -> int:
    """How many tokens all the rows start with."""
    return len([*takewhile(lambda column: len({*column}) == 1, zip(*rows, strict=False))])


class Memory:
    """Keeps the keys and values of the last text, so that the next call reads only what differs."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._is_plain = has_plain_cache(network)
        self._seen: list[int] = []
        self._cache: Any = None

    def logits(self, start: list[int], endings: Sequence[list[int]]) -> Any:
        """For each ending, the logits that follow `start` and then each of its tokens. All are as long."""
        wanted = len(endings[0]) + 1
        if not self._is_plain:
            return self._forward([start + ending for ending in endings], None, wanted)
        if len(endings) == 1:
            return self._advance(start + endings[0], wanted)
        self._advance(start[:-1], 1)
        branches = copy.deepcopy(self._cache)
        branches.batch_repeat_interleave(len(endings))
        return self._forward([start[-1:] + ending for ending in endings], branches, wanted)

    def _advance(self, tokens: list[int], wanted: int) -> Any:
        """Bring the cache to `tokens`, and give the logits of the last `wanted` of them."""
        if shared := shared_length([self._seen, tokens[:-wanted]]):
            self._cache.crop(shared - len(self._seen))
        else:
            self._cache = transformers.DynamicCache()
        self._seen = []  # in case the pass is interrupted
        logits = self._forward([tokens[shared:]], self._cache, wanted)
        self._seen = tokens
        return logits

    def _forward(self, rows: list[list[int]], cache: Any, wanted: int) -> Any:
        tokens = torch.tensor(rows, device=self._network.device)
        output = self._network(tokens, cache=cache, use_cache=cache is not None, logits_to_keep=wanted)
        return output.logits[:, -wanted:]
