"""Count a reader's right readings, questions, refusals and misreadings. Prints no request."""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tercet_core import InputError, TercetError
from tercet_dispatch import Case, QuestionError, Reading, RefusalError, load_case
from tercet_dispatch.case import BUNDLED
from tercet_dispatch.language.meaning import same_meaning
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.planning import require_figures
from tercet_dispatch.spec import pose
from tercet_llm import BadReplyError, Client, ModelOptions

REQUESTS = Path(__file__).parents[1] / "datasets" / "requests"
ANSWERABLE = ("right at once", "right after a question", "asked in vain", "refused")
OTHERS = ("rightly asked", "rightly refused")

Reader = Callable[[str, Case], Reading]


class Trial(NamedTuple):
    outcome: str
    is_read: bool
    seconds: float


@cache
def feeder(name: str) -> Case:
    return load_case(name if name in BUNDLED else REQUESTS / name)


def trial(reader: Reader, entry: dict[str, Any]) -> Trial:
    """A question counts only if one of its choices, given back as the request, is read rightly."""
    case, meant = feeder(entry["case"]), [*filter(None, [entry["spec"]]), *entry.get("also", ())]
    reading, choices, started = None, None, time.perf_counter()
    try:
        reading = reader(entry["request"], case)
        require_figures(pose(case, reading.spec))  # as a run does next
    except QuestionError as question:
        choices = question.choices
    except (InputError, BadReplyError):
        reading = None
    seconds = time.perf_counter() - started

    def is_right(found: Reading) -> bool:
        return found.is_whole and any(same_meaning(found.spec.to_json(), spec, case) for spec in meant)

    def answered(request: str) -> bool:
        try:
            return is_right(read_request(request, case))
        except RefusalError:
            return False

    if reading and reading.is_whole:
        outcome = "right at once" if is_right(reading) else "misread"
    elif not entry["spec"]:
        outcome = "rightly asked" if choices else "rightly refused"
    elif choices:
        outcome = "right after a question" if any(answered(c.request) for c in choices) else "asked in vain"
    else:
        outcome = "refused"
    return Trial(outcome, reading is not None, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["test", "test-misleading"])
    parser.add_argument(
        "--model", help="score this model as the Information Extractor, not the offline reader"
    )
    parser.add_argument("--api-base")
    parser.add_argument("--calls", type=Path, help="log the model's calls to this file")
    arguments = parser.parse_args()
    options = ModelOptions(model=arguments.model, api_base=arguments.api_base, timeout_s=3500, concurrency=32)
    reader = partial(read_request, client=Client(options, arguments.calls) if arguments.model else None)

    columns = ["set", "answerable", *ANSWERABLE, "others", *OTHERS, "misread"]
    columns += [] if arguments.model else ["ms, read: median / most", "ms, not read"]
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for name in arguments.sets:
        entries = [*map(json.loads, (REQUESTS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())]
        for case in {entry["case"] for entry in entries}:
            read_request("cheapest plan please", feeder(case))  # loads the reader and the case's names
        with ThreadPoolExecutor(options.concurrency if arguments.model else 1) as pool:
            trials = [*pool.map(partial(trial, reader), entries)]
        counts, answerable = Counter(t.outcome for t in trials), sum(bool(entry["spec"]) for entry in entries)
        cells = [name, answerable, *map(counts.__getitem__, ANSWERABLE), len(entries) - answerable]
        cells += map(counts.__getitem__, (*OTHERS, "misread"))
        for is_read in () if arguments.model else (True, False):
            ms = [1000 * t.seconds for t in trials if t.is_read == is_read]
            cells.append(f"{np.median(ms):.0f} / {max(ms):.0f}")
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except TercetError as error:
        raise SystemExit(str(error)) from None
