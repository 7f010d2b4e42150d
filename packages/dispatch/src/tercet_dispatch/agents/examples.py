"""Few-shot examples for the Code Programmer, and their retrieval by the cosine similarity of embeddings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tercet_core import InputError
from tercet_core.files import read_text
from tercet_llm import code_block

Embed = Callable[[Sequence[str]], NDArray[np.float32]]

LIBRARY = Path(__file__).with_name("library")
SHOWN = 4
FIXED = ("least-cost", "least-losses", "voltage-band", "import-cap")
MAX_EXAMPLE_BYTES = 2**17


@dataclass(frozen=True)
class Example:
    name: str
    request: str
    mathematics: str
    code: str


def load_examples(own_folder: Path | None = None) -> list[Example]:
    """The built-in examples and the user's, which replace any of the same name."""
    own = sorted(own_folder.glob("*.md")) if own_folder else []
    if own_folder and not own:
        raise InputError(f"{own_folder}: holds no examples (files that end in .md).")
    paths = {path.stem: path for path in (*sorted(LIBRARY.glob("*.md")), *own)}
    return [_read_example(path) for path in paths.values()]


def fixed(library: list[Example]) -> list[Example]:
    return [example for example in library if example.name in FIXED]


def retrieve(library: list[Example], queries: Sequence[str], embed: Embed) -> list[Example]:
    """Each query's nearest example, then each one's second nearest, until there are enough."""
    vectors = embed([*queries, *(example.mathematics for example in library)])
    similarity = vectors[: len(queries)] @ vectors[len(queries) :].T
    by_rank = np.argsort(-similarity, axis=1, kind="stable").T.ravel()
    return [library[index] for index in dict.fromkeys(by_rank.tolist())][
        : max(SHOWN, min(len(queries), 2 * SHOWN))
    ]


def _read_example(path: Path) -> Example:
    text = read_text(path, MAX_EXAMPLE_BYTES)
    parts = re.split(r"(?im)^#+ *(request|mathematics|code):? *$", text)
    sections = {name.lower(): body.strip() for name, body in zip(parts[1::2], parts[2::2], strict=True)}
    for name in ("request", "mathematics", "code"):
        if not sections.get(name):
            raise InputError(f'{path}: has no section "# {name.capitalize()}", or it is empty.')
    if (code := code_block(sections["code"])) is None:
        raise InputError(f'{path}: the section "# Code" holds no ```python block.')
    return Example(path.stem, sections["request"], sections["mathematics"], code)
