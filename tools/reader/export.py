"""Store a trained network as the package loads it: ONNX with 8-bit weights, and a card."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from reader.learning import BASE, Network
from tercet_dispatch.language.tuned.network import FORMAT, inputs


def export(network: Network, folder: Path, **facts: Any) -> None:
    sample = inputs(["dg1", "is", "out"], [0, 0, 0], [range(3)], [0, 0, 0])
    axes = {"pieces": [1], "kinds": [1], "pool": [1, 2], "gaps": [1, 2]}
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch) / "network.onnx"
        given = tuple(torch.from_numpy(array[None]) for array in sample)
        torch.onnx.export(network, given, exact, input_names=[*axes], dynamic_axes=axes, dynamo=False)
        # Seven bits a weight, since eight overflow on processors without VNNI.
        quantize_dynamic(
            exact, folder / "network.onnx", per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
        )
    card = {"format": FORMAT, "base": BASE, **facts, "tags": [*network.tags], "kinds": [*network.kinds]}
    (folder / "card.json").write_text(json.dumps(card, indent=1) + "\n", encoding="utf-8")
