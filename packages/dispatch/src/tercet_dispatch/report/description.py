"""A case as it is shown before any plan: its figures, its devices as rows to edit, and its forecasts."""

import datetime

from pydantic import BaseModel, Field

from tercet_dispatch.case import Origin
from tercet_dispatch.case.draft import Grid
from tercet_dispatch.case.layout import NOTE, STARTER
from tercet_dispatch.case.storage import checked_case, read_draft
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.report.figures import forecast_figures
from tercet_dispatch.report.view import plots_json
from tercet_dispatch.spec import Spec, pose
from tercet_dispatch.verify import uncontrolled

_PLACE = ("name", "type", "bus")


class Kind(BaseModel):
    noun: str
    usual: list[str] = Field(description="the columns that it needs, and those that it mostly has")
    columns: list[str]


class Description(BaseModel):
    name: str
    buses: int
    base_kv: float
    load_kw: float = Field(description="nominal")
    times: list[str] = Field(description="the start of each step")
    step_minutes: int
    date: datetime.date | None = Field(description="of the first step, if the forecasts name one")
    has_other_days: bool = Field(description="in its network's own profiles")
    made_up: list[str]
    has_made_up_profiles: bool
    notices: list[str]
    devices: list[dict[str, str]] = Field(description="the rows of devices.csv, without their empty cells")
    kinds: dict[str, Kind] = Field(description="by type of device")
    profiles: list[list[str]] = Field(description="the rows of profiles.csv, with the header")
    plots: str = Field(default="", exclude=True)  # as in plots.json, with no control


def describe(source: Origin) -> Description:
    """What a case holds. Raises `InputError` if it could not be planned."""
    case = checked_case(draft := read_draft(source))
    operation = uncontrolled(pose(case, Spec(objective="loss")))
    header, *devices = _as_text(draft.grid("devices"))
    return Description(
        name=case.name,
        buses=len(case.phased.phases if case.phased else case.buses),
        base_kv=case.base_kv,
        load_kw=case.load_kw.sum(),
        times=[*case.times],
        step_minutes=case.step_minutes,
        date=case.first_day,
        has_other_days=case.chosen_date is not None,
        made_up=[*case.caveats],
        has_made_up_profiles=any(
            str(row.cells.get(NOTE, "")).startswith(STARTER) for row in draft.rows("profiles")
        ),
        notices=[*case.notices],
        devices=[{column: cell for column, cell in zip(header, row, strict=True) if cell} for row in devices],
        kinds={name: _kind(kind) for name, kind in KINDS.items()},
        profiles=_as_text(draft.grid("profiles")),
        plots=plots_json(operation, forecast_figures(operation.problem)),
    )


def _as_text(grid: Grid) -> list[list[str]]:
    return [[cell if isinstance(cell, str) else f"{cell + 0.0:.12g}" for cell in row] for row in grid]


def _kind(kind: type[Device]) -> Kind:
    fields = {column: field for column, field in kind.model_fields.items() if column not in _PLACE}
    common = {"q_max_kvar", *["cost_per_kwh"] * ("on" in kind.quantities)}  # or its fuel would be free
    usual = [column for column, field in fields.items() if field.is_required() or column in common]
    return Kind(noun=kind.noun, usual=usual, columns=[*fields, "controllable"])
