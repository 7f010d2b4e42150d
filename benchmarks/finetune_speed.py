"""Training tokens a second, beside a plain PEFT loop with the same model, adapter, batches and optimiser."""

import argparse
import copy
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import torch

from tercet_core.files import read_json_lines
from tercet_dispatch.confirmed import SPEC_TASK
from tercet_llm import Message
from tercet_llm.client.loading import load_model
from tercet_llm.finetune import Example, FinetuneConfig, TuningOptions, read_examples
from tercet_llm.finetune.encoding import Encoded, encode
from tercet_llm.finetune.lora import with_new_adapter
from tercet_llm.finetune.training import optimiser_for, step

REQUESTS = Path(__file__).parents[1] / "datasets" / "requests" / "dev.jsonl"
OPTIONS = TuningOptions()

Step = Callable[[Any, Any, Sequence[Encoded]], float]


def plain_step(network: Any, optimiser: Any, batch: Sequence[Encoded]) -> float:
    """Pad to the longest, mask the prompt's labels, and take the model's own loss."""

    def padded(rows: list[list[int]], value: int) -> Any:
        tensors = [torch.tensor(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value).to(
            network.device
        )

    loss = network(
        input_ids=padded([e.tokens for e in batch], 0),
        attention_mask=padded([[1] * len(e.tokens) for e in batch], 0),
        labels=padded([[-100] * e.reply_start + e.tokens[e.reply_start :] for e in batch], -100),
        use_cache=False,
    ).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0)
    optimiser.step()
    optimiser.zero_grad()
    return float(loss.item())


def tercet_step(network: Any, optimiser: Any, batch: Sequence[Encoded]) -> float:
    return step(network, optimiser, batch, sum(e.reply_length for e in batch), OPTIONS.batch_tokens)


def dispatch_examples() -> list[Example]:
    """The development requests with their specs, in the form that `tercet llm export` gives them."""
    return [
        Example.of(
            [
                Message(role="system", content=SPEC_TASK.format(case=entry["case"])),
                Message(role="user", content=entry["request"]),
            ],
            json.dumps(entry["spec"]),
        )
        for _, entry in read_json_lines(REQUESTS)
        if entry["spec"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="chat JSONL (default: dispatch's development requests)")
    parser.add_argument("--model", default=FinetuneConfig.model_fields["model"].default)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use with one thread")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    examples = read_examples(arguments.data) if arguments.data else dispatch_examples()
    loaded, random = load_model(arguments.model), Random(0)
    encoded = [encode(example.model_copy(update={"weight": 1.0}), loaded.tokenizer) for example in examples]
    batches = [random.sample(encoded, min(OPTIONS.batch_size, len(encoded))) for _ in range(arguments.steps)]

    loops: dict[str, Step] = {"plain PEFT": plain_step, "Tercet": tercet_step}
    networks = {name: with_new_adapter(copy.deepcopy(loaded.network), OPTIONS) for name in loops}
    optimisers = {name: optimiser_for(network) for name, network in networks.items()}
    seconds: dict[str, list[float]] = {name: [] for name in loops}
    losses = {}
    for name, loop in loops.items():  # a first pass allocates
        loop(networks[name], optimisers[name], [min(encoded, key=lambda e: len(e.tokens))])
    for batch in batches:  # in turns, so that both meet the same machine
        for name, loop in loops.items():
            started = clock()
            losses[name] = loop(networks[name], optimisers[name], batch)
            seconds[name].append(clock() - started)

    tokens = sum(len(example.tokens) for batch in batches for example in batch)
    print(
        "| loop | tokens a second | speed-up | by step: median (least to most) | last loss |\n|"
        + " --- |" * 5
    )
    for name, own in seconds.items():
        ratios = [plain / ours for plain, ours in zip(seconds["plain PEFT"], own, strict=True)]
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        overall = sum(seconds["plain PEFT"]) / sum(own)
        print(f"| {name} | {tokens / sum(own):,.0f} | {overall:.2f} | {spread} | {losses[name]:.4f} |")


if __name__ == "__main__":
    main()
