"""Errors that are meant for a person, and the exit status each ends a command with."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


class TercetError(Exception):
    """Something failed while running. The message says what, and what to do about it."""

    exit_status = 1


class InputError(TercetError):
    """The input is bad or was not understood. The message names the file, the place and the cause."""

    exit_status = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(word.casefold(), names, n=1, cutoff=0.8):
        return f"Did you mean {names[close[0]]!r}?"
    shown = list(names.values())
    return (
        f"Known: {', '.join(shown[:16])}{', …' if len(shown) > 16 else ''}." if shown else "There are none."
    )


def validated(kind: type[Model], value: Any, place: object = "", name: Callable[[str], str] = str) -> Model:
    """`value` as a `kind`, or an InputError that begins with the `place` it came from."""
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{place}{': ' if place else ''}{describe(error, name)}.") from None


def describe(error: ValidationError, name: Callable[[str], str] = str) -> str:
    """Pydantic's findings as one line, each led by the place it concerns."""
    findings = []
    for finding in error.errors():
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in finding["loc"]).lstrip(".")
        cause = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            cause = "unknown key"
        elif finding["type"] == "missing":
            cause = "is missing"
        elif finding["type"] != "value_error" and isinstance(finding["input"], str | int | float):
            cause += f", not {finding['input']!r:.60}"
        findings.append(f"{name(place)}: {cause}" if place else cause)
    return "; ".join(findings)
