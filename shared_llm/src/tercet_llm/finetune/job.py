"""The fine-tuning job: examples in, an adapter and a report out."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from tercet_core import Executor, InputError, RunFolder
from tercet_core.jobs import Job, Run
from tercet_llm.client.adapter import PEFT_WEIGHTS, AdapterCard, whole_adapter
from tercet_llm.client.local import require_extra
from tercet_llm.finetune.config import FinetuneConfig, TuningOptions
from tercet_llm.finetune.examples import Example, as_lines, read_examples
from tercet_llm.finetune.report import ADAPTER, headline, page, summary

EXAMPLES = "examples.jsonl"


def finetune(
    config: FinetuneConfig, executor: Executor | None = None, *, folder: RunFolder | None = None
) -> RunFolder:
    """Leaves the adapter in the run's `adapter/`. The run keeps a copy of the examples, to resume from."""
    return FINETUNE(config, executor, folder=folder)


def _finetune(config: FinetuneConfig, run: Run) -> RunFolder:
    folder = run.folder
    data = folder.kept(EXAMPLES, lambda: as_lines(read_examples(config.data))) if folder else config.data
    examples = read_examples(data)
    require_extra("Fine-tuning")
    if folder is None:
        from tercet_llm.client.loading import checked_base

        checked_base(config.model)
        folder = run.claim(config, [config.seed])
    with folder.running(ADAPTER):
        folder.kept(EXAMPLES, lambda: as_lines(examples))
        if (out := folder.path / ADAPTER).exists():
            card = _trained(folder)
        else:
            card = run.executor.run(train_adapter, config.model, examples, out, config)
        folder.write_json("result.json", {**card.model_dump(), "adapter": ADAPTER})
        folder.write("report.html", page(card, examples, out))
        folder.set_headline(headline(card))
    return folder


def train_adapter(
    model: str, examples: Sequence[Example], out: Path, options: TuningOptions | None = None
) -> AdapterCard:
    """Train `local/…` into the new folder `out`. Called again after a kill, it carries on."""
    if not examples:
        raise InputError("There are no examples to train on.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: already holds files, and an adapter never overwrites any.")
    require_extra("Fine-tuning")
    from tercet_llm.finetune.training import train

    return train(model, examples, out, options or TuningOptions())


def _trained(folder: RunFolder) -> AdapterCard:
    out = folder.path / ADAPTER
    remedy = f"Delete {out}, and `tercet resume` trains it again."
    if out / PEFT_WEIGHTS in folder.altered():
        raise InputError(f"{out / PEFT_WEIGHTS}: is damaged, since it is not what training left. {remedy}")
    return whole_adapter(out, remedy)


FINETUNE = Job(
    "llm-finetune",
    "train a LoRA adapter on chat JSONL, and report before and after",
    FinetuneConfig,
    _finetune,
    summary,
    example={"data": str(files("tercet_llm_data") / EXAMPLES)},
    main=("model", "epochs"),
    argument="data",
    packages=("torch", "transformers", "peft"),
)
