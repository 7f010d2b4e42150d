"""A researcher's own agent: `module:Name`, `file.py:Name`, or a file or folder that has a `make_agent`."""

import importlib
import importlib.util
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from types import ModuleType

from grid2op.Agent import BaseAgent
from grid2op.Environment import Environment

from tercet_core import InputError
from tercet_core.errors import suggest

FACTORY = "make_agent"  # as in the challenges' submissions


def is_own(name: str) -> bool:
    path = Path(name)
    return path.suffix == ".py" or (path / "__init__.py").is_file() or (":" in name and not path.exists())


def build(env: Environment, name: str) -> BaseAgent:
    """Call the class or function that `name` names, with the arguments that its parameters ask for."""
    place, attribute = (name, FACTORY) if Path(name).exists() or ":" not in name else name.rsplit(":", 1)
    with blaming(name, "could not be imported"):
        module = _import(name, place)
    if not callable(factory := getattr(module, attribute, None)):
        known = [key for key, value in vars(module).items() if _may_give_an_agent(value, module)]
        advice = f"Name one, as in {place}:{known[0]}." if known and place == name else ""
        raise InputError(
            f"{name}: {place} has no class or function {attribute!r}. {advice or suggest(attribute, known)}"
        )
    offered = {"action_space": env.action_space, "observation_space": env.observation_space, "env": env}
    parameters = inspect.signature(factory).parameters.values()
    needed = [
        p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if attribute == FACTORY:  # the challenges pass these two by position
        arguments = [env, str(Path(module.__file__ or ".").parent)][: max(1, len(needed))]
        keywords = {}
    else:
        keywords = {p.name: offered[p.name] for p in parameters if p.name in offered}
        is_first_named = any(p.name in offered for p in [*parameters][:1])
        arguments = [] if is_first_named else [env.action_space if inspect.isclass(factory) else env]
    if unknown := [key for key in needed[len(arguments) :] if key not in keywords]:
        raise InputError(
            f"{name}: needs the argument {unknown[0]!r}, and coach can give only {', '.join(offered)}. "
            "Name a function that takes env and returns the agent."
        )
    with blaming(name, "could not be made"):
        agent = factory(*arguments, **keywords)
    if not isinstance(agent, BaseAgent):
        raise InputError(f"{name}: gave a {type(agent).__name__}, which is no grid2op.Agent.BaseAgent.")
    if not hasattr(agent, "space_prng"):
        raise InputError(f"{name}: cannot be seeded. Call super().__init__(action_space) in its __init__.")
    return agent


def _may_give_an_agent(value: object, module: ModuleType) -> bool:
    if inspect.isclass(value):
        return issubclass(value, BaseAgent) and not inspect.isabstract(value)
    return inspect.isfunction(value) and value.__module__ == module.__name__


@contextmanager
def blaming(name: str, failure: str) -> Iterator[None]:
    """Around a call of the user's code. The error says where in it things went wrong."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[2:]  # less this function and its caller
        libraries = ("<frozen", *map(sysconfig.get_path, ("stdlib", "purelib")))
        frames = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
        is_placed = frames and not isinstance(error, SyntaxError)  # which names its own place
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if is_placed else ""
        raise InputError(
            f"{name}: {failure}: {type(error).__name__}: {str(error).rstrip('.')}{where}."
        ) from error


def _import(name: str, place: str) -> ModuleType:
    path = Path(place)
    if path.suffix != ".py" and not (path / "__init__.py").is_file():
        _search_too(Path.cwd())
        try:
            return importlib.import_module(place)
        except ModuleNotFoundError as error:
            if not f"{place}.".startswith(f"{error.name}."):
                raise
            raise InputError(
                f"{name}: no module {place} is installed or in this folder. "
                "Install it, or give its file's path."
            ) from None
    if not path.exists():
        raise InputError(f"{name}: no such file.")
    path = path.resolve()
    _search_too(path.parent)  # for the files beside it
    # Two agents may both be in an agent.py, or in a folder called submission.
    unique = f"{path.stem}_{sha256(bytes(path)).hexdigest()[:8]}".replace(".", "_")
    spec = importlib.util.spec_from_file_location(unique, path / "__init__.py" if path.is_dir() else path)
    assert spec
    assert spec.loader
    sys.modules[unique] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search_too(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
