"""The engine itself, with its own switches off."""

import json
import sys
from typing import Any

from tercet_dispatch.opendss.protocol import Properties

# pandas is optional to the engine, and would be most of its start-up.
_hidden = sys.modules.setdefault("pandas", None) is None  # type: ignore[arg-type]
try:
    from opendssdirect import DSSException
    from opendssdirect.enums import DSSJSONFlags, YMatrixModes
    from opendssdirect.OpenDSSDirect import OpenDSSDirect
finally:
    if _hidden:
        del sys.modules["pandas"]

__all__ = [
    "UNSETTLED",
    "DSSException",
    "Refusal",
    "dss",
    "enabled",
    "numbers",
    "properties",
    "rebuild",
    "run",
]

UNSETTLED = 485  # the number of the error "Max Control Iterations Exceeded"

dss: Any = OpenDSSDirect(prefer_lists=False)
for switch in (dss.Basic.AllowDOScmd, dss.Basic.AllowEditor, dss.Basic.AllowForms, dss.Basic.AllowChangeDir):
    switch(False)


class Refusal(Exception):
    """Its text is for the user, and begins with the place."""


def run(*commands: str) -> None:
    for command in commands:
        dss.Text.Command(command)


def rebuild() -> None:
    """Work out every primitive admittance afresh, and solve nothing."""
    dss.Solution.BuildYMatrix(YMatrixModes.WholeMatrix, True)


def enabled(kind: str) -> list[Properties]:
    """Not for capacitors: DSS C-API 0.14.5 fills their `cmatrix` from stray memory, at times with no JSON."""
    dss.Basic.SetActiveClass(kind)
    flags = DSSJSONFlags.Full | DSSJSONFlags.LowercaseKeys | DSSJSONFlags.EnumAsInt
    every = json.loads(dss.ActiveClass.ToJSON(flags)) if dss.ActiveClass.Count() else []
    return [each | {"name": f"{kind}.{each['Name']}"} for each in every if each["enabled"]]


def properties(name: str, *wanted: str) -> list[str]:
    dss.Circuit.SetActiveElement(name)
    return [dss.Properties.Value(each) for each in wanted]


def numbers(name: str, array: str) -> list[float]:
    return [*map(float, properties(name, array)[0].strip("[] ").replace(",", " ").split())]
