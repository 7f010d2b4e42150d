"""Replies kept on disk, one file each, so that a repeated question is not paid for again."""

from pathlib import Path

from pydantic import ValidationError

from tercet_core import InputError
from tercet_core.files import write_whole
from tercet_llm.client.calls import Reply, Request, digest
from tercet_llm.client.options import ModelOptions

VERSION = "v1"


class Cache:
    def __init__(self, folder: Path, options: ModelOptions) -> None:
        self._folder = folder
        saved = last_saved(options.model or "")
        self._settings = options.model, saved, options.api_base, options.temperature, options.max_tokens

    def get(self, request: Request) -> Reply | None:
        try:
            return Reply.model_validate_json(self._path(request).read_bytes())
        except (OSError, ValidationError):
            return None

    def put(self, request: Request, reply: Reply) -> None:
        try:
            write_whole(self._path(request), reply.model_dump_json())
        except OSError as error:
            raise InputError(
                f"{self._folder}: cannot hold the cache ({error.strerror}). Choose another --cache."
            ) from None

    def _path(self, request: Request) -> Path:
        key = digest(self._settings, request.messages, request.schema, request.sample, *request.choices)
        return self._folder / VERSION / key[:2] / f"{key}.json"


def last_saved(model: str) -> int | None:
    """When a model in a folder last changed: training it again keeps its name but not its replies."""
    if not model.startswith("local/"):
        return None
    files = Path(model.removeprefix("local/")).expanduser().glob("*.safetensors")
    return max((file.stat().st_mtime_ns for file in files), default=None)
