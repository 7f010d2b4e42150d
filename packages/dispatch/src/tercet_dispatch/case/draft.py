"""A case as its files give it, before it is checked. Every reader makes one, and every writer takes one."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tercet_core import InputError
from tercet_dispatch.case.cells import Row, Unreadable, plain_name, tidy
from tercet_dispatch.case.layout import FLAG_COLUMNS, TABLES, TEXT_COLUMNS, USUAL_DEVICE_COLUMNS
from tercet_dispatch.case.table import Table
from tercet_dispatch.devices.device import MOST_CO2

FORMAT: Final = 3
PRICE_PER_KWH = "price_per_kwh"

Grid = list[list[str | float]]


class Settings(BaseModel):
    """The contents of `case.toml`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    format: Literal[1, 2, 3]
    name: str
    base_kv: float = Field(gt=0, le=1200)
    slack_bus: str
    slack_voltage: float = Field(ge=0.5, le=1.5)
    voltage_min: float = Field(default=0.95, ge=0.5, le=1.5)
    voltage_max: float = Field(default=1.05, ge=0.5, le=1.5)
    demand_charge: float | None = Field(default=None, ge=0, le=1e12)
    peak_so_far_kw: float | None = Field(default=None, ge=0, le=1e12)
    co2_kg_per_kwh: float | None = Field(default=None, ge=0, le=MOST_CO2)
    currency: str | None = Field(default=None, max_length=12)
    origin: Literal["pandapower"] | None = None  # then runs write their schedule for it too

    @field_validator("slack_bus")
    @classmethod
    def _as_in_a_table(cls, text: str) -> str:
        return plain_name(tidy(text))

    @model_validator(mode="after")
    def _band_is_in_order(self) -> Self:
        if self.voltage_min > self.voltage_max:
            raise ValueError(f"voltage_min {self.voltage_min} is above voltage_max {self.voltage_max}")
        return self


@dataclass(frozen=True)
class Draft:
    path: Path
    settings: Settings
    settings_place: str
    tables: dict[str, Table]
    to_open: str = "set closed=0 on one of these lines"  # how to break a loop, in this file's terms
    to_join: str = "Add or close a line"
    notices: list[str] = field(default_factory=list)

    def rows(self, table: str) -> list[Row]:
        return self.tables[table].rows if table in self.tables else []

    def title(self, table: str) -> str:
        """What a message calls the table: `buses.csv`, or `the buses`."""
        place = self.tables[table].place
        return Path(place).name if place.endswith(".csv") else f"the {table}"

    @property
    def states_price_unit(self) -> bool:
        return "_per_" in self.tables["profiles"].headings.get("price", "")

    def stored_settings(self) -> dict[str, Any]:
        """Always in the newest format, so that an older Tercet refuses the tables that it would pass over."""
        return self.settings.model_dump(exclude_none=True) | {"format": FORMAT}

    def grid(self, table: str, every_column: bool = False) -> Grid:
        """The header and the rows, with numbers as numbers in the columns' own units."""
        layout, rows = TABLES[table], self.rows(table)
        used = dict.fromkeys(column for row in rows for column in row.cells if row.has(column))
        always = (*layout.required, *(USUAL_DEVICE_COLUMNS if table == "devices" else ()))
        known = [*always, *(c for c in layout.columns if c not in always and (every_column or c in used))]
        header = [*known, *(column for column in used if column not in known)]
        headings = [PRICE_PER_KWH if c == "price" and self.states_price_unit else c for c in header]
        return [[*headings], *([_clean(row, column) for column in header] for row in rows)]


def _clean(row: Row, column: str) -> str | float:
    cell = row.cells.get(column, "")
    if cell == "" or isinstance(cell, Unreadable):
        return ""
    if column in FLAG_COLUMNS:
        return float(row.is_set(column))
    if column not in TEXT_COLUMNS:
        with suppress(InputError):  # a cell that the case does not use may hold anything
            return row.value(column)
    return plain_name(cell) if isinstance(cell, str) else row.text(column)
