"""Count the offline reader's right readings, refusals and misreadings on `datasets/requests`."""

from collections import Counter
from pathlib import Path

from tercet_core.files import read_json_lines
from tercet_dispatch.case import BUNDLED, load_case
from tercet_dispatch.request import RefusalError, read_by_rules
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.spec import parse_spec, pose

REQUESTS = Path(__file__).parents[1] / "datasets" / "requests"
OUTCOMES = ("read right", "refused though answerable", "rightly refused", "misread")


def outcomes(path: Path) -> list[tuple[str, str]]:
    """Each request with its outcome."""
    cases = {name: load_case(name) for name in BUNDLED} | {"harbour": load_case(REQUESTS / "harbour")}
    found = []
    for _, entry in read_json_lines(path):
        case, meant = cases[entry["case"]], entry["spec"]
        try:
            spec = read_by_rules(entry["request"], case).spec
        except RefusalError:
            outcome = "refused though answerable" if meant else "rightly refused"
        else:
            is_right = meant and same_meaning(pose(case, spec), pose(case, parse_spec(meant)))
            outcome = "read right" if is_right else "misread"
        found.append((entry["request"], outcome))
    return found


if __name__ == "__main__":
    print(f"| set | {' | '.join(OUTCOMES)} |\n|{' --- |' * (1 + len(OUTCOMES))}")
    for path in sorted(REQUESTS.glob("*.jsonl")):
        counts = Counter(outcome for _, outcome in outcomes(path))
        print(f"| {path.stem} | {' | '.join(str(counts[outcome]) for outcome in OUTCOMES)} |")
