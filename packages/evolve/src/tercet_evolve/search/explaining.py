"""Why the winner wins: each of its changes is undone in turn, and what is left trains on the fresh seeds."""

from collections.abc import Callable, Sequence
from itertools import islice

from tercet_evolve.evidence import Worth, worth
from tercet_evolve.program.changes import Change, changes
from tercet_evolve.program.source import fingerprint, problem_in, settings_in, with_settings
from tercet_evolve.trial.records import Score

Check = Callable[[str], Score]
Prove = Callable[[Sequence[tuple[str, str]]], list[list[Score]]]  # programs with their names


def explain(
    baseline: str, winner: str, fresh: Sequence[Score], most: int, check: Check, prove: Prove
) -> list[Worth]:
    """The most valuable first. A change that cannot be undone alone counts only in the whole network's."""
    seen = {fingerprint(with_settings(source, settings_in(source))) for source in (baseline, winner)}

    def can_be_tried(change: Change) -> bool:
        if problem_in(change.undone, "network") or fingerprint(change.undone) in seen:
            return False
        seen.add(fingerprint(change.undone))
        return check(change.undone).status == "ok"

    tried = [*islice(filter(can_be_tried, changes(baseline, winner)), most)]
    scores = prove([(f"undoing {number}", change.undone) for number, change in enumerate(tried, start=1)])
    worths = [worth(change.what, fresh, without) for change, without in zip(tried, scores, strict=True)]
    return sorted(worths, key=lambda own: -own.gain.value if own.gain else 0)
