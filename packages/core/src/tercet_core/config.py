"""One pydantic class is a command's flags, its `--config` TOML file and its Prefect form."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from tercet_core.errors import InputError, suggest, validated
from tercet_core.files import read_toml

Config = TypeVar("Config", bound=BaseModel)
Value = TypeVar("Value")

PLACEHOLDERS = {"int": "N", "float": "X", "Path": "PATH"}  # for a flag's value, in --help
ADJUSTABLE = "may change on a resume"
Adjustable = Annotated[Value, ADJUSTABLE]  # decides whether and where a run can go on, and not what it finds
EXTENSIBLE = "may grow on a resume, even of a finished run"
Extensible = Annotated[Value, ADJUSTABLE, EXTENSIBLE]

# Settings that several systems have.
Out = Annotated[Path | None, Field(description="a new folder for the run (default: one under runs/)")]
AllowUnisolated = Annotated[
    bool, Field(description="run model-written code even where the kernel cannot isolate it")
]


def add_flags(parser: argparse.ArgumentParser, config_class: type[Any], argument: str | None = None) -> None:
    """Add a flag for every field. The field `argument` is given with none."""
    from pydantic_settings import CliSettingsSource

    groups: dict[str, Any] = {}
    for title, names in grouped_fields(config_class):
        groups |= dict.fromkeys(names, parser.add_argument_group(title) if title else parser)

    def add(_: object, *flags: str, dest: str, required: bool, **options: Any) -> None:
        field = config_class.model_fields[dest]
        default = f" (default: {field.default})" if type(field.default) in (str, int, float) else ""
        options["help"] = f"{field.description or ''}{default}".replace("%", "%%")
        if kind := options.get("metavar"):  # a list's values follow one flag; a table comes only from a file
            choices = re.search(r"\{[^[]*?\}", kind)
            options["metavar"] = choices[0] if choices else PLACEHOLDERS.get(kind, dest.upper())
            options |= {"action": "extend", "nargs": "+"} if "list[" in kind else {"action": "store"}
        if dest == argument:
            flags, options = (dest,), options | {"nargs": "?", "metavar": dest.upper()}
        groups[dest].add_argument(*flags, **options)

    CliSettingsSource(
        config_class,
        root_parser=parser,
        add_argument_method=add,
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
    )


def add_settings(parser: argparse.ArgumentParser, config_class: type[Any], argument: str | None) -> None:
    """The flags, and `--config`."""
    add_flags(parser, config_class, argument)
    parser.add_argument("--config", type=Path, metavar="FILE", help="TOML file of these settings; flags win")


def grouped_fields(config_class: type[BaseModel]) -> Iterator[tuple[str | None, list[str]]]:
    """The class's own fields first, then those of each class that it extends, under that class's title."""
    left = set(config_class.model_fields)
    for owner in config_class.__mro__:
        if names := [name for name in vars(owner).get("__annotations__", {}) if name in left]:
            left -= set(names)
            yield None if owner is config_class else getattr(owner, "model_config", {}).get("title"), names


def config_from(
    arguments: argparse.Namespace, config_class: type[Config], argument: str | None = None
) -> Config:
    fields = config_class.model_fields
    flags = {name: value for name, value in vars(arguments).items() if name in fields}
    stored = read_toml(arguments.config) if arguments.config else {}
    stored = {key.replace("-", "_"): value for key, value in stored.items()}
    for key in stored:
        if key not in fields:
            raise InputError(f"{arguments.config}: unknown setting {key!r}. {suggest(key, fields)}")

    def origin(place: str) -> str:
        if place in stored and place not in flags:
            return f"{arguments.config}, {place}"
        return place.upper() if place == argument else flag(place)

    return validated(config_class, stored | flags, name=origin)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
