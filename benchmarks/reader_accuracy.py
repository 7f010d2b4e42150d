"""Count each reader's right readings, refusals and misreadings on `datasets/requests`. Prints no request."""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from tercet_core import TercetError
from tercet_core.files import read_json_lines
from tercet_dispatch.case import BUNDLED, Case, load_case
from tercet_dispatch.request import Reading, RefusalError, extract, read_by_rules, read_offline
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.spec import parse_spec, pose
from tercet_llm import BadReplyError, Client, ModelOptions

REQUESTS = Path(__file__).parents[1] / "datasets" / "requests"
OUTCOMES = ("read right", "refused though answerable", "rightly refused", "misread")

Reader = Callable[[str, Case], Reading]
OFFLINE: dict[str, Reader] = {
    "rules": read_by_rules,
    "tuned": partial(read_offline, reader="tuned"),
    "auto": read_offline,
}


def timed_outcomes(path: Path, reader: Reader, every: int = 1) -> Iterator[tuple[str, str, float]]:
    """Each request with its outcome and the CPU seconds that it took."""
    cases = {name: load_case(name) for name in BUNDLED} | {"harbour": load_case(REQUESTS / "harbour")}
    entries = [entry for _, entry in read_json_lines(path)][every - 1 :: every]
    for entry in sorted(entries, key=lambda entry: entry["case"]):  # a local model reuses a case's prompt
        case, meant, started = cases[entry["case"]], entry["spec"], time.process_time()
        try:
            reading: Reading | None = reader(entry["request"], case)
        except (RefusalError, BadReplyError):
            reading = None
        seconds = time.process_time() - started
        if reading is None or not reading.is_whole:
            outcome = "refused though answerable" if meant else "rightly refused"
        else:
            is_right = meant and same_meaning(pose(case, reading.spec), pose(case, parse_spec(meant)))
            outcome = "read right" if is_right else "misread"
        yield entry["request"], outcome, seconds


def outcomes(path: Path, reader: Reader = read_by_rules) -> list[tuple[str, str]]:
    return [(request, outcome) for request, outcome, _ in timed_outcomes(path, reader)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["test", "dev-held"])
    parser.add_argument("--readers", nargs="*", choices=OFFLINE, default=list(OFFLINE))
    parser.add_argument("--model", help="also score this model as the Information Extractor")
    parser.add_argument("--max-tokens", type=int, default=200)
    parser.add_argument("--every", type=int, default=1, help="score only every nth request")
    arguments = parser.parse_args()
    readers = {name: OFFLINE[name] for name in arguments.readers}
    if arguments.model:
        client = Client(ModelOptions(model=arguments.model, max_tokens=arguments.max_tokens))
        readers[arguments.model] = partial(extract, client=client)

    print(f"| set | reader | {' | '.join(OUTCOMES)} | median CPU ms |\n|{' --- |' * (3 + len(OUTCOMES))}")
    for name in arguments.sets:
        for label, reader in readers.items():
            found = list(timed_outcomes(REQUESTS / f"{name}.jsonl", reader, arguments.every))
            counts = Counter(outcome for _, outcome, _ in found)
            cells = [name, label, *(counts[outcome] for outcome in OUTCOMES)]
            print(
                f"| {' | '.join(map(str, cells))} | {1000 * median(s for *_, s in found):,.0f} |", flush=True
            )


if __name__ == "__main__":
    try:
        main()
    except TercetError as error:
        raise SystemExit(str(error)) from None
