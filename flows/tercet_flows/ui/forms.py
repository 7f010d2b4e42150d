"""A job's form: its few main settings, and the others folded away under `more`."""

import re
from typing import Any

from tercet_core.config import grouped_fields
from tercet_core.errors import InputError, TercetError, validated
from tercet_core.jobs import Job

Schema = dict[str, Any]


def schema_of(job: Job[Any, Any]) -> Schema:
    whole = job.config.model_json_schema()
    fields = whole["properties"]
    main = [*dict.fromkeys([*job.example, *job.main, "out"])]
    others = [name for _, names in grouped_fields(job.config) for name in names if name not in main]

    def section(title: str, names: list[str]) -> Schema:
        shown = {name: _field(fields[name], name, place) for place, name in enumerate(names)}
        return {"title": title, "type": "object", "properties": shown}

    config = section("Settings", main) | {
        key: whole[key] for key in ("required", "if", "else") if key in whole
    }
    more = {"title": "More settings", "anyOf": [{"type": "null"}, section("Show", others)], "default": None}
    return {
        "properties": {"config": config | {"position": 0}, "more": more | {"position": 1}},
        "required": ["config"],
    }


def config_of(job: Job[Any, Any], settings: dict[str, Any]) -> Any:
    """A box that is blank is not set, and the spaces or the Enter around a value are no part of it."""
    trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in settings.items()}
    return validated(job.config, {name: v for name, v in trimmed.items() if v != ""}, name=_title)


def in_the_forms_words(job: Job[Any, Any], error: TercetError) -> str:
    """Errors name flags, and a form has none."""

    def field(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"“{_title(name)}”" if name in job.config.model_fields else flag[0]

    step = (
        "Under ⋮, Copy to new run opens the form again."
        if isinstance(error, InputError)
        else "Retry carries on with the same settings, and `tercet resume` can change a limit."
    )
    return re.sub(r"(?<![\w-])--([a-z-]+)", field, str(error)) + f"\n{step}"


def _field(field: Schema, name: str, position: int) -> Schema:
    """An empty box stands for None."""
    field = field | {"position": position, "title": _title(name)}
    if field.get("default") is None:
        field.pop("default", None)
        kinds = [kind for kind in field.pop("anyOf", ()) if kind != {"type": "null"}]
        field |= {"anyOf": kinds} if len(kinds) > 1 else next(iter(kinds), {})
    return field


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()
