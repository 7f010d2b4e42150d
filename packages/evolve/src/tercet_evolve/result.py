"""What one search found."""

from dataclasses import dataclass

from tercet_evolve.designer.brief import Candidate
from tercet_evolve.evidence import Worth
from tercet_evolve.trial.records import Score


@dataclass(frozen=True)
class SearchResult:
    candidates: list[Candidate]
    best: Candidate
    fresh: list[Score]  # the winner, on seeds that the search never saw
    manual: list[Score]  # the baseline, on the same seeds
    long: list[Score]  # the two again, at several times the steps
    manual_long: list[Score]
    worths: list[Worth]  # of the winner's changes

    @property
    def steps(self) -> int:
        """All that the search took, before the proof."""
        scores = (score for candidate in self.candidates for rung in candidate.rungs for score in rung)
        return sum(score.steps + score.evaluation_steps for score in scores)
