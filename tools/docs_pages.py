"""MkDocs hooks: the reference pages, made from the code, and the pages that live outside docs/."""

import argparse
import importlib
import inspect
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files
from pydantic import BaseModel

from tercet_core.cli import build_parser
from tercet_core.installs import jobs
from tercet_core.runs import RunRecord
from tercet_dispatch.spec.schema import Adjustment, Island, Rule, Spec
from tercet_llm.client.log import CallRecord
from tercet_llm.finetune import AdapterCard, Example

ROOT = Path(__file__).parents[1]
PACKAGES = (
    "tercet_dispatch",
    "tercet_evolve",
    "tercet_evolve.sb3",
    "tercet_coach",
    "tercet_coach.screening",
    "tercet_llm",
    "tercet_llm.finetune",
    "tercet_core",
)
# Of a class, only these members are promised, besides the fields that its docstring names.
MEMBERS = {
    "Client": [
        "name",
        "usage",
        "text",
        "typed",
        "choose",
        "can_choose",
        "conversation",
        "map",
        "embed",
        "child",
    ],
    "Conversation": ["ask"],
    "Example": ["of"],
    "Executor": ["run", "map"],
    "Prompts": ["render"],
    "RunFolder": ["record", "settings"],
    "Screener": ["outages", "splits"],
    "Spec": ["to_json"],
}
CONSTRUCTED = ("Client", "Prompts", "Screener")  # by users, so their arguments are shown
FORMATS: dict[str, type[BaseModel]] = {
    "`run.json`": RunRecord,
    "A line of `calls.jsonl`": CallRecord,
    "`spec.json`": Spec,
    "A rule in `spec.json`": Rule,
    "An entry of `adjust` in `spec.json`": Adjustment,
    "`island` in `spec.json`": Island,
    "A line of examples for fine-tuning": Example,
    "An adapter's `card.json`": AdapterCard,
}


def on_files(files: Files, config: Any) -> Files:
    pages = {"commands.md": commands(), "stored-formats.md": formats(), "api.md": api()}
    pages["contributing.md"] = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8").replace("](docs/", "](")
    for card in ROOT.glob("datasets/**/README.md"):
        pages[card.relative_to(ROOT).as_posix()] = card.read_text(encoding="utf-8").replace("../docs/", "../")
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, page: Any, **others: Any) -> str:
    if "results" in page.url:  # keep each interval on one line
        markdown = re.sub(r", (?=[−+]?[\d,.]+%?\])", ",\N{NO-BREAK SPACE}", markdown)
    # In the checkout, datasets/ lies beside docs/. On the site it lies inside.
    return markdown if "/" in page.file.src_uri else markdown.replace("](../datasets/", "](datasets/")


def on_page_content(html: str, **others: Any) -> str:
    """A browser would break a --flag after its dashes."""
    return re.sub(r"<code>([^<]{1,24})</code>", r'<code class="short">\1</code>', html)


def commands() -> str:
    os.environ["COLUMNS"] = "88"
    sections = [
        f"## {parser.prog}\n\n```text\n{parser.format_help()}```" for parser in _commands(build_parser())
    ]
    return "\n\n".join(["# Commands", "This is what `--help` prints.", *sections])


def _commands(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups or parser.prog == "tercet":
        yield parser
    for group in groups:
        for inner in group.choices.values():
            yield from _commands(inner)


def formats() -> str:
    sections = []
    for title, model in FORMATS.items():
        schema = model.model_json_schema()
        rows = [
            [
                f"`{name}`{' (required)' * (name in schema.get('required', ()))}",
                _kind(field),
                field.get("description", ""),
            ]
            for name, field in schema["properties"].items()
        ]
        head = ["key", "kind", "holds"]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
        sections.append(f"## {title}\n\n{table}")
    lead = (
        "These tables are made from the classes that read the files. [Cases](formats.md) have their own page."
    )
    return "\n\n".join(["# Stored formats", lead, *sections])


def _kind(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(map(_kind, field["anyOf"]))
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if field.get("type") == "object" and isinstance(values := field.get("additionalProperties"), dict):
        return f"{_kind(values)} by name"
    if "$ref" in field:
        return str(field["$ref"]).rpartition("/")[2].lower()
    if "prefixItems" in field:
        return f"pair of {_kind(field['prefixItems'][0])}"
    if field.get("type") == "array" and "items" in field:
        return f"list of {_kind(field['items'])}"
    return str(field.get("format") or field.get("type", "any"))


def api() -> str:
    flows = sorted(
        path.stem for path in ROOT.glob("flows/tercet_flows/*.py") if "__all__" in path.read_text()
    )
    modules = [*PACKAGES, *(f"tercet_flows.{name}" for name in flows)]
    lead = "These names stay as they are from one release to the next. Anything else may change."
    return "\n\n".join(["# Python API", lead, *(part for module in modules for part in _module(module))])


def _module(name: str) -> Iterator[str]:
    """Its functions, then its classes. A job's settings are described once, with its command."""
    module = importlib.import_module(name)
    yield from (f"## {name}", module.__doc__ or "")
    public = {member: getattr(module, member) for member in module.__all__}
    for member in sorted(public, key=lambda member: inspect.isclass(public[member])):
        if name.startswith("tercet_flows."):
            job = jobs()[public[member].name]
            yield f"### {member}\n\n`{member}(config: {job.config.__name__})`: {job.about}."
        elif member.endswith("Config"):
            command = _command_of(name, member)
            link = f"[`{command}`](commands.md#{command.replace(' ', '-')})"
            yield f"### {member}\n\nIts fields are the flags of {link}."
        else:
            options = {
                "members": MEMBERS.get(member, False),
                "merge_init_into_class": member in CONSTRUCTED,
                "show_bases": member.endswith("Error"),
            }
            yield f"::: {name}.{member}\n    options: {json.dumps(options)}"


def _command_of(module: str, config: str) -> str:
    system, job = re.split(r"[_.]", module)[1], config.removesuffix("Config").lower()
    return f"tercet {system} {'run' if job == system else job}"
