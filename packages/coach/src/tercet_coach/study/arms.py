"""The arms of a study. Each is a training or an evaluation, with a few of the study's settings changed."""

from dataclasses import dataclass
from typing import Any, Literal

ArmName = Literal[
    "backbone", "random", "rule", "screen", "menu", "llm", "llm4teach",
    "coevolve", "frozen",
    "no-actor", "no-critic", "one-round", "no-validation",
    "llm-alone", "do-nothing", "reconnect", "greedy", "shortlist",
]  # fmt: skip


@dataclass(frozen=True)
class Arm:
    about: str  # for a report's reader
    changes: dict[str, Any]

    @property
    def trains(self) -> bool:
        return "agent" not in self.changes

    @property
    def tunes(self) -> bool:
        return "coevolve" in self.changes

    @property
    def needs_model(self) -> bool:
        return "llm" in (self.changes.get("proposer"), self.changes.get("agent"))


ARMS: dict[ArmName, Arm] = {
    "backbone": Arm("no tutor", {"proposer": "none"}),
    "random": Arm("tutored by random splits", {"proposer": "random", "form": None}),
    "rule": Arm("tutored by splits at the most loaded line", {"proposer": "rule"}),
    "screen": Arm("tutored by screening's best moves", {"proposer": "screen"}),
    "menu": Arm("tutored by random picks from the model's menu", {"proposer": "random", "form": "choice"}),
    "llm": Arm("tutored by the model", {"proposer": "llm"}),
    "llm4teach": Arm(
        "pulled toward the model's moves, which are not simulated",
        {"proposer": "llm", "guidance": "kl", "critic": False},
    ),
    "coevolve": Arm(
        "the model is fine-tuned as it coaches", {"proposer": "llm", "coevolve": True, "form": "choice"}
    ),
    "frozen": Arm(
        "as coevolve, with no fine-tuning",
        {"proposer": "llm", "coevolve": True, "form": "choice", "tuning_rounds": 0},
    ),
    # These four switch a part of the default tutor off: the model if one is set, and otherwise screening.
    "no-actor": Arm("no move is rewritten", {"actor": False}),
    "no-critic": Arm("no reward is adjusted", {"critic": False}),
    "one-round": Arm("the tutor has one try", {"rounds": 1}),
    "no-validation": Arm("proposals are kept even if they are worse", {"validation": False}),
    "llm-alone": Arm("the model acts, with no agent", {"agent": "llm"}),
    "do-nothing": Arm("never acts", {"agent": "do-nothing"}),
    "reconnect": Arm("only reconnects lines", {"agent": "reconnect"}),
    "greedy": Arm("simulates every split of the small substations", {"agent": "greedy"}),
    "shortlist": Arm("follows screening's ranking, with no learning", {"agent": "shortlist"}),
}
