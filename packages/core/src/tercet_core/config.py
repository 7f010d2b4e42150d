"""One pydantic class is a command's flags, its `--config` TOML file and its Prefect form."""

import argparse
from collections.abc import Collection, Iterator
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, Field
from pydantic.fields import FieldInfo

from tercet_core.errors import InputError, suggest, validated
from tercet_core.files import read_toml

Config = TypeVar("Config", bound=BaseModel)

PLACEHOLDERS: dict[type, str] = {int: "N", float: "X", Path: "PATH"}  # for a flag's value, in --help

# Settings that several systems have.
Out = Annotated[Path | None, Field(description="a new folder for the run (default: one under runs/)")]
AllowUnisolated = Annotated[
    bool, Field(description="run model-written code even where the kernel cannot isolate it")
]


def add_flags(
    parser: argparse.ArgumentParser, config_class: type[BaseModel], positional: Collection[str] = ()
) -> None:
    """Add a flag for every field, and `--config`."""
    for title, names in grouped_fields(config_class):
        group = parser.add_argument_group(title) if title else parser
        for name in names:
            options = _flag_options(config_class.model_fields[name])
            if name in positional:
                options["metavar"] = name.upper()
                group.add_argument(name, nargs="?", **options)
            else:
                group.add_argument(flag(name), **options)
    parser.add_argument("--config", type=Path, metavar="FILE", help="TOML file of these settings; flags win")


def grouped_fields(config_class: type[BaseModel]) -> Iterator[tuple[str | None, list[str]]]:
    """The class's own fields first, then those of each class that it extends, under that class's title."""
    left = set(config_class.model_fields)
    for owner in config_class.__mro__:
        if names := [name for name in vars(owner).get("__annotations__", {}) if name in left]:
            left -= set(names)
            yield None if owner is config_class else getattr(owner, "model_config", {}).get("title"), names


def config_from(arguments: argparse.Namespace, config_class: type[Config]) -> Config:
    fields = config_class.model_fields
    flags = {name: value for name, value in vars(arguments).items() if name in fields and value is not None}
    stored = read_toml(arguments.config) if arguments.config else {}
    stored = {key.replace("-", "_"): value for key, value in stored.items()}
    for key in stored:
        if key not in fields:
            raise InputError(f"{arguments.config}: unknown setting {key!r}. {suggest(key, fields)}")

    def origin(place: str) -> str:
        return f"{arguments.config}, {place}" if place in stored and place not in flags else flag(place)

    return validated(config_class, stored | flags, name=origin)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _flag_options(field: FieldInfo) -> dict[str, Any]:
    kinds = [field.annotation, *(kind for kind in get_args(field.annotation) if kind is not NoneType)]
    text = (field.description or "").replace("%", "%%")
    if field.annotation is bool:
        return {
            "action": argparse.BooleanOptionalAction if field.default else "store_true",
            "help": text,
            "default": None,
        }
    if isinstance(field.default, str | int | float):
        text += f" (default: {field.default})"
    options: dict[str, Any] = {"help": text}
    if sequences := [kind for kind in kinds if get_origin(kind) in (list, tuple)]:
        options["nargs"] = "+"
        kinds += get_args(sequences[0])
    if choices := [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]:
        options["choices"] = list(dict.fromkeys(choices))
    elif placeholders := [word for kind, word in PLACEHOLDERS.items() if kind in kinds]:
        options["metavar"] = placeholders[0]
    return options
