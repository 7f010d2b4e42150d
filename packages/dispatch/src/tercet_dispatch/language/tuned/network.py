"""The tuned network: it reads a request once, and scores every mark that an option can carry."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tercet_core.files import check_format
from tercet_dispatch.case import Case
from tercet_dispatch.language.tuned.anchors import Anchor, Chart
from tercet_dispatch.language.tuned.options import HERE, LINKS, Mark
from tercet_dispatch.language.tuned.subjects import role
from tercet_dispatch.language.words.scanner import VOCABULARY, Token

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import BertWordPieceTokenizer

FOLDER = VOCABULARY.parent
FORMAT = 1
MOST_PIECES, MOST_PIECES_A_TOKEN = 512, 10
NEAR = (1, 2, 3, 5, 8, 13, 21)  # steps of distance, in tokens
GAPS = 3 * (2 * len(NEAR) + 1)
START, END = 101, 102  # BERT's own pieces


class Inputs(NamedTuple):
    pieces: NDArray[np.int64]
    kinds: NDArray[np.int64]  # of each piece: what our own tokens know of it
    pool: NDArray[np.float32]  # rows × pieces: each row is the mean of its pieces
    gaps: NDArray[np.int64]  # rows × rows


def kind_of(word: Token, case: Case) -> str:
    if word.amount:
        return f"amount {word.amount.unit}"
    if word.time:
        return f"time {'range' if word.time.shape == 'days' else word.time.shape}"
    if not word.name:
        return min(word.meaning, default="word")  # type: ignore[type-var, return-value]
    first, form = word.name.words[0], word.name.form
    if devices := case.devices_called(first) if word.name.kind == "device" else ():
        return f"{role(devices[0])} {form}{' of several' * (len(devices) > 1)}"
    is_open = any(line.name == first for line in case.open_lines)
    return (
        "source"
        if case.slack_bus.startswith(first) and first in (case.slack_bus, case.slack_bus.split(".")[0])
        else f"{'open ' * is_open}{word.name.kind}"
    )


def inputs(
    texts: Sequence[str], kinds: Sequence[int], clauses: Sequence[range], sentences: Sequence[int]
) -> Inputs:
    """`sentences` numbers the sentence of each token."""
    cut = [_pieces(text) for text in texts]
    owner = np.array([-1, *(n for n, some in enumerate(cut) for _ in some), -1])
    first, last = np.array([*((n, n) for n in range(len(texts))), *((c[0], c[-1]) for c in clauses)]).T
    pool = (first[:, None] <= owner) & (owner <= last[:, None])
    ahead = np.maximum(first - last[:, None], 0) - np.maximum(first[:, None] - last, 0)
    clause = np.array([n for n, span in enumerate(clauses) for _ in span])[first]
    sentence = np.array(sentences)[first]
    apart = (clause != clause[:, None]).astype(int) + (sentence != sentence[:, None])
    steps = np.sign(ahead) * np.searchsorted(NEAR, np.abs(ahead), side="right") + len(NEAR)
    return Inputs(
        np.array([START, *(piece for some in cut for piece in some), END]),
        np.array([*kinds, 0])[owner],
        (pool / pool.sum(axis=1, keepdims=True)).astype(np.float32),
        3 * steps + apart,
    )


def length(words: Sequence[Token]) -> int:
    return sum(len(_pieces(word.text)) for word in words) + 2


class Scores(NamedTuple):
    tags: dict[str, int]
    of_tags: list[list[float]]  # by row
    of_links: list[list[list[float]]]  # by link, row and other row

    def chances(self, anchor: Anchor, options: Sequence[Sequence[Mark]]) -> NDArray[np.float64]:
        scores = np.array([sum(self._of(anchor.row, *mark) for mark in marks) for marks in options])
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())

    def _of(self, here: int, row: int, tag: str, other: int | None = None) -> float:
        row = here if row == HERE else row
        if other is not None:
            return self.of_links[LINKS.index(tag)][row][other]
        return self.of_tags[row][self.tags[tag]] if tag in self.tags else -30.0  # no example had it


def score(chart: Chart) -> Scores:
    session, tags, kinds = _loaded(FOLDER)
    known = [kinds.get(kind_of(word, chart.case), 0) for word in chart.words]
    given = inputs([word.text for word in chart.words], known, chart.clauses, chart.sentences)
    of_tags, of_links = session.run(None, {name: array[None] for name, array in given._asdict().items()})
    return Scores(tags, of_tags[0].tolist(), of_links[0].tolist())


@cache
def _loaded(folder: Path) -> tuple["InferenceSession", dict[str, int], dict[str, int]]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    card = json.loads((folder / "card.json").read_text(encoding="utf-8"))
    check_format(card, FORMAT, str(folder / "card.json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        folder / "network.onnx", options, providers=["CPUExecutionProvider"]
    )
    return session, *({name: n for n, name in enumerate(card[key])} for key in ("tags", "kinds"))  # type: ignore[return-value]


@cache
def _tokenizer() -> "BertWordPieceTokenizer":
    from tokenizers import BertWordPieceTokenizer

    return BertWordPieceTokenizer(str(VOCABULARY))


@cache
def _pieces(text: str) -> list[int]:
    """A new line, which the tokenizer would drop, is a pilcrow."""
    ids: list[int] = _tokenizer().encode(text.replace("\n", "¶"), add_special_tokens=False).ids
    return ids[:MOST_PIECES_A_TOKEN] or [100]
