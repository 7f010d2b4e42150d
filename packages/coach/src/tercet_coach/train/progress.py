"""Everything that a training run has learnt and counted, saved as one file so that a kill loses little."""

import io
from collections import Counter
from dataclasses import astuple, dataclass, field
from typing import Any

import torch

from tercet_coach.agent.replay import Replay
from tercet_coach.agent.sac import Sac
from tercet_coach.grid.overloads import Start
from tercet_coach.store import write_rows
from tercet_coach.tutor.tutor import TutorRecords
from tercet_core import RunFolder
from tercet_core.files import check_zip, reading_back, require_format

FORMAT = 1
CHECKPOINT = "checkpoint.pt"


@dataclass
class Progress:
    sac: Sac
    replay: Replay = field(default_factory=Replay)
    records: TutorRecords = field(default_factory=TutorRecords)
    starts: list[Start] = field(default_factory=list)
    episodes: list[dict[str, Any]] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)  # of each decision, never adjusted
    curve: list[dict[str, Any]] = field(default_factory=list)  # a point for each check
    environment_steps: int = 0
    failed_trials: int = 0  # each is a decision, and an episode that `episodes` leaves out

    @property
    def samples(self) -> int:
        return len(self.rewards)

    def save(self, folder: RunFolder) -> None:
        stored = {
            "format": FORMAT,
            "sac": self.sac.state_dict(),
            "replay": self.replay.state_dict(),
            "notebook": (dict(self.records.counts), self.records.corrections, self.records.adjustments),
            "questions": self.records.questions,
            "curve": self.curve,
            "failed_trials": self.failed_trials,
            "starts": [astuple(start) for start in self.starts],
            "history": (self.episodes, self.rewards, self.environment_steps),
        }
        torch.save(stored, file := io.BytesIO())
        folder.write(CHECKPOINT, file.getvalue())
        write_rows(folder, "corrections.jsonl", self.records.corrections)
        write_rows(folder, "adjustments.jsonl", self.records.adjustments)

    def restore(self, folder: RunFolder) -> None:
        path = folder.path / CHECKPOINT
        if not path.exists():
            return
        with reading_back(path, "Delete it to train again from the start."):
            check_zip(path)
            stored = torch.load(path, weights_only=True)
            require_format(stored, FORMAT, path)
            self.sac.load_state_dict(stored["sac"])
            self.replay.load_state_dict(stored["replay"])
            counts, corrections, adjustments = stored["notebook"]
            self.records = TutorRecords(
                Counter(counts), corrections, adjustments, stored.get("questions", [])
            )
            self.curve, self.failed_trials = stored.get("curve", []), stored.get("failed_trials", 0)
            self.starts = [Start(*start) for start in stored["starts"]]
            self.episodes, self.rewards, self.environment_steps = stored["history"]
