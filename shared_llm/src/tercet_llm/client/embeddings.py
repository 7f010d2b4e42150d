"""Texts as unit vectors, from an ONNX model in this process or from a provider."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tercet_core import InputError, TercetError
from tercet_core.installs import missing, version_of
from tercet_llm.client.hosted import Hosted
from tercet_llm.client.hub import hub_file
from tercet_llm.client.options import ModelOptions

DEFAULT_EMBEDDER = "local/Xenova/all-MiniLM-L6-v2"
WINDOW_TOKENS = 256  # the length that sentence-transformers runs the default model at


def embed(
    texts: Sequence[str], model: str = DEFAULT_EMBEDDER, api_base: str | None = None
) -> NDArray[np.float32]:
    """One row of length 1 for each text, so that a dot product is a cosine."""
    return embed_with(texts, model, ModelOptions(api_base=api_base))


def embed_with(texts: Sequence[str], model: str, options: ModelOptions) -> NDArray[np.float32]:
    if isinstance(texts, str):
        raise TypeError("embed takes a sequence of texts, not one text")
    texts = [text.encode(errors="replace").decode() for text in texts]
    if model.startswith("local/"):
        source = model.removeprefix("local/")
        # One at a time, since padding to a batch would let a text's neighbours change its last digits.
        rows = np.array([_vector(source, text) for text in texts or [""]])[: len(texts)]
    else:
        rows = np.array(Hosted(model, options).embed(texts), ndmin=2)[: len(texts)]
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not np.all(np.isfinite(lengths) & (lengths > 0)):
        raise TercetError(f"{model}: gave an embedding that is zero or not finite. Choose another model.")
    return np.asarray(rows / lengths, dtype=np.float32)


class Encoder:
    """A sentence encoder in ONNX form, with mean pooling."""

    def __init__(self, network: Path, tokenizer: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
            self._session = onnxruntime.InferenceSession(str(network), providers=["CPUExecutionProvider"])
        except Exception as error:  # neither library has a narrower class
            raise InputError(f"{tokenizer.parent}: not a usable ONNX model ({error}).") from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(WINDOW_TOKENS)

    def encode(self, text: str) -> NDArray[np.float32]:
        """The mean vector of all the text's tokens, read one window at a time."""
        first = self._tokenizer.encode(text)
        vectors = [self._token_vectors(window.ids) for window in (first, *first.overflowing)]
        return np.asarray(np.concatenate(vectors).mean(axis=0), dtype=np.float32)

    def _token_vectors(self, tokens: list[int]) -> NDArray[np.float32]:
        ids = np.array([tokens], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        return np.asarray(self._session.run(None, inputs)[0][0])


@functools.lru_cache(maxsize=1024)  # a library of examples is embedded for every request
def _vector(source: str, text: str) -> NDArray[np.float32]:
    return _encoder(source).encode(text)


@functools.lru_cache(maxsize=2)
def _encoder(source: str) -> Encoder:
    if not version_of("onnxruntime"):
        raise missing("ONNX Runtime, which a local embedder needs,", "./shared_llm[embeddings]")
    folder = Path(source).expanduser()
    if not folder.is_dir():
        name, advice = f"local/{source}", "name a folder that holds the model"
        return Encoder(hub_file(name, "onnx/model.onnx", advice), hub_file(name, "tokenizer.json", advice))
    networks = [path for path in (folder / "onnx/model.onnx", folder / "model.onnx") if path.is_file()]
    if not networks or not (folder / "tokenizer.json").is_file():
        raise InputError(f"{folder}: must hold tokenizer.json, and model.onnx or onnx/model.onnx.")
    return Encoder(networks[0], folder / "tokenizer.json")
