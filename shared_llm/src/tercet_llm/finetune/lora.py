"""Which weights are trained. Importing this imports torch."""

import logging
from typing import Any

import peft
import torch

from tercet_core import InputError
from tercet_llm.finetune.config import TuningOptions

logger = logging.getLogger("tercet.llm")


def with_new_adapter(network: Any, options: TuningOptions) -> Any:
    """LoRA on every linear map of the chosen layers. It starts as no change at all."""
    modules, depth = dict(network.named_modules()), _depth(network)
    targets: str | list[str] = "all-linear"
    if options.layers and options.layers < depth:
        linear = (name for name, module in modules.items() if isinstance(module, torch.nn.Linear))
        targets = [name for name in linear if _layer_of(name) in range(depth - options.layers, depth)]
        if not targets:
            raise InputError("--layers: this model's layers cannot be told apart. Leave the flag out.")
    # A Mamba block's kernel reads this map's weights itself, and would pass an adapter by.
    fused = [f"{name}.out_proj" for name, module in modules.items() if hasattr(module, "conv1d")]
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=options.rank,
        lora_alpha=2 * options.rank,
        target_modules=targets,
        exclude_modules=[name for name in fused if name in modules] or None,
    )
    with torch.random.fork_rng():  # the caller's random numbers stay its own
        torch.manual_seed(options.seed)
        return peft.get_peft_model(network, lora)


def own_shape(network: Any, options: TuningOptions) -> dict[str, int | None]:
    """The rank and layers of an adapter that is trained further. No flag can change them."""
    trained = (name for name, weight in network.named_parameters() if weight.requires_grad)
    layers = len({*map(_layer_of, trained)} - {None})
    shape = {
        "rank": getattr(network.active_peft_config, "r", None),
        "layers": layers if layers < _depth(network) else None,
    }
    for name, own in shape.items():
        if getattr(options, name) not in (own, TuningOptions.model_fields[name].default):
            logger.warning("--%s is not used: an adapter keeps its own, which is %s.", name, own or "all")
    return shape


def _depth(network: Any) -> int:
    return int(network.config.get_text_config().num_hidden_layers)


def _layer_of(name: str) -> int | None:
    return next((int(part) for part in name.split(".") if part.isdigit()), None)
