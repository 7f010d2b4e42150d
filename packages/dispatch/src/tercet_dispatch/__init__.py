"""A plain-language request becomes a schedule that an AC power flow has checked."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tercet_dispatch.api import compare, loosen, read, replan, revise, run, why
    from tercet_dispatch.case import Case, import_case, load_case
    from tercet_dispatch.case.editing import edit_case
    from tercet_dispatch.comparison import Comparison
    from tercet_dispatch.config import BenchConfig, DispatchConfig
    from tercet_dispatch.controllers import to_pandapower
    from tercet_dispatch.language import Choice, QuestionError, Reading, RefusalError
    from tercet_dispatch.reasons import Answer
    from tercet_dispatch.report.description import describe
    from tercet_dispatch.result import Result
    from tercet_dispatch.spec import Rule, Spec
    from tercet_dispatch.switching import Switching, switch

__all__ = [
    "Answer",
    "BenchConfig",
    "Case",
    "Choice",
    "Comparison",
    "DispatchConfig",
    "QuestionError",
    "Reading",
    "RefusalError",
    "Result",
    "Rule",
    "Spec",
    "Switching",
    "compare",
    "describe",
    "edit_case",
    "import_case",
    "load_case",
    "loosen",
    "read",
    "replan",
    "revise",
    "run",
    "switch",
    "to_pandapower",
    "why",
]

_HOMES = {
    "api": ("compare", "loosen", "read", "replan", "revise", "run", "why"),
    "case": ("Case", "import_case", "load_case"),
    "case.editing": ("edit_case",),
    "comparison": ("Comparison",),
    "config": ("BenchConfig", "DispatchConfig"),
    "controllers": ("to_pandapower",),
    "language": ("Choice", "QuestionError", "Reading", "RefusalError"),
    "reasons": ("Answer",),
    "report.description": ("describe",),
    "result": ("Result",),
    "spec": ("Rule", "Spec"),
    "switching": ("Switching", "switch"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `tercet --help` does not wait for the solver."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
