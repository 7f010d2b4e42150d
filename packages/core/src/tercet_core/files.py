"""Reading text as people save it, writing files whole or not at all, and reading stored work back."""

import json
import os
import threading
import tomllib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tercet_core.errors import InputError, Model, validated

MAX_FILE_BYTES = 64 * 2**20
# A few names are too little to tell code pages apart: given them all, chardet reads Peña as Peņa.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


class FormatError(InputError):
    """Another version of Tercet stored it. It is not damaged, so it must not be replaced."""


class DamagedError(InputError):
    """Stored work cannot be read back. The message ends with the remedy."""


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The file's text with plain newlines, from UTF-8, UTF-16 or Windows-1252."""
    import chardet

    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 2**20:g} MB.")
    sample = data.replace(b"\x1a", b" ")  # DOS ends a file with it, and chardet would call that binary
    encoding = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=max_bytes)["encoding"]
    with suppress(UnicodeDecodeError):
        if encoding and "\0" not in (text := data.decode(encoding)):
            # One stray byte makes chardet take UTF-8 for Windows-1252, and Peña would be read as PeÃ±a.
            if encoding == "Windows-1252" and not data.decode(errors="ignore").isascii():
                raise InputError(f"{path}: mixes UTF-8 with another encoding. Save all of it as UTF-8.")
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path}: not a text file in a known encoding. Save it as UTF-8.")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def read_json(path: Path) -> Any:
    return _parse_json(read_text(path), path)


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. Blank lines are skipped."""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            yield number, _parse_json(line, path, number)


def check_format(stored: object, known: int, place: object) -> None:
    """For a record that may leave the format out: a person writes it, or a release stored it so."""
    if isinstance(stored, dict) and (found := stored.get("format", known)) != known:
        raise FormatError(f"{place}: has format {found!r}; this Tercet reads {known}. Upgrade it.")


def require_format(stored: object, known: int, place: object) -> None:
    """For a record that only Tercet writes."""
    if not isinstance(stored, dict) or "format" not in stored:
        raise InputError(f"{place}: is damaged, since it names no format.")
    check_format(stored, known, place)


@contextmanager
def reading_back(place: object, remedy: str) -> Iterator[None]:
    """Around the reading of stored work: whatever goes wrong is a DamagedError."""
    try:
        yield
    except (FormatError, MemoryError):
        raise
    except InputError as error:
        raise DamagedError(f"{error} {remedy}") from None
    except Exception as error:  # torch, safetensors, zipfile and pydantic each raise classes of their own
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise DamagedError(f"{place}: is damaged ({cause:.120}). {remedy}") from None


def read_record(path: Path, kind: type[Model], remedy: str) -> Model:
    """A JSON file that only Tercet writes, in the format that is the default of `kind`."""
    with reading_back(path, remedy):
        require_format(stored := read_json(path), kind.model_fields["format"].default, path)
        return validated(kind, stored, path)


def check_zip(path: Path) -> None:
    """A torch checkpoint is a zip file, whose checksums torch does not test."""
    with zipfile.ZipFile(path) as archive:
        if member := archive.testzip():
            raise zipfile.BadZipFile(f"{member} fails its checksum")


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, so that a crash never leaves half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _parse_json(text: str, path: Path, line: int | None = None) -> Any:
    place = f"{path}, line {line}" if line else path

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for key, value in pairs:
            if key in merged:
                raise InputError(f"{place}: the key {key!r} is given twice. Keep one.")
            merged[key] = value
        return merged

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        place = f"{path}, line {line or error.lineno}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{place}: JSON that is nested too deeply or holds too long a number.") from None
