"""What passes between Tercet and the engine's process. That one has run a script, so nothing is pickled."""

import io
import json
from typing import Any, NamedTuple

import numpy as np

PROGRESS = "progress"  # a file in the scratch folder, whose first line says where the engine is
FIXED = 1  # the `status` of a load or a generator that follows no shape
HUNTING = "hunting"  # the event of a step whose controls do not settle. Any other names what tripped
UNITS = ("pvsystem", "storage", "generator")
REGULATING = ("regcontrol", "capcontrol")
PROTECTIVE = ("relay", "recloser", "fuse")
DISPATCHING = ("storagecontroller", "gendispatcher")
CONTROLLERS = (*REGULATING, *PROTECTIVE, *DISPATCHING, "swtcontrol")

Properties = dict[str, Any]  # of one object, by the engine's own names in lower case


class Element(NamedTuple):
    """A source, or something that carries power: a line, transformer, reactor or capacitor."""

    name: str  # with its class
    buses: list[str]  # by terminal
    nodes: list[int]  # by conductor; −1 is ground
    is_shunt: bool
    is_open: bool
    normal_a: float = 0.0  # 0 for no rating
    emergency_a: float = 0.0
    km: float = 0.0
    is_switch: bool = False


def quoted(text: str) -> str:
    """As one word of a command, whatever it holds. OpenDSS has five kinds of quote, and no escape."""
    if text.isascii() and text.translate(dict.fromkeys(b"._-", "")).isalnum():
        return text
    for opening, closing in ('""', "''", "[]", "{}", "()"):
        if closing not in text and text.isprintable():
            return opening + text + closing
    raise ValueError(f"{text!r:.80} cannot be written in an OpenDSS command")


def packed(content: dict[str, Any]) -> bytes:
    arrays = {key: value for key, value in content.items() if isinstance(value, np.ndarray)}
    text = json.dumps({key: value for key, value in content.items() if key not in arrays})
    np.savez(
        buffer := io.BytesIO(), allow_pickle=False, json=np.frombuffer(text.encode(), np.uint8), **arrays
    )
    return buffer.getvalue()


def unpacked(message: bytes) -> dict[str, Any]:
    arrays = dict(np.load(io.BytesIO(message), allow_pickle=False))
    return {**json.loads(arrays.pop("json").tobytes()), **arrays}
