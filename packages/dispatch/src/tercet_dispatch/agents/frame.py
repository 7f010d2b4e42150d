"""The names that `request(m)` may use, taken from the model's quantities, and what it makes of them."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tercet_dispatch.arrays import Series
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.additions import OF_CONTROLS, Additions, Key, Unknowns
from tercet_dispatch.spec.quantities import QUANTITIES, SUBSTATION
from tercet_dispatch.verify import Operation
from tercet_dispatch.verify.additions import series_values

OF_DEVICES = [name for name, quantity in QUANTITIES.items() if quantity.of == "device"]
OF_FEEDER = ("import_kw", "import_kvar", "loss_kw")
SHORT = {"charge_kw": "ch", "discharge_kw": "dis", "import_kw": "imp", "import_kvar": "imp_q"}
SHORT |= {"voltage": "v", "current_a": "i2"}
MOST_SQUARED_TERMS = 10**6  # these are solved outside the sandbox and its limits
MOST_BINARIES = 2000

_Number = Annotated[float, Field(gt=-1e15, lt=1e15)]


class _Terms(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    constant: _Number
    linear: list[tuple[NonNegativeInt, _Number]]
    products: list[tuple[NonNegativeInt, NonNegativeInt, _Number]]
    low: _Number | None = None
    high: _Number | None = None
    line: int = 0


class Written(BaseModel):
    """What `guest.py` wrote down."""

    model_config = ConfigDict(allow_inf_nan=False)

    unknowns: list[tuple[_Number | None, _Number | None, _Number, bool]]
    rows: list[_Terms]
    goal: _Terms | None


@dataclass(frozen=True)
class Frame:
    compiled: Operation  # for the spec's part of the request

    @cached_property
    def series(self) -> list[Key]:
        problem = self.compiled.problem
        return [
            *(
                (name, device.name)
                for device in problem.case.devices
                for name in OF_DEVICES
                if device.has(name)
            ),
            *((name, control.name) for control in problem.controls for name in OF_CONTROLS),
            *((name, place) for name in ("voltage", "current_a") for place in problem.places(name)),
            *((name, SUBSTATION) for name in OF_FEEDER),
            *((name, "") for name in ("cost", "emissions") if name in self.compiled.objectives),
        ]

    def files(self, code: str, **more: Any) -> dict[str, str]:
        """For the sandbox."""
        frame = _data(self.compiled.problem) | more
        frame["series"] = [(_attribute(quantity), name) for quantity, name in self.series]
        frame["tables"] = [*map(_attribute, (*OF_DEVICES, *OF_CONTROLS, "voltage", "current_a"))]
        guest = Path(__file__).with_name("guest.py").read_text(encoding="utf-8")
        return {"main.py": guest, "request.py": code, "frame.json": json.dumps(frame)}

    def values(self, operation: Operation) -> list[float]:
        """Of every variable that the code has seen or made."""
        known = (series_values(operation, *key) for key in self.series)
        return [*map(float, np.concatenate([*known, operation.schedule.added]))]

    def additions(self, written: Written) -> Additions:
        """Raises `ValueError` for what no model can hold."""
        steps, count = self.compiled.problem.steps, len(written.unknowns)
        rows = [written.goal or _Terms(constant=0, linear=[], products=[]), *written.rows]
        if sum(is_binary for *_, is_binary in written.unknowns) > MOST_BINARIES:
            raise ValueError(f"it has over {MOST_BINARIES:,} binary variables")
        known, width = len(self.series) * steps, len(self.series) * steps + count
        linear = _matrix([(n, *term) for n, row in enumerate(rows) for term in row.linear], len(rows), width)
        squares = [*_squares(rows)]
        weights = _matrix([(n, k, by) for k, (n, by, _) in enumerate(squares)], len(rows), len(squares))
        roots = _matrix(
            [(k, *term) for k, each in enumerate(squares) for term in each[2]], len(squares), width
        )
        used = np.unique(np.concatenate([linear.indices, roots.indices]))
        named = np.unique(used[used < known] // steps)
        kept = np.append((named[:, None] * steps + np.arange(steps)), np.arange(known, width))
        low, high, start, is_binary = np.array(written.unknowns, dtype=float).reshape(-1, 4).T
        bounds = np.array([[row.low, row.high, row.constant] for row in rows], dtype=float)
        return Additions(
            series=tuple(self.series[number] for number in named),
            unknowns=Unknowns(_or(low, -np.inf), _or(high, np.inf), start, is_binary > 0),
            linear=linear[:, kept],
            weights=weights,
            roots=roots[:, kept],
            low=_or(bounds[:, 0] - bounds[:, 2], -np.inf),
            high=_or(bounds[:, 1] - bounds[:, 2], np.inf),
            statement=np.append(0, np.unique([row.line for row in rows[1:]], return_inverse=True)[1]),
            constant=written.goal.constant if written.goal else None,
        )


def _attribute(quantity: str) -> str:
    return SHORT.get(quantity, quantity.partition("_k")[0])


def _data(problem: Problem) -> dict[str, Any]:
    return {
        "times": problem.times,
        "day": problem.day.tolist(),
        "dt": problem.hours,
        "price": problem.profile("price").tolist(),
        "export_price": problem.export_price.tolist(),
        "load": (problem.total_load_kw / 1000).tolist(),
        "devices": {device.name: device.model_dump(mode="json") for device in problem.available},
        "controls": {control.name: asdict(control) for control in problem.controls},
    }


def _or(bounds: Series, far: float) -> Series:
    return np.where(np.isnan(bounds), far, bounds)


def _matrix(entries: list[Any], height: int, width: int) -> sparse.csr_array:
    rows, columns, values = np.array(entries, dtype=float).reshape(-1, 3).T
    if (columns >= width).any():
        raise ValueError("it uses a variable that is not of this model")
    matrix = sparse.csr_array((values, (rows.astype(int), columns.astype(int))), (height, width))
    matrix.eliminate_zeros()
    return matrix


def _squares(rows: list[_Terms]) -> Iterator[tuple[int, float, list[tuple[int, float]]]]:
    """Each row's products as weighted squares, by the eigenvectors of each group that they join."""
    terms = 0
    for number, products in ((number, row.products) for number, row in enumerate(rows) if row.products):
        variables, places = np.unique([pair[:2] for pair in products], return_inverse=True)
        half = sparse.csr_array(
            ([by / 2 for *_, by in products], places.reshape(-1, 2).T), (len(variables),) * 2
        )
        count, labels = connected_components(whole := half + half.T)
        for group in (np.flatnonzero(labels == label) for label in range(count)):
            if (terms := terms + len(group) ** 2) > MOST_SQUARED_TERMS:
                raise ValueError(
                    "its products join too many variables. Give each sum that is squared a variable"
                )
            weights, vectors = np.linalg.eigh(whole[group][:, group].toarray())
            for k in np.flatnonzero(abs(weights) > 1e-12 * abs(weights).max()):
                yield number, float(weights[k]), [*zip(variables[group].tolist(), vectors[:, k], strict=True)]
