"""Train the tagger in one pass over freshly drawn requests. Importing this imports torch."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import peft
import torch
from torch.nn import functional

from tercet_core.files import write_whole
from tercet_dispatch.case import Case
from tercet_dispatch.request.tuned.card import Card
from tercet_dispatch.request.tuned.labels import KINDS, OUTPUTS, REFUSALS, ROLES
from tercet_dispatch.request.tuned.network import Encoded, Network
from tercet_dispatch.request.tuned.training.generator import Bank, Example, Tag
from tercet_dispatch.request.tuned.training.muon import Muon

logger = logging.getLogger("tercet.dispatch")

BASE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RANK, LEARNING_RATE, HEAD_LEARNING_RATE, WARM_UP = 32, 2e-3, 4e-3, 0.02
BATCH_TOKENS, SORTED_TOGETHER = 512, 1000
MASKED_SHARE = 0.03  # of words, so that no reading hangs on one word that a new request may lack
UNSCORED = -100

Row = tuple[Encoded, list[Tag]]


def train(bank: Bank, feeder: Case, out: Path, requests: int, seed: int) -> Card:
    started = time.process_time()
    torch.manual_seed(seed)
    network = Network(BASE_MODEL)
    lora = peft.LoraConfig(
        task_type="TOKEN_CLS", r=RANK, lora_alpha=RANK, target_modules=["query", "key", "value", "dense"]
    )
    network.model = peft.get_peft_model(network.model, lora).eval()  # no request is seen twice, so no dropout
    weights = {name: weight for name, weight in network.model.named_parameters() if weight.requires_grad}
    adapter = Muon(weight for name, weight in weights.items() if "lora" in name)
    head = torch.optim.AdamW((w for name, w in weights.items() if "lora" not in name), betas=(0.9, 0.98))
    seen, tokens, losses = 0, 0, []
    for batch in _batches(islice(bank.examples(feeder, seed), requests), network, Random(seed)):
        progress = (seen + len(batch) / 2) / requests
        pace = min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        loss = _loss(network.logits([text for text, _ in batch]), [tag for _, tags in batch for tag in tags])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        adapter.step(pace * LEARNING_RATE)
        head.param_groups[0]["lr"] = pace * HEAD_LEARNING_RATE
        head.step()
        network.model.zero_grad()
        seen, tokens = seen + len(batch), tokens + sum(len(text.ids) for text, _ in batch)
        losses.append(loss.item())
        if len(losses) % 100 == 0:
            logger.info("%d of %d requests, loss %.3f", seen, requests, fmean(losses[-100:]))

    card = Card(
        base_model=BASE_MODEL,
        base_sha256=network.base_sha256,
        phrases_sha256=bank.sha256,
        seed=seed,
        requests=requests,
        tokens=tokens,
        cpu_seconds=round(time.process_time() - started),
        final_loss=round(fmean(losses[-100:]), 4),
        outputs=" ".join(OUTPUTS),
        words=" ".join(sorted(bank.words)),
    )
    network.model.peft_config["default"].base_model_name_or_path = BASE_MODEL  # not this machine's copy
    network.model.half().save_pretrained(out, save_embedding_layers=False)
    (out / "README.md").unlink()  # PEFT's empty template
    write_whole(out / "card.json", card.model_dump_json(indent=2) + "\n")
    return card


def _batches(examples: Iterator[Example], network: Network, random: Random) -> Iterator[list[Row]]:
    """Requests of like length go together, so that little of a batch is padding."""
    while chunk := list(islice(examples, SORTED_TOGETHER)):
        rows = [(network.encode(_masked(example, random)), _scored(example.tags)) for example in chunk]
        batches: list[list[Row]] = [[]]
        for row in sorted(rows, key=lambda row: len(row[0].ids)):
            if batches[-1] and (len(batches[-1]) + 1) * len(row[0].ids) > BATCH_TOKENS:
                batches.append([])
            batches[-1].append(row)
        random.shuffle(batches)
        yield from batches


def _masked(example: Example, random: Random) -> list[str]:
    return [
        "[MASK]" if p.kind == "word" and random.random() < MASKED_SHARE else p.shown for p in example.pieces
    ]


def _scored(tags: list[Tag]) -> list[Tag]:
    """A role means nothing in a clause that is refused."""
    return [replace(tag, role=None) if tag.kind in REFUSALS else tag for tag in tags]


def _loss(logits: Any, tags: Sequence[Tag]) -> Any:
    """Roles are few and each decides a bound, so together they weigh as much as all the words' kinds."""
    kinds, roles, opens = logits.split([len(KINDS), len(ROLES), 1], dim=1)
    true_roles = torch.tensor([ROLES.index(tag.role) if tag.role else UNSCORED for tag in tags])
    return (
        functional.cross_entropy(kinds, torch.tensor([KINDS.index(tag.kind) for tag in tags]))
        + functional.cross_entropy(roles, true_roles, reduction="sum")
        / max(1, (true_roles != UNSCORED).sum())
        + 2
        * functional.binary_cross_entropy_with_logits(
            opens[:, 0], torch.tensor([float(t.opens) for t in tags])
        )
    )
