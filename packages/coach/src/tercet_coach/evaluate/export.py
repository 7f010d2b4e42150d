"""`tercet coach export`: an agent as a package with a `make_agent`, which runs where Tercet is not installed.

It holds copies of the modules that the agent imports, so it acts just as the agent does here.
"""

import ast
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.resources import files as files_of
from pathlib import Path

from tercet_coach.config import DANGER, EvaluateConfig, ExportConfig
from tercet_coach.evaluate import agents, own
from tercet_coach.search.learnt import risk
from tercet_coach.search.learnt.pricing import drilled
from tercet_core import InputError

_HOMES = {package: Path(str(files_of(package))) for package in ("tercet_coach", "tercet_core")}
# These would bring in every job and the model's client. An agent needs only this much of them.
_ABRIDGED = {
    "tercet_coach": "",
    "tercet_coach.config": f"DANGER = {DANGER}\n",
    "tercet_core": "from tercet_core.errors import InputError, TercetError\n",
}
_MAIN = '''"""The agent {name!r} of Tercet {version}. It needs an environment on LightSimBackend."""

from pathlib import Path

from {module} import {factory}


def make_agent(env, submission_dir=None):
    return {factory}(env, {settings})
'''


def export(config: ExportConfig) -> None:
    out = config.out
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: exists, and is never overwritten. Choose another --out.")
    files = _files(config)
    try:
        for name, content in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror}).") from None


def _files(config: ExportConfig) -> dict[str, bytes]:
    if config.agent == "llm":
        raise InputError("--agent llm: needs its model at every overload, so it cannot be exported.")
    recipe = agents.recipe(config.agent, EvaluateConfig(**config.model_dump(exclude={"out"})))
    if recipe.factory is own.build:
        raise InputError(f"--agent {config.agent}: is your own code. Only Tercet's agents can be exported.")
    files, settings = {}, {name: repr(value) for name, value in recipe.settings.items()}
    if recipe.factory is drilled:
        files[risk.FILE] = recipe.settings["source"].read_bytes()
        settings["source"] = f"Path(__file__).with_name({risk.FILE!r})"
    elif "source" in settings:
        from tercet_coach.agent import weights

        files[weights.FILE] = weights.file_of(recipe.settings["source"]).read_bytes()
        settings["source"] = "Path(__file__).parent"
    main = _MAIN.format(
        name=config.agent if config.agent.partition(":")[0] in agents.NAMES else "trained",
        version=metadata.version("tercet-coach"),
        module=recipe.factory.__module__,
        factory=recipe.factory.__name__,
        settings=", ".join(f"{name}={value}" for name, value in settings.items()),
    )
    sources = {"__init__.py": main}
    _gather(main, sources)
    files["requirements.txt"] = _requirements(sources).encode()
    return files | {name: _relative(source, name).encode() for name, source in sources.items()}


def _gather(source: str, sources: dict[str, str]) -> None:
    """Add each of Tercet's modules that `source` imports, and so on."""
    for imported in _imports(source):
        parts = imported.split(".")
        for depth in range(1, len(parts) + 1) if parts[0] in _HOMES else ():
            module, base = ".".join(parts[:depth]), _HOMES[parts[0]].joinpath(*parts[1:depth])
            path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
            name = f"{parts[0]}/{path.relative_to(_HOMES[parts[0]]).as_posix()}".removeprefix("tercet_")
            if path.is_file() and name not in sources:  # the last part may be a name in a module
                sources[name] = _ABRIDGED[module] if module in _ABRIDGED else path.read_text("utf-8")
                _gather(sources[name], sources)


def _imports(source: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _relative(source: str, name: str) -> str:
    """So that the folder may have any name, and two of them can be compared in one process."""
    return re.sub(r"^( *from )tercet_", rf"\1{'.' * (1 + name.count('/'))}", source, flags=re.MULTILINE)


def _requirements(sources: dict[str, str]) -> str:
    imported = {name.partition(".")[0] for source in sources.values() for name in _imports(source)}
    providers = metadata.packages_distributions()
    needed = {providers[name][0] for name in imported - sys.stdlib_module_names - {*_HOMES}}
    return "".join(f"{name}=={metadata.version(name).partition('+')[0]}\n" for name in sorted(needed))
