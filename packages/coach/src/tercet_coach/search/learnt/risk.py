"""`risk.json`: all that drills have taught about one grid."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from tercet_coach.grid.wiring import Kind, Wiring
from tercet_coach.search.learnt.attacks import Attacks
from tercet_coach.search.learnt.blackouts import Blackouts
from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import read_json, require_format

FORMAT = 1
FILE = "risk.json"
Setting = list[Annotated[int, Field(ge=-1, le=2)]]


class Risk(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT
    grid: str
    wiring: str
    opponent: str
    drills: NonNegativeInt
    tutor: str | None  # if it gave any of the remedies
    attacks: Attacks
    blackouts: Blackouts
    remedies: dict[NonNegativeInt, list[Setting]]  # for the loss of each line

    @classmethod
    def read(cls, path: Path, wiring: Wiring) -> Self:
        require_format(stored := read_json(path), FORMAT, path)
        risk = validated(cls, stored, path)
        if risk.wiring != wiring.elements_digest:
            raise InputError(
                f"{path}: was learnt on the grid {risk.grid}, and {wiring.name} is wired differently. "
                f"Drill that one: tercet coach drill {wiring.name}"
            )
        if len(risk.attacks.counts) != wiring.n_lines:
            raise InputError(f"{path}, attacks.counts: does not fit its grid. Drill it again.")
        for line, settings in risk.remedies.items():
            if line >= wiring.n_lines or not all(fits(setting, wiring) for setting in settings):
                raise InputError(f"{path}, remedies.{line}: does not fit its grid. Drill it again.")
        return risk


def fits(setting: list[int], wiring: Wiring) -> bool:
    """It has a bus for each element, and opens nothing but lines."""
    opened = (kind for kind, bus in zip(wiring.kind, setting, strict=False) if bus < 0)
    return len(setting) == len(wiring.kind) and all(kind == Kind.LINE for kind in opened)


def file_in(source: str | Path) -> Path | None:
    """`source` may be a drill's folder, or such a file."""
    path = Path(source) / FILE if Path(source).is_dir() else Path(source)
    return path if path.suffix == ".json" and path.is_file() else None
