"""The LoRA training loop. Importing this imports torch."""

import hashlib
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import peft
import torch

from tercet_core import TercetError
from tercet_llm.client.adapter import AdapterCard, Scores, prompts_of
from tercet_llm.client.loading import context_of, fingerprint, load_model, source_of
from tercet_llm.finetune.config import TuningOptions
from tercet_llm.finetune.encoding import Encoded, split
from tercet_llm.finetune.examples import Example, as_lines
from tercet_llm.finetune.lora import own_shape, with_new_adapter
from tercet_llm.finetune.passes import parts, predict
from tercet_llm.finetune.saving import Progress, checkpoint_of, restore, save_adapter, save_checkpoint

logger = logging.getLogger("tercet.llm")

WARM_UP = 0.05  # of the steps
SAVE_EVERY_S, REPORT_EVERY_S = 30, 5


def train(model: str, examples: Sequence[Example], out: Path, options: TuningOptions) -> AdapterCard:
    loaded = load_model(model, trainable=True)
    earlier = prompts_of(Path(source_of(model)))
    data = split(examples, loaded.tokenizer, context_of(loaded.network), options, earlier)
    settings = options.model_dump(include=set(TuningOptions.model_fields))
    if isinstance(loaded.network, peft.PeftModel):
        network, start = loaded.network, fingerprint(loaded.network)
        settings |= own_shape(network, options)
    else:
        network, start = with_new_adapter(loaded.network, options), loaded.base_fingerprint
    optimiser = optimiser_for(network)
    data_sha256 = hashlib.sha256(as_lines(examples).encode()).hexdigest()
    purpose = repr((start, data_sha256, settings))
    sizes = len(data.training), len(data.held_out)
    logger.info("Training on %d examples, with %d held out, on %s.", *sizes, network.device)
    try:
        progress = restore(checkpoint_of(out), purpose, network, optimiser)
        progress = progress or Progress(purpose=purpose, before=score(network, data.held_out, options))
        _run(network, optimiser, data.training, options, progress, checkpoint_of(out))
        after = score(network, data.held_out, options)
    except torch.OutOfMemoryError:
        raise TercetError(
            f"{model}: ran out of memory. Lower --batch-tokens, --max-length or --layers."
        ) from None
    card = AdapterCard(
        base_model=loaded.base_model,
        base_fingerprint=loaded.base_fingerprint,
        started_from=model,
        data_sha256=data_sha256,
        trained_on=len(data.training),
        held_out=len(data.held_out),
        too_long=data.too_long,
        options=settings,
        before=progress.before,
        after=after,
        losses=progress.losses,
        tokens=options.epochs * sum(len(example.tokens) for example in data.training),
        seconds=round(progress.seconds, 3),
    )
    save_adapter(network, card, data.prompts, out)
    return card


def optimiser_for(network: Any) -> Any:
    network.eval()  # without dropout, a resumed run ends as an unbroken one does
    return torch.optim.AdamW(
        [weight for weight in network.parameters() if weight.requires_grad], weight_decay=0, fused=True
    )


def step(network: Any, optimiser: Any, batch: Sequence[Encoded], scale: float, batch_tokens: int) -> float:
    """One update on Σ weight × token loss ÷ `scale`. Returns the batch's weighted mean loss."""
    total = 0.0
    for part in parts(batch, batch_tokens):
        losses, _ = predict(network, part)
        loss: Any = sum(example.weight * own.sum() for example, own in zip(part, losses, strict=True))
        (loss / scale).backward()
        total += loss.item()
    norm = torch.nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0)
    if not math.isfinite(total + norm.item()):  # a finite loss can still have a gradient that is not
        raise TercetError(
            "The loss or its gradient is no longer finite. Start again with a lower --learning-rate."
        )
    optimiser.step()
    optimiser.zero_grad()
    return total / sum(example.weight * example.reply_length for example in batch)


def score(network: Any, examples: Sequence[Encoded], options: TuningOptions) -> Scores | None:
    if not examples:
        return None
    with torch.no_grad():
        predictions = [predict(network, part) for part in parts(examples, options.batch_tokens)]
    hits = [own for _, of_part in predictions for own in of_part]
    return Scores(
        loss=torch.cat([own for losses, _ in predictions for own in losses]).mean().item(),
        token_accuracy=torch.cat(hits).float().mean().item(),
        exact_replies=fmean(own.all().item() for own in hits),
    )


def _run(
    network: Any,
    optimiser: Any,
    examples: list[Encoded],
    options: TuningOptions,
    progress: Progress,
    checkpoint: Path,
) -> None:
    batches = _batches(examples, options)
    scale = min(options.batch_size, len(examples)) * fmean(e.weight * e.reply_length for e in examples)
    saved = reported = time.monotonic()
    for number in range(len(progress.losses), len(batches)):
        rise, fall = (number + 1) / math.ceil(WARM_UP * len(batches)), 1 - number / len(batches)
        optimiser.param_groups[0]["lr"] = options.learning_rate * min(rise, 1) * fall
        began = time.monotonic()
        loss = step(network, optimiser, batches[number], scale, options.batch_tokens)
        progress.losses.append(round(loss, 5))
        progress.seconds += (now := time.monotonic()) - began
        if now - saved >= SAVE_EVERY_S:
            save_checkpoint(checkpoint, progress, network, optimiser)
            saved = now
        if now - reported >= REPORT_EVERY_S or number + 1 == len(batches):
            done = (number + 1) / len(batches)
            logger.info("Step %d of %d: loss %.3f.", number + 1, len(batches), loss, extra={"progress": done})
            reported = now


def _batches(examples: list[Encoded], options: TuningOptions) -> list[list[Encoded]]:
    random, size = Random(options.seed), options.batch_size
    epochs = (random.sample(examples, len(examples)) for _ in range(options.epochs))
    return [epoch[first : first + size] for epoch in epochs for first in range(0, len(epoch), size)]
