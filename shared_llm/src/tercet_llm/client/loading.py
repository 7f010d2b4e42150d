"""Load a chat model, with its adapter if it has one. Importing this imports torch."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers

from tercet_core import InputError, TercetError
from tercet_core.files import read_json
from tercet_llm.client.adapter import CARD, PEFT_CONFIG, base_of, is_adapter, read_card
from tercet_llm.client.hub import cached_file
from tercet_llm.client.redaction import first_line

WORKING_ROOM = 1.2  # times the weights, for activations and the loader's buffers
CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Loaded:
    tokenizer: Any
    network: Any  # a PeftModel, if an adapter was named
    base_model: str
    base_fingerprint: str


def source_of(name: str) -> str:
    """The hub's name for a model, or its folder."""
    source = name.removeprefix("local/")
    return str(folder.resolve()) if (folder := Path(source).expanduser()).is_dir() else source


def checked_base(name: str) -> str:
    """The model, or an adapter's base model. What can be refused without any weights is refused here."""
    source = source_of(name)
    if not is_adapter(source) and is_adapter(f"{source}/adapter"):
        raise InputError(f"{name}: is a run's folder. Its adapter is {name.rstrip('/')}/adapter.")
    base = base_of(Path(source)) if is_adapter(source) else source
    with _loading(name, base) as where:
        _check_memory(name, transformers.AutoConfig.from_pretrained(base, **where))
    return base


def load_model(name: str, *, trainable: bool = False) -> Loaded:
    source, base = source_of(name), checked_base(name)
    with _loading(name, base) as where:
        tokenizer = transformers.AutoTokenizer.from_pretrained(base, **where)
        if not tokenizer.chat_template:
            raise InputError(f"{name}: has no chat template. Choose an instruction-tuned model.")
        network: Any = transformers.AutoModelForCausalLM.from_pretrained(
            base, dtype=_dtype(), use_safetensors=True, **where
        )
    base_fingerprint = fingerprint(network)
    if is_adapter(source):
        network = _with_adapter(network, Path(source), base, base_fingerprint, trainable)
    return Loaded(
        tokenizer, network.to("cuda" if torch.cuda.is_available() else "cpu"), base, base_fingerprint
    )


def context_of(network: Any) -> int | None:
    context: int | None = getattr(network.config.get_text_config(), "max_position_embeddings", None)
    return context


def fingerprint(network: Any) -> str:
    """The start of every weight, at a precision that the CPU and the GPU share."""
    starts = torch.cat([weight.detach().flatten()[:64].bfloat16().float() for weight in network.parameters()])
    return hashlib.sha256(starts.cpu().numpy().tobytes()).hexdigest()[:16]


@contextmanager
def _loading(name: str, base: str) -> Iterator[dict[str, Any]]:
    """Gives the arguments for `from_pretrained`, and words its failures."""
    transformers.logging.disable_progress_bar()
    is_cached = cached_file(base, "model.safetensors") is not None  # and so must not wait for a network
    try:
        yield {"trust_remote_code": False, "local_files_only": is_cached}
    except TercetError:
        raise
    except Exception as error:  # the hub, the tokenizer and the weights each raise classes of their own
        if is_adapter(source_of(name)):
            raise InputError(
                f"{name}: its base model {base} cannot be loaded ({first_line(error)}). If that has moved, "
                f"correct base_model_name_or_path in {PEFT_CONFIG}."
            ) from None
        raise InputError(
            f"{name}: cannot be loaded ({first_line(error)}). Name a folder that holds a chat model, or a "
            "model on Hugging Face; its first use needs the network."
        ) from None


def _dtype() -> torch.dtype:
    on_gpu = torch.cuda.is_available() and torch.cuda.is_bf16_supported()
    return torch.bfloat16 if on_gpu else torch.float32  # most CPUs only emulate half precision


def _check_memory(name: str, config: Any) -> None:
    with torch.device("meta"):
        parameters = transformers.AutoModelForCausalLM.from_config(
            config, trust_remote_code=False
        ).num_parameters()
    needed, free = parameters * _dtype().itemsize * WORKING_ROOM, _free_bytes()
    if needed > free:
        place = "on the GPU" if torch.cuda.is_available() else "here"
        raise InputError(
            f"{name}: has {parameters / 1e9:,.1f} billion parameters and needs about "
            f"{needed / 2**30:,.1f} GB of memory, but {free / 2**30:,.1f} GB is free {place}. "
            "Choose a smaller model."
        )


def _free_bytes() -> int:
    if torch.cuda.is_available():
        return int(torch.cuda.mem_get_info()[0])
    limit = CGROUP_LIMIT.read_text().strip() if CGROUP_LIMIT.is_file() else ""  # a container's, or "max"
    free = int(psutil.virtual_memory().available)
    return min(free, int(limit)) if limit.isdigit() else free


def _with_adapter(network: Any, folder: Path, base: str, base_fingerprint: str, trainable: bool) -> Any:
    import peft

    advice = f"Name the right base model in {PEFT_CONFIG}, or train it again."
    card = read_card(folder) if (folder / CARD).is_file() else None  # another tool's adapter has none
    if card and card.base_fingerprint != base_fingerprint:
        raise InputError(
            f"{folder}: this adapter was trained for {card.base_model}, whose weights are not those that "
            f"{base} has here. {advice}"
        )
    try:
        config = peft.PeftConfig.from_peft_type(**read_json(folder / PEFT_CONFIG))
        with torch.random.fork_rng():  # PEFT draws weights before it loads them
            return peft.PeftModel.from_pretrained(
                network, folder, config=config, is_trainable=trainable, strict_adapter_check="error"
            )
    except Exception as error:  # PEFT, torch and safetensors each raise classes of their own
        raise InputError(
            f"{folder}: this adapter was trained for another model than {base}, or is damaged "
            f"({first_line(error):.160}). {advice}"
        ) from None
