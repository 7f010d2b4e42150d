"""A case as its files give it, before it is checked. Every reader makes one, and every writer takes one."""

import datetime
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tercet_core import InputError
from tercet_dispatch.case.cells import Row, Unreadable, plain_name, tidy
from tercet_dispatch.case.feeder import Line, Owner
from tercet_dispatch.case.layout import (
    FLAG_COLUMNS,
    REQUIRED_TABLES,
    TABLES,
    TEXT_COLUMNS,
    USUAL_DEVICE_COLUMNS,
)
from tercet_dispatch.case.table import Table
from tercet_dispatch.devices.device import MOST_CO2
from tercet_dispatch.network import Circuit
from tercet_dispatch.tiers import read_tiers

FORMAT: Final = 3
PRICE_PER_KWH = "price_per_kwh"
OF_THE_NETWORK = ("base_kv", "slack_bus", "slack_voltage", "origin")

Grid = list[list[str | float]]


class Settings(BaseModel):
    """The contents of `case.toml`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    format: Literal[1, 2, 3]
    name: str
    network: str | None = None  # a file that stands in for the network's tables, and for `OF_THE_NETWORK`
    base_kv: float = Field(gt=0, le=1200)
    slack_bus: str
    slack_voltage: float = Field(ge=0.5, le=1.5)
    voltage_min: float = Field(default=0.95, ge=0.5, le=1.5)
    voltage_max: float = Field(default=1.05, ge=0.5, le=1.5)
    demand_charge: float | None = Field(default=None, ge=0, le=1e12)
    peak_so_far_kw: float | None = Field(default=None, ge=0, le=1e12)
    co2_kg_per_kwh: float | None = Field(default=None, ge=0, le=MOST_CO2)
    import_min_kw: float | None = Field(default=None, ge=-1e12, le=1e12)
    import_max_kw: float | None = Field(default=None, ge=-1e12, le=1e12)
    import_min_kvar: float | None = Field(default=None, ge=-1e12, le=1e12)
    import_max_kvar: float | None = Field(default=None, ge=-1e12, le=1e12)
    import_cost_per_kw2h: float | None = Field(default=None, ge=0, le=1e12)
    import_cost_tiers: str | None = None
    fixed_cost_per_h: float | None = Field(default=None, ge=-1e12, le=1e12)
    currency: str | None = Field(default=None, max_length=12)
    origin: Literal["pandapower"] | None = None  # then runs write their schedule for it too

    @field_validator("slack_bus")
    @classmethod
    def _as_in_a_table(cls, text: str) -> str:
        return plain_name(tidy(text))

    @model_validator(mode="after")
    def _limits_are_in_order(self) -> Self:
        for pair in ("voltage_{}", "import_{}_kw", "import_{}_kvar"):
            low, high = (getattr(self, pair.format(side)) for side in ("min", "max"))
            if low is not None and high is not None and low > high:
                raise ValueError(f"{pair.format('min')} {low} is above {pair.format('max')} {high}")
        read_tiers(self.import_cost_tiers, 0, "import_cost_tiers")
        return self


class Dated(BaseModel):
    """A day of a network's own profiles, as an argument or the setting beside `network` gives it."""

    date: datetime.date


@dataclass(frozen=True)
class Phased:
    """An unbalanced network, as its engine has read it. Lines join buses, and go by their labels."""

    circuit: Circuit
    lines: tuple[Line, ...]  # those that are closed
    open_lines: tuple[Line, ...]
    bus_kv: dict[str, float]  # line to line, by node
    coordinates: dict[str, tuple[float, float]]  # by bus
    distance_km: dict[str, float]


@dataclass(frozen=True)
class Draft:
    path: Path
    settings: Settings
    settings_place: str
    tables: dict[str, Table]
    to_join: str = "Add or close a line"
    notices: list[str] = field(default_factory=list)
    phased: Phased | None = None  # in place of the tables of buses, lines, transformers and loads
    owner: Owner | None = None
    unless: dict[str, set[str]] = field(default_factory=dict)  # the settings or tables that void a notice
    prices: dict[str, float] = field(default_factory=dict)  # by column, where a file has them but no profiles
    calendar: Callable[[datetime.date], Table] | None = None  # the profiles of any day in the network's file

    def on(self, day: datetime.date) -> "Draft":
        if self.calendar is None:
            raise InputError(
                f"{self.path}: a date chooses a day of a pandapower network's own profiles, and this case "
                "follows none. Leave the date out."
            )
        return replace(self, tables=self.tables | {"profiles": self.calendar(day)})

    def rows(self, table: str) -> list[Row]:
        return self.tables[table].rows if table in self.tables else []

    def title(self, table: str) -> str:
        """What a message calls the table: `buses.csv`, or `the buses`."""
        place = self.tables[table].place
        return Path(place).name if place.endswith(".csv") else f"the {table}"

    @property
    def states_price_unit(self) -> bool:
        return "_per_" in self.tables["profiles"].headings.get("price", "")

    @property
    def price_heading(self) -> dict[str, str]:
        """For a table that is made with the file's own prices, whose unit is beyond doubt."""
        return {"price": PRICE_PER_KWH} if self.prices else {}

    def kept_in(self, folder: Path) -> "Draft":
        """As it is saved there. No table can hold an unbalanced network, so that stays in its own file."""
        file = self.settings.network or self.path
        network = (
            Path(os.path.relpath(Path(file).resolve(), folder.resolve())).as_posix() if self.phased else None
        )
        return replace(self, settings=self.settings.model_copy(update={"network": network}))

    @property
    def required_tables(self) -> tuple[str, ...]:
        return REQUIRED_TABLES[2:] if self.settings.network else REQUIRED_TABLES

    def stored_settings(self) -> dict[str, Any]:
        """Always in the newest format, so that an older Tercet refuses the tables that it would pass over."""
        elsewhere = {*OF_THE_NETWORK} if self.settings.network else None
        return self.settings.model_dump(exclude_none=True, exclude=elsewhere) | {"format": FORMAT}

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
