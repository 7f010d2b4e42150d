"""A program as text: the checks that need not run it, and its identity."""

import ast
import hashlib
import sys
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from tercet_evolve.program import settings

Kind = Literal["network", "policy"]  # an actor-critic for PPO to train, or a control law written out

MANUAL = Path(__file__).with_name("manual.txt").read_text(encoding="utf-8")
LOADER_MARK = "# ---- Loading the trained policy ----"
MAX_CHARACTERS = 20_000
NEAR = 0.12  # of a number
CLASS_NAMES: dict[Kind, str] = {"network": "ActorCritic", "policy": "Policy"}
_LOADER = Path(__file__).with_name("loader.txt").read_text(encoding="utf-8")
_LIBRARIES: dict[Kind, str] = {"network": "torch", "policy": "numpy"}
_parsing = threading.Lock()  # in some versions of Python, two parses at once raise SystemError


def problem_in(source: str, kind: Kind) -> str | None:
    """Why the text cannot be a program, if that shows without running it."""
    if len(source) > MAX_CHARACTERS:
        return f"The program has {len(source):,} characters, and the limit is {MAX_CHARACTERS:,}."
    try:
        tree = _parse(source)
        fingerprint(source)
    except SyntaxError as error:
        return f"Line {error.lineno or 1} is not valid Python: {error.msg}."
    except (ValueError, RecursionError, MemoryError):
        return "The program is nested too deeply, or holds characters that Python cannot read."
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = (
                [node.module or "."] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
            )
            for module in modules:
                if module.partition(".")[0] not in {_LIBRARIES[kind], *sys.stdlib_module_names}:
                    return (
                        f"Line {node.lineno} imports {module}. "
                        f"A program may import only {_LIBRARIES[kind]} and the standard library."
                    )
    if not any(isinstance(node, ast.ClassDef) and node.name == CLASS_NAMES[kind] for node in tree.body):
        return f"The program must define a class named {CLASS_NAMES[kind]}."
    try:
        settings.own_settings(tree)
    except ValueError as error:
        return str(error)
    return None


def settings_in(source: str) -> dict[str, Any]:
    """Those of PPO that a program sets for itself."""
    return settings.own_settings(_parse(source))


def with_settings(source: str, own: dict[str, Any]) -> str:
    """The program with these settings of PPO at its end, in place of any that it has."""
    lines = source.splitlines(keepends=True)
    for line in filter(settings.assigns, reversed(_parse(source).body)):
        del lines[line.lineno - 1 : line.end_lineno]
    rows = "".join(f'    "{name}": {value},\n' for name, value in own.items())
    return "".join(lines).rstrip() + "\n" + f"\n\n{settings.NAME} = {{\n{rows}}}\n" * bool(own)


@lru_cache(maxsize=1024)
def fingerprint(source: str) -> str:
    """The same for programs that differ only in layout, comments, docstrings and the names they chose."""
    return hashlib.sha256(ast.dump(_normalised(source)).encode()).hexdigest()[:16]


def is_near_copy(first: str, second: str) -> bool:
    """Whether they differ only by numbers so close that no training could tell them apart."""
    (shape, ours), (other, theirs) = _shape_and_numbers(first), _shape_and_numbers(second)
    return shape == other and all(map(_are_close, ours, theirs))


def distance(first: str, second: str) -> float:
    """0 for programs built from the same calls and numbers, 1 for programs that share none."""
    a, b = _ingredients(first), _ingredients(second)
    return 1 - len(a & b) / max(len(a | b), 1)


def with_loader(source: str) -> str:
    """The program, followed by what loads its trained weights with torch alone."""
    return f"{source.rstrip()}\n\n\n{LOADER_MARK}\n{_LOADER}"


def without_loader(text: str) -> str:
    return text.partition(LOADER_MARK)[0].rstrip() + "\n"


def _parse(source: str) -> ast.Module:
    with _parsing:
        return ast.parse(source)


def _normalised(source: str) -> ast.Module:
    tree = _parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_remark(line)]
    own = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    # Each place that holds a name: the node, the field, and whether the program binds the name there.
    places: list[tuple[ast.AST, str, bool]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Name():
                places.append((node, "id", isinstance(node.ctx, ast.Store)))
            case ast.Attribute(value=ast.Name(id="self")):
                places.append((node, "attr", isinstance(node.ctx, ast.Store)))
            case ast.arg():
                places.append((node, "arg", True))
            case ast.Call(func=ast.Name(id=called)) if called in own:
                places += [(keyword, "arg", False) for keyword in node.keywords]
            case ast.FunctionDef() | ast.ClassDef():
                places.append((node, "name", node in tree.body))
    chosen = dict.fromkeys((field == "attr", getattr(node, field)) for node, field, binds in places if binds)
    numbers = {name: str(number) for number, name in enumerate(chosen)}
    for node, field, _ in places:
        name = getattr(node, field)
        setattr(node, field, numbers.get((field == "attr", name), name))
    return tree


@lru_cache(maxsize=1024)
def _shape_and_numbers(source: str) -> tuple[str, list[float]]:
    tree, numbers = _normalised(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            numbers.append(node.value)
            node.value = 0
    return ast.dump(tree), numbers  # type: ignore[return-value]


def _are_close(a: float, b: float) -> bool:
    """A discount of 0.98 is far from one of 0.99."""
    if min(a, b) >= 0.8 and max(a, b) < 1:
        a, b = 1 - a, 1 - b
    return max(a, b) * (1 - NEAR) <= min(a, b) if max(a, b) < 1e300 else a == b


def _is_remark(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _ingredients(source: str) -> set[object]:
    nodes = list(ast.walk(_normalised(source)))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute) and not node.attr.isdigit()}
    return names | {node.value for node in nodes if isinstance(node, ast.Constant)}
