"""Two forms of tuned reader, trained for the same CPU time on the same generator, and read unchecked."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from reader_accuracy import REQUESTS, timed_outcomes

from tercet_core import InputError
from tercet_dispatch.case import Case, load_case
from tercet_dispatch.confirmed import SPEC_TASK
from tercet_dispatch.request import Reading, RefusalError
from tercet_dispatch.request.tuned.building import as_spec, statements
from tercet_dispatch.request.tuned.clause import DoubtError
from tercet_dispatch.request.tuned.labels import REFUSALS
from tercet_dispatch.request.tuned.network import Network
from tercet_dispatch.request.tuned.pieces import split
from tercet_dispatch.request.tuned.tags import Tags
from tercet_dispatch.request.tuned.training.generator import Bank
from tercet_dispatch.request.tuned.training.loop import train
from tercet_dispatch.spec import Spec, parse_spec, pose
from tercet_llm import Message, ModelOptions
from tercet_llm.client.calls import Request
from tercet_llm.client.decoding import ChatModel
from tercet_llm.client.loading import load_model
from tercet_llm.finetune import Example, TuningOptions
from tercet_llm.finetune.encoding import encode
from tercet_llm.finetune.lora import with_new_adapter
from tercet_llm.finetune.training import optimiser_for, step

SOURCE = REQUESTS.parent / "reader"
WRITER = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH = 4

SpecOf = Callable[[str, Case], Spec]


def tagger(bank: Bank, feeder: Case, requests: int) -> tuple[SpecOf, float]:
    with tempfile.TemporaryDirectory() as folder:
        card = train(bank, feeder, Path(folder), requests, seed=0)
        network = Network.tuned(Path(folder), card)

    def spec_of(request: str, case: Case) -> Spec:
        pieces = split(request, case)
        return as_spec(statements(Tags(pieces, network.scores([[p.shown for p in pieces]])).best, case), case)

    return spec_of, card.cpu_seconds


def writer(bank: Bank, feeder: Case, seconds: float) -> tuple[SpecOf, int]:
    """A LoRA on a chat model, which writes the spec under its JSON schema."""
    loaded, examples, seen = load_model(WRITER), answerable(bank, feeder), 0
    network = with_new_adapter(loaded.network, TuningOptions())
    optimiser, until = optimiser_for(network), time.process_time() + seconds
    while time.process_time() < until:
        batch = [encode(example, loaded.tokenizer) for example in islice(examples, BATCH)]
        step(network, optimiser, batch, sum(e.reply_length for e in batch), batch_tokens=2048)
        seen += BATCH
    model = ChatModel(WRITER, loaded.tokenizer, network.merge_and_unload())

    def spec_of(request: str, case: Case) -> Spec:
        asked = Request(prompt(request, case), schema=Spec.model_json_schema())
        return parse_spec(json.loads(model.reply(asked, ModelOptions(max_tokens=70)).text))

    return spec_of, seen


def answerable(bank: Bank, feeder: Case) -> Iterator[Example]:
    for example in bank.examples(feeder, seed=0):
        if not any(tag.kind in REFUSALS for tag in example.tags):
            try:
                spec = as_spec(statements(Tags(example.pieces, example.scores).best, feeder), feeder)
            except DoubtError:
                continue
            yield Example.of(prompt(example.request, feeder), json.dumps(spec.to_json()))


def prompt(request: str, case: Case) -> list[Message]:
    return [
        Message(role="system", content=SPEC_TASK.format(case=case.name)),
        Message(role="user", content=request),
    ]


def score(spec_of: SpecOf, every: int) -> str:
    def read(request: str, case: Case) -> Reading:
        try:
            return Reading(request, pose(case, spec_of(request, case)).spec, "")
        except (DoubtError, InputError, ValueError):
            raise RefusalError("", []) from None

    found = list(timed_outcomes(REQUESTS / "dev-plain.jsonl", read, every))
    right, wrong = (sum(outcome == name for _, outcome, _ in found) for name in ("read right", "misread"))
    milliseconds = 1000 * sum(seconds for *_, seconds in found) / len(found)
    return f"{right} | {len(found) - right - wrong} | {wrong} | {milliseconds:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000, help="that the tagger trains on")
    parser.add_argument("--every", type=int, default=10, help="score every nth request of dev-plain")
    arguments = parser.parse_args()
    bank, feeder = Bank(SOURCE / "phrases"), load_case(SOURCE / "feeder")
    print(
        "| form | CPU seconds | requests trained on | right | no spec | wrong | CPU ms a request |\n|"
        + " --- |" * 7
    )
    tagged, seconds = tagger(bank, feeder, arguments.requests)
    print(
        f"| tagger | {seconds:.0f} | {arguments.requests:,} | {score(tagged, arguments.every)} |", flush=True
    )
    written, seen = writer(bank, feeder, seconds)
    print(f"| chat model | {seconds:.0f} | {seen:,} | {score(written, arguments.every)} |")


if __name__ == "__main__":
    main()
