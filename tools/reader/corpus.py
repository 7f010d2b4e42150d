"""The labelled requests in `datasets/requests`, and the feeders that they are about."""

import gzip
import json
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from tercet_dispatch.case import BUNDLED, Case, load_case
from tercet_dispatch.language.grammar import read_sentences
from tercet_dispatch.spec.printing import sentences

REQUESTS = Path(__file__).parents[2] / "datasets" / "requests"
IN_PLAIN_WORDS_TOO = 16  # one request in so many, since users edit plain sentences freely

Entry = dict[str, Any]


@cache
def feeder(name: str) -> Case:
    return load_case(name if name in BUNDLED else REQUESTS / name)


def entries(path: Path) -> list[Entry]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def wordings() -> Iterator[Entry]:
    for case, tables in tomllib.loads((REQUESTS / "wordings.toml").read_text(encoding="utf-8")).items():
        for meaning, requests in tables.get("read", {}).items():
            spec = read_sentences(meaning).to_json()
            yield from ({"case": case, "request": request, "spec": spec} for request in requests)
        for request, meanings in tables.get("ask", {}).items():
            readings = [read_sentences(meaning).to_json() for meaning in meanings]
            yield {"case": case, "request": request, "spec": None, "readings": readings}
        yield from ({"case": case, "request": request, "spec": None} for request in tables.get("unread", ()))


def varied(entry: Entry) -> Iterator[Entry]:
    """A wording alone, and as it stands in a longer request."""
    yield from (entry, entry)
    specs = [entry["spec"]] if entry["spec"] else entry.get("readings", ())
    if all(spec["objective"] == "cost" for spec in specs):
        for frame in ("Minimise cost. {}", "Least cost, {}"):
            yield entry | {"request": frame.format(entry["request"])}


def in_plain_words(written: list[Entry]) -> Iterator[Entry]:
    for entry in [entry for entry in written if entry["spec"]][::IN_PLAIN_WORDS_TOO]:
        yield entry | {"request": " ".join(sentences(entry["spec"], feeder(entry["case"])))}


def for_training() -> list[Entry]:
    written = entries(REQUESTS / "train.jsonl.gz")
    return [*written, *in_plain_words(written), *(each for entry in wordings() for each in varied(entry))]
