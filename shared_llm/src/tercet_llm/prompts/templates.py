"""Rendering Jinja template files, any of which a user may replace."""

import traceback
from pathlib import Path
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.loaders import split_template_path
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tercet_core import InputError, TercetError
from tercet_core.files import read_text


class Prompts:
    """The templates in `folder`. A file of the same name in `override` takes a template's place."""

    def __init__(self, folder: Path, override: Path | None = None) -> None:
        if override is not None and not override.is_dir():
            raise InputError(f"{override}: no such folder. --prompts takes a folder of template files.")
        self._folders = [folder] if override is None else [override, folder]
        self._override = override
        self._loaded: set[str] = set()
        self._environment = ImmutableSandboxedEnvironment(
            loader=FunctionLoader(self._load),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,  # or an included file would run into the line after it
            comment_start_string="<!--",  # Jinja's own "{#" is common in LaTeX
            comment_end_string="-->",
        )

    def render(self, name: str, /, **variables: Any) -> str:
        """The filled template, without its final newline. Values are never read as templates."""
        try:
            return self._environment.get_template(name).render(variables).rstrip("\n")
        except TercetError:
            raise
        except Exception as error:  # a template can raise whatever an expression can
            raise self._explain(error, name, sorted(variables)) from None

    def _load(self, name: str) -> tuple[str, str, None] | None:
        for folder in self._folders:
            path = folder.joinpath(*split_template_path(name))
            if path.is_file():
                self._loaded.add(str(path))
                return read_text(path), str(path), None
        return None

    def _explain(self, error: Exception, name: str, variables: list[str]) -> TercetError:
        # Jinja rewrites tracebacks so that their frames point into the template files.
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in self._loaded]
        place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else self._folders[-1] / name
        if isinstance(error, TemplateNotFound):
            cause = f"there is no template {error.name!r}."
        elif isinstance(error, TemplateSyntaxError):
            cause = f"not a valid template: {error.message}".rstrip(".") + "."
        else:
            cause = f"{str(error).rstrip('.')}. Its variables are: {', '.join(variables) or 'none'}."
        overridden = self._override and any(Path(f.filename).is_relative_to(self._override) for f in frames)
        return (InputError if overridden else TercetError)(f"{place}: {cause}")
