"""The network, and its training: the ways that lead to each label are made likely, whichever they are."""

import logging
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel, get_linear_schedule_with_warmup

from reader.examples import Example
from tercet_dispatch.language.tuned.network import GAPS, Inputs, inputs
from tercet_dispatch.language.tuned.options import LINKS

logger = logging.getLogger("tercet.reader")

BASE = "sentence-transformers/all-MiniLM-L12-v2"
LINK_WIDTH = 64
BATCH_TOKENS = 640
ENCODER_RATE, HEAD_RATE = 1.5e-4, 2e-3
RENAMED, DROPPED = (
    0.35,
    0.02,
)  # shares of names that stand as another of their kind, and of words left unknown


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, tags: Sequence[str], kinds: Sequence[str]) -> None:
        super().__init__()
        self.tags, self.kinds = ({name: n for n, name in enumerate(names)} for names in (tags, kinds))
        self.encoder = AutoModel.from_pretrained(
            BASE,
            add_pooling_layer=False,
            attn_implementation="eager",
            attention_probs_dropout_prob=0.0,
            hidden_dropout_prob=0.1,
        )
        width = self.encoder.config.hidden_size
        self.kind, self.gap = nn.Embedding(len(kinds), width), nn.Embedding(GAPS, len(LINKS))
        self.tag, self.link = nn.Linear(width, len(tags)), nn.Linear(width, 2 * len(LINKS) * LINK_WIDTH)
        for start_at_nothing in (self.kind.weight, self.gap.weight, self.tag.weight):
            nn.init.zeros_(start_at_nothing)

    def forward(self, pieces: Tensor, kinds: Tensor, pool: Tensor, gaps: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.encoder.embeddings(
            inputs_embeds=self.encoder.get_input_embeddings()(pieces) + self.kind(kinds)
        )
        padding = (pieces == 0)[:, None, None, :] * -1e4
        for layer in self.encoder.encoder.layer:
            hidden = layer(hidden, attention_mask=padding)
        rows = nn.functional.dropout(pool @ hidden, 0.1, self.training)
        queries, keys = (
            self.link(rows).unflatten(-1, (2, len(LINKS), LINK_WIDTH)).permute(2, 0, 3, 1, 4).unbind()
        )
        links = queries @ keys.transpose(-1, -2) / LINK_WIDTH**0.5
        return self.tag(rows).float(), links.float() + self.gap(gaps).permute(0, 3, 1, 2)


def train(examples: Sequence[Example], epochs: int, seed: int) -> Network:
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)  # which would slow the later epochs
    chance = random.Random(seed)
    tags = sorted({tag for example in examples for tag in example.tags})
    network = Network(tags, ["word", *sorted({kind for e in examples for kind in e.kinds} - {"word"})])
    network.train()
    network.encoder.get_input_embeddings().requires_grad_(False)  # so that unseen words stay among their like
    heads = [p for name, p in network.named_parameters() if not name.startswith("encoder")]
    groups = [
        {"params": [p for p in network.encoder.parameters() if p.requires_grad]},
        {"params": heads, "lr": HEAD_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, lr=ENCODER_RATE, weight_decay=0.05, fused=True)
    plan = [[*_batches(examples, chance)] for _ in range(epochs)]
    steps = sum(map(len, plan))
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 20, steps)
    stand_ins: dict[str, list[str]] = defaultdict(list)
    for text, noun in (pair for e in examples for pair in zip(e.texts, e.nouns, strict=True) if pair[1]):
        stand_ins[str(noun)].append(text)
    stand_ins["other"] += [name for names in stand_ins.values() for name in set(names)]
    for epoch, batches in enumerate(plan, 1):
        total, started = 0.0, time.monotonic()
        for batch in batches:
            given = [_varied(example, network, stand_ins, chance) for example in batch]
            with torch.autocast("cpu", dtype=torch.bfloat16):
                scores = network(*map(_padded, zip(*given, strict=True)))
            loss = _loss(batch, network, *scores)
            (loss / 24).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            total += loss.item()
        logger.info("epoch %d: loss %.3f, %.0f s", epoch, total / len(examples), time.monotonic() - started)
    network.eval()
    return network


def _batches(examples: Sequence[Example], chance: random.Random) -> Iterator[list[Example]]:
    """Of like lengths, so that little is padding."""
    batches: list[list[Example]] = [[]]
    for example in sorted(examples, key=lambda example: len(example.texts) * chance.uniform(0.9, 1.1)):
        if (len(batches[-1]) + 1) * len(example.texts) > BATCH_TOKENS:
            batches.append([])
        batches[-1].append(example)
    yield from chance.sample(batches, len(batches))


def _varied(
    example: Example, network: Network, stand_ins: dict[str, list[str]], chance: random.Random
) -> Inputs:
    """Users' feeders have other names than ours, and their requests other words."""
    renamed = {
        text: chance.choice(stand_ins[chance.choice([noun, "other"])])
        for text, noun in zip(example.texts, example.nouns, strict=True)
        if noun and chance.random() < RENAMED
    }
    texts = [
        "[UNK]" if kind == "word" and chance.random() < DROPPED else renamed.get(text, text)
        for text, kind in zip(example.texts, example.kinds, strict=True)
    ]
    return inputs(texts, [network.kinds[kind] for kind in example.kinds], example.clauses, example.sentences)


def _padded(arrays: Sequence[np.ndarray]) -> Tensor:
    padded = np.zeros(
        (len(arrays), *np.max([array.shape for array in arrays], axis=0)), dtype=arrays[0].dtype
    )
    for place, array in zip(padded, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(padded)


def _loss(batch: Sequence[Example], network: Network, of_tags: Tensor, of_links: Tensor) -> Tensor:
    rows, tags = of_tags.shape[1:]
    losses = []
    for example, scores in zip(
        batch, torch.cat([of_tags.flatten(1), of_links.flatten(1)], 1).unbind(), strict=True
    ):
        option, row, column, other = example.marks.T.astype(np.int64)
        tag = np.array([network.tags[tag] for tag in example.tags])[column * (other < 0)]
        place = np.where(other < 0, row * tags + tag, rows * tags + (column * rows + row) * rows + other)
        groups = torch.from_numpy(example.groups).long()
        score = torch.zeros(len(groups)).index_add(
            0, torch.from_numpy(option), scores[torch.from_numpy(place)]
        )
        top = torch.zeros(int(groups[-1]) + 1).scatter_reduce(
            0, groups, score.detach(), "amax", include_self=False
        )
        score = score - top[groups]
        log_chance = score - torch.zeros_like(top).index_add(0, groups, score.exp()).log()[groups]
        if example.ways:
            ways = torch.cat([log_chance, torch.zeros(1)])[
                _padded([way + 1 for way in example.ways]).long() - 1
            ]
            losses.append(-ways.sum(1).logsumexp(0))
        else:
            holdable = log_chance[torch.from_numpy(example.holdable).long()].sum()
            losses.append(-torch.log(1e-6 - torch.expm1(holdable)))
    return torch.stack(losses).sum()
