"""A program's statements and data as Python that runs alone. Names reach it only as literals and comments."""

import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from tercet_dispatch.model.algebra import ATOM, SIGN, Expression, Formula
from tercet_dispatch.model.program import Program

WIDTH = 116
LONGEST_INLINE = 6

_UP_TO_COMMA = re.compile(r"""(?:[^,'"]+|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")+,?""")


def source(program: Program, returns: dict[str, Any], ending: str) -> str:
    """The helpers, a function `build` that returns these, the data, and the ending."""
    printer = _Printer(program)
    body = [_folded(printer.text(statement)) for statement in program.statements]
    entries = [_folded(f"    {key!r}: {printer.text(value)},") for key, value in returns.items()]
    build = textwrap.indent("\n".join([*body, "", "return {", *entries, "}"]).lstrip(), "    ")
    data = "\n".join(_folded(f"{name} = {_literal(values)}") for name, values in program.data.items())
    helpers = Path(__file__).with_name("standalone.py").read_text(encoding="utf-8")
    return f"{helpers}\n\ndef build(m):\n{build}\n\n\n# The data\n\n{data}\n\n{ending}"


class _Printer:
    def __init__(self, program: Program) -> None:
        self.program, self.names = program, {id(values): name for name, values in program.data.items()}

    def text(self, part: Any, slot: str = "") -> str:
        """A slot such as "=low" takes anything that broadcasts, and calls it `low` if it is long."""
        while isinstance(part, Expression):
            part = part.formula
        if isinstance(part, Formula):
            text, binds = part.template.format(*(_Slot(self, each) for each in part.parts)), part.binds
        else:
            text = self._plain(part, slot)
            binds = SIGN if text.startswith("-") else ATOM
        return f"({text})" if slot.isdigit() and binds < int(slot) else text

    def _plain(self, part: Any, slot: str) -> str:
        if isinstance(part, slice):
            return ":".join("" if end is None else str(end) for end in (part.start, part.stop))
        if not isinstance(part, np.ndarray) or not part.ndim:
            return _literal(part, self.text)
        if id(part) not in self.names:
            is_uniform = part.size and (part == part.flat[0]).all()
            if is_uniform or part.size <= LONGEST_INLINE:
                return _literal(part.flat[0] if is_uniform and slot.startswith("=") else part)
            self.names[id(part)] = self.program.keep(slot[1:] if slot.startswith("=") else "data", part)
        return self.names[id(part)]


class _Slot:
    def __init__(self, printer: _Printer, part: Any) -> None:
        self.printer, self.part = printer, part

    def __format__(self, slot: str) -> str:
        return self.printer.text(self.part, slot)


def _literal(value: Any, inner: Any = None) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        if not value.size or (value.size > 1 and (value == value.flat[0]).all()):
            return f"np.full({value.shape}, {_literal(value.flat[0]) if value.size else 0})"
        return f"np.array({_literal(value.tolist())})"
    if isinstance(value, list):
        return f"[{', '.join(map(inner or _literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!a}: {(inner or _literal)(item)}" for key, item in value.items()) + "}"
    if value is ...:
        return "..."
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    return (
        repr(float(f"{value:.12g}") + 0).replace("inf", "np.inf")
        if isinstance(value, float)
        else ascii(value)
    )


def _folded(line: str) -> str:
    """After commas, which are always inside brackets."""
    if len(line) <= WIDTH or line.startswith("\n#"):
        return line
    first, *pieces = _UP_TO_COMMA.findall(line)
    lines = [first]
    for piece in pieces:
        if len(lines[-1]) + len(piece) <= WIDTH:
            lines[-1] += piece
        else:
            lines.append(f"       {piece}")
    return "\n".join(lines)
